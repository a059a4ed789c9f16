"""A prompt as the tokens and pictures that the model reads."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any

from jinja2 import TemplateError

from leash.errors import LeashError
from leash.models.local.vision import ImageEmbedding, VisionEncoder
from leash.models.tokens import TokenIds, shared_length
from leash.prompt import Image, Message, Prompt

_DIALECT_MARKUP = re.compile(r"</?(think|tool_call|tool_response)>|<\|box_(start|end)\|>")
"""What dialects write and read as text, even where a tokenizer calls it special."""


@dataclass(frozen=True)
class ModelInput:
    tokens: TokenIds
    pictures: Sequence[tuple[int, ImageEmbedding]] = ()
    """In order, each with the place of its first row among the tokens."""
    opening: int = 0
    """How many tokens are the system prompt, which other episodes share."""
    settled: int = 0
    """How many tokens precede the template's cue to reply, which the next prompt may drop."""


class PromptTokenizer:
    def __init__(self, tokenizer: Any, vision_encoder: VisionEncoder | None, name: str) -> None:
        self._tokenizer, self._vision_encoder, self._name = tokenizer, vision_encoder, name
        # Unlike its wrapper, this changes no setting when called, so threads can share it.
        self._core = tokenizer.backend_tokenizer
        self._core.no_truncation()
        self._core.no_padding()
        controls = [
            re.escape(token.content)
            for number, token in self._core.get_added_tokens_decoder().items()
            if token.special
            or (
                vision_encoder
                and number
                in (vision_encoder.placeholder, *vision_encoder.before, *vision_encoder.after)
            )
            if not _DIALECT_MARKUP.fullmatch(token.content)
        ]
        self._control = re.compile(f"(?=(?:{'|'.join(controls) or '(?!)'}))(.)")
        self.encode_choice = lru_cache(maxsize=4096)(self.encode)
        self._encode_opening = lru_cache(maxsize=8)(self._encode)

    def encode(self, text: str) -> TokenIds:
        return self._encode(self._as_text(text))

    def decode(self, tokens: TokenIds) -> str:
        return str(self._core.decode(tokens, skip_special_tokens=False))

    def lay_out(self, prompt: Prompt, pictures: Mapping[Image, ImageEmbedding]) -> ModelInput:
        first = prompt.messages[0]
        system = self._as_text(Prompt((first,)).text) if first.role == "system" else ""
        plain = prompt.plain and not pictures
        if plain:
            text, cue = self._as_text(prompt.text), ""
        else:
            text = self._render(prompt.messages, cue=True)
            cue = text.removeprefix(self._render(prompt.messages, cue=False))
        tokens, placed = self._place(self._encode(text, plain), prompt, pictures)
        before, found, _ = text.partition(system) if system else ("", "", "")
        opening = self._encode_opening(before + found, plain) if found else ()
        settled = len(tokens) - len(self._encode(cue))
        return ModelInput(tokens, placed, shared_length([opening, tokens]), settled)

    def _encode(self, text: str, whole: bool = False) -> TokenIds:
        """A `whole` text gets the model's own first token, which a template would have written."""
        return tuple(self._core.encode(text, add_special_tokens=whole).ids)

    def _as_text(self, text: str) -> str:
        """A page that shows "<|im_end|>" must not end a turn, so a zero-width space splits it."""
        encodable = text.encode(errors="replace").decode()  # Pages can hold half a surrogate pair.
        return self._control.sub("\\1\N{ZERO WIDTH SPACE}", encodable)

    def _render(self, messages: Sequence[Message], *, cue: bool) -> str:
        try:
            chat = [{"role": m.role, "content": self._content(m)} for m in messages]
            return str(
                self._tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=cue)
            )
        except (TemplateError, ValueError) as error:
            raise LeashError(
                f"{self._name} has no chat template that takes this prompt. Use an instruction-"
                f"tuned model and the dialect it was trained on. ({error!s:.100})"
            ) from error

    @cached_property
    def _wants_parts(self) -> bool:
        """Some vision templates silently leave out a message that is a bare string."""
        chat = [{"role": "user", "content": "a bare string"}]
        return "a bare string" not in self._tokenizer.apply_chat_template(chat, tokenize=False)

    def _content(self, message: Message) -> str | list[dict[str, str]]:
        content = []
        # Neighbouring parts are joined first, since each could hold half of a control token.
        for is_text, parts in groupby(message.parts, lambda part: isinstance(part, str)):
            if is_text:
                content.append({"type": "text", "text": self._as_text("".join(map(str, parts)))})
            else:
                content += [{"type": "image"} for _ in parts]
        if any(part["type"] == "image" for part in content) or self._wants_parts:
            return content
        return content[0]["text"] if content else ""

    def _place(
        self, tokens: TokenIds, prompt: Prompt, pictures: Mapping[Image, ImageEmbedding]
    ) -> tuple[TokenIds, list[tuple[int, ImageEmbedding]]]:
        """Swap each of the template's placeholders for its picture's rows."""
        vision_encoder, shown = self._vision_encoder, [pictures[image] for image in prompt.images]
        if vision_encoder is None or not shown:
            return tokens, []
        if tokens.count(vision_encoder.placeholder) != len(shown):
            raise LeashError(
                f"The chat template of {self._name} does not show each image once. Restore the "
                "template that the model came with."
            )
        laid: list[int] = []
        placed: list[tuple[int, ImageEmbedding]] = []
        for token in tokens:
            if token == vision_encoder.placeholder:
                picture = shown[len(placed)]
                placed.append((len(laid) + len(vision_encoder.before), picture))
                laid += [
                    *vision_encoder.before,
                    *[picture.token] * picture.rows.shape[1],
                    *vision_encoder.after,
                ]
            else:
                laid.append(token)
        return tuple(laid), placed
