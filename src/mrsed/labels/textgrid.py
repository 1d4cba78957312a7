"""Labels in Praat's TextGrids, long or short: both are the same series of numbers and quoted texts."""

import re
from pathlib import Path

from mrsed.errors import InputError, some
from mrsed.labels.label_file import Entry, LabelFile
from mrsed.labels.sheet import MAX_SECONDS

# A token is a text, a comment, a free-standing number, or any other word, such as `xmin` or `[1]:`.
_TOKEN = re.compile(r'("(?:[^"]++|"")*+")|!.*|(-?\d[\d.]*+(?:[eE][-+]?\d+)?)(?!\S)|[^\s"=]+')


def read_textgrid(path: Path, text: str, recording: str) -> LabelFile:
    """Read the intervals and points of every tier. An interval with no text is a gap between events."""
    tokens = (token for token in _TOKEN.finditer(text) if token.lastindex)

    def fault(token: re.Match[str], cause: str) -> InputError:
        line = text.count("\n", 0, token.start()) + 1
        return InputError(f"{path}, line {line}: {token[0][:60]} {cause}")

    def take() -> re.Match[str]:
        if token := next(tokens, None):
            return token
        raise InputError(f"{path}: is cut short, or is not a TextGrid; in Praat, save it as a text file")

    def words() -> str:
        if not (token := take())[1]:
            raise fault(token, "stands where a TextGrid has a text in quotes")
        return " ".join(token[1][1:-1].replace('""', '"').split())

    def number() -> float:
        if not (token := take())[2] or token[2].count(".") > 1 or abs(float(token[2])) > MAX_SECONDS:
            raise fault(token, f"stands where a TextGrid has a number of up to {MAX_SECONDS:,}")
        return float(token[2])

    _, kind = words(), words()
    if kind != "TextGrid":
        raise InputError(f"{path}: holds Praat's {kind!r}, not a TextGrid")
    _, _, tier_count = number(), number(), number()
    entries: list[Entry] = []
    tiers = []
    for _ in range(int(tier_count)):
        kind, tier, _, _, size = words(), words(), number(), number(), number()
        for _ in range(int(size)):
            onset = number()
            offset = number() if kind == "IntervalTier" else onset
            if (label := words()) or kind != "IntervalTier":
                if not 0 <= onset <= offset:
                    raise InputError(f"{path}: {label!r} in tier {tier!r} runs from {onset} to {offset} s")
                entries.append((recording, onset, offset, label, 1.0))
                tiers.append(repr(tier))
    if extra := next(tokens, None):
        raise fault(extra, "follows the last tier; the sizes that the file states are too small")
    notes = [f"the labels of all tiers count: {some(tiers, 10)}"] if len(set(tiers)) > 1 else []
    return LabelFile(path, entries or [(recording, None, None, "", 1.0)], notes)
