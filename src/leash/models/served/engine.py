"""The few things that a model server must do. `ServedSession` builds the rest from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from leash.prompt import State

Chat = Sequence[tuple[str, Sequence[str | None]]]
"""Each message's role and parts, with None where an image goes."""


@dataclass(frozen=True)
class EngineInput:
    """A prompt as the server takes it. Each image is one placeholder, which the server expands."""

    text: str
    tokens: list[int]
    images: Sequence[str] = field(default=(), repr=False)
    """Data URLs."""


@dataclass(frozen=True)
class EngineOutput:
    input_tokens: int
    """The prompt's length, with its images expanded and without any reply."""
    cached_tokens: int = 0
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    state: State | None = None
    ended: bool = False
    """The model ended its turn. The token that says so is in neither `tokens` nor `logprobs`."""


class Tokenizer(Protocol):
    @property
    def sees_images(self) -> bool: ...

    async def template(self, chat: Chat) -> str:
        """The text up to where the assistant's reply begins."""

    async def encode(self, text: str, *, controls: bool = True) -> list[int]:
        """Without `controls`, <|im_end|> is just characters."""

    async def encode_prompt(self, text: str, *, templated: bool) -> list[int]:
        """With the model's own first token, if it has one, just once."""

    async def encode_each(self, texts: list[str]) -> list[list[int]]:
        """Many short texts at the price of one."""

    async def decode(self, tokens: list[int]) -> str: ...


class Engine(Protocol):
    async def write(
        self, prompt: EngineInput, max_tokens: int, stop: Sequence[str]
    ) -> EngineOutput:
        """The greedy reply, which may run past a stop. A state, if any, is its last token's."""

    async def state(self, prompt: EngineInput, reply: list[int]) -> EngineOutput:
        """The state of the last token of the reply, or of the prompt if the reply is empty."""

    async def score(self, prompt: EngineInput, reply: list[int]) -> EngineOutput:
        """The log-probabilities of a given reply's tokens, perhaps with its state."""

    async def weigh(
        self, prompt: EngineInput, reply: list[int], offered: list[int]
    ) -> EngineOutput:
        """The log-probability, up to a constant, of each offered token coming after the reply."""


def written(
    tokens: list[int], logprobs: list[float], *, ended: bool, state: State | None, **counts: Any
) -> EngineOutput:
    """Every server counts the end-of-turn token as part of the reply."""
    if ended:
        return EngineOutput(
            **counts, tokens=tokens[:-1], logprobs=logprobs[:-1], state=state, ended=True
        )
    # The last token was never fed to the model, so any state is one token early.
    return EngineOutput(**counts, tokens=tokens, logprobs=logprobs)
