"""Many states as one standardised matrix, which is never held whole when it is large."""

from collections.abc import Iterator, Sequence

import numpy as np

from leash.core.inputs import Floats, Ints

BLOCK_ROWS = 512
KEPT_BYTES = 2**26


def inverse_scale(mean: Floats, deviation: Floats) -> Floats:
    """One over each feature's deviation, or 0 where it varies by no more than rounding."""
    varies = deviation > 1e-6 * np.maximum(np.abs(mean), np.median(deviation))
    return np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)


class States:
    """The rows of `parts`, centred on their mean and read a block at a time."""

    def __init__(self, parts: Sequence[Floats]) -> None:
        self._parts = parts
        self._starts = np.cumsum([0, *map(len, parts)])
        self.width: int = parts[0].shape[1]
        total = sum((part.sum(axis=0, dtype=float) for part in parts), np.zeros(self.width))
        self.mean = (total / max(len(self), 1)).astype(np.float32)
        self._kept = list(self._assemble()) if 4 * len(self) * self.width <= KEPT_BYTES else None

    def __len__(self) -> int:
        return int(self._starts[-1])

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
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
        parts = np.searchsorted(self._starts, rows, side="right") - 1
        found = zip(parts, rows - self._starts[parts], strict=True)
        taken: Floats = np.stack([self._parts[part][row] for part, row in found]) - self.mean
        return taken

    def project(self, directions: Floats) -> Floats:
        """(k, width) directions to (k, rows) scores."""
        columns = directions.astype(np.float32).T
        return np.concatenate([block @ columns for _, block in self.blocks()], dtype=float).T

    def sums(self, weights: Floats, power: int = 1) -> Floats:
        """(k, rows) weights to (k, width) weighted sums of the rows, or of their squares."""
        total = np.zeros((len(weights), self.width))
        for rows, block in self.blocks():
            total += weights[:, rows].astype(np.float32) @ block**power
        return total

    def second_moment(self, weights: Floats, directions: Floats) -> Floats:
        """For each of k weightings, the sum of `weight * row * (row @ direction)`."""
        columns, total = directions.astype(np.float32).T, np.zeros(directions.shape)
        for rows, block in self.blocks():
            total += (weights[:, rows].astype(np.float32) * (block @ columns).T) @ block
        return total

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """The mean and the inverse scale under each of k weightings that sum to 1."""
        means, squares = self.sums(weights), self.sums(weights, power=2)
        variance = squares - means**2
        # A feature that varies only outside these rows leaves rounding error here.
        deviation = np.sqrt(np.where(variance > 1e-4 * squares, variance, 0))
        return means, np.stack([inverse_scale(self.mean, row) for row in deviation])
