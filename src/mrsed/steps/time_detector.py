"""Times a detector from audio files to events, on a sample of the clips."""

import platform
import timeit
from pathlib import Path

import torch

from mrsed.detector.detector import Detector
from mrsed.files import write_json
from mrsed.manifest import Clips, read_clips
from mrsed.steps.run import run

SAMPLE_SECONDS = 120
PASSES = 5


def sample(clips: Clips) -> Clips:
    """The same for every system: up to `SAMPLE_SECONDS`, or the shortest clip if all are longer."""
    shuffled = clips[clips["duration"] <= SAMPLE_SECONDS].sample(frac=1, random_state=0)
    if shuffled.empty:
        return clips.nsmallest(1, "duration")
    return shuffled[shuffled["duration"].cumsum() <= SAMPLE_SECONDS]


def main(detector: Path, clips: Path, output: Path) -> None:
    loaded, chosen = Detector.load(detector), sample(read_clips(clips))
    passes = timeit.repeat(
        lambda: [loaded.detect(path) for path in chosen["path"]], number=1, repeat=1 + PASSES
    )
    processor = torch.cuda.get_device_name() if loaded.device.name == "cuda" else platform.machine()
    timing = {
        "clips": len(chosen),
        "audio_seconds": chosen["duration"].sum(),
        "seconds": passes[1:],  # the first warms the caches
        "machine": f"{loaded.device} ({processor}, CPU threads: {torch.get_num_threads()})",
    }
    write_json(output, timing)


if __name__ == "__main__":
    run(main)
