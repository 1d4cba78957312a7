"""Small soundbanks and JAMS files for the tests of synthesis."""

import json

import av
import numpy as np
import soundfile

RATE = 16_000


def tone(hertz, seconds, rate=RATE):
    return (0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def noise(seconds, seed=0, rate=RATE):
    return np.random.default_rng(seed).normal(0, 0.05, round(seconds * rate)).astype(np.float32)


def save(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    if codec := {".m4a": "aac", ".webm": "libopus"}.get(path.suffix):
        with av.open(str(path), "w") as container:
            stream = container.add_stream(codec, rate=rate, layout="mono")
            frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
            frame.sample_rate, frame.pts = rate, 0
            container.mux(stream.encode(frame) + stream.encode(None))
    else:
        soundfile.write(path, samples, rate)
    return path


def make_soundbank(root, classes=("Cat", "Dog"), recordings=3):
    """Class k is a tone of 500 (k + 1) Hz."""
    for recording in range(recordings):
        for k, name in enumerate(classes):
            sound = tone(500 * (k + 1), 0.3 + 0.1 * recording)
            save(root / "foreground" / name / f"{k}-{recording}.wav", sound)
        save(root / "background" / "room" / f"room-{recording}.wav", noise(1 + recording, recording))
    return root


def event(source, onset, seconds, **changes):
    """`source` is role/label/file."""
    role, label, _ = source.split("/")
    return {
        "role": role,
        "label": label,
        "source_file": f"../elsewhere/{source}",
        "source_time": 0,
        "event_time": onset,
        "event_duration": seconds,
        "snr": 0,
        "pitch_shift": None,
        "time_stretch": None,
    } | changes


def write_jams(path, events, **changes):
    sandbox = {"duration": 10, "ref_db": -55, "fade_in_len": 0.01, "fade_out_len": 0.01, "reverb": None}
    annotation = {
        "namespace": "scaper",
        "data": [{"value": value} for value in events],
        "sandbox": {"scaper": sandbox | changes},
    }
    path.write_text(json.dumps({"annotations": [annotation]}))
    return path
