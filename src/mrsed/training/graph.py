"""A training step as one CUDA graph. The network is so small that launching its kernels would dominate."""

import logging
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_WARM_UP_STEPS = 3  # cuDNN and cuBLAS set themselves up on first use, which cannot be captured

log = logging.getLogger(__name__)


class StepGraph:
    """Replays the kernels that `step` launched, on new inputs of the same shapes.

    No Python runs in a replay. So whatever varies must be an input or be drawn on the device, state must
    change in place, and no tensor's value may be read on the host. Each replay takes its random numbers
    from where PyTorch's generator then stands, so seeding works as it does without a graph.
    A step that cannot be captured is simply called.
    """

    def __init__(self, step: Callable[..., Tensor], inputs: Sequence[Tensor]) -> None:
        """This takes real steps. The generator is put back; the caller must undo the rest."""
        self._step, self._inputs = step, [each.clone() for each in inputs]
        self._graph: torch.cuda.CUDAGraph | None = None
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        # A failed `torch.cuda.graph` does not put the stream back, so that is done here.
        with (
            torch.random.fork_rng({each.device for each in inputs if each.is_cuda}),
            torch.cuda.stream(stream),
        ):
            for _ in range(_WARM_UP_STEPS):
                step(*self._inputs)
            try:
                # Entering waits for the warm-up to end.
                with torch.cuda.graph(graph, stream=stream):
                    self._output = step(*self._inputs)
                self._graph = graph
            except RuntimeError as error:
                graph.reset()
                log.warning(
                    "The training step cannot be captured as a CUDA graph, so it will run more slowly (%s). "
                    "Set the recipe's cuda_graph to false to skip the attempt.",
                    str(error).partition("\n")[0],
                )

    def __call__(self, inputs: Sequence[Tensor]) -> Tensor:
        if self._graph is None:
            return self._step(*inputs)
        for captured, given in zip(self._inputs, inputs, strict=True):
            assert captured.shape == given.shape, "every batch must have the same shape"
            captured.copy_(given)
        self._graph.replay()
        return self._output.clone()
