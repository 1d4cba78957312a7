"""Which recordings the owner of a folder has set aside for validation or for a test."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from mrsed.corpora.folder.recording import Side
from mrsed.errors import InputError, some
from mrsed.labels.columns import ROLES, Columns
from mrsed.labels.names import Recordings, placed
from mrsed.labels.sheet import find_header, read_text

_WORDS = {
    Side.TRAINING: r"train(ing)?",
    Side.VALIDATION: r"val(id(ate|ation)?)?",
    Side.TEST: r"test(ing)?|eval(uation)?",
}
_FILLER = r"(audio|wav|clip|file|sound|recording|data|set|split|list|label|annotation|event|meta(data)?)s?"
_LIKE_A_SIDE = re.compile(r"(?<![a-z])(test|eval|valid|h[eo]ld.?out|(val|dev)(?![a-z]))", re.IGNORECASE)
_COLUMNS = {"filename": ROLES["filename"], "side": ("split", "subset", "set", "partition")}


@cache
def side_named(name: str) -> Side | None:
    """`test`, `Test set` and `audio_test` name a side, but `test flight` does not."""
    for side, word in _WORDS.items():
        if re.fullmatch(rf"({_FILLER}[-_ ]?)*({word})([-_ ]?{_FILLER})*", name, re.IGNORECASE):
            return side
    return None


def require_clear_sides(root: Path, folders: Iterable[tuple[str, ...]]) -> None:
    """Refuses a folder such as `final_test/` beside `train/`, which would otherwise be trained on."""
    within = defaultdict(set)
    for each in folders:
        for depth, name in enumerate(each):
            within[each[:depth]].add(name)
    for above, names in within.items():
        doubtful = sorted(name for name in names if _LIKE_A_SIDE.search(name) and not side_named(name))
        if doubtful and Side.TRAINING in map(side_named, names):
            raise InputError(
                f"{root.joinpath(*above, doubtful[0])}: lies beside a training folder. Move it into test/ "
                "or validation/ to set it aside, or into the training folder; classes belong in foreground/"
            )


def side_among(names: Iterable[str]) -> Side | None:
    """The strictest side that is named. Thus `test/train/` holds test recordings of trains."""
    named = set(map(side_named, names))
    return next((side for side in reversed(Side) if side in named), None)


def sides_in_table(table: Path, root: Path, known: Recordings) -> Iterator[tuple[str, Side]]:
    """Reads each recording's side from a column such as `split`, or from a list like `test_list.txt`."""
    text = read_text(table)
    rows = [(line.strip(), table.stem) for line in text.splitlines()] if side_named(table.stem) else []
    sheet = find_header(table, text, _COLUMNS)
    if sheet and (side := sheet.column(_COLUMNS["side"])) is not None:
        columns = Columns(sheet)
        if (name := columns.roles.get("filename")) is not None:
            rows = [(columns.with_folders(cells[name], cells), cells[side]) for cells in sheet.rows()]
    words = {word for _, word in rows if word}
    if not any(map(side_named, words)):
        return
    if unknown := some(sorted(repr(word) for word in words if not side_named(word))):
        raise InputError(f"{table}: divides the recordings, but {unknown} is not train, validation or test")
    folders = table.parent.relative_to(root).parts
    if not any(known.candidates(placed(each, folders)) for each, _ in rows):
        folders = ()  # as for a table in `splits/`, whose test files would otherwise be trained on
    for each, word in rows:
        if (stated := side_named(word)) and known.candidates(each := placed(each, folders)):
            yield known.match([each], table)[each], stated


class StatedSides:
    """What tables say of each recording's side, by their names or in a column."""

    def __init__(self) -> None:
        self._stated: dict[str, dict[Side, Path]] = defaultdict(dict)

    def add(self, recording: str, side: Side, table: Path) -> None:
        self._stated[recording].setdefault(side, table)

    def of(self, recording: str, by_folder: Side | None) -> Side:
        """A recording's side. A table may set aside part of `train/`, but cannot overrule `test/`."""
        if by_folder in (Side.VALIDATION, Side.TEST):
            return by_folder
        stated = self._stated.get(recording, {})
        if len(stated) > 1:
            claims = " and ".join(f"for {side} by {table}" for side, table in stated.items())
            raise InputError(f"{recording}: is listed {claims}; keep it on one side")
        return next(iter(stated), Side.TRAINING)
