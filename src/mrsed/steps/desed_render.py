"""Render the JAMS of DESED's synthetic set."""

from pathlib import Path

from mrsed.audio import write_audio
from mrsed.corpora.desed.layout import Layout
from mrsed.corpora.desed.settings import DesedCorpus
from mrsed.corpora.synthesis.render import Renderer
from mrsed.progress import progress
from mrsed.steps.run import run


def main(settings: DesedCorpus, folder: Path) -> None:
    layout = Layout(settings)
    sources = layout.ingredient_folders("foreground") + layout.ingredient_folders("background")
    renderer = Renderer([source.parent for source in sources], settings.sample_rate)
    for jams in progress(layout.ingredient_files("jams"), "soundscapes"):
        write_audio(folder / f"{jams.stem}.wav", renderer.render(jams), settings.sample_rate)


if __name__ == "__main__":
    run(main)
