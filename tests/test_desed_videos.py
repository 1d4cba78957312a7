"""The real yt-dlp against a loopback video site."""

import time

import numpy as np
import pytest
import soundfile
from desed_sites import GONE, THROTTLED, StandIn, encoded, put, wav

from mrsed.corpora.desed import videos
from mrsed.corpora.desed.layout import Layout
from mrsed.corpora.desed.records import read_missing
from mrsed.corpora.desed.settings import DesedCorpus, Sites
from mrsed.corpora.desed.stock import Stock
from mrsed.corpora.desed.youtube import SAMPLE_RATE, Refusal, VideoSite, cause_of
from mrsed.errors import InputError
from mrsed.workflow.steps.desed import desed_fetch

LIVE = "Video unavailable. This content isn't available."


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
    with desed.serve(store=tmp_path / "store", min_coverage=0.5) as config:
        yield Layout(DesedCorpus(**config["corpora"]["desed"]))


def fetch(layout):
    desed_fetch(layout.corpus, "weak", 0)


def number(video):
    return int(video[4:])


def asked(desed):
    return [number(path.removeprefix("/watch?v=")) for path, _ in desed.requests if "watch" in path]


def unavailable(layout):
    return {
        number(clip.filename[1:12]): clip.cause for clip in read_missing(layout.unavailable("weak")).values()
    }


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
    desed.refuse = lambda video: THROTTLED if max(asked(desed)) >= 5 else None
    with pytest.raises(InputError, match="weak split: YouTube is throttling"):
        fetch(layout)
    assert sorted(layout.audio("weak")) == desed.names["weak"][:5]
    assert unavailable(layout) == {}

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


@pytest.mark.parametrize("stubborn", [0, 7])
def test_one_video_that_always_says_try_again_later_is_set_aside(desed, layout, stubborn):
    desed.refuse = lambda video: THROTTLED if number(video) == stubborn else None
    fetch(layout)
    assert unavailable(layout) == {stubborn: "failed"}
    assert len(layout.audio("weak")) == 7


def test_unavailable_clips_are_listed_by_cause_and_only_failed_ones_asked_for_again(desed, layout):
    refusals = {0: GONE, 3: "The uploader has not made this video available in your country", 7: LIVE}
    desed.refuse = lambda video: refusals.get(number(video))
    fetch(layout)
    assert unavailable(layout) == {0: "gone", 3: "restricted", 7: "failed"}
    assert len(layout.audio("weak")) == 5
    desed.requests.clear()
    refusals.clear()
    fetch(layout)
    assert set(asked(desed)) == {7}

    layout.unavailable("weak").unlink()
    fetch(layout)
    assert set(asked(desed)) == {0, 3, 7}


def test_a_split_that_loses_half_its_clips_stops_long_before_the_end(desed, layout, monkeypatch):
    names = [f"Y-a_b{n:07}_0.000_10.000.wav" for n in range(14_412)]
    put(layout.labels("unlabelled"), "\n".join(names).encode())
    answered = []

    def clip(_, name):
        answered.append(name)
        if len(answered) % 2:
            raise Refusal("gone", GONE)
        return np.ones(8, np.float32)

    monkeypatch.setattr(VideoSite, "clip", clip)
    demanding = Layout(layout.corpus.model_copy(update={"min_coverage": 0.8}))
    with pytest.raises(InputError, match="unlabelled split cannot reach its minimum of 80%"):
        videos.fetch_videos(demanding, "unlabelled", 0)
    assert len(answered) < 100


def test_a_store_with_no_record_of_arrivals_counts_as_the_users_own(desed, layout):
    """As version 0.2.0 left it."""
    for name in desed.names["weak"][:6]:
        put(layout.stored_audio("weak") / name, wav(1))
    put(
        layout.unavailable("weak"),
        f"filename\tcause\tmessage\n{desed.names['weak'][7]}\tfailed\t403\n".encode(),
    )
    fetch(layout)
    assert asked(desed) == []
    assert Stock(layout, "weak").found() == {"the store": 6}


def test_cookies_must_be_readable_and_are_saved_when_refreshed(desed, layout, tmp_path):
    cookies = tmp_path / "cookies.txt"
    sites = layout.corpus.sites.model_copy(update={"cookies": cookies})
    signed_in = Layout(layout.corpus.model_copy(update={"sites": sites}))
    with pytest.raises(InputError, match=r"sites\.cookies: there is no file"):
        fetch(signed_in)
    cookies.write_text('[{"name": "visit"}]')
    with pytest.raises(InputError, match=r"cookies\.txt: is not a cookies"):
        fetch(signed_in)
    cookies.write_text("# Netscape HTTP Cookie File\n127.0.0.1\tFALSE\t/\tFALSE\t0\tvisit\tfirst\n")
    desed.refuse = lambda video: THROTTLED if max(asked(desed)) >= 1 else None
    with pytest.raises(InputError, match="throttling"):
        fetch(signed_in)
    assert next(headers for path, headers in desed.requests if "watch" in path)["Cookie"] == "visit=first"
    assert "visit\trefreshed" in cookies.read_text()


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
    desed_fetch(layout.corpus.model_copy(update={"min_coverage": 0.3, "fetch_videos": True}), "weak", 0)
    assert unavailable(layout) == dict.fromkeys(range(5), "gone")


def test_a_killed_jobs_track_is_not_taken_for_the_next_video(desed, layout, tmp_path):
    put(tmp_path / "scratch/track.mkv", encoded(np.full(96_000, 0.5, np.float32)))
    clip = VideoSite(layout.corpus.sites, tmp_path / "scratch").clip(desed.names["weak"][0])
    assert len(clip) / SAMPLE_RATE == pytest.approx(1, abs=0.01)


def test_videos_are_spaced_out_and_a_throttle_is_given_an_hour(desed, layout, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    monkeypatch.setattr(time, "monotonic", lambda: sum(waits))
    desed.refuse = lambda video: THROTTLED if number(video) >= 3 and 3600 not in waits else None
    sites = Sites(**layout.corpus.sites.model_dump(include={"labels", "zenodo", "videos"}))
    desed_fetch(layout.corpus.model_copy(update={"sites": sites}), "weak", 0)
    assert [wait for wait in waits if wait] == [*[12] * 5, 3600, *[12] * 4]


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
        (LIVE, "failed"),
        ("Video unavailable. Playback on other websites has been disabled by the video owner", "failed"),
        ("Requested format is not available", "failed"),
        ("Sign in to confirm your age", "restricted"),
        ("Video unavailable", "gone"),
        ("This video is unavailable", "gone"),
        ("Private video. Sign in if you've been granted access to this video", "gone"),
    ],
)
def test_causes(message, cause):
    assert cause_of(f"ERROR: [youtube] -a_b0000000: {message}") == cause
