"""Greedy decoding, free or among listed replies."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile

from torch import Tensor

from leash.models.local.context import Context
from leash.models.local.tokenizer import ModelInput
from leash.models.tokens import TokenIds, shared_length

Logits = Callable[[Tensor], Tensor]

ECHO_TOKENS = 3
SCORED_AT_ONCE = 64


@dataclass
class Decoded:
    tokens: TokenIds = ()
    logprob: float = 0.0
    entropy: float = 0.0
    """Sums over the tokens. A forced token adds nothing to either."""
    cut_off: bool = False

    def count(self, logits: Tensor, chosen: Sequence[int]) -> None:
        """Add the tokens chosen from these rows of logits to the sums."""
        logprobs = logits.float().log_softmax(-1)
        self.logprob += float(logprobs[range(len(chosen)), chosen].sum())
        self.entropy -= float((logprobs.exp() * logprobs).sum())


def choose(
    context: Context,
    head: Tensor,
    prompt: ModelInput,
    choices: Iterable[TokenIds],
    *,
    to_the_end: bool,
) -> Decoded:
    """The model is asked only where the choices part ways, and scores only the tokens on offer.

    `to_the_end` says that the state of the reply's last token will be wanted too.
    """
    reply, left = Decoded(), sorted(set(choices))
    while True:
        reply.tokens = left[0][: shared_length(left)]
        if reply.tokens == left[0]:
            return reply
        guesses = _guesses(left, context.lookahead, to_the_end)
        state = context.state_after(prompt, reply.tokens, guesses)
        branches = _branches(left)
        offered = [branch[0][len(reply.tokens)] for branch in branches]
        logits = head[offered].float() @ state.float()
        best = int(logits.argmax())
        reply.count(logits[None], [best])
        left = branches[best]


def _branches(choices: list[TokenIds]) -> list[list[TokenIds]]:
    """Sorted choices, grouped by their token at the first place where they differ."""
    fork = shared_length(choices)
    return [list(group) for _, group in groupby(choices, lambda run: run[fork : fork + 1])]


def _guesses(choices: list[TokenIds], limit: int, to_the_end: bool) -> list[TokenIds]:
    """The ways to the next forks, for as many levels as are each cheaper than the pass saved."""
    root, level = shared_length(choices), [choices]
    guesses: list[TokenIds] = []
    while level:
        ways = [
            (branch, range(shared_length(group) + 1, shared_length(branch) + 1))
            for group in level
            for branch in _branches(group)
            if to_the_end or len(branch) > 1
        ]
        if sum(len(ends) for _, ends in ways) > limit:
            break
        guesses += [branch[0][root:end] for branch, ends in ways for end in ends]
        level = [branch for branch, _ in ways if len(branch) > 1]
    return guesses


def write(
    context: Context,
    logits: Logits,
    prompt: ModelInput,
    *,
    ends: set[int],
    stopped: Callable[[TokenIds], bool],
    max_tokens: int,
) -> Decoded:
    """Replies echo earlier ones and the prompt, so what followed last time is read as a guess.

    A guess saves passes if it is right, and never decides a token.
    """
    reply, tokens = Decoded(), prompt.tokens
    # Where each few tokens last ended, for the guesses.
    ended = {tokens[end - ECHO_TOKENS : end]: end for end in range(ECHO_TOKENS, len(tokens))}
    while len(reply.tokens) < max_tokens:
        start = ended.get(tokens[-ECHO_TOKENS:], len(tokens))
        ended[tokens[-ECHO_TOKENS:]] = len(tokens)
        echo = tuple(
            takewhile(lambda token: token >= 0, tokens[start : start + context.lookahead // 2])
        )
        guesses = [echo[: end + 1] for end in range(len(echo))]
        scores = logits(context.state_after(prompt, reply.tokens, guesses)[None])
        token = int(scores.argmax())
        if token in ends:
            return reply
        reply.count(scores, [token])
        reply.tokens += (token,)
        tokens += (token,)
        if stopped(reply.tokens):
            return reply
    reply.cut_off = True
    return reply


def score(context: Context, logits: Logits, prompt: ModelInput, tokens: TokenIds) -> Decoded:
    """A given reply, read together with the prompt."""
    reply = Decoded(tokens)
    if tokens:
        states = context.states_along(prompt, tokens)[:-1]
        for start in range(0, len(tokens), SCORED_AT_ONCE):
            part = slice(start, start + SCORED_AT_ONCE)
            reply.count(logits(states[part]), list(tokens[part]))
    return reply
