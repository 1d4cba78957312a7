import io
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import crowsetta
import jams
import matplotlib.image
import numpy as np
import pandas as pd
import pytest
import soundfile
from detectors import FINE, random_detector, tone_detector
from recordings import encode, tones
from scipy.signal import chirp
from typer.testing import CliRunner

from mrsed.cli.main import app
from mrsed.core.outputs import is_own_output
from mrsed.detector import recordings
from mrsed.detector.bands import event_bands
from mrsed.detector.clips import clip_file
from mrsed.detector.detector import Detector


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mrsed.model.device.keep_freed_memory", lambda: None)
    tone_detector().save("tones.pt")
    Path("in/site/.trash").mkdir(parents=True)
    soundfile.write("in/a.wav", tones(3, [(1, 2, "low")]), 16000)
    soundfile.write("in/quiet.flac", tones(1, []), 16000)
    encode("in/site/b.m4a", tones(3, [(0.5, 1.5, "high")], 22050), 22050, "aac", "stereo")
    for other in ("in/notes.txt", "in/._a.wav", "in/site/.trash/c.wav"):
        Path(other).write_text("not audio")


def detect(*arguments, model="tones.pt", **options):
    return CliRunner().invoke(app, ["detect", model, *arguments], catch_exceptions=False, **options)


def rows(text):
    table = pd.read_csv(io.StringIO(text), sep="\t")
    assert list(table) == ["filename", "onset", "offset", "event_label", "confidence"]
    return table.round(1).to_numpy().tolist()


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_a_folder_gives_paths_under_it_and_a_file_its_base_name():
    result = detect("in")
    assert result.exit_code == 0
    assert rows(result.stdout) == [["a.wav", 1, 2, "low", 1], ["site/b.m4a", 0.5, 1.5, "high", 1]]
    assert result.stderr.splitlines() == [
        "Note: skipped 2 (hidden): in/._a.wav, in/site/.trash",
        "Note: skipped 1 (.txt, not readable audio): in/notes.txt",
        "Recordings: 3 of 3 (0:00:07). Events: 2.",
    ]
    assert detect("in/site/b.m4a", "in/site/b.m4a", "-o", "new/out.tsv").stdout == ""
    assert rows(Path("new/out.tsv").read_text()) == [["b.m4a", 0.5, 1.5, "high", 1]]


def test_no_events_give_a_header():
    assert rows(detect("in/quiet.flac").stdout) == []


def test_recordings_that_share_a_name_stay_apart():
    shutil.copy("in/a.wav", "in/site/a.wav")
    result = detect("in/a.wav", "in/site/a.wav")
    assert [row[0] for row in rows(result.stdout)] == ["a.wav", "site/a.wav"]
    assert "share a name" in result.stderr


def test_linked_folders_are_searched_once_and_any_name_is_written():
    Path("links").mkdir()
    Path("links/site").symlink_to("../in/site")
    Path("links/loop").symlink_to(".")
    shutil.copy("in/a.wav", os.fsdecode(b"links/caf\xe9.wav"))
    assert [row[0] for row in rows(detect("links").stdout)] == [r"caf\xe9.wav", "site/b.m4a"]


def test_bad_files_are_named_and_stop_nothing():
    Path("in/0.mp3").write_text("<html>")
    Path("in/cut.wav").write_bytes(Path("in/a.wav").read_bytes()[:80044])
    Path("empty").mkdir()
    result = detect("missing.wav", "empty", "in")
    assert result.exit_code == 1
    assert [row[:3] for row in rows(result.stdout)] == [
        ["a.wav", 1, 2],
        ["cut.wav", 1, 2],
        ["site/b.m4a", 0.5, 1.5],
    ]
    for fault in (
        "missing.wav: no such",
        "empty: holds no audio",
        "0.mp3: ",
        "cut.wav: is truncated",
        "2.5 s were searched",
    ):
        assert fault in result.stderr


def test_when_nothing_can_be_read_an_earlier_output_stays():
    Path("out.tsv").write_text("earlier")
    assert detect("missing.wav", "-o", "out.tsv", "--force").exit_code == 1
    assert Path("out.tsv").read_text() == "earlier"


def test_a_command_replaces_its_own_outputs_until_one_is_edited():
    arguments = ["in", "--format", "audacity", "-o", "in", "--scores", "scores"]
    assert [detect(*arguments).exit_code for _ in range(2)] == [0, 0]
    labels = Path("in/a.txt")
    assert is_own_output(labels)
    labels.write_text(checked := labels.read_text().replace("low", "owl"))
    assert (detect(*arguments).exit_code, labels.read_text()) == (1, checked)
    assert detect(*arguments, "--force").exit_code == 0
    assert "low" in labels.read_text()


@pytest.mark.parametrize(("version", "is_own"), [("0.2.0", True), ("0.3.0", False)])
def test_a_detector_from_before_checksums_were_kept_is_ours(version, is_own):
    detector = tone_detector()
    detector.provenance = {"members": [{"versions": {"mrsed": version}}]}
    detector.save("early.pt")
    assert is_own_output(Path("early.pt")) == is_own


def test_export_keeps_a_file_that_is_not_its_own():
    result = CliRunner().invoke(app, ["export", "tones.pt", "-o", "in/notes.txt"])
    assert (result.exit_code, Path("in/notes.txt").read_text()) == (1, "not audio")
    assert "--force" in result.stderr


def while_reading(monkeypatch, action):
    """Do something once the first two and a half seconds of in/site/b.m4a have been read."""
    stream_audio = recordings.stream_audio

    def stream(path, *others):
        first, *rest = stream_audio(path, *others)
        yield first[:40000]
        if path.name == "b.m4a":
            action()
        yield from (first[40000:], *rest)

    monkeypatch.setattr(recordings, "stream_audio", stream)


def test_a_file_that_is_saved_during_the_search_is_kept(monkeypatch):
    while_reading(monkeypatch, lambda: Path("out.tsv").write_text("mine"))
    assert (detect("in", "-o", "out.tsv").exit_code, Path("out.tsv").read_text()) == (1, "mine")
    (other,) = Path().glob("out.new-*.tsv")
    assert len(rows(other.read_text())) == 2


def test_ctrl_c_keeps_what_was_found_under_a_name_that_says_so(monkeypatch):
    shutil.copy("in/a.wav", "in/z.wav")
    while_reading(monkeypatch, lambda: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore the signal
    results = [detect("in", "-o", "out.tsv"), detect("in", "--format", "audacity", "-o", "labels")]
    signal.signal(signal.SIGINT, previous)
    assert [each.exit_code for each in results] == [130, 130]
    assert not Path("out.tsv").exists()
    assert [row[0] for row in rows(Path("out.incomplete.tsv").read_text())] == ["a.wav", "site/b.m4a"]
    assert {path.name for path in Path("labels").rglob("*.txt")} == {"a.txt", "quiet.txt", "b.incomplete.txt"}


def test_standard_input_is_searched_and_drawn():
    result = detect("-", "--plot", "a.png", input=Path("in/site/b.m4a").read_bytes())
    assert (result.exit_code, rows(result.stdout)) == (0, [["stdin", 0.5, 1.5, "high", 1]])
    assert Path("a.png").is_file()


def test_a_path_through_a_link_and_up_is_the_systems():
    Path("link").symlink_to("in/site")
    shutil.copy("in/quiet.flac", "a.wav")
    assert [row[0] for row in rows(detect("link/../a.wav", "a.wav").stdout)] == ["in/a.wav"]


def test_a_class_keeps_its_own_threshold_in_either_order():
    result = detect("in", "--threshold", "high=0.5", "--threshold", "1")
    assert [row[3] for row in rows(result.stdout)] == ["high"]
    assert detect("in", "--threshold", "high").exit_code == 2


def test_a_channel_is_searched_alone():
    soundfile.write("two.wav", np.column_stack([tones(2, [(0, 1, name)]) for name in ("low", "high")]), 16000)
    assert [row[3] for row in rows(detect("two.wav", "--channel", "2").stdout)] == ["high"]


def test_a_threshold_on_the_written_scores_gives_the_events():
    events = pd.read_csv(io.StringIO(detect("in", "--scores", "scores").stdout), sep="\t")
    scores = pd.read_csv("scores/site/b.tsv", sep="\t")
    assert list(scores) == ["onset", "offset", "low", "high"]
    active = scores[scores["high"] > Detector.load("tones.pt").decoder.rules["high"].threshold]
    assert [active["onset"].min(), active["offset"].max()] == pytest.approx(
        list(events.iloc[1, 1:3]), abs=1e-3
    )


def test_each_event_gets_a_clip_at_its_recordings_rate():
    soundfile.write("long.wav", tones(70, [(0, 1, "high"), (64, 67, "low"), (69, 70, "low")], 8000), 8000)
    events = pd.read_csv(io.StringIO(detect("long.wav", "--clips", "clips").stdout), sep="\t")
    whole = soundfile.read("long.wav")[0]
    assert len(events) == len(list(Path("clips").rglob("*.wav"))) == 3
    for _, onset, offset, label, _ in events.to_numpy():
        clip, rate = soundfile.read(f"clips/{label}/long.wav_{onset:.3f}.wav")
        expected = whole[max(0, int((onset - 0.25) * rate)) : int((offset + 0.25) * rate)]
        np.testing.assert_array_equal(clip, expected)
    assert clip_file(Path("clips"), "../a/b", "c", 0).parent == Path("clips/%2E%2E%2Fa%2Fb")


def test_clips_within_the_folder_are_not_searched_the_next_time():
    Path("site").mkdir()
    soundfile.write("site/a.wav", tones(3, [(1, 2, "low")]), 16000)
    first, second = (detect("site", "--clips", "site/clips") for _ in range(2))
    assert first.stdout == second.stdout
    assert "clips of an earlier search" in second.stderr


def test_ravens_boxes_fit_each_call_and_stay_within_the_recordings_band():
    soundfile.write("in/slow.wav", tones(3, [(0, 3, "low")], 4000), 4000)  # with no background to compare
    table = pd.read_csv(io.StringIO(detect("in", "--format", "raven").stdout), sep="\t")
    bands = table[["Low Freq (Hz)", "High Freq (Hz)"]].to_numpy()
    assert bands[:2] == pytest.approx(np.array([[500, 500], [3000, 3000]]), abs=125)
    assert [*bands[2], table["Begin Path"][2]] == [0, 2000, str(Path("in/slow.wav").absolute())]


@pytest.mark.parametrize(
    ("rate", "low", "high", "seconds"), [(22050, 2000, 5000, 0.4), (250_000, 40e3, 70e3, 0.01)]
)
def test_a_sweeps_band_is_found_beside_a_louder_hum(rate, low, high, seconds):
    time = np.arange(3 * rate) / rate
    samples = np.random.default_rng(0).normal(0, 0.03, len(time)) + 0.5 * np.sin(2 * np.pi * 120 * time)
    own = time[time < seconds]
    samples[rate : rate + len(own)] += 0.1 * chirp(own, high, seconds, low)
    [band] = event_bands([samples.astype(np.float32)], rate, np.array([[0.99, 1.01 + seconds]]), np.inf)
    assert band == pytest.approx([low, high], abs=0.15 * (high - low))


@pytest.mark.filterwarnings("error:Glyph")
def test_names_that_no_font_has_stay_distinct_in_a_plot(monkeypatch):
    monkeypatch.setitem(matplotlib.rcParams, "svg.fonttype", "none")
    random_detector([FINE], ["フクロウ", "鸟", "Сыч", "a\U00013000", "a\U0010fff0"]).save("names.pt")
    assert detect("in/a.wav", "--plot", "a.svg", model="names.pt").exit_code == 0
    assert all(name in Path("a.svg").read_text() for name in ("Сыч", "a&lt;10FFF0&gt;"))


WITHOUT_UNIX = """
import sys
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios"]))
import mrsed
from mrsed.cli.main import app

assert len(mrsed.Detector.load("tones.pt").detect("in/a.wav")) == 1
for command in ("detect tones.pt in -o out.tsv", "evaluate out.tsv out.tsv"):
    assert not app(command.split(), standalone_mode=False)
"""


def test_detecting_and_evaluating_need_no_module_that_windows_lacks():
    result = subprocess.run([sys.executable, "-c", WITHOUT_UNIX], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "100" in result.stdout


def test_progress_goes_to_standard_error(monkeypatch):
    monkeypatch.setattr(recordings, "_REPORT_SECONDS", 0)
    result = detect("in")
    assert "1 of 3: 0:00:03 into in/a.wav" in result.stderr
    assert len(rows(result.stdout)) == 2


def test_each_format_opens_in_its_own_reader():
    detect("in/a.wav", "--format", "audacity", "-o", "a.txt")
    detect("in", "--format", "raven", "-o", "raven.txt")
    detect("in", "--format", "jams", "-o", "labels")
    assert crowsetta.formats.seq.AudSeq.from_file("a.txt").start_times == pytest.approx([1], abs=0.04)
    boxes = crowsetta.formats.bbox.Raven.from_file("raven.txt").to_bbox()
    assert [(box.label, round(box.onset, 1)) for box in boxes] == [("low", 1), ("high", 4.5)]
    assert [each.value for each in jams.load("labels/site/b.jams").annotations[0]] == ["high"]
    assert not jams.load("labels/quiet.jams").annotations[0].data


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("in -o tones.pt", "is an input"),
        ("in -o in/site/../a.wav", "is an input"),
        ("in -o alias.tsv", "is an input"),
        ("-o in/a.wav in/quiet.flac", "name of a recording"),
        ("in -o in", "is a folder"),
        ("in -o in/notes.txt/out.tsv", "cannot be written"),
        ("in/a.wav -o a.png --plot a.png", "written twice"),
        ("in --format jams", "name a folder"),
        ("in --format audacity -o out.txt", "name a folder"),
        ("in --format audacity -o in", "in/a.txt: not written by mrsed"),
        ("in/a.wav -o in/a.txt", "--force"),
        ("in -o in/a.wav --force", "is an input"),
        ("in -o loop/out.tsv", "cannot be written"),
        ("in/a.wav --scores loop", "cannot be written"),
        ("in/a.wav --channel 2", "has no channel 2"),
        ("in --threshold owl=0.5", "no class owl"),
        ("in --threshold nan", "threshold"),
        ("in --device abacus", "no device abacus"),
        ("in --plot a.png", "name a folder"),
        ("in/a.wav --plot a.doc", ".png"),
    ],
)
def test_a_harmful_output_is_refused_and_nothing_changes(arguments, cause):
    Path("alias.tsv").symlink_to("in/a.wav")
    Path("loop").symlink_to("loop")
    Path("in/a.txt").write_text("1\t2\tmine\n")
    before, result = files(), detect(*arguments.split())
    assert (result.exit_code, result.stdout, files()) == (1, "", before)
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("model", "cause"), [("in/a.wav", "not an mrsed detector"), ("no.pt", "No such file")]
)
def test_a_wrong_model_is_one_line(model, cause):
    result = detect("in", model=model)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1
    assert line.startswith(f"Error: {model}: ")
    assert cause in line


def test_a_short_event_shows_at_its_place_in_a_long_recordings_plot():
    soundfile.write("long.wav", tones(400, [(300, 300.2, "low")]), 16000)
    assert detect("long.wav", "in/quiet.flac", "--plot", "plots").exit_code == 0

    def blue_columns(name):
        red, _, blue, _ = matplotlib.image.imread(f"plots/{name}.png").T
        return (blue - red > 0.2)[:, -200:].any(axis=1).nonzero()[0] / len(red)

    assert blue_columns("long.wav").mean() == pytest.approx(0.75, abs=0.03)
    assert not blue_columns("quiet.flac").size


def test_a_plot_of_many_classes_shows_a_selection_with_names_as_typed(monkeypatch):
    monkeypatch.setitem(matplotlib.rcParams, "svg.fonttype", "none")
    random_detector([FINE], [rf"$\x{n}$" for n in range(40)]).save("many.pt")
    assert detect("in/a.wav", "--plot", "a.svg", model="many.pt").exit_code == 0
    assert Path("a.svg").read_text().count(">$\\x") == 12


def test_the_program_needs_no_home_and_ends_quietly_on_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    # A home under a file cannot be written even by root.
    environment = {"HOME": str(Path("in/notes.txt/home").absolute()), "OMP_NUM_THREADS": "1"}
    command = [Path(sys.executable).with_name("mrsed"), "detect", "tones.pt", "in/a.wav", "--plot", "a.png"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, env=environment)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, "")
    assert Path("a.png").is_file()
