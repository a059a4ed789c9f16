"""What a model has read so far, so that it only ever reads what is new."""

import copy
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError

import torch
from torch import Tensor

from leash.models.local.model_runner import ModelRunner
from leash.models.local.tokenizer import ModelInput
from leash.models.tokens import TokenIds, shared_length


class Context:
    def __init__(self, network: ModelRunner) -> None:
        self._network = network
        self._memory = network.memory()
        self._chunk_tokens = 256 if network.device.type == "cpu" else 2048
        self._tokens: TokenIds = ()
        self._ahead: dict[TokenIds, tuple[int, Tensor]] = {}
        """The cache slot and state that each known continuation of `_tokens` ends in."""
        self.lookahead = self._memory.lookahead
        self.prefilled = 0
        """How many prompt tokens have gone through the model."""
        self.abandoned = threading.Event()
        """Once set, no further pass begins."""

    def state_after(
        self, prompt: ModelInput, reply: TokenIds = (), guesses: Sequence[TokenIds] = ()
    ) -> Tensor:
        """The state of the last token. Only tokens that are not cached are read.

        `guesses` are ways in which the reply may go on, each listed after all its beginnings.
        They are read in the same pass, so that asking for one of them later costs nothing.
        """
        tokens, length = prompt.tokens + reply, len(self._tokens)
        if tokens[:length] == self._tokens and tokens[length:] in self._ahead:
            return self._ahead[tokens[length:]][1]
        return self._advance(prompt, tokens, 1, guesses)[0]

    def states_along(self, prompt: ModelInput, reply: TokenIds) -> Tensor:
        """The states of the prompt's last token and of each of the reply's."""
        return self._advance(prompt, prompt.tokens + reply, len(reply) + 1, ())

    def fork(self) -> "Context":
        twin = copy.copy(self)
        twin._memory = self._memory.fork()
        return twin

    def tensors(self) -> Iterator[Tensor]:
        """Every tensor that this context keeps in memory."""
        yield from self._memory.tensors()
        yield from (state for _, state in self._ahead.values())

    def _advance(
        self, prompt: ModelInput, tokens: TokenIds, wanted: int, guesses: Sequence[TokenIds]
    ) -> Tensor:
        """Read up to the end of `tokens`, and return the last `wanted` states."""
        start = self._rewind(tokens[:-wanted])
        self.prefilled += max(0, len(prompt.tokens) - start)
        marks = {prompt.settled, len(prompt.tokens)} if self._memory.needs_marks else set()
        ends = {*range(start, len(tokens), self._chunk_tokens), *marks, len(tokens)}
        states = []
        for end in sorted(end for end in ends if end > start):
            new = tokens[len(self._tokens) : end]
            read = self._read(prompt, new, guesses if end == len(tokens) else ())
            if end > len(tokens) - wanted:
                states.append(read)
            if end in marks:
                self._memory.mark()
        return torch.cat(states)[-wanted:]

    def _rewind(self, tokens: TokenIds) -> int:
        """Cut the cache down to a beginning of `tokens`, with the guesses that came true."""
        shared = len(self._tokens)
        guessed: list[int] = []
        if tokens[:shared] == self._tokens:
            for end in range(shared + 1, len(tokens) + 1):
                if tokens[shared:end] not in self._ahead:
                    break
                guessed.append(self._ahead[tokens[shared:end]][0])
        else:
            shared = shared_length([self._tokens, tokens])
        self._tokens, self._ahead = tokens[: self._memory.keep(shared, guessed)], {}
        return len(self._tokens)

    def _read(self, prompt: ModelInput, new: TokenIds, guesses: Sequence[TokenIds]) -> Tensor:
        if self.abandoned.is_set():
            raise CancelledError
        start, count = len(self._tokens), len(new)
        tokens = new + tuple(guess[-1] for guess in guesses)
        sees = torch.ones(len(tokens), len(tokens), dtype=torch.bool).tril_()
        if guesses:
            lineage = [[guess[: len(other)] == other for other in guesses] for guess in guesses]
            sees[count:, count:] = torch.tensor(lineage)
        states = self._network.run(self._memory, prompt, start, tokens, sees)
        self._tokens += new
        ahead = enumerate([(), *guesses], count - 1)
        self._ahead = {run: (start + row, states[row]) for row, run in ahead}
        return states[:count]
