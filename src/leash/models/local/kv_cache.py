"""What a context asks of whatever runs the decoder."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from torch import Tensor


@dataclass(frozen=True)
class Chunk:
    """The input of one pass."""

    embeddings: Tensor
    """Of shape (tokens, width)."""
    positions: Tensor
    """Of shape (1, tokens), or (3, 1, tokens) where images have rows and columns."""
    sees: Tensor
    """Of shape (tokens, tokens): which of the chunk's tokens each one attends to."""
    additions: Sequence[Tensor] = ()
    """Image features to add to the outputs of the first layers, each like `embeddings`."""


class KVCache(Protocol):
    """One conversation's cache, and the way to add to it."""

    lookahead: int
    """How many guessed tokens cost less than another pass. With 0, chunks must be plain runs."""
    needs_marks: bool
    """Whether the cache can only be cut where it was marked."""

    def read(self, chunk: Chunk) -> None:
        """Run the decoder, up to and including its final norm."""

    def keep(self, length: int, guessed: Sequence[int] = ()) -> int:
        """Forget all but the first `length` tokens and the `guessed` ones, which then follow them.

        Returns how many are left, which is fewer if the cache cannot be cut just there.
        """

    def mark(self) -> None:
        """A later `keep` may return here."""

    def tensors(self) -> Iterable[Tensor]:
        """Every tensor that this cache keeps in memory."""

    def fork(self) -> Self: ...
