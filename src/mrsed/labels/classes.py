"""Decides when two names are one class, for both training and scoring."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from mrsed.errors import some

# Between digits a separator counts, since 1-12 is not 11-2.
_IGNORED = re.compile(r'["\u200b-\u200f\ufeff]|\.$|(?<!\d)[-_\s]|[-_\s](?!\d)')
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_LONGEST_CODE = 2


def class_key(name: str) -> str:
    """Return a key that is the same for all spellings of a class.

    It ignores case, spaces, hyphens, underscores, quotes and a last full stop. Codes of one or two letters
    must agree exactly, since the syllables `a` and `A` are two classes.
    """
    letters = unicodedata.normalize("NFKC", name).translate(_STRAIGHT_QUOTES).strip('"')
    key = _IGNORED.sub("", letters)
    return key.casefold() if len(key) > _LONGEST_CODE else letters


def class_spellings(names: Iterable[str], notes: list[str], known: Iterable[str] = ()) -> dict[str, str]:
    """Map each name to its spelling in `known`, or else to the commonest. `notes` gains the changes."""
    kept = {class_key(name): name for name in known}
    spelt = {name: kept.setdefault(class_key(name), name) for name, _ in Counter(names).most_common()}
    if changed := [f"{name!r} as {spelling!r}" for name, spelling in spelt.items() if name != spelling]:
        notes.append(f"a class has several spellings: took {some(changed, 10)}")
    return spelt
