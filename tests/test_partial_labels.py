"""What `mrsed train` makes of recordings that are labelled only in part."""

import shutil

import numpy as np
import pytest
from folders import HEADER, make_calls
from soundbanks import noise, save

from mrsed.autotrain.choices import Options
from mrsed.autotrain.job import Job
from mrsed.cli.train_report import found
from mrsed.core.events import label_table
from mrsed.errors import InputError
from mrsed.training.targets import frame_targets, spans_of

RATE = 16_000


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """A minute in which rising and falling calls take turns."""
    root, time, samples = tmp_path_factory.mktemp("night"), np.arange(RATE // 10) / RATE, noise(60)
    rise = 5 * samples.std() * np.sin(2 * np.pi * (2_000 + 10_000 * time) * time)
    for number in range(1, 120):
        samples[number * RATE // 2 :][: len(rise)] += rise if number % 2 else rise[::-1]
    save(root / "night0.wav", samples / (2 * abs(samples).max()))
    return root


@pytest.fixture
def rises():
    """The falling calls are never labelled."""
    return [f"night0.wav\t{second}.5\t{second}.6\trise" for second in range(60)]


@pytest.fixture
def plan(night, tmp_path):
    def plan(*rows):
        shutil.copytree(night, tmp_path / "data", dirs_exist_ok=True)
        (tmp_path / "data/labels.tsv").write_text(HEADER + "\n".join(rows))
        return Job(tmp_path / "data", tmp_path / "model.pt", Options(), None, False)

    return plan


def test_five_marked_calls_among_many_stop_the_training_and_others_are_pointed_out(plan, rises):
    with pytest.raises(InputError, match=r"(?s)rise: 5 labelled.*\[reviewed\]") as error:
        plan(*rises[::12])
    onset = float(str(error.value).split("as at ")[1].split()[0])
    assert min(abs(onset - float(row.split("\t")[1])) for row in set(rises) - set(rises[::12])) < 0.02


def test_faint_calls_stop_the_training_when_their_labels_end_early(tmp_path):
    data = make_calls(tmp_path / "data", 1, 60, calls={"rise": (2_000, 4_000)}, rate=RATE)
    Job(data, tmp_path / "model.pt", Options(), None, False)
    rows = (data / "labels.tsv").read_text().splitlines()
    (data / "labels.tsv").write_text("\n".join(rows[:6]))
    with pytest.raises(InputError, match="rise: 5 labelled"):
        Job(data, tmp_path / "model.pt", Options(), None, False)


def test_complete_and_nearly_complete_labels_pass(plan, rises):
    plan(*rises)
    plan(*(row for number, row in enumerate(rises) if number % 10))


@pytest.mark.parametrize(
    "mark", ["\t\t[reviewed]", "0\t60\t[reviewed]", "\t\t[reviewed] rise", "12\t60\t[unsure] rise"]
)
def test_labels_that_say_what_they_cover_are_believed(plan, rises, mark):
    plan(*rises[:5], f"night0.wav\t{mark}")


def test_the_work_follows_the_annotated_seconds(plan, rises):
    whole, part = plan(*rises), plan(*rises, "night0.wav\t0\t5\t[reviewed]")
    assert part.trainings[0].recipe.stated_steps < whole.trainings[0].recipe.stated_steps
    assert [each.part for each in part.findings.survey.recordings] == [(0, 6)]
    report = found(part.findings, part.trainings[0])
    assert report.splitlines()[1].split()[-3:-1] == ["0:01:00", "0:00:05"]
    assert "held out instead" not in report


def test_events_outside_the_reviewed_audio_are_counted_or_refused(plan, rises):
    job = plan(*rises[:5], rises[-1], "night0.wav\t0\t30\t[reviewed]")
    assert "are left out (1 of them" in found(job.findings, job.trainings[0])
    with pytest.raises(InputError, match=r"left out \(5 of them"):
        plan(*rises[:5], "night0.wav\t30\t60\t[reviewed]")


def test_a_raven_table_with_a_column_valid_teaches_only_its_verdicts(night, tmp_path):
    shutil.copytree(night, tmp_path / "data")
    (tmp_path / "data/night0.Table.1.selections.txt").write_text(
        "Selection\tBegin Time (s)\tEnd Time (s)\tSpecies\tValid\n"
        "1\t0.5\t0.6\trise\ty\n2\t1.0\t1.1\trise\tn\n3\t1.5\t1.6\trise\t\n"
    )
    [recording] = Job(tmp_path / "data", tmp_path / "m.pt", Options(), None, False).findings.survey.recordings
    [spans] = spans_of(label_table(recording.label_rows("strong", ["rise"])), [recording.name], ["rise"])
    targets = frame_targets(spans * [10, 10, 1, 1], 20, 1, "share")[:, 0]
    assert {frame: each for frame, each in enumerate(targets) if not np.isnan(each)} == {5: 1, 10: 0}
