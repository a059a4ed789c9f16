"""Llama-shaped decoders in few operations, over a cache that is written in place."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, rms_norm, scaled_dot_product_attention, silu

from leash.models.local.cuda_graphs import Replayed
from leash.models.local.hardware import Projection
from leash.models.local.kv_cache import Chunk

MODEL_TYPES = {"llama", "qwen3", "qwen3_vl_text"}

BLOCK, GRAPH_BLOCK = 64, 1024
"""The cache grows by whole blocks, so that few shapes occur and their kernels are reused."""


def can_fuse(config: Any) -> bool:
    windowed = set(getattr(config, "layer_types", None) or ()) - {"full_attention"}
    return config.model_type in MODEL_TYPES and config.hidden_act == "silu" and not windowed


def can_record(config: Any) -> bool:
    """Whether a CUDA graph can hold a pass. Some rotary embeddings branch on the positions."""
    return config.rope_parameters["rope_type"] not in ("dynamic", "longrope")


class FusedLayer:
    def __init__(self, layer: Any, config: Any) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self.heads, self.shared_heads = config.num_attention_heads, config.num_key_value_heads
        self.head_width, self.scale = attention.head_dim, attention.scaling
        self.epsilon = config.rms_norm_eps
        self.attention_gain = layer.input_layernorm.weight.clone()
        self.mlp_gain = layer.post_attention_layernorm.weight.clone()
        self.head_gain = None
        if hasattr(attention, "q_norm"):
            query = attention.q_norm.weight.expand(self.heads, 1, -1)
            key = attention.k_norm.weight.expand(self.shared_heads, 1, -1)
            self.head_gain = torch.cat([query, key])
        self.query_key_value = Projection(attention.q_proj, attention.k_proj, attention.v_proj)
        self.output = Projection(attention.o_proj)
        self.gate_up = Projection(mlp.gate_proj, mlp.up_proj)
        self.down = Projection(mlp.down_proj)

    def __call__(
        self, x: Tensor, cos: Tensor, sin: Tensor, mask: Tensor, cache: Tensor, slots: Tensor
    ) -> Tensor:
        count, width = x.shape
        normed = rms_norm(x, (width,), self.attention_gain, self.epsilon)
        heads = self.query_key_value.forward(normed).view(count, -1, self.head_width)
        heads = heads.transpose(0, 1)
        turning = heads[: self.heads + self.shared_heads]
        if self.head_gain is not None:
            turning.copy_(rms_norm(turning, (self.head_width,), eps=self.epsilon) * self.head_gain)
        swapped = turning.roll(self.head_width // 2, -1)
        turning.mul_(cos).addcmul_(swapped, sin)
        cache.index_copy_(1, slots, heads[self.heads :])

        keys, values = cache.chunk(2)
        # Query heads that share a key head are stacked, so that the cache is never repeated.
        queries = heads[: self.heads].reshape(self.shared_heads, -1, self.head_width)
        seen = _attend(queries, keys, values, mask, self.scale).view(self.heads, count, -1)
        x = self.output.forward(seen.transpose(0, 1).reshape(count, -1)).add_(x)

        normed = rms_norm(x, (width,), self.mlp_gain, self.epsilon)
        gate, up = self.gate_up.forward(normed).chunk(2, -1)
        return self.down.forward(silu(gate).mul_(up)).add_(x)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, scale: float) -> Tensor:
    if queries.dtype == torch.bfloat16 and (queries.is_cpu or queries.shape[1] <= BLOCK):
        # On a CPU these go to oneDNN, and take under half the time of PyTorch's fused kernel.
        # On a GPU that kernel splits its work by query, and a few queries leave it nearly idle.
        return torch.baddbmm(mask, queries, keys.mT, alpha=scale).softmax(-1).bmm(values)
    seen = scaled_dot_product_attention(queries[None], keys[None], values[None], mask, scale=scale)
    return seen[0].contiguous()


class FusedDecoder:
    """Takes over a transformers decoder's weights, which leaves that decoder without layers."""

    def __init__(self, decoder: Any) -> None:
        self.rotary: nn.Module = decoder.rotary_emb
        self.norm: nn.Module = decoder.norm
        self.layers: list[FusedLayer] = []
        while decoder.layers:
            self.layers.append(FusedLayer(decoder.layers.pop(0), decoder.config))

    def prepare(self, chunk: Chunk, start: int, room: int) -> tuple[Tensor, ...]:
        """What all layers need to read a chunk into a cache of `room` slots, from `start` on."""
        x, first, end = chunk.embeddings, self.layers[0], start + len(chunk.embeddings)
        cos, sin = (part[0] for part in self.rotary(x, chunk.positions))
        sin[:, : first.head_width // 2].neg_()
        visible = pad(pad(chunk.sees, (start, 0), value=True), (0, room - end))
        mask = x.new_zeros(visible.shape).masked_fill_(~visible, -torch.inf)
        mask = mask.repeat(first.heads // first.shared_heads, 1)
        return x, cos, sin, mask, torch.arange(start, end, device=x.device), *chunk.additions

    def run(self, caches: list[Tensor], *prepared: Tensor) -> Tensor:
        """No value in here steers Python, so a recording of its kernels can stand in for it."""
        x, cos, sin, mask, slots, *additions = prepared
        for index, (layer, cache) in enumerate(zip(self.layers, caches, strict=True)):
            x = layer(x, cos, sin, mask, cache, slots)
            if index < len(additions):
                x += additions[index]
        return x


class FusedKVCache:
    lookahead = 16
    needs_marks = False

    def __init__(self, decoder: FusedDecoder, *, graphs: bool = False) -> None:
        self._decoder = decoder
        self._graphs = graphs
        self._caches = [
            layer.mlp_gain.new_zeros(2 * layer.shared_heads, 0, layer.head_width)
            for layer in decoder.layers
        ]
        self._length = 0
        self._borrowed = False
        self._replays: dict[int, Replayed] = {}

    def read(self, chunk: Chunk) -> None:
        start, count = self._length, len(chunk.embeddings)
        end = start + count
        room = end + -end % (GRAPH_BLOCK if self._graphs else BLOCK)
        if self._borrowed or room != self._caches[0].shape[1]:
            for index, cache in enumerate(self._caches):
                self._caches[index] = pad(cache[:, :start], (0, 0, 0, room - start))
            self._borrowed, self._replays = False, {}
        run: Callable[..., Tensor] = partial(self._decoder.run, self._caches)
        if self._graphs and count <= self.lookahead and not chunk.additions:
            run = self._replays.setdefault(count, Replayed(run))
        self._decoder.norm(run(*self._decoder.prepare(chunk, start, room)))
        self._length = end

    def keep(self, length: int, guessed: Sequence[int] = ()) -> int:
        self._length = length + len(guessed)
        if list(guessed) != list(range(length, self._length)):
            slots = torch.tensor(guessed, device=self._caches[0].device)
            for cache in self._caches:
                cache[:, length : self._length] = cache.index_select(1, slots)
        return self._length

    def mark(self) -> None:
        """This cache can be cut anywhere."""

    def tensors(self) -> list[Tensor]:
        return self._caches

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._caches, twin._borrowed = list(self._caches), True
        return twin
