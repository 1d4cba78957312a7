"""Sounds with known times, and files of them as other programs write them."""

import av
import numpy as np

TONES = {"low": 500, "high": 3000}


def tones(seconds, events, rate=16000):
    """Faint noise, with a tone for each (onset, offset, class)."""
    time = np.arange(round(seconds * rate)) / rate
    samples = np.random.default_rng(0).normal(0, 1e-3, len(time))
    for onset, offset, name in events:
        span = slice(round(onset * rate), round(offset * rate))
        samples[span] += 0.3 * np.sin(2 * np.pi * TONES[name] * time[span])
    return samples.astype(np.float32)


def encode(path, samples, rate, codec, layout="mono", *, start=0, video=False, **container_options):
    """With FFmpeg's encoders. Every channel gets the same samples, from `start` seconds on."""
    with av.open(path, "w", **container_options) as container:
        stream = container.add_stream(codec, rate, layout=layout)
        if video:
            pictures = container.add_stream("mpeg4", 1, width=16, height=16)
            container.mux(pictures.encode(av.VideoFrame(16, 16, "yuv420p")) + pictures.encode(None))
        interleaved = np.repeat(samples, stream.layout.nb_channels)[None]
        frame = av.AudioFrame.from_ndarray(interleaved, "flt", layout)
        frame.sample_rate, frame.pts = rate, round(start * rate)
        container.mux(stream.encode(frame) + stream.encode(None))
    return path
