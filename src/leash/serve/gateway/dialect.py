"""The dialect that adds nothing: the prompt is the client's, and so is reading the reply."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from leash.actions import Action, Say
from leash.errors import UnreadableReply
from leash.observation import Element, Observation, Size
from leash.prompt import Image, Message, Prompt
from leash.serve.errors import ApiError
from leash.serve.gateway import tools
from leash.serve.gateway.request import ChatMessage, ChatRequest, TextPart
from leash.serve.images import read_image
from leash.transcript import Transcript

DEFAULT_MAX_TOKENS = 4096
MAX_IMAGES = 500
LOGGED_CHARACTERS = 20_000
RECONSIDER = (
    "Before you answer, take another careful look at the task and the latest state. "
    "Then reply in the usual format."
)

_ROLES: dict[str, Literal["system", "user", "assistant"]] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "tool": "user",
    "assistant": "assistant",
}


@dataclass(frozen=True, kw_only=True)
class ChatObservation(Observation):
    """A client's request, with its newest text and image where the log and viewer expect them."""

    prompt: Prompt | None

    def release(self) -> None:
        """Free the request's content once it is answered.

        The loop keeps every observation, but each request brings its own history, so nothing
        but the signature is read again.
        """
        vars(self).update(prompt=None, screenshot=None, elements=())


@dataclass(frozen=True)
class PassThrough:
    stops: bool = True
    """Off for the strong model, where a stop string could cut a native tool call in two."""
    name = "chat"
    needs_screenshot = False
    fingerprint = hashlib.sha256(repr(tools.WORDING).encode()).hexdigest()[:12]

    def prompt(self, transcript: Transcript) -> Prompt:
        asked = transcript.observation
        assert isinstance(asked, ChatObservation) and asked.prompt
        prompt = asked.prompt if self.stops else replace(asked.prompt, stop=())
        if not transcript.dropped:
            return prompt
        chat = dict(prompt.chat or {})
        chat["messages"] = [*chat["messages"], {"role": "user", "content": RECONSIDER}]
        messages = _alternating([*prompt.messages, Message("user", (RECONSIDER,))])
        return replace(prompt, messages=messages, chat=chat)

    def parse(self, reply: str, screen: Size) -> list[Action]:
        """Where there are calls they are the turn, so other words around them make no change."""
        reading = tools.read(reply)
        if reading.broken:
            raise UnreadableReply("A tool call is unfinished or is not valid JSON.")
        return [Say(text=tools.written(call)) for call in reading.calls] or [Say(text=reply)]

    def render(self, actions: Sequence[Action], screen: Size) -> str:
        return "\n".join(action.text for action in actions if isinstance(action, Say))


def read_messages(request: ChatRequest, max_megapixels: float) -> list[Message]:
    """One for each of the client's, with tool calls and their results spelt out."""
    listed = (m.content for m in request.messages if isinstance(m.content, list))
    if sum(not isinstance(part, TextPart) for parts in listed for part in parts) > MAX_IMAGES:
        raise ApiError(413, "too_large", f"Send at most {MAX_IMAGES} images: drop the oldest.")
    return [Message(_ROLES[m.role], tuple(_parts(m, max_megapixels))) for m in request.messages]


def as_prompt(request: ChatRequest, messages: Sequence[Message]) -> Prompt:
    opening = next((i for i, m in enumerate(messages) if m.role != "system"), len(messages))
    asked_for = [Message("system", (text,))] if (text := tools.instructions(request)) else []
    # Many chat templates allow a system message only at the start.
    rest = [replace(m, role="user") if m.role == "system" else m for m in messages[opening:]]
    return Prompt(
        _alternating([*messages[:opening], *asked_for, *rest]),
        stop=request.stops,
        max_tokens=request.max_completion_tokens or request.max_tokens or DEFAULT_MAX_TOKENS,
        chat=request.native(),
    )


def observe(prompt: Prompt, instruction: str) -> ChatObservation:
    newest = prompt.messages[-1]
    image = next((part for part in reversed(newest.parts) if isinstance(part, Image)), None)
    text = text_of([newest])[-LOGGED_CHARACTERS:]
    shown = repr((text, image and image.screenshot.digest))
    return ChatObservation(
        instruction=instruction,
        screen=image.size if image else (1, 1),
        screenshot=image.screenshot if image else None,
        elements=(Element(role="text", name=text),),
        signature=hashlib.sha256(shown.encode()).hexdigest()[:16],
        prompt=prompt,
    )


def text_of(messages: Sequence[Message]) -> str:
    return "\n".join(part for m in messages for part in m.parts if isinstance(part, str))


def _parts(message: ChatMessage, max_megapixels: float) -> Iterator[str | Image]:
    if message.role == "tool":
        yield "<tool_response>\n"
    for part in [message.content] if isinstance(message.content, str) else message.content or ():
        if isinstance(part, str | TextPart):
            yield part if isinstance(part, str) else part.text
        elif part.image_url.url.startswith("data:"):
            screenshot = read_image(part.image_url.url, max_megapixels)
            yield Image(screenshot, screenshot.size)
        else:
            raise ApiError(400, "bad_image", "Send images as data URLs. leash fetches no URL.")
    for number, call in enumerate(message.tool_calls or ()):
        yield "\n" * bool(number or message.content) + tools.written(call.function)
    if message.role == "tool":
        yield "\n</tool_response>"


def _alternating(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Neighbours of one role become one message, as many chat templates demand."""
    merged = []
    for role, group in groupby(messages, lambda message: message.role):
        parts = [part for message in group for part in ("\n\n", *message.parts)][1:]
        merged.append(Message(role, tuple(_joined(parts)) or ("",)))
    return tuple(merged)


def _joined(parts: Sequence[str | Image]) -> Iterator[str | Image]:
    """Runs of text as one part each, and none blank, since some providers refuse those."""
    for is_text, run in groupby(parts, lambda part: isinstance(part, str)):
        if not is_text:
            yield from run
        elif (text := "".join(map(str, run))).strip():
            yield text
