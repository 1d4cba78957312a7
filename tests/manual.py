"""The examples in the README and the pages under docs/."""

import re
import shlex
from typing import NamedTuple

from workflows import PROJECT

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_FILE_NAME = re.compile(r"# (\w+\.\w+)\n")


class Example(NamedTuple):
    page: str
    language: str
    text: str

    @property
    def file_name(self):
        """An example that the reader should save begins with its name, in a comment."""
        return named[1] if (named := _FILE_NAME.match(self.text)) else None


EXAMPLES = [Example(page.name, *block) for page in PAGES for block in FENCE.findall(page.read_text())]


def named_example(file_name):
    [text] = (example.text for example in EXAMPLES if example.file_name == file_name)
    return text


def _with_braces_expanded(word):
    if not (braces := re.search(r"\{([^{}]*,[^{}]*)\}", word)):
        return [word]
    words = (word[: braces.start()] + choice + word[braces.end() :] for choice in braces[1].split(","))
    return [each for word in words for each in _with_braces_expanded(word)]


def commands(*program):
    """The page and the arguments of each line that runs that program, alone or at the end of a pipe."""
    found = []
    for page, language, text in EXAMPLES:
        for line in text.replace("\\\n", "").splitlines() if language in ("", "sh") else ():
            line = re.sub(r"^(.* \| )?(\w+=\S* )*", "", line)
            if line.split()[: len(program)] == list(program):
                words = shlex.split(line, comments=True)[len(program) :]
                found.append((page, [each for word in words for each in _with_braces_expanded(word)]))
    return found
