"""Users' names in pictures, whatever characters they hold."""

from contextlib import suppress
from functools import cache
from typing import Any

from matplotlib.font_manager import fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

_FONT = "DejaVu Sans"
_NO_TEXT_FONTS = ("Last Resort", "cm", "Noto Color")  # placeholders, TeX's symbols, and pictures
STYLE: dict[Any, Any] = {"text.parse_math": False, "font.size": 9}  # names may hold dollar signs


@cache
def _family_for(character: str) -> str | None:
    """Find an installed font that has the character, preferring the usual font."""
    fonts = {each.name: each.fname for each in fontManager.ttflist if each.style == "normal"}
    for family in sorted(fonts, key=lambda name: (name != _FONT, name)):
        with suppress(OSError, RuntimeError):  # the list may be older than the installed fonts
            if not family.startswith(_NO_TEXT_FONTS) and FT2Font(fonts[family]).get_char_index(
                ord(character)
            ):
                return family
    return None


def inscribe(label: Text, name: str, longest: int) -> None:
    """A character that no font has is shown by its code, as empty boxes would make all names alike."""
    text = "".join(each if _family_for(each) else f"<{ord(each):X}>" for each in name)
    label.set_text(text if len(text) <= longest else f"{text[: longest // 2]}…{text[-longest // 2 + 1 :]}")
    label.set_fontfamily(list(dict.fromkeys([_FONT, *filter(None, map(_family_for, text))])))
