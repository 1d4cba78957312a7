"""Figure 4: a sound that a fine resolution in frequency shows better."""

from mrsed.results.figures.drawing import Drawing
from mrsed.results.figures.two_resolutions import draw_sound
from mrsed.results.sources import Sources


def draw(sources: Sources) -> Drawing:
    return draw_sound(sources, "Electric_shaver_toothbrush", steady=True)
