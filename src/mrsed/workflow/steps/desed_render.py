"""Render the JAMS of DESED's synthetic set."""

from pathlib import Path

from mrsed.core.audio import write_audio
from mrsed.core.progress import progress
from mrsed.corpora.desed.layout import SOUNDS, Layout
from mrsed.corpora.desed.settings import DesedCorpus
from mrsed.corpora.synthesis.render import Renderer
from mrsed.workflow.steps.run import run


def main(settings: DesedCorpus, folder: Path) -> None:
    layout = Layout(settings)
    soundbanks = [sounds.parent for role in SOUNDS for sounds in layout.ingredient_folders(role)]
    renderer = Renderer(soundbanks, settings.sample_rate)
    for jams in progress(layout.ingredient_files("jams"), "soundscapes"):
        write_audio(folder / f"{jams.stem}.wav", renderer.render(jams), settings.sample_rate, "PCM_24")


if __name__ == "__main__":
    run(main)
