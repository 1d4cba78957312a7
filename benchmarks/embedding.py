"""The CPU time that pretrained encoders take for an hour of audio, on one thread.

    python benchmarks/embedding.py SOURCE... [--minutes 1 10]

The audio is noise at 16 kHz, in the overlapping clips of 10 s that detection makes of it.
"""

import argparse
import time

import numpy as np
import torch

from mrsed.model.device import keep_freed_memory
from mrsed.model.encoders.loading import load_encoder

RATE, CLIP_SECONDS, CLIPS_A_MINUTE = 16_000, 10, 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", nargs="+", metavar="SOURCE")
    parser.add_argument("--minutes", nargs="+", type=int, default=[1, 10])
    options = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    for source in options.sources:
        encoder = load_encoder(source)
        frames = round(CLIP_SECONDS / encoder.frame_seconds)
        for minutes in options.minutes:
            shape = (minutes * CLIPS_A_MINUTE, CLIP_SECONDS * RATE)
            clips = np.random.default_rng(0).standard_normal(shape, np.float32)
            started = time.process_time()
            encoder.embed(clips, RATE, frames)
            print(f"{source}, {minutes} min: {(time.process_time() - started) * 60 / minutes:.1f} s an hour")


if __name__ == "__main__":
    main()
