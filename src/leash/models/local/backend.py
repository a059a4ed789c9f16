"""The in-process backend and its sessions."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch

from leash.errors import LeashError, ModelBroken
from leash.models.local import decoding, hardware
from leash.models.local.context import Context
from leash.models.local.decoding import Decoded
from leash.models.local.model_runner import ModelRunner
from leash.models.local.session_caches import SessionCache, SessionCaches
from leash.models.local.tokenizer import ModelInput
from leash.models.local.vision import FAMILIES
from leash.models.settings import LocalSettings
from leash.models.tokens import TokenIds
from leash.prompt import LAYER, Generation, Prompt, Usage

OPENINGS = 4
"""How many system prompts stay cached."""
MAX_CHARS_PER_TOKEN = 32
"""A prompt with more characters than this for each token of context is refused unread."""

Decode = Callable[[Context, ModelInput], tuple[str, Decoded]]


class LocalBackend:
    def __init__(self, settings: LocalSettings, *, states: bool = True) -> None:
        """Without `states`, a reply's last tokens wait to be read with the next prompt."""
        threads = settings.threads or 1
        torch.set_num_threads(threads)
        self.name = settings.model
        self.states = states
        self.network = ModelRunner(settings)
        self.stamp = {
            "model": settings.model,
            "revision": self.network.revision,
            "engine": "transformers",
            "dtype": str(self.network.dtype).removeprefix("torch."),
            "layer": LAYER,
        }
        on_cpu = self.network.device.type == "cpu"
        workers = max(1, (os.cpu_count() or 1) // threads) if on_cpu else 1
        self.pool = ThreadPoolExecutor(workers, "model", torch.set_num_threads, (threads,))
        # A lone thread's own clock leaves out its waits for a core and for the interpreter.
        self.clock = time.thread_time if on_cpu and threads == 1 else time.perf_counter
        self.caches = SessionCaches(hardware.cache_bytes(settings.cache_mb, self.network.device))
        self._primed: dict[TokenIds, Context] = {}
        self._priming = threading.Lock()

    def session(self) -> "LocalSession":
        return LocalSession(self)

    async def aclose(self) -> None:
        self.pool.shutdown(cancel_futures=True)

    def open(self, opening: TokenIds) -> tuple[Context, int]:
        """A new context that has read `opening`, and how many tokens had to be read for it now."""
        with self._priming:
            context, read = self._primed.pop(opening, None), 0
            if context is None:
                context, read = Context(self.network), len(opening)
                if opening:
                    context.state_after(ModelInput(opening))
            self._primed[opening] = context
            if len(self._primed) > OPENINGS:
                del self._primed[next(iter(self._primed))]
            return context.fork(), read


class LocalSession:
    def __init__(self, backend: LocalBackend) -> None:
        self._backend = backend
        self._network = backend.network
        self._vocabulary = backend.network.vocabulary
        self._busy = threading.Lock()

    async def generate(self, prompt: Prompt, *, high_effort: bool = False) -> Generation:
        decode = self._choose if prompt.choices else self._write
        return await self._request(prompt, partial(decode, prompt))

    async def feed(self, prompt: Prompt, reply: str = "") -> Generation:
        return await self._request(prompt, partial(self._score, reply))

    def ceiling(self, prompt: Prompt) -> None:
        return None

    async def _request(self, prompt: Prompt, decode: Decode) -> Generation:
        abandoned = threading.Event()
        try:
            return await asyncio.wrap_future(
                self._backend.pool.submit(self._answer, prompt, decode, abandoned)
            )
        except torch.OutOfMemoryError as error:
            raise ModelBroken(
                f"{self._backend.name} ran out of device memory. Lower `cache_mb`, or use fewer "
                "workers."
            ) from error
        finally:
            abandoned.set()

    @torch.inference_mode()
    def _answer(self, prompt: Prompt, decode: Decode, abandoned: threading.Event) -> Generation:
        backend = self._backend
        with self._busy:
            start = backend.clock()
            # A pass that fails leaves its cache half written, so only success puts it back.
            cache = backend.caches.take(self)
            given = self._lay_out(prompt, cache)
            context, prefilled = cache.context, 0
            if context is None:
                priming = backend.clock()
                context, prefilled = backend.open(given.tokens[: given.opening])
                if prompt.plain:
                    # Worked examples are part of loading the model, and no one episode's cost.
                    start, prefilled = start + backend.clock() - priming, 0
            context.abandoned, context.prefilled = abandoned, prefilled
            text, reply = decode(context, given)
            state = None
            if backend.states:
                state = context.state_after(given, reply.tokens).float().cpu().numpy().copy()
            if np.isnan(reply.logprob) or (state is not None and not np.isfinite(state).all()):
                raise ModelBroken(
                    f"{backend.name} overflowed in {backend.stamp['dtype']}. Set `dtype` to "
                    "float32 or bfloat16, and check that its weights are whole."
                )
            cache.context = context
            backend.caches.put(self, cache)
        usage = Usage(
            provider="local",
            model=backend.name,
            input_tokens=len(given.tokens),
            cache_read_tokens=max(0, len(given.tokens) - context.prefilled),
            output_tokens=len(reply.tokens),
            compute_s=backend.clock() - start,
        )
        count = max(len(reply.tokens), 1)
        means = reply.logprob / count, reply.entropy / count
        return Generation(text, usage, state, *means, cut_off=reply.cut_off)

    def _lay_out(self, prompt: Prompt, cache: SessionCache) -> ModelInput:
        self._check_length(len(prompt.text) // MAX_CHARS_PER_TOKEN)
        vision_encoder, images = self._network.vision_encoder, dict.fromkeys(prompt.images)
        if vision_encoder:
            cache.pictures = {i: cache.pictures.get(i) or vision_encoder.see(i) for i in images}
        elif images:
            raise LeashError(
                f"{self._backend.name} cannot see images. Use the dom dialect, or a model of one "
                f"of these types: {', '.join(FAMILIES)}."
            )
        given = self._vocabulary.lay_out(prompt, cache.pictures)
        if not given.tokens:
            raise LeashError("The prompt is empty, so it has no last token. Give it some text.")
        self._check_length(len(given.tokens))
        return given

    def _check_length(self, tokens: int) -> None:
        if tokens > self._network.context_length:
            raise ModelBroken(
                f"The conversation has at least {tokens:,} tokens, and {self._backend.name} reads "
                f"at most {self._network.context_length:,}. Allow fewer steps, or use a model "
                "with a longer context."
            )

    def _choose(self, prompt: Prompt, context: Context, given: ModelInput) -> tuple[str, Decoded]:
        choices = {self._vocabulary.encode_choice(choice): choice for choice in prompt.choices}
        self._check_length(len(given.tokens) + max(map(len, choices)))
        head, states = self._network.head, self._backend.states
        reply = decoding.choose(context, head, given, choices, to_the_end=states)
        return choices[reply.tokens], reply

    def _write(self, prompt: Prompt, context: Context, given: ModelInput) -> tuple[str, Decoded]:
        network, decode = self._network, self._vocabulary.decode
        longest = max((len(stop.encode()) for stop in prompt.stop), default=0)
        reply = decoding.write(
            context,
            network.logits,
            given,
            ends=network.ends,
            stopped=lambda run: any(stop in decode(run[-longest - 1 :]) for stop in prompt.stop),
            max_tokens=min(prompt.max_tokens, network.context_length - len(given.tokens)),
        )
        text = decode(reply.tokens)
        if (end := prompt.stop_in(text)) and end < len(text):  # Its last token ran past the stop.
            return self._score(text[:end], context, given)
        return text, reply

    def _score(self, text: str, context: Context, given: ModelInput) -> tuple[str, Decoded]:
        tokens = self._vocabulary.encode(text)
        self._check_length(len(given.tokens) + len(tokens))
        return text, decoding.score(context, self._network.logits, given, tokens)
