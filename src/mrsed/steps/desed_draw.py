"""Draw and render a new synthetic set from DESED's soundbank, by DESED's recipe."""

from pathlib import Path

from mrsed.corpora.desed.layout import SOUNDS, Layout
from mrsed.corpora.desed.settings import DesedCorpus, Drawn
from mrsed.corpora.synthesis.clips import make_clips
from mrsed.corpora.synthesis.settings import CooccurrenceScenes, SplitSettings
from mrsed.corpora.synthesis.soundbank import checked_sounds
from mrsed.progress import progress
from mrsed.steps.run import run


def _link_soundbank(layout: Layout, soundbank: Path) -> None:
    """Its sounds may lie partly in the user's copy and partly in the store."""
    for role in SOUNDS:
        for sound in layout.ingredient_files(role):
            link = soundbank / role / sound.parent.name / sound.name
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.exists():
                link.symlink_to(sound.resolve())


def main(settings: DesedCorpus, drawn: Drawn, occurrences: str, folder: Path, workers: int) -> None:
    soundbank = folder / "soundbank"
    _link_soundbank(Layout(settings), soundbank)
    split = SplitSettings(
        split="strong",
        soundbank=str(soundbank),
        sample_rate=settings.sample_rate,
        scenes=CooccurrenceScenes(kind="cooccurrence", occurrences=occurrences),
        **drawn.model_dump(),
    )
    clips = make_clips(split, checked_sounds(soundbank), folder, workers)
    for _ in zip(progress(range(drawn.clips), "soundscapes"), clips, strict=True):
        pass


if __name__ == "__main__":
    run(main)
