"""What counts as a change to a step's code."""

import itertools
import json
import re

import pytest

from mrsed.workflow import code, meaning
from mrsed.workflow.code import code_digest, reached_code
from mrsed.workflow.versions import VERSIONS

PACKAGE = {
    "__init__": "from .maths import double\n",
    "step": """
import numpy as np
from . import double, options
from .options import Options

def step(given: Options, notes, neighbour):
    '''Does it.'''
    from .late import LATE
    if given.rate < 0:
        raise ValueError(f"negative: {given.rate}")
    notes.append(f"the rate is {given.rate} today")
    log.info("Rate %s", given.rate)
    log.clamp_(min=-5)
    print("done", file=neighbour)
    if notes[0] == "all is well":
        return MeanSquaredError(squared=True), f"{given} {notes} {np}"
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
    "kind": "class Kind:\n    heads: int = 4\n    def build(self): Layer(**self.model_dump())\n",
}
# A network and its helpers, as loose files.
USERS_FILES = {
    "net": """
from layers import *
import json, registered

class Net:
    width: int = 32
    def build(self):
        log.info("Building")
        return Body(**vars(self)), "batch time band -> batch band time"
""",
    "layers": "from blocks import Block\nclass Body(Block):\n    depth = 2\n",
    "blocks": "class Block:\n    gain = 3\n",
    "registered": "@register\ndef swish(x):\n    return 4 * x\n",
    "plots": "SIZE = 5\n",
}
_numbers = itertools.count()


@pytest.fixture
def digest_after(tmp_path, monkeypatch):
    monkeypatch.setattr(meaning, "_PACKAGE", "ours")
    monkeypatch.setattr(meaning, "_WRITE_NOTES", re.compile("ours"))

    def forget():
        for cached in (code_digest, code._module, code._source, code._located):
            cached.cache_clear()

    def edited(module, old, new):
        files, within, root = (
            (PACKAGE, "ours", "ours.step:step") if module in PACKAGE else (USERS_FILES, "", "net")
        )
        top = tmp_path / str(next(_numbers))
        (top / within).mkdir(parents=True)
        assert old in files[module]
        for name, text in (files | {module: files[module].replace(old, new)}).items():
            (top / within / f"{name}.py").write_text(text)
        monkeypatch.syspath_prepend(top)
        forget()
        return code_digest("ours.kind" if module == "kind" else root)

    yield edited
    forget()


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
        ("step", "    if given.rate", "    print(notes)\n    if given.rate", False),
        ("step", "min=-5", "min=-6", True),
        ("step", '"done"', '"over"', True),
        ("step", "all is well", "all is lost", True),
        ("step", "squared=True", "squared=False", True),
        ("step", "{given} {notes}", "{notes} {given}", True),
        ("kind", "= 4", "= 8", True),
        ("net", "= 32", "= 64", True),
        ("net", "-> batch band time", "-> band batch time", True),
        ("layers", "2", "3", True),
        ("blocks", "3", "4", True),
        ("registered", "4", "5", True),
        ("net", "Building", "Making", False),
        ("plots", "5", "6", False),
    ],
)
def test_an_edit_counts_only_if_it_can_change_a_result(digest_after, module, old, new, counts):
    assert (digest_after(module, old, new) != digest_after(module, old, old)) == counts


def test_an_edit_to_the_audio_readers_keeps_every_checkpoint():
    reached = reached_code("mrsed.workflow.steps.models:train")
    assert "mrsed.training.loop:train" in reached
    assert "mrsed.core.audio:stream_audio" not in reached


def test_the_versions_are_those_of_the_present_code():
    released = json.loads(VERSIONS.read_text())
    edited = [root for root, entry in released.items() if code_digest(root) != entry["digest"]]
    assert not edited, "run `python -m mrsed.workflow.versions`, naming each step whose results have changed"
