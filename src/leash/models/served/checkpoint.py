"""What the client needs of a served model: its tokenizer and a few kilobytes of its weights."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from huggingface_hub import HfFileSystem, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError
from numpy.typing import NDArray
from transformers import AutoTokenizer

from leash.errors import LeashError
from leash.models.served.engine import Chat, Engine, EngineInput
from leash.models.served.server import Server
from leash.models.served.tensors import Tensors
from leash.models.settings import WeakSettings
from leash.prompt import State

PROBE_TOKENS = slice(64, 128)
TOLERANCE = 0.2
"""The relative error allowed in logits rebuilt from a state. It leaves room for quantisation."""

_TEXT_MODEL = r"(?:model\.|language_model\.|text_model\.|backbone\.)*"
_NORM = _TEXT_MODEL + r"norm(?:_f)?\.weight"
_HEAD = _TEXT_MODEL + r"lm_head\.weight"
_TIED_HEAD = _TEXT_MODEL + r"(?:embed_tokens|embeddings)\.weight"
_STORE_NORM_LESS_ONE = ("qwen3_5", "qwen3_next")


class Checkpoint:
    def __init__(self, settings: WeakSettings) -> None:
        self._model, self._revision = settings.model, settings.revision
        try:
            config_file = self._fetch("config.json")
            config = json.loads(config_file.read_bytes())
            self._tokenizer = AutoTokenizer.from_pretrained(
                self._model, revision=self._revision, trust_remote_code=False
            )
            self._norm = self._weights(_NORM)
            self._head = self._weights(_HEAD, _TIED_HEAD, rows=PROBE_TOKENS)
        except Exception as error:  # The hub's errors share no base class.
            reason = str(error).partition("\n")[0]
            raise LeashError(
                f"Cannot read the tokenizer and final weights of {self._model!r}. Set `model` to "
                f"the hub name or the folder that the server was started with. ({reason})"
            ) from error
        self.revision = config_file.parent.name
        if Path(self._model).is_dir():
            self.revision = hashlib.sha256(self._norm.tobytes() + self._head.tobytes()).hexdigest()
        self.sees_images = "vision_config" in config
        self._config: dict[str, Any] = config | config.get(
            "text_config", config.get("llm_config", {})
        )
        if config["model_type"].startswith(_STORE_NORM_LESS_ONE):
            self._norm += 1

    async def template(self, chat: Chat) -> str:
        messages: list[Any] = []
        for role, parts in chat:
            typed = [{"type": "image"} if p is None else {"type": "text", "text": p} for p in parts]
            content = typed if self.sees_images else "".join(map(str, parts))
            messages.append({"role": role, "content": content})
        return str(
            self._tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True
            )
        )

    async def encode(self, text: str, *, controls: bool = True) -> list[int]:
        encode = self._tokenizer.encode
        return list(encode(text, add_special_tokens=False, split_special_tokens=not controls))

    async def encode_prompt(self, text: str, *, templated: bool) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=not templated))

    async def encode_each(self, texts: list[str]) -> list[list[int]]:
        return list(self._tokenizer(texts, add_special_tokens=False)["input_ids"])

    async def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def normalise(self, residual: State) -> State:
        """The model's final norm."""
        epsilon = self._config.get("rms_norm_eps") or self._config.get("layer_norm_epsilon", 1e-6)
        return np.asarray(
            self._norm * residual / np.sqrt(np.mean(residual**2) + epsilon), np.float32
        )

    async def verify(self, engine: Engine, server: Server) -> None:
        """Only the final norm's output gives the server's own logits when put through the head."""
        text = "The first step is to open the"
        prompt = EngineInput(text, await self.encode(text))
        state = server.state((await engine.state(prompt, [])).state)
        offered = list(range(PROBE_TOKENS.start, PROBE_TOKENS.stop))
        served = np.array((await engine.weigh(prompt, [], offered)).logprobs)
        if state.shape == self._norm.shape:
            rebuilt = self._head @ state
            if np.std(rebuilt - served) <= TOLERANCE * np.std(served):
                return
        raise server.broken(
            f"returns states that are not the final norm's output of {self._model}: they come "
            "from another layer, norm position or model."
        )

    def _weights(self, *patterns: str, rows: slice = slice(None)) -> NDArray[np.float32]:
        shards = self._shards()
        for pattern in patterns:
            for name in filter(re.compile(pattern).fullmatch, shards):
                with self._open(shards[name]) as file:
                    return Tensors(file).rows(name, rows)
        raise ValueError("its layout of weights is not one that leash knows")

    def _shards(self) -> dict[str, str]:
        try:
            index = self._fetch("model.safetensors.index.json").read_bytes()
        except (FileNotFoundError, EntryNotFoundError):
            with self._open("model.safetensors") as file:
                return dict.fromkeys(Tensors(file).header, "model.safetensors")
        return dict(json.loads(index)["weight_map"])

    def _fetch(self, name: str) -> Path:
        if Path(self._model).is_dir():
            return Path(self._model, name)
        return Path(hf_hub_download(self._model, name, revision=self._revision))

    @contextmanager
    def _open(self, name: str) -> Iterator[IO[bytes]]:
        """From the disk if the file is there, and otherwise by ranges, without downloading it."""
        path: object = str(Path(self._model, name))
        if not Path(self._model).is_dir():
            path = try_to_load_from_cache(self._model, name, revision=self._revision)
        if isinstance(path, str):
            with Path(path).open("rb") as file:
                yield file
        else:
            remote = f"{self._model}/{name}"
            with HfFileSystem().open(
                remote, "rb", revision=self._revision, block_size=2**16
            ) as file:
                yield file
