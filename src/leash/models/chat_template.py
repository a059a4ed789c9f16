"""The chat template and the control tokens of a transformers tokenizer."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from leash.errors import LeashError
from leash.models.escaping import Chat


def control_tokens(tokenizer: Any, image_ids: Collection[int | None]) -> set[str]:
    """The special tokens, and those that stand for an image even if they are not marked special."""
    added = tokenizer.added_tokens_decoder.items()
    return {token.content for number, token in added if token.special or number in image_ids}


@dataclass
class ChatTemplate:
    """Renders a chat as the text that a model was trained on."""

    tokenizer: Any
    model_name: str
    always_parts: bool = False
    """Whether a message with no image is also given to the template as a list of parts."""

    def render(self, chat: Chat, *, generation_prompt: bool = True) -> str:
        try:
            messages = [{"role": role, "content": self._content(parts)} for role, parts in chat]
            return self._apply(messages, add_generation_prompt=generation_prompt)
        except (TemplateError, ValueError) as error:
            raise LeashError(
                f"{self.model_name} has no chat template that takes this prompt. Use an "
                f"instruction-tuned model and the dialect it was trained on. ({error!s:.100})"
            ) from error

    def _content(self, parts: Sequence[str | None]) -> str | list[dict[str, str]]:
        if self.always_parts or None in parts or self._drops_strings:
            return [{"type": "image"} if p is None else {"type": "text", "text": p} for p in parts]
        return "".join(map(str, parts))

    @cached_property
    def _drops_strings(self) -> bool:
        """Some vision templates silently leave out a message that is a bare string."""
        return "a bare string" not in self._apply([{"role": "user", "content": "a bare string"}])

    def _apply(self, messages: Sequence[object], **options: bool) -> str:
        return str(self.tokenizer.apply_chat_template(messages, tokenize=False, **options))
