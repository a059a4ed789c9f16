"""CUDA graphs: a pass over a few tokens spends most of its time launching kernels."""

import threading
from collections.abc import Callable

import torch
from torch import Tensor

_RECORDING = threading.Lock()
"""A process may record one graph at a time, and a weak and a strong model can share it."""


def record(work: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """A way to run the kernels of `work` again, on whatever is then at the same addresses."""
    graph = torch.cuda.CUDAGraph()
    with _RECORDING, torch.cuda.graph(graph, capture_error_mode="thread_local"):
        output = work()

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay


class Replayed:
    """A function of tensors whose shapes never change. Each result overwrites the last."""

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function = function
        self._inputs: list[Tensor] = []
        self._replay: Callable[[], Tensor] | None = None

    def __call__(self, *inputs: Tensor) -> Tensor:
        if not self._inputs:
            # The first call picks the kernels, and a shape that never returns is never recorded.
            self._inputs = [tensor.clone() for tensor in inputs]
            return self._function(*inputs)
        for fixed, tensor in zip(self._inputs, inputs, strict=True):
            fixed.copy_(tensor)
        with torch.accelerator.device_index(inputs[0].device.index):
            self._replay = self._replay or record(lambda: self._function(*self._inputs))
            return self._replay()
