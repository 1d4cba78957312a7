"""A few stand-in clips, from the download sites to every table, figure and the report."""

import pytest
import yaml
from desed_sites import GONE, StandIn
from networks import ROOT
from workflows import Folder

from mrsed import Detector
from mrsed.core.events import read_labels
from mrsed.core.files import read_json
from mrsed.core.manifest import read_clips

TINY = yaml.safe_load((ROOT / "tests/tiny.yaml").read_text())
# Two resolutions take every rule that five do.
EXPERIMENT = {
    "recipes": TINY["recipes"],
    "systems": {
        "2res": {"members": ["T++", "F++"]},
        "2res-thr": {"members": ["T++", "F++"], "decoder": "tuned"},
    },
    "experiments": {
        "paper": {
            "recipe": "tiny",
            "runs": 1,
            "compare": {
                "single": ["T++", "F++"],
                "fused": ["F++", "2res"],
                "tuned": ["2res", "2res-thr"],
                "overlap": ["F++", "2res"],
                "timed": ["2res"],
            },
        }
    },
}


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory):
    """The folder and the output of a bare `snakemake`, with one validation clip of six gone."""
    folder = tmp_path_factory.mktemp("reproduction")
    desed = StandIn(folder, clips=6)
    desed.refuse = lambda video: GONE if video == desed.names["validation"][2][1:12] else None
    with desed.serve() as sites:
        return folder, Folder(folder, sites | EXPERIMENT).run("--cores", 2)


def test_the_default_target_makes_every_table_and_figure(reproduced):
    results = reproduced[0] / "results"
    for number in range(1, 12):
        assert not read_json(results / f"table{number}.json")["left_out"]
        assert len((results / f"table{number}.tsv").read_text().splitlines()) > 1
    for number in (1, 3, 4, 5, 7):
        assert (results / f"figure{number}.png").read_bytes().startswith(b"\x89PNG")
    assert "Table 11" in (results / "report.html").read_text()


def test_results_state_the_clips_scored_of_those_expected(reproduced):
    folder, output = reproduced
    for number in (3, 4, 5, 6, 7, 9):
        coverage = read_json(folder / f"results/table{number}.json")["coverage"]
        assert coverage["validation"] == {"clips": 5, "expected": 6}
    assert "5 of 6" in output
    assert "5 of 6" in (folder / "results/report.html").read_text()


def test_detect_gives_the_workflows_events(reproduced):
    folder = reproduced[0]
    system = folder / "results/paper/systems/2res/run1"
    detector, events = Detector.load(system / "detector.pt"), read_labels(system / "validation.events.tsv")
    assert len(events)
    for clip in read_clips(folder / "results/corpora/desed/validation/clips.tsv").itertuples():
        columns = ["onset", "offset", "event_label"]
        expected = events[events["filename"] == clip.filename][columns]
        assert detector.detect(folder / clip.path)[columns].values.tolist() == expected.values.tolist()
