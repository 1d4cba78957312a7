"""What counts as a change to a step's code."""

import itertools
import json

import pytest

from mrsed.workflow import code
from mrsed.workflow.code import code_digest
from mrsed.workflow.versions import VERSIONS

PACKAGE = {
    "__init__": "from .maths import double\n",
    "step": """
import numpy as np
from . import double, options
from .options import Options

def step(given: Options, notes):
    '''Does it.'''
    from .late import LATE
    if given.rate < 0:
        raise ValueError(f"negative: {given.rate}")
    notes.append(f"the rate is {given.rate} today")
    log.info("Rate %s", given.rate)
    return np.sqrt(double(given.rate)) + options.OFFSET + LATE + given.inner.depth

def neighbour():
    return 1
""",
    "maths": "FACTOR = 2\ndef double(x):\n    return FACTOR * x\ndef triple(x):\n    return 3 * x\n",
    "options": """
OFFSET, SPARE = 1, 0
class Inner:
    depth: int = 4
class Options:
    rate: float = 0.5
    inner: Inner = Inner()
    unread: int = 7
""",
    "late": "LATE = 5\n",
}
_numbers = itertools.count()


@pytest.fixture
def digest_after(tmp_path, monkeypatch):
    def edited(module, old, new):
        for cached in (code_digest, code._module, code._source):
            cached.cache_clear()
        (package := tmp_path / str(next(_numbers)) / "theirs").mkdir(parents=True)
        assert old in PACKAGE[module]
        for name, text in (PACKAGE | {module: PACKAGE[module].replace(old, new)}).items():
            (package / f"{name}.py").write_text(text)
        monkeypatch.syspath_prepend(package.parent)
        return code_digest("theirs.step:step")

    return edited


@pytest.mark.parametrize(
    ("module", "old", "new", "counts"),
    [
        ("step", "Does it.", "Does more.", False),
        ("step", 'f"negative: {given.rate}"', '"below zero"', False),
        ("step", "the rate is {given.rate} today", "a rate of {given.rate} was given", False),
        ("step", '    log.info("Rate %s", given.rate)\n', "", False),
        ("step", "return 1", "return 2", False),
        ("maths", "3 * x", "4 * x", False),
        ("options", "unread: int = 7", "unread: int = 8\n    new: str = 'a'", False),
        ("step", "given.rate < 0", "given.rate <= 0", True),
        ("step", "raise ValueError", "raise TypeError", True),
        ("step", "import numpy as np", "import torch as np", True),
        ("maths", "FACTOR = 2", "FACTOR = 2.0", True),
        ("maths", "def triple", "if True:\n    FACTOR += 1\ndef triple", True),
        ("__init__", "import double", "import triple as double", True),
        ("options", "= 1, 0", "= 2, 0", True),
        ("options", "= 0.5", "= 0.6", True),
        ("options", "depth: int = 4", "depth: int = 5", True),
        ("late", "5", "6", True),
    ],
)
def test_an_edit_counts_only_if_it_can_change_a_result(digest_after, module, old, new, counts):
    assert (digest_after(module, old, new) != digest_after(module, old, old)) == counts


def test_the_versions_are_those_of_the_present_code():
    released = json.loads(VERSIONS.read_text())
    edited = [root for root, entry in released.items() if code_digest(root) != entry["digest"]]
    assert not edited, "run `python -m mrsed.workflow.versions`, naming each step whose results have changed"
