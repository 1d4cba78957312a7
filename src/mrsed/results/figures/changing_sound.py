"""Figure 5: a sound that a fine resolution in time shows better."""

from mrsed.results.figures.drawing import Drawing
from mrsed.results.figures.two_resolutions import draw_sound
from mrsed.results.sources import Sources


def draw(sources: Sources) -> Drawing:
    return draw_sound(sources, "Alarm_bell_ringing", steady=False)
