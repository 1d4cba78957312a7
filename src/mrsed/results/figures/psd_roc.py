"""The curves whose areas are Table 5."""

from mrsed.metrics.settings import MAX_FALSE_POSITIVES_PER_HOUR, PSDS_SETTINGS
from mrsed.results.figures.drawing import Drawing, add_legend, panels
from mrsed.results.sources import Sources


def draw(sources: Sources) -> Drawing:
    figure, axes = panels(list(PSDS_SETTINGS), columns=3, row_inches=2.4, share_y=True)
    for colour, (system, runs) in enumerate(sources.json_by_system("psds").items()):
        for scores in runs:
            for name, panel in zip(PSDS_SETTINGS, axes, strict=True):
                curve = scores[name]["false_positives_per_hour"], scores[name]["true_positive_ratio"]
                panel.step(*curve, where="post", color=f"C{colour}", linewidth=1, alpha=0.8, label=system)
                panel.set(xlim=(0, MAX_FALSE_POSITIVES_PER_HOUR), ylim=(0, 1.02))
    figure.supxlabel("Effective false positives an hour")
    figure.supylabel("Effective true positive ratio")
    add_legend(figure, axes)
    caption = f"On the {sources.subject.split} split, with a line for each run. PSDS is its mean height."
    return Drawing(caption, figure)
