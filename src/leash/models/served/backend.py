"""A weak backend made from any `Engine`."""

import asyncio
import base64
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import fmean

import numpy as np

from leash.errors import LeashError
from leash.models.served.engine import Engine, EngineInput, EngineOutput, Tokenizer
from leash.models.served.server import Server
from leash.models.settings import WeakSettings
from leash.models.tokens import shared_length
from leash.observation import reading_screenshot
from leash.prompt import LAYER, Generation, Image, Message, Prompt, Usage

# What control tokens look like. Those of UI-TARS's points belong to its replies.
_TOKEN_LIKE = re.compile(r"<(?!\|box_(?:start|end)\|>)[^<>\s[]{1,40}>|\[/?[A-Z_]{1,24}\]")


def stamp_of(settings: WeakSettings) -> dict[str, str]:
    return {"model": settings.model, "engine": settings.backend, "layer": LAYER}


@dataclass(frozen=True)
class ServedBackend:
    server: Server
    engine: Engine
    vocabulary: Tokenizer
    stamp: Mapping[str, str]

    def session(self) -> "ServedSession":
        return ServedSession(self)

    async def aclose(self) -> None:
        await self.server.aclose()


class ServedSession:
    """The server's prefix cache holds the conversation. This keeps only its encoded images."""

    def __init__(self, backend: ServedBackend) -> None:
        self._backend = backend
        self._engine, self._vocabulary = backend.engine, backend.vocabulary
        self._images: dict[Image, str] = {}
        self._controls: dict[str, bool] = {}

    async def generate(self, prompt: Prompt, *, high_effort: bool = False) -> Generation:
        with self._backend.server.answering():
            given = await self._input(prompt)
            if prompt.choices:
                return await self._choose(given, prompt.choices)
            answer = await self._engine.write(given, prompt.max_tokens, prompt.stop)
            text = await self._vocabulary.decode(answer.tokens)
            if end := prompt.stop_in(text):
                fed = await self._feed(given, text[:end])
                return replace(fed, usage=self._usage(answer))
            return replace(await self._generation(given, text, answer), cut_off=not answer.ended)

    async def feed(self, prompt: Prompt, reply: str = "") -> Generation:
        with self._backend.server.answering():
            return await self._feed(await self._input(prompt), reply)

    def ceiling(self, prompt: Prompt) -> None:
        return None

    async def _feed(self, given: EngineInput, reply: str) -> Generation:
        tokens = await self._encode(reply)
        answer = await (self._engine.score if tokens else self._engine.state)(given, tokens)
        return await self._generation(given, reply, replace(answer, tokens=tokens))

    async def _choose(self, given: EngineInput, choices: Sequence[str]) -> Generation:
        """Greedy among the choices, with one request at each token where they part ways.

        A server's grammar would also accept odd tokenisations, and score against every token.
        """
        runs = await self._vocabulary.encode_each([await self._as_text(c) for c in choices])
        left = dict(zip(map(tuple, runs), choices, strict=True))
        logprob = entropy = 0.0
        first = None
        while (fork := shared_length(left)) < len(min(left)):
            offered = sorted({tokens[fork] for tokens in left})
            weighed = await self._engine.weigh(given, list(min(left)[:fork]), offered)
            first = first or weighed
            logprobs = np.asarray(weighed.logprobs) - np.logaddexp.reduce(weighed.logprobs)
            logprob += logprobs.max()
            entropy -= np.exp(logprobs) @ logprobs
            best = offered[logprobs.argmax()]
            left = {tokens: text for tokens, text in left.items() if tokens[fork] == best}
        chosen = list(min(left))
        last = await self._engine.state(given, chosen)
        usage = self._usage(replace(first or last, tokens=chosen))
        count = max(len(chosen), 1)
        means = float(logprob / count), float(entropy / count)
        return Generation(left[tuple(chosen)], usage, last.state, *means)

    async def _generation(self, given: EngineInput, text: str, answer: EngineOutput) -> Generation:
        state = answer.state
        if state is None:
            state = (await self._engine.state(given, answer.tokens)).state
        logprob = fmean(answer.logprobs) if answer.logprobs else None
        return Generation(text, self._usage(answer), state, logprob)

    def _usage(self, answer: EngineOutput) -> Usage:
        return Usage(
            provider=self._backend.stamp["engine"],
            model=self._backend.stamp["model"],
            input_tokens=answer.input_tokens,
            cache_read_tokens=min(answer.cached_tokens, answer.input_tokens),
            output_tokens=len(answer.tokens),
        )

    async def _input(self, prompt: Prompt) -> EngineInput:
        images = prompt.images
        if images and not self._vocabulary.sees_images:
            raise LeashError(
                f"{self._backend.server.name} cannot see images. Serve a vision model (llama.cpp "
                "needs --mmproj), or use the dom dialect."
            )
        self._images = {
            image: self._images.get(image) or await asyncio.to_thread(_data_url, image)
            for image in dict.fromkeys(images)
        }
        if plain := prompt.plain and not images:
            text = await self._as_text(prompt.text)
        else:
            chat = [(message.role, await self._parts(message)) for message in prompt.messages]
            text = await self._vocabulary.template(chat)
        tokens = await self._vocabulary.encode_prompt(text, templated=not plain)
        return EngineInput(text, tokens, [self._images[image] for image in images])

    async def _parts(self, message: Message) -> list[str | None]:
        """Neighbouring texts are joined first, since together they could spell a control token."""
        parts: list[str | None] = []
        for is_text, group in groupby(message.parts, lambda part: isinstance(part, str)):
            run = list(group)
            parts += [await self._as_text("".join(map(str, run)))] if is_text else [None] * len(run)
        return parts

    async def _encode(self, reply: str) -> list[int]:
        return await self._vocabulary.encode(await self._as_text(reply)) if reply else []

    async def _as_text(self, text: str) -> str:
        """A page that shows "<|im_end|>" must not end a turn, so a zero-width space splits it.

        Token ids alone would not do: given images, servers go back to the text.
        """
        text = text.encode(errors="replace").decode()  # Pages can hold half a surrogate pair.
        encode = self._vocabulary.encode
        for word in set(_TOKEN_LIKE.findall(text)) - self._controls.keys():
            self._controls[word] = await encode(word) != await encode(word, controls=False)
        return _TOKEN_LIKE.sub(lambda found: self._split(found[0]), text)

    def _split(self, word: str) -> str:
        return f"{word[0]}\N{ZERO WIDTH SPACE}{word[1:]}" if self._controls[word] else word


def _data_url(image: Image) -> str:
    screenshot, buffer = image.screenshot, io.BytesIO()
    with reading_screenshot():
        if screenshot.size == image.size:
            kind, content = screenshot.format, screenshot.content
        else:
            image.pixels().save(buffer, "PNG", compress_level=1)
            kind, content = "png", buffer.getvalue()
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
