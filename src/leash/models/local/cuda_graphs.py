"""CUDA graphs, which save the kernel launches that dominate a pass over a few tokens."""

import threading
from collections.abc import Callable

import torch
from torch import Tensor

_RECORDING = threading.Lock()
"""A process may record one graph at a time, and a weak and a strong model can share it."""


def record(work: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """Capture `work` in a CUDA graph, and return a function that replays it on the same memory."""
    graph = torch.cuda.CUDAGraph()
    with _RECORDING, torch.cuda.graph(graph, capture_error_mode="thread_local"):
        output = work()

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay


class GraphedFunction:
    """A function of fixed-shape tensors, run as a CUDA graph. Each result overwrites the last."""

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function = function
        self._inputs: list[Tensor] = []
        self._replay: Callable[[], Tensor] | None = None

    def __call__(self, *inputs: Tensor) -> Tensor:
        if not self._inputs:
            # The first call warms up the kernels, so a shape that occurs once is never recorded.
            self._inputs = [tensor.clone() for tensor in inputs]
            return self._function(*inputs)
        for fixed, tensor in zip(self._inputs, inputs, strict=True):
            fixed.copy_(tensor)
        with torch.accelerator.device_index(inputs[0].device.index):
            self._replay = self._replay or record(lambda: self._function(*self._inputs))
            return self._replay()
