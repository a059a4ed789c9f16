"""Runs of tokens."""

from collections.abc import Collection

TokenIds = tuple[int, ...]


def shared_length(runs: Collection[TokenIds]) -> int:
    """How many tokens all the runs begin with."""
    pairs = enumerate(zip(min(runs), max(runs), strict=False))
    return next((place for place, (low, high) in pairs if low != high), len(min(runs)))
