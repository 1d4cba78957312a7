"""Tables for the terminal."""

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align names left and numbers right. Nothing is fitted to the terminal, which would cut cells short."""
    from rich.cells import cell_len, set_cell_size

    first, *widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([set_cell_size(name, first), *map(str.rjust, cells, widths)]) for name, *cells in rows]
