"""What the plan tells the job that makes a table or a figure."""

from typing import Any

from pydantic import Field

from mrsed.core.settings import Settings
from mrsed.corpora.settings import Split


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
        """The settings of those that the systems use."""
        return self.settings["resolutions"]

    def extreme_resolutions(self) -> tuple[str, str]:
        """The finest in time and the finest in frequency."""
        by_window = sorted(self.resolutions, key=lambda name: self.resolutions[name]["window"])
        return by_window[0], by_window[-1]

    def runs_note(self, *, with_std: bool = True) -> str:
        if self.runs == 1:
            return "First run." if self.first_run_only else "One run."
        return f"Mean {'and sample standard deviation ' if with_std else ''}of {self.runs} runs."

    def tuning_note(self) -> str:
        """With a leading space, or empty when nothing is tuned."""
        if not self.tuned_systems:
            return ""
        names = ", ".join(self.tuned_systems)
        if self.split == "validation":
            return f" The decoding of {names} was tuned on these same clips, so its scores are optimistic."
        return f" The decoding of {names} was tuned on the validation split, and is applied unchanged."
