"""Every table and figure: the module that makes it, and what that reads."""

from dataclasses import dataclass

from mrsed.corpora.settings import Split


@dataclass(frozen=True)
class Result:
    title: str
    module: str  # in mrsed.tables or mrsed.figures
    split: Split | None = None
    reads: tuple[str, ...] = ()  # kinds of file; see RESULT_INPUTS in workflow/rules/results.smk
    compares: str | None = None  # a key of `Comparisons`


TABLES = {
    "table3": Result("Table 3", "f1", "validation", ("f1",), "single"),
    "table4": Result("Table 4", "f1", "validation", ("f1",), "fused"),
    "table4_evaluation": Result("Table 4, evaluation split", "f1", "evaluation", ("f1",), "fused"),
}
