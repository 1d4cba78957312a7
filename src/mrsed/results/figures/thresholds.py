"""Figures of what a sweep of the threshold gives."""

import numpy as np

from mrsed.core.scores import read_scores
from mrsed.decoding.median import MedianRule
from mrsed.decoding.settings import THRESHOLDS, Decoder
from mrsed.decoding.tuning import threshold_sweep
from mrsed.metrics.intervals import Floats
from mrsed.metrics.scored_labels import scored_events
from mrsed.metrics.settings import MAX_FALSE_POSITIVES_PER_HOUR, PSDS_SETTINGS
from mrsed.results.catalogue import Result
from mrsed.results.figures.drawing import Drawing, add_legend, panels
from mrsed.results.sources import Sources

_DEFAULT = MedianRule().threshold


def _best_threshold(f1: Floats) -> float:
    best = np.array(THRESHOLDS)[np.isclose(f1, f1.max())]
    return float(best[np.abs(best - _DEFAULT).round(6).argmin()])


@Result(
    "figure7",
    "Figure 7",
    "Thresholds",
    ("validation", "evaluation"),
    ("scores", "decoder"),
    ("tuned",),
    first_run_only=True,
    last_system_only=True,
)
def f1_by_threshold(sources: Sources) -> Drawing:
    [(system, [decoder])] = sources.json_by_system("decoder").items()
    fitted = Decoder.model_validate(decoder)
    rules = [fitted.rules[name] for name in sources.classes]
    figure, axes = panels(sources.classes, share_y=True)
    caption = f"Event F1 of {system} against the threshold. {sources.subject.runs_note()}"

    for split, colour in (("validation", "C0"), ("evaluation", "black")):
        reference = sources.reference(split)
        present = set(scored_events(reference)["event_label"])
        if not present:
            caption += f" The {split} split has no events, so it has no curves."
            continue
        scores = read_scores(sources.paths("scores", split)[0])
        curves = 100 * threshold_sweep(scores, reference, rules).T
        for name, panel, f1 in zip(sources.classes, axes, curves, strict=True):
            if name in present:
                panel.plot(THRESHOLDS, f1, color=colour, label=split)
                if split == "evaluation":
                    panel.axvline(_best_threshold(f1), color="C2", linestyle="--", label="best on evaluation")

    for panel, rule in zip(axes, rules, strict=True):
        panel.axvline(rule.threshold, color="C3", linewidth=1, label="chosen")
        panel.axvline(_DEFAULT, color="0.5", linestyle=":", label="default")
        panel.set(xlim=(0, 1), ylim=(0, 102))
    figure.supxlabel("Threshold")
    figure.supylabel("Event F1 (%)")
    add_legend(figure, axes)
    return Drawing(caption, figure)


@Result("psd_roc", "PSD-ROC curves", "Fusion", ("validation",), ("psds",), ("fused",))
def psd_roc(sources: Sources) -> Drawing:
    figure, axes = panels(list(PSDS_SETTINGS), columns=3, row_inches=1.7, share_y=True)
    for colour, (system, runs) in enumerate(sources.json_by_system("psds").items()):
        for scores in runs:
            for name, panel in zip(PSDS_SETTINGS, axes, strict=True):
                curve = scores[name]["false_positives_per_hour"], scores[name]["true_positive_ratio"]
                panel.step(*curve, where="post", color=f"C{colour}", linewidth=1, alpha=0.8, label=system)
                panel.set(xlim=(0, MAX_FALSE_POSITIVES_PER_HOUR), ylim=(0, 1.02))
    figure.supxlabel("Effective false positives an hour")
    figure.supylabel("Effective true positive ratio")
    add_legend(figure, axes)
    caption = (
        f"On the {sources.subject.split} split, a line for each run. Thresholded PSDS is its mean height."
    )
    return Drawing(caption, figure)
