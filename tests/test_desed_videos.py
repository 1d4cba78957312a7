"""The real yt-dlp against a loopback video site."""

import time

import numpy as np
import pytest
import soundfile
from desed_sites import GONE, THROTTLED, StandIn, encoded, put, wav

from mrsed.corpora.desed import videos
from mrsed.corpora.desed.layout import Layout
from mrsed.corpora.desed.missing import read_missing
from mrsed.corpora.desed.settings import DesedCorpus, Sites
from mrsed.corpora.desed.youtube import SAMPLE_RATE, Refusal, VideoSite, cause_of
from mrsed.errors import InputError
from mrsed.workflow.steps.desed import desed_fetch


@pytest.fixture(scope="module")
def track():
    return encoded(np.full(48_000, 0.1, np.float32))  # short, to be quick to cut


@pytest.fixture
def desed(tmp_path, track):
    desed = StandIn(tmp_path, clips=8)
    desed.names["weak"] = [f"Y-a_b{n:07}_0.000_10.000.wav" for n in range(8)]
    desed.lists["weak"] = "".join(f"{name}\n" for name in ["filename", *desed.names["weak"]]).encode()
    desed.track = track
    return desed


@pytest.fixture
def layout(desed, tmp_path):
    with desed.serve(store=tmp_path / "store") as config:
        yield Layout(DesedCorpus(**config["corpora"]["desed"]))


def fetch(layout):
    desed_fetch(layout.corpus, "weak", 0)


def number(video):
    return int(video[4:])


def asked(desed):
    return [number(path.removeprefix("/watch?v=")) for path, _ in desed.requests if "watch" in path]


def unavailable(layout):
    return {number(clip.filename[1:12]): clip.cause for clip in read_missing(layout.unavailable("weak"))}


@pytest.mark.parametrize("encoding", [("webm", "libopus"), ("mp4", "aac")])
def test_a_click_at_33_s_is_3_s_into_the_clip_of_30_to_40_s(desed, layout, tmp_path, encoding):
    samples = np.zeros(45 * 48_000, np.float32)
    samples[33 * 48_000 :][:8] = 0.9
    desed.track = encoded(samples, *encoding)
    site = VideoSite(layout.corpus.sites, tmp_path / "scratch")
    clip = site.clip("Y-a_b0000000_30.000_40.000.wav")
    assert len(clip) == 10 * SAMPLE_RATE
    assert np.abs(clip).argmax() / SAMPLE_RATE == pytest.approx(3, abs=0.001)
    with pytest.raises(Refusal, match="no sound from 50 to 60 s"):
        site.clip("Y-a_b0000000_50.000_60.000.wav")


def test_after_a_throttle_the_rest_stay_pending_and_a_rerun_fetches_only_those(desed, layout):
    desed.refuse = lambda video: THROTTLED if number(video) >= 5 else None
    with pytest.raises(InputError, match="weak split: YouTube is throttling"):
        fetch(layout)
    assert sorted(layout.audio("weak")) == desed.names["weak"][:5]
    assert unavailable(layout) == {}
    assert max(asked(desed)) == 5

    desed.refuse = lambda video: None
    desed.requests.clear()
    fetch(layout)
    assert set(asked(desed)) == {5, 6, 7}
    assert sorted(layout.audio("weak")) == desed.names["weak"]
    assert soundfile.info(layout.audio("weak")[desed.names["weak"][7]]).duration == pytest.approx(1, abs=0.01)


def test_a_passing_throttle_or_fault_is_sat_out(desed, layout):
    refusals = {2: [THROTTLED], 4: ["Forbidden", "Forbidden"], 6: [THROTTLED]}
    desed.refuse = lambda video: refusals[number(video)].pop() if refusals.get(number(video)) else None
    fetch(layout)
    assert sorted(layout.audio("weak")) == desed.names["weak"]


def test_unavailable_clips_are_listed_by_cause_and_not_asked_for_again(desed, layout):
    refusals = {0: GONE, 3: "The uploader has not made this video available in your country", 7: "Forbidden"}
    desed.refuse = lambda video: refusals.get(number(video))
    fetch(layout)
    assert unavailable(layout) == {0: "gone", 3: "restricted", 7: "failed"}
    assert len(layout.audio("weak")) == 5
    desed.requests.clear()
    fetch(layout)
    assert not desed.requests

    layout.unavailable("weak").unlink()
    refusals.clear()
    fetch(layout)
    assert set(asked(desed)) == {0, 3, 7}


@pytest.mark.parametrize("message", [GONE, "Forbidden"])
def test_when_every_download_fails_the_job_names_the_split_and_records_nothing(desed, layout, message):
    desed.refuse = lambda video: message
    with pytest.raises(InputError, match="weak split: every download fails"):
        fetch(layout)
    assert unavailable(layout) == {}
    assert not layout.stored_audio("weak").exists()


def test_a_block_that_calls_everything_gone_stops_the_job(desed, layout, monkeypatch):
    monkeypatch.setattr(videos, "SUSPICIOUS_RUN", 2)
    monkeypatch.setattr(videos, "WITNESSES", 2)
    desed.refuse = lambda video: GONE if max(asked(desed)) >= 2 else None
    with pytest.raises(InputError, match="every download fails"):
        fetch(layout)
    assert unavailable(layout) == {}
    assert max(asked(desed)) == 3


def test_a_run_of_clips_that_are_really_gone_does_not(desed, layout, monkeypatch):
    """What a user's copy lacks is mostly gone."""
    monkeypatch.setattr(videos, "SUSPICIOUS_RUN", 2)
    for name in desed.names["weak"][5:]:
        put(layout.stored_audio("weak") / name, wav(1))
    desed.refuse = lambda video: GONE if number(video) <= 5 else None
    fetch(layout)
    assert unavailable(layout) == dict.fromkeys(range(5), "gone")


def test_a_killed_jobs_track_is_not_taken_for_the_next_video(desed, layout, tmp_path):
    put(tmp_path / "scratch/track.mkv", encoded(np.full(96_000, 0.5, np.float32)))
    clip = VideoSite(layout.corpus.sites, tmp_path / "scratch").clip(desed.names["weak"][0])
    assert len(clip) / SAMPLE_RATE == pytest.approx(1, abs=0.01)


def test_videos_are_spaced_out_and_a_throttle_is_given_an_hour(desed, layout, monkeypatch):
    waits, refusals = [], {3: THROTTLED}
    monkeypatch.setattr(time, "sleep", waits.append)
    monkeypatch.setattr(time, "monotonic", lambda: sum(waits))
    desed.refuse = lambda video: refusals.pop(number(video), None)
    sites = Sites(**layout.corpus.sites.model_dump(include={"labels", "zenodo", "videos"}))
    desed_fetch(layout.corpus.model_copy(update={"sites": sites}), "weak", 0)
    assert [wait for wait in waits if wait] == [12, 12, 12, 3600, 12, 12, 12, 12]


def test_shards_share_out_the_clips(desed, layout):
    corpus, fetched = layout.corpus.model_copy(update={"shard_clips": 600}), []
    for shard in range(3):
        desed.requests.clear()
        desed_fetch(corpus, "weak", shard)
        fetched.append(set(asked(desed)))
    assert fetched == [{0, 3, 6}, {1, 4, 7}, {2, 5}]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (THROTTLED, "throttled"),
        (
            "Video unavailable. The current session has been rate-limited by YouTube for up to an hour",
            "throttled",
        ),
        ("Sign in to confirm you\u2019re not a bot", "throttled"),
        ("HTTP Error 429: Too Many Requests", "throttled"),
        ("Video unavailable. The following content is not available on this app", "failed"),
        ("unable to download video data: HTTP Error 403: Forbidden", "failed"),
        ("Requested format is not available", "failed"),
        ("Sign in to confirm your age", "restricted"),
        ("Video unavailable", "gone"),
        ("This video is unavailable", "gone"),
        ("Private video. Sign in if you've been granted access to this video", "gone"),
    ],
)
def test_causes(message, cause):
    assert cause_of(f"ERROR: [youtube] -a_b0000000: {message}") == cause
