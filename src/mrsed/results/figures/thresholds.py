"""Figure 7: each class's event F1 against its threshold."""

import numpy as np

from mrsed.core.scores import read_scores
from mrsed.decoding.settings import THRESHOLDS, Decoder, MedianRule
from mrsed.decoding.tuning import threshold_sweep
from mrsed.metrics.intervals import Floats
from mrsed.results.figures.drawing import Drawing, add_legend, panels
from mrsed.results.sources import Sources

_DEFAULT = MedianRule().threshold


def _best_threshold(f1: Floats) -> float:
    best = np.array(THRESHOLDS)[np.isclose(f1, f1.max())]
    return float(best[np.abs(best - _DEFAULT).round(6).argmin()])


def draw(sources: Sources) -> Drawing:
    [(system, [decoder])] = sources.json_by_system("decoder").items()
    fitted = Decoder.model_validate(decoder)
    rules = [fitted.rules[name] for name in sources.classes]
    figure, axes = panels(sources.classes, share_y=True)
    caption = f"Event F1 of {system} against the threshold. {sources.subject.runs_note()}"

    for split, colour in (("validation", "C0"), ("evaluation", "black")):
        reference = sources.reference(split)
        present = set(reference["event_label"][reference["onset"].notna()])
        if not present:
            caption += f" The {split} split has no events, so it has no curves."
            continue
        scores = read_scores(sources.paths("scores", split)[0])
        curves = 100 * threshold_sweep(scores, reference, rules).T
        for name, panel, f1 in zip(sources.classes, axes, curves, strict=True):
            if name in present:
                panel.plot(THRESHOLDS, f1, color=colour, label=split)
                if split == "evaluation":
                    panel.axvline(
                        _best_threshold(f1), color="C2", linestyle="--", label="best on\nevaluation"
                    )

    for panel, rule in zip(axes, rules, strict=True):
        panel.axvline(rule.threshold, color="C0", linewidth=1, label="chosen")
        panel.axvline(_DEFAULT, color="0.5", linestyle=":", label="default")
        panel.set(xlim=(0, 1), ylim=(0, 102))
    figure.supxlabel("Threshold")
    figure.supylabel("Event F1 (%)")
    add_legend(figure, axes)
    return Drawing(caption, figure)
