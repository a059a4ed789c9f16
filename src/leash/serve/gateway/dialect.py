"""The gateway's dialect, which turns a client's messages into the prompt and adds nothing."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal

from leash.actions import Action, Say
from leash.errors import UnreadableReply
from leash.observation import Size
from leash.prompt import Image, Message, Prompt
from leash.serve.errors import ApiError
from leash.serve.gateway import tools
from leash.serve.gateway.request import ChatMessage, ChatRequest, TextPart
from leash.serve.images import read_image
from leash.transcript import Transcript

DEFAULT_MAX_TOKENS = 4096
MAX_IMAGES = 500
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


@dataclass
class PendingPrompt:
    """The prompt of the request that a conversation is answering, or None between requests.

    It is kept apart from the observations, because the loop holds on to all of those. Each
    request brings its own history, so an answered one is never read again.
    """

    prompt: Prompt | None = None


@dataclass(frozen=True)
class PassThrough:
    """A dialect that gives the model the client's own prompt, and its reply to the client."""

    pending: PendingPrompt = field(default_factory=PendingPrompt)
    stops: bool = True
    """Whether stop strings apply. For the strong model, one could cut a native tool call in two."""
    name = "chat"
    needs_screenshot = False
    fingerprint = hashlib.sha256(repr(tools.WORDING).encode()).hexdigest()[:12]

    def prompt(self, transcript: Transcript) -> Prompt:
        assert self.pending.prompt
        prompt = self.pending.prompt if self.stops else replace(self.pending.prompt, stop=())
        if not transcript.dropped:
            return prompt
        chat = dict(prompt.chat or {})
        chat["messages"] = [*chat["messages"], {"role": "user", "content": RECONSIDER}]
        messages = _alternating([*prompt.messages, Message("user", (RECONSIDER,))])
        return replace(prompt, messages=messages, chat=chat)

    def parse(self, reply: str, screen: Size) -> list[Action]:
        """Each tool call is an action, and prose is ignored. With no calls, the reply is one."""
        parsed = tools.read(reply)
        if parsed.broken:
            raise UnreadableReply("A tool call is unfinished or is not valid JSON.")
        return [Say(text=tools.write(call)) for call in parsed.calls] or [Say(text=reply)]

    def render(self, actions: Sequence[Action], screen: Size) -> str:
        return "\n".join(action.text for action in actions if isinstance(action, Say))


def read_messages(request: ChatRequest, max_megapixels: float) -> list[Message]:
    """Convert each of the client's messages, writing tool calls and their results as text."""
    listed = (m.content for m in request.messages if isinstance(m.content, list))
    if sum(not isinstance(part, TextPart) for parts in listed for part in parts) > MAX_IMAGES:
        raise ApiError(413, "too_large", f"Send at most {MAX_IMAGES} images: drop the oldest.")
    return [Message(_ROLES[m.role], tuple(_parts(m, max_megapixels))) for m in request.messages]


def as_prompt(request: ChatRequest, messages: Sequence[Message]) -> Prompt:
    """Build the prompt, with the request's tools and response format in its system message."""
    first_turn = next((i for i, m in enumerate(messages) if m.role != "system"), len(messages))
    instructions = [Message("system", (text,))] if (text := tools.instructions(request)) else []
    # Many chat templates allow a system message only at the start.
    rest = [replace(m, role="user") if m.role == "system" else m for m in messages[first_turn:]]
    return Prompt(
        _alternating([*messages[:first_turn], *instructions, *rest]),
        stop=request.stops,
        max_tokens=request.max_completion_tokens or request.max_tokens or DEFAULT_MAX_TOKENS,
        chat=request.forwarded(),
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
        yield "\n" * bool(number or message.content) + tools.write(call.function)
    if message.role == "tool":
        yield "\n</tool_response>"


def _alternating(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Merge consecutive messages of the same role, as many chat templates demand."""
    merged = []
    for role, group in groupby(messages, lambda message: message.role):
        parts = [part for message in group for part in ("\n\n", *message.parts)][1:]
        merged.append(Message(role, tuple(_joined(parts)) or ("",)))
    return tuple(merged)


def _joined(parts: Sequence[str | Image]) -> Iterator[str | Image]:
    """Join consecutive text parts, and drop blank ones, which some providers refuse."""
    for is_text, run in groupby(parts, lambda part: isinstance(part, str)):
        if not is_text:
            yield from run
        elif (text := "".join(map(str, run))).strip():
            yield text
