"""Reads a served model's tokenizer and a few kilobytes of its weights, from the hub or a folder."""

import hashlib
import json
import re
from pathlib import Path
from typing import IO

import numpy as np
from huggingface_hub import HfFileSystem, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError
from numpy.typing import NDArray
from transformers import AutoTokenizer

from leash.errors import LeashError
from leash.models.chat_template import ChatTemplate, control_tokens
from leash.models.escaping import Chat, Escaper
from leash.models.served.engine import Engine, EngineInput
from leash.models.served.server import ServerClient
from leash.models.served.tensors import SafetensorsFile
from leash.models.settings import WeakSettings
from leash.prompt import State

CHECKED_TOKENS = slice(64, 128)
TOLERANCE = 0.2
"""The relative error allowed in logits rebuilt from a state. It leaves room for quantisation."""

_TEXT_MODEL = r"(?:model\.|language_model\.|text_model\.|backbone\.)*"
_NORM = _TEXT_MODEL + r"norm(?:_f)?\.weight"
_HEAD = _TEXT_MODEL + r"lm_head\.weight"
_TIED_HEAD = _TEXT_MODEL + r"(?:embed_tokens|embeddings)\.weight"
_ZERO_CENTRED_NORMS = ("qwen3_5", "qwen3_next")
"""The model types that store their norm's weight minus one."""


class Checkpoint:
    """A served model's tokenizer, with the weights needed to normalise and verify its states."""

    def __init__(self, settings: WeakSettings) -> None:
        self._model, self._revision = settings.model, settings.revision
        try:
            config_file = self._fetch("config.json")
            config = json.loads(config_file.read_bytes())
            self._tokenizer = AutoTokenizer.from_pretrained(
                self._model, revision=self._revision, trust_remote_code=False
            )
            self._norm = self._weights(_NORM)
            self._head = self._weights(_HEAD, _TIED_HEAD, rows=CHECKED_TOKENS)
        except Exception as error:  # The hub's errors share no base class.
            reason = str(error).partition("\n")[0]
            raise LeashError(
                f"Cannot read the tokenizer and final weights of {self._model!r}. Set `model` to "
                f"the hub name or the folder that the server was started with. ({reason})"
            ) from error
        self.revision = config_file.parent.name
        if Path(self._model).is_dir():
            self.revision = hashlib.sha256(self._norm.tobytes() + self._head.tobytes()).hexdigest()
        self.supports_images = "vision_config" in config
        self._template = ChatTemplate(self._tokenizer, self._model, self.supports_images)
        image_ids = config.get("image_token_id"), config.get("image_token_index")
        self.escaper = Escaper(control_tokens(self._tokenizer, image_ids))
        self._config = config | config.get("text_config", config.get("llm_config", {}))
        if config["model_type"].startswith(_ZERO_CENTRED_NORMS):
            self._norm += 1

    async def apply_chat_template(self, chat: Chat) -> str:
        return self._template.render(chat)

    async def encode_prompt(self, text: str, *, templated: bool) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=not templated))

    async def encode_each(self, texts: list[str]) -> list[list[int]]:
        return list(self._tokenizer(texts, add_special_tokens=False)["input_ids"])

    async def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def normalise(self, residual: State) -> State:
        """Apply the model's final RMS norm to the residual stream."""
        epsilon = self._config.get("rms_norm_eps") or self._config.get("layer_norm_epsilon", 1e-6)
        rms = np.sqrt(np.mean(residual**2) + epsilon)
        return np.asarray(self._norm * residual / rms, np.float32)

    async def verify(self, engine: Engine, server: ServerClient) -> None:
        """Refuse a server whose states are not the output of the final norm.

        Only that output reproduces the server's own logits when it is multiplied by the head.
        """
        text = "The first step is to open the"
        prompt = EngineInput(text, (await self.encode_each([text]))[0])
        state = server.state((await engine.state(prompt, [])).state)
        candidates = list(range(CHECKED_TOKENS.start, CHECKED_TOKENS.stop))
        served = np.array((await engine.next_token_logprobs(prompt, [], candidates)).logprobs)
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
                    return SafetensorsFile(file).rows(name, rows)
        raise ValueError("its layout of weights is not one that leash knows")

    def _shards(self) -> dict[str, str]:
        try:
            index = self._fetch("model.safetensors.index.json").read_bytes()
        except (FileNotFoundError, EntryNotFoundError):
            with self._open("model.safetensors") as file:
                return dict.fromkeys(SafetensorsFile(file).header, "model.safetensors")
        return dict(json.loads(index)["weight_map"])

    def _fetch(self, name: str) -> Path:
        if Path(self._model).is_dir():
            return Path(self._model, name)
        return Path(hf_hub_download(self._model, name, revision=self._revision))

    def _open(self, name: str) -> IO[bytes]:
        """Open a file on disk if it is there, or else read it by ranges without downloading it."""
        if Path(self._model).is_dir():
            return Path(self._model, name).open("rb")
        path = try_to_load_from_cache(self._model, name, revision=self._revision)
        if isinstance(path, str):
            return Path(path).open("rb")
        remote = f"{self._model}/{name}"
        file: IO[bytes] = HfFileSystem().open(remote, revision=self._revision, block_size=2**16)
        return file
