"""Times detectors from audio files to events, on a sample of the clips."""

import platform
import time
from pathlib import Path

import torch

from mrsed.core.files import write_json
from mrsed.core.manifest import Clips, read_clips
from mrsed.detector.detector import Detector
from mrsed.model.gpus import claim_gpu
from mrsed.workflow.steps.run import run

SAMPLE_SECONDS = 120
PASSES = 5


def sample(clips: Clips) -> Clips:
    """Up to `SAMPLE_SECONDS`, or the shortest clip if all are longer."""
    shuffled = clips[clips["duration"] <= SAMPLE_SECONDS].sample(frac=1, random_state=0)
    if shuffled.empty:
        return clips.nsmallest(1, "duration")
    return shuffled[shuffled["duration"].cumsum() <= SAMPLE_SECONDS]


def _seconds(detector: Detector, clips: Clips) -> dict[str, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    for path in clips["path"]:
        detector.detect(path)
    return {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


def main(detectors: list[Path], clips: Path, output: Path) -> None:
    claim_gpu()
    loaded, chosen = [Detector.load(path) for path in detectors], sample(read_clips(clips))
    # Taking turns, the detectors meet the same load from other jobs.
    passes = [[_seconds(detector, chosen) for detector in loaded] for _ in range(1 + PASSES)]
    device = loaded[0].device
    processor = torch.cuda.get_device_name() if device.name == "cuda" else platform.machine()
    timing = {
        "clips": len(chosen),
        "audio_seconds": chosen["duration"].sum(),
        "passes": passes[1:],  # the first warms the caches
        "machine": f"{device} ({processor}, CPU threads: {torch.get_num_threads()})",
    }
    write_json(output, timing)


if __name__ == "__main__":
    run(main)
