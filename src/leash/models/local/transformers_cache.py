"""Any other decoder, run by transformers' own code."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import DynamicCache, DynamicLayer

from leash.models.local.hardware import Projection
from leash.models.local.kv_cache import Chunk

MARKS = 4
"""How many recent places a recurrent cache can return to, besides its opening."""


def pack(decoder: Any) -> None:
    """Swap in faster projections, in the families known only to call theirs."""
    if decoder.device.type == "cpu" and decoder.config.model_type.startswith(
        ("qwen", "nemotron_h")
    ):
        for module in list(decoder.modules()):
            for name, child in module.named_children():
                if type(child) is nn.Linear and "proj" in name:
                    setattr(module, name, Projection(child))


def fork_cache(cache: DynamicCache) -> DynamicCache:
    """Shares keys and values, which are replaced and never written to, and copies the rest."""
    twin = copy.copy(cache)
    twin.layers = [
        copy.copy(layer) if type(layer) is DynamicLayer else copy.deepcopy(layer)
        for layer in cache.layers
    ]
    return twin


def _tensors_in(value: object) -> Iterator[Tensor]:
    """The tensors in nested lists and dictionaries."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors_in(item)


class TransformersKVCache:
    lookahead = 0

    def __init__(self, decoder: Any) -> None:
        self._decoder = decoder
        self._cache = DynamicCache(config=decoder.config)
        self._length = 0
        self._marks = {0: self._uncuttable()}
        self.needs_marks = bool(self._marks[0])

    def read(self, chunk: Chunk) -> None:
        deep = {}
        if chunk.additions:
            everywhere = torch.ones_like(chunk.sees[:1])
            deep = {"visual_pos_masks": everywhere, "deepstack_visual_embeds": chunk.additions}
        self._decoder(
            inputs_embeds=chunk.embeddings[None],
            position_ids=chunk.positions,
            cache=self._cache,
            use_cache=True,
            **deep,
        )
        self._length += len(chunk.embeddings)

    def keep(self, length: int, guessed: Sequence[int] = ()) -> int:
        if length == self._length:
            return length
        if self.needs_marks:
            self._marks = {place: kept for place, kept in self._marks.items() if place <= length}
            length = max(self._marks)
            for index, layer in self._marks[length].items():
                self._cache.layers[index] = copy.deepcopy(layer)
        for layer in self._cache.layers:
            if type(layer) is DynamicLayer:
                layer.crop(length - self._length)
        self._length = length
        return length

    def mark(self) -> None:
        self._marks[self._length] = self._uncuttable()
        for place in sorted(self._marks)[2:-MARKS]:
            del self._marks[place]

    def tensors(self) -> Iterator[Tensor]:
        marked = [layer for layers in self._marks.values() for layer in layers.values()]
        return _tensors_in([vars(layer) for layer in (*self._cache.layers, *marked)])

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._marks, twin._cache = dict(self._marks), fork_cache(self._cache)
        return twin

    def _uncuttable(self) -> dict[int, Any]:
        """Copies of the recurrent and sliding-window layers, which cannot unread a token."""
        layers = enumerate(self._cache.layers)
        return {i: copy.deepcopy(layer) for i, layer in layers if type(layer) is not DynamicLayer}
