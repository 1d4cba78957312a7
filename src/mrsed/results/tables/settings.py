"""Which systems each result compares. The defaults are the paper's."""

from typing import Annotated, TypeAlias

from pydantic import AfterValidator, Field

from mrsed.core.settings import Settings


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"{repeated[0]} is listed twice")
    return names


Names: TypeAlias = Annotated[tuple[str, ...], Field(min_length=1), AfterValidator(_distinct)]


class Comparisons(Settings):
    """Every value is a list of systems."""

    single: Names = ("T++", "T+", "BS", "F+", "F++")  # Tables 1-3
    fused: Names = ("BS", "3res", "5res", "5xBS")  # Tables 4 and 5
    tuned: Names = ("5res", "5res-thr")  # Tables 7 and 8; Table 6 and Figure 7 show the last
    overlap: Names = ("BS", "3res", "5res")  # Table 9, whose gains are over the first
    timed: Names = ("BS", "3res", "5res")  # real-time factors

    def systems(self) -> set[str]:
        return {system for _, systems in self for system in systems}
