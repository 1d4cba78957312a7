import io
import os
import sys
from pathlib import Path
from threading import Event, Thread

import numpy as np
import pandas as pd
import pytest
import soundfile
from detectors import COARSE, FINE, random_detector, tone_detector
from recordings import tones

from mrsed.cli.main import app
from mrsed.core.audio import stream_audio, stream_pipe
from mrsed.detector import live
from mrsed.detector.live import Listener
from mrsed.errors import InputError


def encoded(samples, rate=16000, subtype="PCM_16", form="WAV"):
    soundfile.write(content := io.BytesIO(), samples, rate, subtype, format=form)
    return content.getvalue()


def stating(size, wav):
    return wav[:40] + size.to_bytes(4, "little") + wav[44:]


def piped(content, waits=None):
    chunks = (content[first : first + 1001] for first in range(0, len(content), 1001))
    return np.concatenate(list(stream_pipe(chunks, 16000, None, Path("-"), waits)))


SOUND = tones(1.5, [(0.5, 1, "low")])
WAV = encoded(SOUND)
PIPED = {
    "of unknown size": stating(2**32 - 1, WAV),
    "of size zero": stating(0, WAV),
    "of a stale size": stating(2000, WAV),
    "with notes": WAV + b"LIST\5\0\0\0INFOx\0" + b"TAG".ljust(128),
    "joined": encoded(SOUND[:999], 8000, "PCM_U8") + WAV,
    "opposed for a time": encoded(
        np.column_stack([SOUND, tones(1.5, []) * 2 - SOUND]), 22050, "PCM_24", "WAVEX"
    ),
    "flac": encoded(SOUND, form="FLAC"),
    "adpcm": encoded(SOUND, subtype="IMA_ADPCM"),
}


@pytest.mark.parametrize("case", PIPED)
def test_a_pipe_gives_the_samples_of_a_file(tmp_path, case):
    (path := tmp_path / "a").write_bytes(PIPED[case])
    samples = piped(PIPED[case], (waited := Event()).set)
    np.testing.assert_array_equal(samples, np.concatenate(list(stream_audio(path, 16000))))
    assert waited.is_set() == (case in ("flac", "adpcm"))


@pytest.mark.parametrize(("length", "cause"), [(20_000, "is truncated at 0.6 s"), (0, "cannot be read")])
def test_a_pipe_that_stops_early_is_named(length, cause):
    with pytest.raises(InputError, match=cause):
        piped(WAV[:length], list)


def heard(detector, samples, block=4000):
    """The events, each with the seconds that had arrived when it was given."""
    listener, blocks = Listener(detector, ""), np.split(samples, range(block, len(samples), block))
    events = pd.concat([each.assign(given=listener.seconds) for each in listener.events(blocks)])
    return events.sort_values(["event_label", "onset"]), listener


def test_events_are_those_of_a_file_and_come_within_a_window(monkeypatch):
    monkeypatch.setattr(live, "_CONTEXT_SECONDS", 2)
    calls = [(1.13 * n, 1.13 * n + 0.4, "low") for n in range(24)] + [(5, 16, "high"), (29, 30.1, "high")]
    detector, samples = tone_detector(), tones(30.1, calls)
    events, listener = heard(detector, samples)
    whole = detector.detect(samples, 16000).sort_values(["event_label", "onset"])
    assert events.iloc[:, 1:4].to_numpy().tolist() == whole.iloc[:, 1:4].to_numpy().tolist()
    assert (events["given"] - events["offset"]).max() <= 2 + 0.25
    assert len(listener._members[detector.networks[0]]._scores) < 6


def test_several_resolutions_are_fused_as_a_files_are():
    detector, samples = random_detector([COARSE, FINE]), tones(7.3, [(1, 2, "low"), (4, 6, "high")])
    detector = detector.with_threshold(detector.frame_scores(samples, 16000).quantile(0.7).to_dict())
    whole = detector.detect(samples, 16000).sort_values(["event_label", "onset"])
    events, _ = heard(detector, samples, block=len(samples))
    assert len(whole) > 3
    assert events[["onset", "offset"]].to_numpy() == pytest.approx(
        whole[["onset", "offset"]].to_numpy(), abs=0.1
    )


def test_an_event_with_no_end_is_given_in_parts(monkeypatch):
    monkeypatch.setattr(live, "_LONGEST_SECONDS", 3)
    events, _ = heard(tone_detector(), tones(12, [(0, 12, "low")]))
    assert len(events) > 2
    assert [*events["onset"], 12] == [0, *events["offset"]]


def test_the_command_prints_an_event_while_the_pipe_is_still_open(tmp_path, monkeypatch):
    tone_detector().save(model := tmp_path / "tones.pt")
    (reader, writer), lines, printed, in_time = os.pipe(), [], Event(), []

    def record():
        with os.fdopen(writer, "wb") as pipe:
            pipe.write(stating(0, encoded(tones(4, [(1, 2, "low"), (3.5, 4, "high")]))))
            pipe.flush()
            in_time.append(printed.wait(30))

    def show(text):
        lines.extend(text.splitlines())
        if "low" in text:
            printed.set()

    monkeypatch.setattr("mrsed.cli.detect._show", show)
    monkeypatch.setattr("mrsed.model.device.keep_freed_memory", lambda: None)
    Thread(target=record).start()
    with os.fdopen(reader) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        assert not app(["detect", str(model), "-"], standalone_mode=False)
    assert (in_time, [line.split("\t")[3] for line in lines]) == ([True], ["event_label", "low", "high"])


def test_scores_that_are_not_numbers_are_an_error():
    detector = random_detector([FINE])
    detector.networks[0].blocks[0].norm.running_var.fill_(-1)
    with pytest.raises(InputError, match="not numbers"):
        list(Listener(detector, "stdin").events([SOUND]))
