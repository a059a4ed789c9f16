"""What all providers behind an API share: a text model, and a bound on what a request can use."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pydantic_core import to_json

from leash.observation import Size
from leash.prompt import BilledFailure, Generation, Image, Prompt, Usage
from leash.protocols import Dialect, TextModel
from leash.strong import dom_as_chat, images
from leash.strong.dialect import strong_dialect
from leash.strong.endpoint import ApiClient, FailedInside
from leash.strong.images import EncodedImage

REASONING_TOKENS = 4096
"""Room beyond the prompt's own limit, which was set with no reasoning in mind."""
TEMPLATE_TOKENS, MESSAGE_TOKENS = 512, 32
"""More than a chat template adds to a request, and to each message."""


@dataclass(frozen=True)
class TextRequest:
    prompt: Prompt
    pictures: Mapping[Image, EncodedImage]
    max_tokens: int
    high_effort: bool


class RemoteProvider(ABC):
    def __init__(self, endpoint: ApiClient) -> None:
        self.endpoint = endpoint
        self.settings = endpoint.settings
        self.provider_id = self.settings.provider_id

    @cached_property
    def dialect(self) -> Dialect:
        """Chosen late, because the Manager and the gateway need none."""
        return strong_dialect(self.settings)

    @abstractmethod
    async def write(self, request: TextRequest) -> Generation:
        """Answer a chat with no tools."""

    def text_model(self) -> TextModel:
        return RemoteModel(self)

    async def aclose(self) -> None:
        await self.endpoint.client.close()

    def allowed_size(self, size: Size) -> Size:
        return size

    def image_tokens(self, size: Size) -> int:
        """At most. An unknown model may tile the picture, or charge a flat rate for a small one."""
        return 2 * images.patches(size) + 4096

    def reply_tokens(self, prompt: Prompt) -> int:
        return self.settings.max_tokens or prompt.max_tokens + REASONING_TOKENS

    def prompt_tokens(self, prompt: Prompt) -> int:
        """At most, because no token is shorter than a byte."""
        pixels = sum(self.image_tokens(image.size) for image in prompt.images)
        framing = TEMPLATE_TOKENS + MESSAGE_TOKENS * len(prompt.messages)
        schemas = {name: value for name, value in (prompt.chat or {}).items() if name != "messages"}
        return framing + len(prompt.text.encode()) + len(to_json(schemas)) + pixels

    def usage(self, **counts: Any) -> Usage:
        """Under the configured name, which prices are looked up by, whatever the server echoes."""
        given = {name: count for name, count in counts.items() if count is not None}
        return Usage(provider=self.provider_id, model=self.settings.model, **given)

    def ceiling(self, input_tokens: int, output_tokens: int) -> Usage:
        """At worst nothing is read from the cache, and all of the input is written to it."""
        return self.usage(
            input_tokens=input_tokens, cache_write_tokens=input_tokens, output_tokens=output_tokens
        )

    def failure(self, reason: object, usage: Usage | None) -> Exception:
        """An error that came with HTTP 200."""
        if usage and (usage.input_tokens or usage.output_tokens or usage.charged_usd):
            failed = f"{self.settings.model} failed while answering: {reason}"
            return BilledFailure(failed, usage, transient=True)
        return FailedInside(reason)

    def refusal(self, reason: object, usage: Usage) -> BilledFailure:
        return BilledFailure(
            f"{self.settings.model} refused to go on, which says nothing about its skill. "
            f"Reword the task or use another model. Its reason: {reason or 'none given'}",
            usage,
        )


class RemoteModel:
    """Keeps the last prompt's pictures, so that a step encodes only its new screenshot."""

    def __init__(self, provider: RemoteProvider) -> None:
        self._provider = provider
        self._pictures: dict[Image, EncodedImage] = {}

    async def generate(self, prompt: Prompt, *, high_effort: bool = False) -> Generation:
        chat = dom_as_chat.as_chat(prompt)
        encoded = {image: await self._encode(image) for image in dict.fromkeys(chat.images)}
        self._pictures = encoded
        limit = self._provider.reply_tokens(prompt)
        generation = await self._provider.write(TextRequest(chat, encoded, limit, high_effort))
        if generation.cut_off:
            return generation
        if prompt.plain:
            return replace(generation, text=dom_as_chat.as_continuation(generation.text))
        return replace(generation, text=_through_stop(generation.text, prompt))

    def ceiling(self, prompt: Prompt) -> Usage:
        provider = self._provider
        longest = provider.prompt_tokens(dom_as_chat.as_chat(prompt))
        return provider.ceiling(longest, provider.reply_tokens(prompt))

    async def _encode(self, image: Image) -> EncodedImage:
        if known := self._pictures.get(image):
            return known
        return await images.encode(
            image.screenshot, lambda _: self._provider.allowed_size(image.size)
        )


def _through_stop(text: str, prompt: Prompt) -> str:
    """Cut here because servers reject stop strings, or let them fire inside the reasoning."""
    thought, mark, answer = text.rpartition("</think>")
    return thought + mark + answer[: prompt.stop_in(answer)]
