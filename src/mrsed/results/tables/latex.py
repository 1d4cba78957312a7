"""A built table as LaTeX, which needs the package booktabs and no other."""

import re
from pathlib import Path

from mrsed.results.sidecar import corpus_heading, read_sidecar
from mrsed.results.subject import METRICS, spelt_out
from mrsed.results.tables.show import read_cells

_ESCAPES = str.maketrans(
    {
        **{chr(code): " " for code in (*range(32), 127)},
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        # These would start an argument of the line break before them.
        **{sign: "{" + sign + "}" for sign in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
    }
)
_WIDE_CHARACTERS = 80
_LIGATURE = re.compile(r"([-',])(?=\1)")


def _text(text: str) -> str:
    return _LIGATURE.sub(r"\1{}", text.translate(_ESCAPES))


def _number(cell: str) -> str:
    return "$" + cell.replace("±", r"\pm").replace(" [", r"\ [") + "$" if cell else "--"


def latex(path: Path) -> str:
    """Return the table as a float with its caption, but without the paper's number for it."""
    sidecar = read_sidecar(path)
    notes = [sidecar.text(), f"Corpus: {corpus_heading(sidecar.corpus)}.", *sidecar.warnings()]
    lines = [r"\centering", rf"\caption{{{_text(' '.join(notes))}}}", rf"\label{{tab:{path.stem}}}"]
    if not sidecar.left_out:
        cells = read_cells(path)
        if cells.index.name == "metric":
            cells = cells.rename(index=METRICS)
        first = cells.index.name.capitalize()
        header = " & ".join(map(_text, [first, *map(spelt_out, cells)]))
        rows = [" & ".join([_text(name), *map(_number, row)]) for name, *row in cells.itertuples()]
        if sum(max(map(len, [name, *column])) + 2 for name, column in cells.items()) > _WIDE_CHARACTERS:
            lines.append(r"\footnotesize\setlength{\tabcolsep}{3pt}")
        lines += [
            r"\smallskip",
            rf"\begin{{tabular}}{{l{'r' * len(cells.columns)}}}",
            r"\toprule",
            rf"{header} \\",
            r"\midrule",
            *(rf"{row} \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}",
        ]
    return "\n".join([r"\begin{table}", *lines, r"\end{table}", ""])
