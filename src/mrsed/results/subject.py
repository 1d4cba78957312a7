"""What the plan tells the job that makes a table or a figure, and the words for it."""

from typing import Any

from pydantic import Field

from mrsed.core.settings import Settings
from mrsed.corpora.settings import Split

METRICS = {
    "psds": "PSDS",
    "psds_cross_trigger": "PSDS cross-trigger",
    "psds_macro": "PSDS macro",
    "psds1": "PSDS1",
    "psds2": "PSDS2",
    "mpauc": "mpAUC",
    "f1": "F1",
}


def spelt_out(name: str) -> str:
    """Turn the name of a column or a class into a label for readers."""
    return METRICS.get(name, name.replace("_", " "))


class Subject(Settings):
    title: str  # such as "Table 4"
    split: Split | None = None
    systems: tuple[str, ...] = ()
    runs: int = 1
    first_run_only: bool = False  # however many the experiment has
    tuned_systems: tuple[str, ...] = ()  # those whose decoder is fitted to the validation split
    settings: dict[str, Any] = Field(default_factory=dict)  # the config that the result rests on

    @property
    def resolutions(self) -> dict[str, dict[str, Any]]:
        """Return the settings of the resolutions that the systems use."""
        return self.settings.get("resolutions", {})

    def extreme_resolutions(self) -> list[str]:
        """Name the finest resolution in time and in frequency, or none if all models come from files."""
        by_window = sorted(self.resolutions, key=lambda name: self.resolutions[name]["window"])
        return by_window[:1] + by_window[-1:]

    def runs_note(self, *, with_std: bool = True) -> str:
        if self.runs == 1:
            return "First run." if self.first_run_only else "One run."
        return f"Mean {'and sample standard deviation ' if with_std else ''}of {self.runs} runs."

    def tuning_note(self) -> str:
        """Return a sentence for the caption, with a space before it, or "" if no decoder is tuned."""
        if not self.tuned_systems:
            return ""
        names = ", ".join(self.tuned_systems)
        if self.split == "validation":
            return f" The decoding of {names} was tuned on these same clips, so its scores are optimistic."
        return f" The decoding of {names} was tuned on the validation split, and is applied unchanged."
