"""vLLM's token route, with states from the files of its hidden-state connector."""

import asyncio
import fcntl
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from leash.models.served.backend import ServedBackend, stamp_of
from leash.models.served.checkpoint import Checkpoint
from leash.models.served.engine import EngineInput, EngineOutput, written
from leash.models.served.server import Server
from leash.models.served.tensors import Tensors
from leash.models.settings import WeakSettings
from leash.prompt import State

REMEDY = (
    "Start it with --enable-scale-out, the extract_hidden_states method on the last layer (its id "
    "is the model's num_hidden_layers) and ExampleHiddenStatesConnector."
)
MAX_OFFERED = 256


async def connect(server: Server, settings: WeakSettings) -> ServedBackend:
    await server.get("/v1/models")
    checkpoint = await asyncio.to_thread(Checkpoint, settings)
    engine = VLLM(server, checkpoint, settings.states_dir)
    await checkpoint.verify(engine, server)
    return ServedBackend(
        server, engine, checkpoint, {**stamp_of(settings), "revision": checkpoint.revision}
    )


@dataclass(frozen=True)
class VLLM:
    server: Server
    checkpoint: Checkpoint
    states_dir: Path | None

    async def write(
        self, prompt: EngineInput, max_tokens: int, stop: Sequence[str]
    ) -> EngineOutput:
        # vLLM ends on a stop string by aborting the request, and never names its file.
        response, answer = await self._generate(prompt, [], max_tokens=max_tokens, logprobs=0)
        choice = response["choices"][0]
        return written(
            choice["token_ids"],
            [entry["logprob"] for entry in choice["logprobs"]["content"]],
            ended=choice["finish_reason"] == "stop",
            state=answer.state,
            input_tokens=answer.input_tokens,
            cached_tokens=answer.cached_tokens,
        )

    async def state(self, prompt: EngineInput, reply: list[int]) -> EngineOutput:
        return (await self._generate(prompt, reply))[1]

    async def score(self, prompt: EngineInput, reply: list[int]) -> EngineOutput:
        # Only the server knows how many tokens the images become.
        alone = await self.state(prompt, []) if prompt.images else None
        length = alone.input_tokens if alone else len(prompt.tokens)
        response, answer = await self._generate(
            prompt,
            reply,
            prompt_logprobs=0,
            prompt_logprob_start=length - 1,
            skip_reading_prefix_cache=False,
        )
        rows = zip(response["prompt_logprobs"][-len(reply) :], reply, strict=True)
        logprobs = [row[str(token)]["logprob"] for row, token in rows]
        return replace(answer, logprobs=logprobs, cached_tokens=(alone or answer).cached_tokens)

    async def weigh(
        self, prompt: EngineInput, reply: list[int], offered: list[int]
    ) -> EngineOutput:
        answers = []
        logprobs: dict[int, float] = {}
        for start in range(0, len(offered), MAX_OFFERED):
            some = offered[start : start + MAX_OFFERED]
            response, answer = await self._generate(
                prompt, reply, logprobs=len(some), logprob_token_ids=some
            )
            entries = response["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
            logprobs |= {entry["token_id"]: entry["logprob"] for entry in entries}
            answers.append(answer)
        return replace(answers[0], logprobs=[logprobs[token] for token in offered])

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
        # The file gets deleted, so a server must not be able to name just any.
        if request_id not in path.name or path.suffix != ".safetensors":
            raise self.server.broken(f"named {named!r}, which is not this request's file.")
        fed = response["usage"]["total_tokens"] - 1
        return response, await asyncio.to_thread(self._take, path, fed)

    def _take(self, path: Path, fed_tokens: int) -> State:
        """The file's last row, which is the raw residual stream until we apply the final norm."""
        lock = path.with_name(f"{path.name}.lock")
        try:
            with suppress(FileNotFoundError), lock.open() as held:
                fcntl.flock(held, fcntl.LOCK_SH)
            try:
                with path.open("rb") as file:
                    tensors = Tensors(file)
                    rows = tensors.shape("hidden_states")[0]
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
