"""A conversation as Messages, with its cache marks."""

from collections.abc import Mapping, Sequence

from leash.prompt import Image, Message, Prompt
from leash.strong import dom_as_chat
from leash.strong.conversation import Exchange, ToolResult
from leash.strong.endpoint import Json
from leash.strong.images import EncodedImage
from leash.strong.settings import Effort

_MARK = {"cache_control": {"type": "ephemeral"}}


def system(text: str) -> list[Json]:
    return [_text(text) | _MARK]


def chat(prompt: Prompt, pictures: Mapping[Image, EncodedImage]) -> list[Json]:
    def content(message: Message) -> list[Json]:
        blocks: list[Json] = []
        for part in message.parts:
            if isinstance(part, Image):
                blocks.append(_image(pictures[part]))
            elif prompt.plain:
                blocks += dom_as_chat.cached_blocks(part)
            elif part.strip():  # Blank text is rejected.
                blocks.append(_text(part))
        return blocks

    spoken = [(m.role, content(m)) for m in prompt.messages if m.role != "system"]
    return [{"role": role, "content": blocks} for role, blocks in spoken if blocks]


def conversation(
    history: Sequence[Exchange], toolset: bool, efforts: Mapping[bool, Effort] | None
) -> list[Json]:
    """`efforts` gives the level by `high_effort`, for a model that takes it from the messages."""
    messages: list[Json] = []
    high_effort = False
    for index, exchange in enumerate(history):
        content = _told(exchange, toolset)
        shifts = efforts is not None and exchange.high_effort != high_effort
        # A change of effort lies dormant after a turn of nothing but results.
        if exchange.note or shifts or not content:
            content.append(_text(exchange.note or "Go on."))
        # The cache looks back only 20 blocks, so the last request's end is marked as well.
        if index >= len(history) - 2:
            content[-1] |= _MARK
        messages.append({"role": "user", "content": content})
        if efforts and shifts:
            high_effort = exchange.high_effort
            effort = {"effort": efforts[high_effort]}
            messages.append({"role": "system", "content": [], "output_config": effort})
        if exchange.reply and exchange.reply.wire:
            messages.append({"role": "assistant", "content": exchange.reply.wire})
    return messages


def _told(exchange: Exchange, toolset: bool) -> list[Json]:
    blocks = [_result(answer, toolset) for answer in exchange.answers]
    if not exchange.same_screen:
        # A result that is an error may hold only text.
        in_result = exchange.answers and not exchange.answers[-1].error
        (blocks[-1]["content"] if in_result else blocks).append(_image(exchange.picture))
    return blocks


def _result(answer: ToolResult, toolset: bool) -> Json:
    return {
        "type": "tool_result",
        "tool_use_id": answer.call.id,
        "content": [_text(answer.error or "OK")],
        "is_error": answer.error is not None,
    } | ({"toolset_name": "computer"} if toolset else {})


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _image(picture: EncodedImage) -> Json:
    source = {"type": "base64", "media_type": picture.media_type, "data": picture.base64}
    return {"type": "image", "source": source}
