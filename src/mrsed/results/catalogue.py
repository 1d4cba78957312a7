"""Every table and figure: the module that makes it, and what that reads."""

from dataclasses import dataclass, replace

from mrsed.corpora.settings import Split


@dataclass(frozen=True)
class Result:
    title: str
    module: str  # of mrsed: a table's has `build(sources)`, and a figure's `draw(sources)`
    splits: tuple[Split, ...] = ()  # the result is left out if the first has no events
    reads: tuple[str, ...] = ()  # kinds of file besides labels; workflow/rules/results.smk has their paths
    compares: tuple[str, ...] = ()  # keys of `Comparisons`
    first_run_only: bool = False
    last_system_only: bool = False
    across_experiments: bool = False  # compares the rows of the experiment's `ablation`

    @property
    def suffix(self) -> str:
        return ".tsv" if self.module.startswith("tables.") else ".png"


def _with_differences(name: str, table: Result, module: str, *reads: str) -> dict[str, Result]:
    differences = replace(table, title=f"{table.title}, differences", module=module, reads=reads)
    return {name: table, f"{name}_differences": differences}


def _f1(name: str, title: str, split: Split, key: str, *, first_run_only: bool = False) -> dict[str, Result]:
    table = Result(title, "tables.f1", (split,), ("f1",), (key,), first_run_only)
    return _with_differences(name, table, "tables.f1_differences", "events")


def _tuned(title: str, module: str, splits: tuple[Split, ...], *reads: str) -> Result:
    return Result(title, module, splits, reads, ("tuned",), first_run_only=True, last_system_only=True)


_VALIDATION: tuple[Split, ...] = ("validation",)
_PSDS = Result("Table 5", "tables.psds", _VALIDATION, ("psds",), ("fused",))
_RECALL = Result("Table 9", "tables.recall", _VALIDATION, ("recall",), ("overlap",))

SECTIONS = {
    "Fusion": {
        **_f1("table4", "Table 4", "validation", "fused"),
        **_f1("table4_evaluation", "Table 4 (evaluation)", "evaluation", "fused"),
        **_with_differences("table5", _PSDS, "tables.psds_differences", "scores", "decoder"),
        "psd_roc": replace(_PSDS, title="PSD-ROC curves", module="figures.psd_roc"),
    },
    "Resolutions": {
        "table1": Result("Table 1", "tables.resolutions", compares=("single",)),
        "table2": Result("Table 2", "tables.pooling", compares=("single",)),
        **_f1("table3", "Table 3", "validation", "single"),
        "table11": Result("Table 11", "tables.variation", _VALIDATION, ("features",), ("single",)),
        "figure4": Result("Figure 4", "figures.steady_sound", _VALIDATION, ("features",), ("single",)),
        "figure5": Result("Figure 5", "figures.changing_sound", _VALIDATION, ("features",), ("single",)),
    },
    "Thresholds": {
        "table6": _tuned("Table 6", "tables.thresholds", _VALIDATION, "decoder"),
        **_f1("table7", "Table 7", "validation", "tuned", first_run_only=True),
        **_f1("table8", "Table 8", "evaluation", "tuned", first_run_only=True),
        "figure7": _tuned(
            "Figure 7", "figures.thresholds", ("validation", "evaluation"), "scores", "decoder"
        ),
    },
    "Overlap": {
        **_with_differences("table9", _RECALL, "tables.recall_differences", "events"),
        "table10": Result("Table 10", "tables.overlap", _VALIDATION),
    },
    "Data": {
        "figure1": Result("Figure 1", "figures.annotations", _VALIDATION),
        "durations": Result("Event durations", "tables.durations", ("strong",)),
        "figure3": Result("Figure 3", "figures.durations", ("strong",)),
    },
    "Training and speed": {
        "training": Result("Training curves", "figures.training", (), ("history",), ("single", "fused")),
        "real_time": Result(
            "Real-time factors", "tables.real_time", _VALIDATION, ("timing",), ("timed",), first_run_only=True
        ),
    },
}
REPORTED = {name: result for section in SECTIONS.values() for name, result in section.items()}
RESULTS = REPORTED | {
    "ablation": Result("Ablation", "tables.ablation", _VALIDATION, ("f1", "psds"), across_experiments=True)
}
