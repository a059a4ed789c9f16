"""A centred matrix of hidden states, read in blocks so that a large bank is never copied whole."""

from collections.abc import Iterator, Sequence

import numpy as np

from leash.core.inputs import Floats, Ints

BLOCK_ROWS = 512
"""Rows enough for efficient matrix products, in 8 MB at a width of 4,096. It is a judgement."""
KEPT_BYTES = 2**26
"""Up to 64 MiB, blocks are kept and not rebuilt for each pass. The size is a judgement."""
MIN_RELATIVE_DEVIATION = 1e-6
"""About 8 float32 epsilons. Standardising a feature that varies less would magnify rounding."""
MIN_RELATIVE_VARIANCE = 1e-4
"""A variance is a difference of float32 sums. Below this share of them it is taken for rounding
error, as when a feature varies only outside the weighted rows. The margin is a judgement."""


def inverse_scale(mean: Floats, deviation: Floats) -> Floats:
    """One over each feature's deviation, or 0 where it varies by no more than rounding."""
    varies = deviation > MIN_RELATIVE_DEVIATION * np.maximum(np.abs(mean), np.median(deviation))
    return np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)


class States:
    """A matrix of hidden states, centred on their mean and read a block at a time.

    Products are taken in the precision of `parts`, which is float32 for a bank.
    """

    def __init__(self, parts: Sequence[Floats]) -> None:
        self._parts = parts
        self._starts = np.cumsum([0, *map(len, parts)])
        self.width: int = parts[0].shape[1]
        total = sum((part.sum(axis=0, dtype=float) for part in parts), np.zeros(self.width))
        self.mean = (total / max(len(self), 1)).astype(parts[0].dtype)
        self._kept = list(self._assemble()) if len(self) * self.mean.nbytes <= KEPT_BYTES else None

    def __len__(self) -> int:
        return int(self._starts[-1])

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Each block of centred rows, with its place in the matrix."""
        return iter(self._kept) if self._kept else self._assemble()

    def _assemble(self) -> Iterator[tuple[slice, Floats]]:
        first = 0
        for last, end in enumerate(self._starts[1:], 1):
            start = self._starts[first]
            if end - start >= BLOCK_ROWS or last == len(self._parts):
                block = np.concatenate(self._parts[first:last])
                block -= self.mean
                yield slice(start, end), block
                first = last

    def take(self, rows: Ints) -> Floats:
        """The centred rows at these indices."""
        parts = np.searchsorted(self._starts, rows, side="right") - 1
        found = zip(parts, rows - self._starts[parts], strict=True)
        taken: Floats = np.stack([self._parts[part][row] for part, row in found]) - self.mean
        return taken

    def project(self, directions: Floats) -> Floats:
        """The (k, rows) products of the rows with (k, width) directions."""
        columns = directions.astype(self.mean.dtype).T
        return np.concatenate([block @ columns for _, block in self.blocks()], dtype=float).T

    def sums(self, weights: Floats, power: int = 1) -> Floats:
        """The (k, width) sums of the rows, or of their squares, under (k, rows) weights."""
        total = np.zeros((len(weights), self.width))
        for rows, block in self.blocks():
            total += weights[:, rows].astype(self.mean.dtype) @ block**power
        return total

    def second_moment(self, weights: Floats, directions: Floats) -> Floats:
        """For each of k weightings, the sum of `weight * row * (row @ direction)`."""
        columns, total = directions.astype(self.mean.dtype).T, np.zeros(directions.shape)
        for rows, block in self.blocks():
            total += (weights[:, rows].astype(self.mean.dtype) * (block @ columns).T) @ block
        return total

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """The mean and the inverse scale under each of k weightings that sum to 1."""
        means, squares = self.sums(weights), self.sums(weights, power=2)
        variance = squares - means**2
        deviation = np.sqrt(np.where(variance > MIN_RELATIVE_VARIANCE * squares, variance, 0))
        return means, np.stack([inverse_scale(self.mean, row) for row in deviation])
