"""Which systems each result compares. The defaults are the paper's."""

from mrsed.settings import Settings


class Comparisons(Settings):
    """Every value is a system's name, or several."""

    single: tuple[str, ...] = ("T++", "T+", "BS", "F+", "F++")  # Table 3
    fused: tuple[str, ...] = ("BS", "3res", "5res", "5xBS")  # Tables 4 and 5

    def systems(self) -> set[str]:
        return {*self.single, *self.fused}
