"""The steps around the networks, as PyTorch operations that can be traced for a waveform of any length.

The places of the windows, their taper and the fusion are detection's own code. Only its loops over windows
are written again, as a trace cannot hold a loop.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mrsed.decoding.fusion import interpolated, weighted_mean
from mrsed.decoding.settings import Fusion
from mrsed.features.windows import last_start, window_stride, window_taper
from mrsed.model.network import Network
from mrsed.model.settings import NetworkSettings

OPSET = 18
DOMAIN = "mrsed"


def window_loop(number: int, clip_samples: int) -> str:
    """`WindowsN` in ONNX's text syntax, as loops cannot be traced. One window at a time bounds the memory."""
    return f"""<domain: "{DOMAIN}", opset_import: ["": {OPSET}, "{DOMAIN}": 1]>
    Windows{number} (waveform, first_samples) => (windows) {{
        length = Constant<value_int = {clip_samples}>()
        windows = Scan(first_samples) <
            num_scan_inputs = 1,
            body = window (int64[1] first) => (float[?, ?] scores) {{
                end = Add(first, length)
                samples = Slice(waveform, first, end)
                scores = {DOMAIN}.Clip{number}(samples)
            }}
        >
    }}"""


class _Windows(torch.autograd.Function):
    """Stands for `window_loop` in a trace."""

    @staticmethod
    def forward(_: object, waveform: Tensor, first_samples: Tensor, number: int, *shape: int) -> Tensor:
        return waveform.new_zeros(len(first_samples), *shape)

    @staticmethod
    def symbolic(graph: Any, waveform: Any, first_samples: Any, number: int, *shape: int) -> Any:
        windows = graph.op(f"{DOMAIN}::Windows{number}", waveform, first_samples)
        return windows.setType(waveform.type().with_sizes([None, *shape]))


def _joined_scores(waveform: Tensor, number: int, settings: NetworkSettings, classes: int) -> Tensor:
    """One network's scores for the whole waveform, as `join_windows` gives them."""
    front_end, frames = settings.front_end, settings.clip_scores
    sample_count: Any = waveform.shape[0]  # a tensor, in a trace
    last = last_start(sample_count, front_end) * front_end.hop
    starts = torch.cat([torch.arange(0, last, window_stride(front_end) * front_end.hop), last[None]])[:, None]
    rest = waveform[: front_end.clip_samples].mean() if front_end.remove_offset else 0
    padded = torch.cat(
        [waveform, waveform.new_zeros((front_end.clip_samples - sample_count).clamp(min=0)) + rest]
    )
    windows = _Windows.apply(padded, starts, number, frames, classes)

    taper = torch.from_numpy(window_taper(frames))
    # A last column of ones sums the tapers. ScatterND would be shorter, but onnxruntime races on it.
    tapered = (nn.functional.pad(windows, (0, 1), value=1) * taper).flatten(0, 1)
    rows = (starts // settings.samples_per_score + torch.arange(frames)).reshape(-1, 1)
    sums = tapered.new_zeros(last // settings.samples_per_score + frames, classes + 1)
    sums = sums.scatter_add(0, rows.expand_as(tapered), tapered)
    return sums[:, :-1] / sums[:, -1:]


class FusedScores(nn.Module):
    """From a waveform to the scores of `Detector.frame_scores`. It can only be traced, not run."""

    def __init__(self, networks: Sequence[Network], fusion: Fusion) -> None:
        super().__init__()
        self.members, self.fusion = [network.settings for network in networks], fusion
        self.classes = len(networks[0].classes)

    def forward(self, waveform: Tensor) -> Tensor:
        last_sample: Any = waveform.shape[0] - 1
        finest = min(member.samples_per_score for member in self.members)
        centres = (torch.arange(last_sample // finest + 1).double() + 0.5) * finest
        scores = []
        for number, member in enumerate(self.members):
            joined, step = _joined_scores(waveform, number, member, self.classes), member.samples_per_score
            last = (last_sample // step).clamp(max=joined.shape[0] - 1)
            scores.append(interpolated(joined, centres / step, 0, last, torch))
        if len(scores) == 1:
            return scores[0]
        return weighted_mean(scores, self.fusion.weights_of(len(scores)), self.fusion, torch)
