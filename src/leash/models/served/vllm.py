"""The engine for vLLM's token route. Its hidden-state connector writes the states to files."""

import asyncio
import fcntl
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from leash.models.served.backend import ServedBackend, stamp_of
from leash.models.served.checkpoint import Checkpoint
from leash.models.served.engine import EngineInput, EngineOutput
from leash.models.served.server import ServerClient
from leash.models.served.tensors import SafetensorsFile
from leash.models.settings import WeakSettings
from leash.prompt import State

REMEDY = (
    "Start it with --enable-scale-out, the extract_hidden_states method on the last layer (its id "
    "is the model's num_hidden_layers) and ExampleHiddenStatesConnector."
)
MAX_CANDIDATES = 256


async def connect(server: ServerClient, settings: WeakSettings) -> ServedBackend:
    await server.get("/v1/models")
    checkpoint = await asyncio.to_thread(Checkpoint, settings)
    engine = VLLM(server, checkpoint, settings.states_dir)
    await checkpoint.verify(engine, server)
    stamp = stamp_of(settings, revision=checkpoint.revision)
    return ServedBackend(server, engine, checkpoint, stamp)


@dataclass(frozen=True)
class VLLM:
    """The `Engine` for a vLLM server."""

    server: ServerClient
    checkpoint: Checkpoint
    states_dir: Path | None

    async def generate(self, prompt: EngineInput) -> EngineOutput:
        # Stop strings are not sent: vLLM would abort the request on one, and never name its file.
        response, output = await self._generate(
            prompt, [], max_tokens=prompt.max_tokens, logprobs=0
        )
        choice = response["choices"][0]
        logprobs = [entry["logprob"] for entry in choice["logprobs"]["content"]]
        return output.with_reply(choice["token_ids"], logprobs, choice["finish_reason"] == "stop")

    async def state(self, prompt: EngineInput, reply: list[int]) -> EngineOutput:
        return (await self._generate(prompt, reply))[1]

    async def score(self, prompt: EngineInput, reply: list[int]) -> EngineOutput:
        # Only the server knows how many tokens the images become.
        prompt_only = await self.state(prompt, []) if prompt.images else None
        length = prompt_only.input_tokens if prompt_only else len(prompt.tokens)
        response, output = await self._generate(
            prompt,
            reply,
            prompt_logprobs=0,
            prompt_logprob_start=length - 1,
            skip_reading_prefix_cache=False,
        )
        rows = zip(response["prompt_logprobs"][-len(reply) :], reply, strict=True)
        logprobs = [row[str(token)]["logprob"] for row, token in rows]
        return replace(
            output, logprobs=logprobs, cached_tokens=(prompt_only or output).cached_tokens
        )

    async def next_token_logprobs(
        self, prompt: EngineInput, reply: list[int], candidates: list[int]
    ) -> EngineOutput:
        outputs = []
        logprobs: dict[int, float] = {}
        for start in range(0, len(candidates), MAX_CANDIDATES):
            batch = candidates[start : start + MAX_CANDIDATES]
            response, output = await self._generate(
                prompt, reply, logprobs=len(batch), logprob_token_ids=batch
            )
            entries = response["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
            logprobs |= {entry["token_id"]: entry["logprob"] for entry in entries}
            outputs.append(output)
        return replace(outputs[0], logprobs=[logprobs[token] for token in candidates])

    async def _generate(
        self, prompt: EngineInput, reply: list[int], **sampling: Any
    ) -> tuple[Any, EngineOutput]:
        # A cancelled request would still leave its file, which can be hundreds of megabytes.
        response, state = await asyncio.shield(self._request(prompt, reply, sampling))
        usage = response["usage"]
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        return response, EngineOutput(usage["prompt_tokens"] - len(reply), cached, state=state)

    async def _request(
        self, prompt: EngineInput, reply: list[int], sampling: dict[str, Any]
    ) -> tuple[Any, State]:
        request_id = uuid.uuid4().hex
        response = await self.server.post(
            "/inference/v1/generate",
            request_id=request_id,
            token_ids=prompt.tokens + reply,
            content_parts=[{"type": "image_url", "url": url} for url in prompt.images] or None,
            sampling_params={"temperature": 0, "max_tokens": 1, **sampling},
            kv_transfer_params={"include_output_tokens": True},
        )
        named = (response.get("kv_transfer_params") or {}).get("hidden_states_path")
        if not named:
            raise self.server.broken("returned no hidden state.")
        path = self.states_dir / Path(named).name if self.states_dir else Path(named)
        # leash deletes this file, so the server must not be able to name an arbitrary one.
        if request_id not in path.name or path.suffix != ".safetensors":
            raise self.server.broken(f"named {named!r}, which is not this request's file.")
        fed = response["usage"]["total_tokens"] - 1
        return response, await asyncio.to_thread(self._read_and_delete, path, fed)

    def _read_and_delete(self, path: Path, fed_tokens: int) -> State:
        """The file's last row, which is the raw residual stream until we apply the final norm."""
        lock = path.with_name(f"{path.name}.lock")
        try:
            with suppress(FileNotFoundError), lock.open() as held:
                fcntl.flock(held, fcntl.LOCK_SH)
            try:
                with path.open("rb") as file:
                    tensors = SafetensorsFile(file)
                    rows = tensors.header["hidden_states"]["shape"][0]
                    last = tensors.rows("hidden_states", slice(-1, None))
            finally:
                path.unlink(missing_ok=True)
                lock.unlink(missing_ok=True)
        except OSError as error:
            raise self.server.broken(
                f"wrote its states to {path}, which leash cannot read and delete. Share that "
                "folder, and set `states_dir` in [weak] if it has another path here."
            ) from error
        if rows != fed_tokens:
            raise self.server.broken(f"saved the states of {rows} tokens out of {fed_tokens}.")
        return self.checkpoint.normalise(self.server.state(last[0, -1]))
