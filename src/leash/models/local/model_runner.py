"""A loaded model, and one pass through it."""

import threading
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from leash.models.local import fused, hardware, loading, transformers_cache
from leash.models.local.kv_cache import Chunk, KVCache
from leash.models.local.tokenizer import ModelInput, PromptTokenizer
from leash.models.settings import LocalSettings
from leash.models.tokens import TokenIds


class ModelRunner:
    def __init__(self, settings: LocalSettings) -> None:
        self.device = hardware.choose_device(settings.device)
        self.dtype = hardware.choose_dtype(settings.dtype, self.device)
        loaded = loading.load(settings, self.dtype, self.device)
        model, decoder = loaded.model, loading.find_decoder(loaded.model)
        self.revision, self.vision_encoder = loaded.revision, loaded.vision_encoder
        self.vocabulary = PromptTokenizer(loaded.tokenizer, loaded.vision_encoder, settings.model)
        self.context_length: int = getattr(decoder.config, "max_position_embeddings", 2**20)
        self.ends = {
            loaded.tokenizer.eos_token_id,
            *loading.listed(model.generation_config.eos_token_id),
        }

        self.memory: Callable[[], KVCache]
        if fused.can_fuse(decoder.config) and not getattr(model, "is_quantized", False):
            fast = fused.FusedDecoder(decoder)
            wanted = settings.cuda_graphs and self.device.type == "cuda"
            graphs = wanted and fused.can_record(decoder.config)
            self.memory = partial(fused.FusedKVCache, fast, graphs=graphs)
            if self.device.type == "cpu":
                # What still points into the weights' file would keep all of it in memory.
                for parameter in model.parameters():
                    parameter.data = parameter.clone()
        else:
            transformers_cache.pack(decoder)
            self.memory = partial(transformers_cache.TransformersKVCache, decoder)
        head = model.get_output_embeddings() or model.get_decoder().get_output_embeddings()
        self.head: Tensor = head.weight
        self.logits = hardware.Projection(head)
        self._embed = decoder.get_input_embeddings()
        self._thread = threading.local()
        loading.find_final_norm(model).register_forward_hook(self._keep)

    def run(
        self, memory: KVCache, prompt: ModelInput, start: int, tokens: TokenIds, sees: Tensor
    ) -> Tensor:
        """The final norm's output, of shape (tokens, width), for tokens that follow `start` others.

        Positions are worked out here every time. Qwen models would keep one episode's offset on
        the model itself, where the next episode's pass would pick it up.
        """
        end = start + len(tokens)
        embeddings = self._embed(torch.tensor([max(t, 0) for t in tokens], device=self.device))
        depth = max((len(picture.rows) for _, picture in prompt.pictures), default=1)
        additions: list[Tensor] = []
        for first, picture in prompt.pictures:
            low, high = max(first, start), min(first + picture.rows.shape[1], end)
            if low < high:
                additions = additions or [torch.zeros_like(embeddings) for _ in range(depth - 1)]
                for target, rows in zip([embeddings, *additions], picture.rows, strict=True):
                    target[low - start : high - start] = rows[low - first : high - first]
        positions = _positions(prompt, sees.sum(1) + (start - 1)).to(self.device)
        memory.read(Chunk(embeddings, positions, sees.to(self.device), additions))
        states: Tensor = self._thread.states
        return states

    def _keep(self, _module: object, _inputs: object, output: Tensor) -> None:
        self._thread.states = output.flatten(end_dim=-2)


def _positions(prompt: ModelInput, places: Tensor) -> Tensor:
    """A picture on a grid has a time, row and column, and takes up only its longer side."""
    grids = [(first, picture.grid) for first, picture in prompt.pictures if picture.grid]
    if not grids:
        return places[None]
    positions = places.repeat(3, 1)
    for first, (height, width) in grids:
        index = places - first
        cell = torch.stack([0 * index, index // width, index % width])
        taken = torch.where(
            index < height * width, cell - index, max(height, width) - height * width
        )
        positions += taken * (index >= 0)
    return positions[:, None]
