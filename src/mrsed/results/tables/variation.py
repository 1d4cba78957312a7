"""Table 11: whether each class varies more along time or along frequency."""

from mrsed.results.sources import Sources
from mrsed.results.tables.table import Table
from mrsed.results.variation import STEP_FRAMES, class_ratios, event_variations


def build(sources: Sources) -> Table:
    fine_time, fine_frequency = sources.subject.extreme_resolutions()
    caption = (
        f"Variation along time over variation along frequency, in the non-overlapped {sources.subject.split} "
        f"events: the mean deviation of differences (dB) {STEP_FRAMES} frames apart at {fine_time}, divided "
        f"by that of differences between adjacent bands at {fine_frequency}."
    )
    ratios = class_ratios(event_variations(sources)).reindex(sources.classes)
    return Table(caption, ratios.rename_axis("class").reset_index(name="ratio"), decimals=2)
