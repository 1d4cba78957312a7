import os
import shutil
from contextlib import chdir
from pathlib import Path

import matplotlib.image
import numpy as np
import pandas as pd
import pytest
import soundfile
from detectors import tone_detector
from recordings import tones
from typer.testing import CliRunner

from mrsed.cli.main import app
from mrsed.core.files import read_json
from mrsed.detector import recordings
from mrsed.errors import InputError
from mrsed.survey import planning, store
from mrsed.survey.clock import NoClock, read_stated, start_time
from mrsed.survey.search import search_shard
from mrsed.survey.tables import tabulate
from mrsed.workflow.versions import key_of


def record(name, seconds=2, events=(), guano=None, comment=None, samples=None):
    (path := Path("in", name)).parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(path, "w", 16000, 1) as file:
        if comment:
            file.comment = comment
        file.write(tones(seconds, events) if samples is None else samples)
    if guano:
        body = f"GUANO|Version: 1.0\n{guano}\n".encode().ljust(200)
        whole = path.read_bytes() + b"guan" + len(body).to_bytes(4, "little") + body
        path.write_bytes(whole[:4] + (len(whole) - 8).to_bytes(4, "little") + whole[8:])
    return path


class Jobs:
    """Runs the steps in this process, in place of Snakemake."""

    def __init__(self, monkeypatch):
        self.read, self.shards_allowed, stream_audio = [], 99, recordings.stream_audio
        monkeypatch.setattr("mrsed.survey.run.follow", self.follow)
        monkeypatch.setattr("mrsed.survey.tables.draw_activity", lambda *given: given[-1].write_text(""))
        monkeypatch.setattr(
            recordings,
            "stream_audio",
            lambda path, *rest: self.read.append(path.name) or stream_audio(path, *rest),
        )

    def follow(self, command, work, hear):
        self.read = []
        with chdir(work):
            plan = store.Plan(*read_json(Path(store.PLAN)))
            for shard in plan.pending[: self.shards_allowed]:
                paths = (store.SHARD, store.EVENTS, store.SEARCHED)
                search_shard(
                    plan.search, *(Path(each.format(search=plan.search, shard=shard)) for each in paths)
                )
            if plan.pending[self.shards_allowed :]:
                raise InputError("killed")
            tabulate(Path(store.SUMMARY))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mrsed.model.device.keep_freed_memory", lambda: None)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    tone_detector().save("tones.pt")


@pytest.fixture
def jobs(monkeypatch):
    return Jobs(monkeypatch)


def survey(*arguments):
    return CliRunner().invoke(
        app, ["survey", "tones.pt", "in", "-o", "out", *arguments], catch_exceptions=False
    )


def table(name, *columns):
    whole = pd.read_csv(f"out/{name}.tsv", sep="\t", keep_default_na=False)
    return whole[list(columns) or list(whole)].to_numpy().tolist()


def test_hours_with_audio_are_counted_and_one_bad_file_stops_nothing(jobs):
    record("pond/Data/SM4_20240501_055957.wav", 5, [(0.5, 1, "low"), (3.5, 4.5, "low")])
    record("pond/Data/SM4_20240501_090000.wav")
    record("wood/20240502/20240502_230000.WAV", 2, [(1.2, 1.8, "high")])
    record("wood/take 1.wav", 2, [(0.5, 1, "high")])
    Path("in/wood/20240502_010000.WAV").write_text("nothing")
    Path("in/wood/gone.wav").symlink_to("nowhere")
    result = survey()
    assert result.exit_code == 1
    assert table("counts") == [
        ["pond", "2024-05-01T05:00:00", "low", 1, 3],
        ["pond", "2024-05-01T05:00:00", "high", 0, 3],
        ["pond", "2024-05-01T06:00:00", "low", 1, 2],
        ["pond", "2024-05-01T06:00:00", "high", 0, 2],
        ["pond", "2024-05-01T09:00:00", "low", 0, 2],
        ["pond", "2024-05-01T09:00:00", "high", 0, 2],
        ["wood", "2024-05-02T23:00:00", "low", 0, 2],
        ["wood", "2024-05-02T23:00:00", "high", 1, 2],
    ]
    times = ["2024-05-01T05:59:57", "2024-05-01T06:00:00", "2024-05-02T23:00:01", ""]
    assert [time for (time,) in table("events", "time")] == times
    faulty = [name for name, fault in table("recordings", "filename", "fault") if fault]
    assert faulty == ["wood/20240502_010000.WAV", "wood/gone.wav"]
    assert "not in counts.tsv (1): wood/take 1.wav" in result.stderr
    detected = CliRunner().invoke(app, ["detect", "tones.pt", "in"]).stdout.splitlines()
    assert [line.rsplit("\t", 2)[0] for line in Path("out/events.tsv").read_text().splitlines()] == detected


def test_only_what_changed_is_searched_again(jobs, monkeypatch):
    monkeypatch.setattr(planning, "_SHARD_FILES", 2)
    a, b, c = (record(f"pond/20240501_0{hour}0000.wav", 2, [(0.5, 1, "low")]) for hour in "123")
    jobs.shards_allowed = 1
    assert (survey().exit_code, jobs.read, Path("out/counts.tsv").exists()) == (1, [a.name, b.name], False)
    assert (survey().exit_code, jobs.read) == (0, [c.name])
    assert (survey().exit_code, jobs.read) == (0, [])

    added, status = record("pond/20240501_000000.wav"), b.stat()
    record(f"pond/{b.name}", 2, [(0.5, 1, "high")])
    os.utime(b, ns=(status.st_atime_ns, status.st_mtime_ns))
    a.touch()
    c.unlink()
    jobs.shards_allowed = 99
    assert (survey().exit_code, jobs.read) == (0, [added.name, b.name])
    assert table("events", "filename", "event_label") == [
        [f"pond/{a.name}", "low"],
        [f"pond/{b.name}", "high"],
    ]
    assert [events for (events,) in table("counts", "events")] == [0, 0, 1, 0, 0, 1]

    assert (survey("--threshold", "1").exit_code, len(jobs.read), table("events")) == (0, 3, [])
    tone_detector().with_threshold({"low": 1}).save("tones.pt")
    assert (survey().exit_code, len(jobs.read), table("events", "event_label")) == (0, 3, [["high"]])


@pytest.mark.parametrize("edited", ["mrsed.model.networks.crnn", "mrsed.decoding.median"])
def test_an_edit_to_the_network_or_the_decoder_searches_everything_again(jobs, monkeypatch, edited):
    path = record("20240501_010000.wav")
    assert (survey().exit_code, jobs.read) == (0, [path.name])
    monkeypatch.setattr("mrsed.survey.run.key_of", lambda root: "edited" if root == edited else key_of(root))
    assert (survey().exit_code, jobs.read) == (0, [path.name])


def test_no_recording_counts_twice(jobs):
    first = record("pond/20240501_050000.WAV", 2, [(0.5, 1, "low")])
    record("pond/20240501_050000.flac", 2, [(0.5, 1, "low")])
    Path("in/pond/old card").mkdir()
    shutil.copy(first, "in/pond/old card")
    Path("in/latest.wav").symlink_to(first.absolute())
    Path("in/lake").symlink_to("pond")
    assert survey().exit_code == 0
    assert table("counts", "site", "events", "seconds") == [["pond", 1, 2], ["pond", 0, 2]]
    assert table("recordings", "copy_of") == [[""], [f"pond/{first.name}"], [f"pond/{first.name}"]]


def test_a_site_keeps_one_clock_and_slowed_recordings_keep_real_time(jobs):
    record("a.wav", guano="Timestamp: 2024-03-30T05:00:00+01:00")
    record("b.wav", 4, [(3.2, 3.8, "low")], guano="Timestamp: 2024-03-31T06:00:00+02:00\nTE: 2")
    survey()
    assert table("counts", "site", "hour", "seconds")[::2] == [
        ["in", f"2024-03-{day}T05:00:00", 2] for day in (30, 31)
    ]
    survey("--utc-offset", "-4.5")
    assert (jobs.read, table("events", "time")) == ([], [["2024-03-30T23:30:01"]])


def test_an_edited_table_is_kept_and_any_name_is_searched(jobs):
    record("a.wav", 2, [(0.5, 1, "low")]).rename(os.fsdecode(b"in/=caf\xe9 {x}%20.wav"))
    assert (survey().exit_code, table("counts"), len(table("events"))) == (0, [], 1)
    Path("out/events.tsv").write_text("checked")
    assert (survey().exit_code, Path("out/events.tsv").read_text()) == (1, "checked")
    assert (survey("--force").exit_code, len(table("events"))) == (0, 1)


def test_snakemake_runs_the_survey_and_draws_its_activity():
    record("pond/20240501_050000.WAV", 2, [(0.5, 1, "low")])
    record("pond/20240503_070000.WAV")
    assert survey("--", "--dry-run", "--workflow-profile", "slurm").exit_code == 0
    assert not Path("out/counts.tsv").exists()
    assert "Left to search: 0." in survey().stderr
    assert table("counts", "events") == [[1], [0], [0], [0]]
    red, green, blue, _ = matplotlib.image.imread("out/activity.png").T
    assert ((red > 0.9) & (green > 0.8) & (blue < 0.2)).sum() > 1000  # the busiest hour is yellow


MOTH = "Recorded at 05:00:00 02/05/2024 (UTC{}) by AudioMoth 24F319055FDF2F5B at medium gain"
SKIP = np.r_[np.ones(234), [1, -1] * 16, np.zeros(500)].astype(np.int16)  # from byte 512


@pytest.mark.parametrize(
    ("name", "inside", "expected"),
    [
        ("20240502_050000.WAV", {}, "2024-05-02T05:00:00"),
        ("20240502_050000T.WAV", {}, "2024-05-02T05:00:00"),
        ("ARIZONA-1_0+1_20161023$195550.flac", {}, "2016-10-23T19:55:50"),
        ("5E90A4D4.WAV", {}, "2020-04-10T16:54:44+00:00"),
        ("a.wav", {"comment": MOTH.format("")}, "2024-05-02T05:00:00+00:00"),
        ("20240502_050000.WAV", {"comment": MOTH.format("-3:30")}, "2024-05-02T05:00:00-03:30"),
        ("20240502_040000.WAV", {"comment": MOTH.format("+1")}, "2024-05-02T05:00:00+01:00"),
        ("a.wav", {"guano": "Timestamp: 2019-04-30 21:02:44+0100"}, "2019-04-30T21:02:44+01:00"),
        ("a.wav", {"guano": "Timestamp:2019-04-30T21:02:44.5000000\r"}, "2019-04-30T21:02:44.500000"),
        ("50001234.WAV", {}, None),
        ("20240502_050000_part2.wav", {}, None),
        ("20241302_050000.wav", {}, "not a date"),
        ("a.wav", {"guano": "Timestamp: 2019-04-30"}, "not a date"),
        ("19700101_000012.WAV", {}, "not set"),
        ("20240502_053000.WAV", {"comment": MOTH.format("")}, "disagree"),
        ("20240502_050000T.WAV", {"samples": SKIP}, "left out"),
    ],
)
def test_a_start_is_what_the_recorder_wrote_or_nothing(name, inside, expected):
    stated = read_stated(record(name, 0.1, **inside))
    if expected and not expected[0].isdigit():
        with pytest.raises(NoClock, match=expected):
            start_time(name, stated)
    else:
        start = start_time(name, stated)
        assert (start and start.isoformat()) == expected


def test_the_user_settles_a_disagreement(jobs):
    record("20240502_070000.WAV", comment=MOTH.format(""))
    assert (survey().exit_code, table("counts")) == (1, [])
    for source, start in (("name", "2024-05-02T07:00:00"), ("header", "2024-05-02T05:00:00")):
        assert (survey("--times-from", source).exit_code, table("recordings", "start")) == (0, [[start]])
