"""llama.cpp's server. A completion carries no state, so an embedding request follows it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import PurePath
from typing import Any

import numpy as np

from leash.models.served.backend import ServedBackend, stamp_of
from leash.models.served.engine import Chat, EngineInput, EngineOutput, written
from leash.models.served.server import Server
from leash.models.settings import WeakSettings

REMEDY = "Start it with --embeddings --pooling last."

_NO_TOKEN = -1
_LEAST_PROBABILITY = 1e-45


async def connect(server: Server, settings: WeakSettings) -> ServedBackend:
    props = await server.get("/props")
    meta = (await server.get("/v1/models"))["data"][0]["meta"]
    engine = LlamaCpp(
        server, props["modalities"]["vision"], props.get("media_marker", "<__media__>")
    )
    await engine.verify()
    # The size tells one quantisation from another.
    weights = f"{PurePath(props['model_path']).name}, {meta['size']} bytes"
    return ServedBackend(server, engine, engine, {**stamp_of(settings), "weights": weights})


@dataclass(frozen=True)
class LlamaCpp:
    """Both the engine and the vocabulary, since the GGUF file holds the only tokenizer."""

    server: Server
    sees_images: bool
    image_marker: str

    async def template(self, chat: Chat) -> str:
        messages = [
            {"role": role, "content": "".join(self.image_marker if p is None else p for p in parts)}
            for role, parts in chat
        ]
        return str((await self.server.post("/apply-template", messages=messages))["prompt"])

    async def encode(self, text: str, *, controls: bool = True) -> list[int]:
        return await self._tokenize(text, parse_special=controls)

    async def encode_prompt(self, text: str, *, templated: bool = False) -> list[int]:
        # The server strips the first token from a template's text, to add it here.
        return await self._tokenize(text, add_special=True)

    async def encode_each(self, texts: list[str]) -> list[list[int]]:
        # The server passes numbers among the texts through, so one can mark where each ends.
        content = [item for text in texts for item in (text, _NO_TOKEN)]
        tokens = iter(await self._tokenize(content))
        return [list(takewhile(lambda token: token != _NO_TOKEN, tokens)) for _ in texts]

    async def decode(self, tokens: list[int]) -> str:
        return str((await self.server.post("/detokenize", tokens=tokens))["content"])

    async def write(
        self, prompt: EngineInput, max_tokens: int, stop: Sequence[str]
    ) -> EngineOutput:
        return await self._write(prompt, n_predict=max_tokens, stop=list(stop))

    async def state(self, prompt: EngineInput, reply: list[int]) -> EngineOutput:
        content = await self._content(prompt, reply)
        response = await self.server.post("/v1/embeddings", input=content, embd_normalize=-1)
        state = self.server.state(response["data"][0]["embedding"])
        return EngineOutput(response["usage"]["prompt_tokens"] - len(reply), state=state)

    async def score(self, prompt: EngineInput, reply: list[int]) -> EngineOutput:
        """The server scores no prompt tokens, so a grammar makes it write the reply itself."""
        text = await self.decode(reply)
        # The server aborts on a grammar that it cannot follow: one with a NUL in it, or one of
        # token ids that split a character. Hence text, and a bias towards the reply's own tokens.
        if not text or "\0" in text:
            return await self.state(prompt, reply)
        literal = "".join(f"\\U{ord(character):08x}" for character in text)
        grammar = f'root ::= "{literal}"'
        return await self._write(
            prompt, n_predict=len(reply), grammar=grammar, logit_bias=_lift(reply)
        )

    async def weigh(
        self, prompt: EngineInput, reply: list[int], offered: list[int]
    ) -> EngineOutput:
        ask = partial(self._complete, prompt, reply, n_predict=1, logit_bias=_lift(offered))
        count = len(offered)
        response = await ask(
            samplers=["top_k"],
            top_k=count,
            temperature=1,
            n_probs=count,
            post_sampling_probs=True,
            seed=0,
        )
        if reported := response.get("completion_probabilities"):
            odds = {entry["id"]: entry["prob"] for entry in reported[0]["top_probs"]}
        else:
            # A token that is part of a character gets no report, so only the best can be known.
            odds = {(await ask())["tokens"][0]: 1}
        logprobs = [math.log(odds.get(token) or _LEAST_PROBABILITY) for token in offered]
        length = response["tokens_evaluated"] - len(reply)
        return EngineOutput(length, response["timings"]["cache_n"], logprobs=logprobs)

    async def verify(self) -> None:
        """The server always embeds after the final norm, but may pool or rescale the result."""
        states = []
        for ending in (" door.", " 7"):
            text = "Open the" + " next" * 100 + ending
            answer = await self.state(EngineInput(text, await self.encode_prompt(text)), [])
            states.append(self.server.state(answer.state))
        lengths = np.linalg.norm(states, axis=1)
        if np.allclose(lengths, 1, atol=1e-3):
            raise self.server.broken("scales its states to unit length. Use a newer build.")
        # A mean hardly moves when only the end of a long text changes.
        if np.linalg.norm(states[0] - states[1]) < 0.2 * lengths[0]:
            raise self.server.broken("returns a pooled state, and not the last token's.")

    async def _tokenize(self, content: object, **options: bool) -> list[int]:
        return list((await self.server.post("/tokenize", content=content, **options))["tokens"])

    async def _write(self, prompt: EngineInput, **options: Any) -> EngineOutput:
        response = await self._complete(prompt, [], **options)
        return written(
            response["tokens"],
            [entry["logprob"] for entry in response.get("completion_probabilities", ())],
            ended=response["stop_type"] == "eos",
            state=None,
            input_tokens=response["tokens_evaluated"],
            cached_tokens=response["timings"]["cache_n"],
        )

    async def _complete(self, prompt: EngineInput, reply: list[int], **options: Any) -> Any:
        greedy = {"temperature": 0, "samplers": ["temperature"], "n_probs": 1}
        return await self.server.post(
            "/completion",
            prompt=await self._content(prompt, reply),
            return_tokens=True,
            response_fields=[
                "tokens",
                "stop_type",
                "completion_probabilities",
                "tokens_evaluated",
                "timings",
            ],
            **greedy | options,
        )

    async def _content(self, prompt: EngineInput, reply: list[int]) -> Any:
        if not prompt.images:
            return prompt.tokens + reply
        return {
            "prompt_string": prompt.text + (await self.decode(reply) if reply else ""),
            "multimodal_data": [url.partition(",")[2] for url in prompt.images],
        }


def _lift(tokens: list[int]) -> list[tuple[int, int]]:
    """A bias that puts these tokens above all others, and keeps the differences between them."""
    return [(token, 100) for token in set(tokens)]
