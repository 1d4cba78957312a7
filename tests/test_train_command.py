"""`mrsed train` from a folder to a detector, and what a change to the folder reruns."""

import fcntl
import re
import shlex
import subprocess

import pytest
from folders import make
from soundbanks import save, tone
from torch.testing import assert_close
from typer.testing import CliRunner

from mrsed import Detector
from mrsed.cli.main import app
from mrsed.cli.work_folder import WorkFolder
from mrsed.core.manifest import read_clips
from mrsed.decoding.settings import Decoder
from mrsed.errors import InputError
from mrsed.workflow.launch import snakemake_command

DETECTOR = "results/own/systems/own/run1/detector.pt"
DECODER = "results/trial/systems/trial/run1/decoder.json"


def train(data, model, *options):
    arguments = ["train", data, "-o", model, "--steps", 2, "--threads", 1, *options]
    return CliRunner().invoke(app, list(map(str, arguments)))


def state(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    data = folder / "my $ounds {1}"
    sounds = ["foreground/Grüne Tür/a.wav", "foreground/Grüne Tür/b.ogg", "foreground/NA/c.wav", "loose.wav"]
    make(data, *sounds, "tagged.wav", tags__csv="file,label\ntagged,=1+1\n")
    make(data, "day.wav", "night.wav", seconds=12, day__txt="1\t2\towl\n", night__txt="3\t4\towl\n")
    before = state(data)
    result = train(data, folder / "model.pt", "--work-dir", folder / "work")
    assert result.exit_code == 0, result.output
    assert state(data) == before
    return data, folder, result


def test_a_mixed_folder_gives_a_detector_scores_and_a_command_that_works(trained):
    _, folder, result = trained
    assert list(Detector.load(folder / "model.pt").classes) == ["=1+1", "Grüne Tür", "NA", "owl"]
    assert re.search(r"^owl +events +1 ", result.stdout, re.MULTILINE)
    assert "not scored, for want of a recording to hold out: =1+1, NA" in result.stdout
    assert "Epoch 2 of 2" in result.stderr
    assert "jobid" not in result.output
    _, *arguments = shlex.split(result.stdout.splitlines()[-1])
    assert CliRunner().invoke(app, arguments).exit_code == 0


def test_the_detector_learns_from_every_file_and_decodes_as_the_trial_was_tuned(trained):
    _, folder, _ = trained

    def heard(corpus):
        lists = (
            folder / f"work/results/corpora/{corpus}/{split}/clips.tsv" for split in ("strong", "isolated")
        )
        return {name for clips in lists for name in read_clips(clips)["filename"] if "noise" not in name}

    assert (len(heard("own")), len(heard("trial"))) == (5, 3)
    detector, built = Detector.load(folder / "model.pt"), Detector.load(folder / "work" / DETECTOR)
    assert detector.decoder == Decoder.model_validate_json((folder / "work" / DECODER).read_bytes())
    assert_close(detector.networks[0].state_dict(), built.networks[0].state_dict(), atol=0, rtol=0)


def test_a_corrected_label_reruns_no_spectrogram_and_new_audio_only_its_own(trained):
    data, folder, _ = trained

    def reruns():
        command = snakemake_command(["--configfile=config.yaml", "--dry-run", "--", DETECTOR, DECODER])
        planned = subprocess.run(command, cwd=folder / "work", capture_output=True, text=True, check=True)
        return set(re.findall(r"^ +log: results/corpora/\S+/(\w+)\.log", planned.stdout, re.MULTILINE))

    make(data, day__txt="1\t2.5\towl\n", night__txt="3\t4.5\towl\n", README__txt="Hello")
    corrected = reruns()
    assert corrected == {"folder_labels_strong", "folder_labels_validation"}
    make(data, "loose.wav", seconds=0.6)
    assert reruns() - corrected == {"folder_clips_unlabelled", "features_unlabelled_own"}


def test_tags_alone_with_the_model_inside_the_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    rows = "file,label\na,dog\nb,dog\nc,cat\nd,cat\n"
    data = make(tmp_path / "data", *(f"{name}.wav" for name in "abcd"), tags__csv=rows)
    before = set(data.iterdir())
    result = train(data, data / "model.pt")
    assert re.search(r"^dog +clips +1 ", result.stdout, re.MULTILINE), result.output
    assert set(data.iterdir()) - before == {data / "model.pt"}
    assert not list((tmp_path / "cache/mrsed").iterdir())


def test_a_dry_run_warns_of_a_low_sample_rate_and_writes_nothing(tmp_path):
    data = make(tmp_path / "data", "a/1.wav")
    save(data / "whistle/1.wav", tone(3000, 0.5))
    result = train(data, tmp_path / "model.pt", "--dry-run", "--sample-rate", 4000)
    assert "4000 Hz discards much of whistle" in result.stdout
    assert re.search(r"Expect about \d+ min: 2 steps", result.stdout)
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.parametrize(
    ("model", "work", "message"),
    [
        ("data/a.txt", "work", "is an input"),
        ("data/a.wav/model.pt", "work", "cannot be written"),
        ("data", "work", "is a folder"),
        ("model.pt", "data/work", "overlaps"),
        ("model.pt", "mine", "holds other files"),
    ],
)
def test_places_that_must_not_be_written_are_refused_at_once(tmp_path, model, work, message):
    make(tmp_path / "mine", "keep.wav")
    data = make(tmp_path / "data", "a.wav", a__txt="0.1\t0.2\tdog\n")
    result = train(data, tmp_path / model, "--work-dir", tmp_path / work)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_a_failed_job_shows_its_cause_and_a_busy_folder_is_refused(tmp_path):
    data = make(tmp_path / "data", "foreground/dog/a.wav")
    (data / "foreground/dog/b.wav").touch()
    work = WorkFolder(None, data, tmp_path / "model.pt")
    job = {"corpora": {"own": {"kind": "folder", "path": str(data)}}}, ["results/corpora/own/sounds.tsv"], 1
    with pytest.raises(InputError, match=r"^replace or remove these files:\n.*b.wav.*\nThe work so far"):
        work.build(*job)
    with (work.path / ".mrsed-train").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(InputError, match="another training is still running"):
            work.build(*job)
