"""Draw and render a new synthetic set from DESED's soundbank, by DESED's recipe."""

from pathlib import Path

from mrsed.core.progress import progress
from mrsed.corpora.desed.settings import DesedCorpus, Drawn
from mrsed.corpora.synthesis.clips import make_clips
from mrsed.corpora.synthesis.settings import CooccurrenceScenes, SplitSettings
from mrsed.corpora.synthesis.soundbank import read_index
from mrsed.workflow.steps.run import run


def main(
    settings: DesedCorpus,
    drawn: Drawn,
    soundbank: Path,
    index: Path,
    occurrences: str,
    folder: Path,
    workers: int,
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    split = SplitSettings(
        split="strong",
        soundbank=str(soundbank),
        sample_rate=settings.sample_rate,
        scenes=CooccurrenceScenes(kind="cooccurrence", occurrences=occurrences),
        **drawn.model_dump(),
    )
    clips = make_clips(split, read_index(index), folder, workers)
    for _ in zip(progress(range(drawn.clips), "soundscapes"), clips, strict=True):
        pass


if __name__ == "__main__":
    run(main)
