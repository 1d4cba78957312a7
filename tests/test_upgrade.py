"""The checkpoints of 0.2.0 are found under the names that it gave them."""

from types import SimpleNamespace

import pytest
from networks import ROOT
from test_plan import plan_with

from mrsed.model import storage
from mrsed.workflow.upgrade import adopt_earlier_checkpoint, earlier_name

CODE, CONTENT = "version 1, crnn version 1", "0123456789abcdef"
NAME = "2cdfb704d8402abb.pt"  # as 0.2.0 worked it out for the paper's first BS model on that content


def paper(**recipe):
    return plan_with({"recipes": {"paper": recipe}}).training("paper", "BS", run=1, replica=1)


def test_the_papers_checkpoint_is_adopted_and_says_where_it_came_from(tmp_path):
    (tmp_path / NAME).write_bytes(original := (ROOT / "tests/format1/checkpoint.pt").read_bytes())
    data = SimpleNamespace(content_digest=lambda: CONTENT, tags=SimpleNamespace(candidates=[]))
    adopt_earlier_checkpoint(tmp_path / "new.pt", paper(), CODE, data)
    adopted = storage.load(tmp_path / "new.pt", "checkpoint")
    assert adopted["learner"]["steps_done"] == 75
    assert adopted["outcome"]["conditions"] == [{"versions": {"mrsed": "0.2.0"}}]
    assert (tmp_path / NAME).read_bytes() == original


@pytest.mark.parametrize(
    ("recipe", "code"),
    [({"epochs": 199}, CODE), ({"label_encoding": "share"}, CODE), ({}, "version 2, crnn version 1")],
)
def test_no_other_training_takes_it(recipe, code):
    assert earlier_name(paper(**recipe), code, CONTENT) != NAME
