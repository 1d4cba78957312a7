"""A stand-in for CUDA graphs on the CPU: it records PyTorch's operators, and replays only those."""

from contextlib import nullcontext
from unittest.mock import Mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from mrsed.model.device import Device

_NEEDING_THE_HOST = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class PretendGpu(Device):
    replays_steps = True

    def has_room_for(self, size):
        return True


def tensors_in(values):
    return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


class Recording(TorchDispatchMode):
    """As in a real graph, the memory that each operator reads and writes is fixed, and so are its numbers."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        assert _NEEDING_THE_HOST.isdisjoint(operator.tags), f"{operator} would wait for a GPU"
        assert operator is not torch.ops.aten.lift_fresh.default, "a graph cannot copy from the host"
        # Detaching keeps the memory, and guards the shape against later changes in place.
        given = tree_map_only(torch.Tensor, torch.Tensor.detach, (arguments, keywords or {}))
        result = operator(*arguments, **keywords or {})
        if not operator.is_view and torch.Tag.inplace_view not in operator.tags:
            self.calls.append((operator, *given, [each.detach() for each in tensors_in(result)]))
        return result

    def reset(self):
        self.calls.clear()

    def replay(self):
        for operator, arguments, keywords, results in self.calls:
            for kept, new in zip(results, tensors_in(operator(*arguments, **keywords)), strict=True):
                kept.copy_(new)


def pretend_cuda_graphs(monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Recording)
    monkeypatch.setattr(torch.cuda, "graph", lambda recording, stream: recording)
    monkeypatch.setattr(torch.cuda, "Stream", Mock)
    monkeypatch.setattr(torch.cuda, "current_stream", Mock)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setenv("MRSED_KERNELS", "off")  # a GPU has none
