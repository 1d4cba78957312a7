"""`mrsed train` from a folder to a detector, and what a change to the folder reruns."""

import re
import shlex
import subprocess
from unittest.mock import patch

import pytest
from folders import make
from soundbanks import save, tone
from typer.testing import CliRunner

from mrsed import Detector
from mrsed.autotrain.job import DETECTOR
from mrsed.autotrain.work_folder import WorkFolder
from mrsed.cli.main import app
from mrsed.core.manifest import read_clips
from mrsed.corpora.synthesis.scene import read_scene
from mrsed.decoding.settings import Decoder
from mrsed.errors import InputError
from mrsed.workflow import follow
from mrsed.workflow.launch import snakemake_command

CORPUS = "work/results/corpora/own"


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
    make(data, *sounds, "tagged.wav", "also.wav", tags__csv="file,label\ntagged,=1+1\nalso,=1+1\n")
    make(data, "foreground/hum/d.wav")
    make(data, "day.wav", "night.wav", seconds=12, day__txt="1\t2\towl\n", night__txt="3\t4\towl\n")
    make(data, "test/foreground/NA/x.wav", "test/dusk.wav")
    (data / "test/dusk.txt").write_text("0.1\t0.3\towl\n")
    before = state(data)
    with patch("mrsed.autotrain.work_folder.shutil") as removal:  # so that the tests can look inside
        result = train(data, folder / "model.pt")
    assert result.exit_code == 0, result.output
    removal.rmtree.assert_called_once_with(folder / "model.pt.work")
    (folder / "model.pt.work").rename(folder / "work")
    assert state(data) == before
    return data, folder, result


def test_a_mixed_folder_gives_a_detector_scores_and_a_command_that_works(trained):
    _, folder, result = trained
    assert list(Detector.load(folder / "model.pt").classes) == ["=1+1", "Grüne Tür", "NA", "hum", "owl"]
    assert re.search(r"(?s)\nHeld-out audio: .*\nowl +events +2 .*\nTest: .*\nowl +events +1 ", result.stdout)
    assert re.search(r"^=1\+1 +clips +2 ", result.stdout, re.MULTILINE)
    assert "not scored, for want of a recording to hold out: hum." in result.stdout
    assert "Model 2 of 4: Epoch 2 of 2" in result.stderr
    assert "jobid" not in result.output
    _, *arguments = shlex.split(result.stdout.splitlines()[-1])
    assert CliRunner().invoke(app, arguments).exit_code == 0


def test_the_detector_has_the_decoder_that_its_members_out_of_fold_scores_gave(trained):
    _, folder, _ = trained
    detector = Detector.load(folder / "model.pt")
    fitted = (folder / "work" / DETECTOR).with_name("decoder.json").read_bytes()
    assert detector.decoder == Decoder.model_validate_json(fitted)
    held_out = {member["holds_out"] for member in detector.provenance["members"]}
    assert held_out - {0} == set(read_clips(folder / CORPUS / "validation/clips.tsv")["fold"])


def test_a_scene_holds_only_sounds_of_its_fold_and_none_of_the_test(trained):
    _, folder, _ = trained
    trained_on = read_clips(folder / CORPUS / "isolated/clips.tsv").set_index("filename")["fold"]
    assert not any("-x-" in name for name in trained_on.index)
    scenes = read_clips(folder / CORPUS / "validation/clips.tsv").query("filename.str.contains('scenes/')")
    assert scenes["fold"].nunique() == 2
    for path, fold in zip(scenes["path"], scenes["fold"], strict=True):
        scene = read_scene((folder / "work" / path).with_suffix(".jams"))
        sources = (scene.source_of(event).as_posix() for event in scene.events)
        assert {trained_on.get(source, fold) for source in sources} == {fold}


def test_a_corrected_label_reruns_no_spectrogram_and_new_audio_only_its_own(trained):
    data, folder, _ = trained

    def reruns():
        command = snakemake_command(["--configfile=config.yaml", "--dry-run", "--", DETECTOR])
        planned = subprocess.run(command, cwd=folder / "work", capture_output=True, text=True, check=True)
        return set(re.findall(r"^ +log: results/corpora/\S+/(\w+)\.log", planned.stdout, re.MULTILINE))

    make(data, day__txt="1\t2.5\towl\n", night__txt="3\t4.5\towl\n", README__txt="Hello")
    make(data, "test/foreground/NA/x.wav", seconds=0.7)
    corrected = reruns()
    assert corrected == {"folder_labels_strong", "folder_labels_validation"}
    make(data, "loose.wav", seconds=0.6)
    assert reruns() - corrected == {
        "folder_clips_unlabelled",
        "folder_labels_unlabelled",
        "features_unlabelled_own",
    }


def test_the_work_for_a_model_inside_the_folder_is_done_outside_it(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert (
        WorkFolder(None, tmp_path / "data", tmp_path / "data/model.pt").path.parent
        == tmp_path / "cache/mrsed"
    )


def test_a_dry_run_warns_of_a_low_sample_rate_and_writes_nothing(tmp_path):
    data = make(tmp_path / "data", "a/1.wav")
    save(data / "whistle/1.wav", tone(3000, 0.5))
    result = train(data, tmp_path / "model.pt", "--dry-run", "--sample-rate", 4000)
    assert "4000 Hz discards much of whistle" in result.stdout
    assert re.search(r"Expect about \d+ min: 4 models of 2 steps", result.stdout)
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.parametrize(
    ("model", "work", "message"),
    [
        ("data/a.txt", "work", "is an input"),
        ("data/a.wav/model.pt", "work", "cannot be written"),
        ("mine/notes.pt", "work", "--force"),
        ("loop/model.pt", "work", "symbolic links"),
        ("model.pt", "loop", "symbolic links"),
        ("data", "work", "is a folder"),
        ("model.pt", "data/work", "overlaps"),
        ("model.pt", "mine", "holds other files"),
    ],
)
def test_places_that_must_not_be_written_are_refused_at_once(tmp_path, model, work, message):
    make(tmp_path / "mine", "keep.wav", notes__pt="mine")
    (tmp_path / "loop").symlink_to("loop")
    data = make(tmp_path / "data", "a.wav", a__txt="0.1\t0.2\tdog\n")
    result = train(data, tmp_path / model, "--work-dir", tmp_path / work)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_a_failed_job_shows_its_cause_and_a_busy_folder_is_refused(tmp_path):
    data = make(tmp_path / "data", "foreground/dog/a.wav")
    (data / "foreground/dog/b.wav").touch()
    work = WorkFolder(None, data, tmp_path / "model.pt")
    job = {"corpora": {"own": {"kind": "folder", "path": str(data)}}}, ["results/corpora/own/sounds.tsv"], 1
    with work.in_use():
        with pytest.raises(InputError, match=r"^replace or remove these files:\n.*b.wav.*\nThe work so far"):
            work.build(*job, print)
        second = WorkFolder(None, data, tmp_path / "model.pt")
        with pytest.raises(InputError, match="another training is still running"), second.in_use():
            pass
    (notes := work.path / "results/corpora/own/notes.txt").write_text("mine")
    assert work.remove_if_own().endswith("did not write: results/corpora/own/notes.txt.")
    notes.unlink()
    work.remove_if_own()
    assert not work.path.exists()


def test_a_work_folder_that_was_ever_named_is_kept(tmp_path):
    place = tmp_path / "model.pt.work"
    for asked in (None, place, None):
        with (work := WorkFolder(asked, tmp_path / "data", tmp_path / "model.pt")).in_use():
            pass
    assert "Kept" in work.remove_if_own()
    assert place.exists()


def test_jobs_keep_the_users_cache_unless_it_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert follow._environment(tmp_path / "work")["XDG_CACHE_HOME"] == str(tmp_path / "cache")
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file/cache"))
    assert follow._environment(tmp_path / "work")["XDG_CACHE_HOME"] == str(tmp_path / "work/.cache")
