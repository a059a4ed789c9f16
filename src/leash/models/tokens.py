"""Sequences of token ids, and the prefix tree that constrained decoding walks down."""

from collections.abc import Collection
from itertools import groupby

TokenIds = tuple[int, ...]


def shared_length(sequences: Collection[TokenIds]) -> int:
    """The length of the longest prefix that all the sequences share."""
    pairs = enumerate(zip(min(sequences), max(sequences), strict=False))
    return next((index for index, (low, high) in pairs if low != high), len(min(sequences)))


def branches(choices: list[TokenIds]) -> list[list[TokenIds]]:
    """Group sorted choices by their token at the first position where they differ."""
    fork = shared_length(choices)
    return [list(group) for _, group in groupby(choices, lambda tokens: tokens[fork : fork + 1])]


def next_fork(choices: list[TokenIds]) -> tuple[TokenIds, list[int]]:
    """The prefix that sorted choices share, and the next token of each of their `branches`.

    There are no next tokens once the prefix is itself a choice, which is then the reply.
    """
    prefix = choices[0][: shared_length(choices)]
    if prefix == choices[0]:
        return prefix, []
    return prefix, [branch[0][len(prefix)] for branch in branches(choices)]
