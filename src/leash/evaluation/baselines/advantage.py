"""Progress Advantage: how much likelier the agent finds its action than its base model does."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean

from leash.core.metrics import auroc
from leash.errors import needs_extra
from leash.evaluation.baselines.reference import (
    BaselineInputs,
    Scorer,
    SpecAtRate,
    Unavailable,
    at_each_step,
    optional,
)
from leash.prompt import Generation
from leash.protocols import Meter
from leash.runs.transcripts import steps
from leash.strategies import registry
from leash.strategies.base import Draft

Advantage = tuple[float, int]
"""An action's mean advantage a token, and how many tokens it has."""

# Each turns the steps so far into a score. A low advantage is the warning, hence the signs.
REDUCTIONS: Sequence[Callable[[Sequence[Advantage]], float]] = (
    lambda so_far: -so_far[-1][0],
    lambda so_far: -so_far[-1][0] * so_far[-1][1],
    lambda so_far: -fmean(mean for mean, _ in so_far),
    lambda so_far: -sum(mean * tokens for mean, tokens in so_far),
)


async def fit(reference: BaselineInputs) -> SpecAtRate:
    weak, settings = (
        (await reference.runner.models.agents(registry.WEAK)).weak,
        reference.config.weak,
    )
    assert weak and settings
    name = reference.config.baselines.base_model or settings.model.replace("-Instruct", "")
    if name == settings.model or settings.backend != "transformers":
        raise Unavailable(
            "Progress Advantage needs the weak model in this process, and its base model named "
            "as `base_model` under [baselines]."
        )
    with optional(), needs_extra("local"):
        from leash.models.local import LocalBackend

        base = LocalBackend(settings.model_copy(update={"model": name, "revision": None}))

    episodes: list[list[Advantage]] = []
    for example in reference.training.examples:
        sessions = weak.backend.session(), base.session()
        episodes.append([])
        for transcript, turn in steps(example.run, example.record):
            prompt = weak.dialect.prompt(transcript)
            readings = [await session.feed(prompt, turn.reply) for session in sessions]
            episodes[-1].append(_advantage(*readings))

    def scores(reduce: Callable[[Sequence[Advantage]], float]) -> list[list[float]]:
        return [[reduce(found[: i + 1]) for i in range(len(found))] for found in episodes]

    def merit(reduce: Callable[[Sequence[Advantage]], float]) -> float:
        return auroc([max(task, default=0) for task in scores(reduce)], reference.failed)

    best = max(REDUCTIONS, key=merit)

    def scorer(_line: object) -> Scorer:
        own, other = weak.backend.session(), base.session()
        so_far: list[Advantage] = []

        async def score(draft: Draft, meter: Meter) -> float:
            asked = draft.prompt, draft.turn.reply
            # The agent's side is not billed: its own forward pass could have supplied it.
            agent = await own.feed(*asked)
            so_far.append(
                _advantage(agent, await meter.pay("monitor", partial(other.feed, *asked)))
            )
            return best(so_far)

        return score

    return at_each_step(scores(best), scorer)


def _advantage(agent: Generation, base: Generation) -> Advantage:
    return (agent.logprob or 0) - (base.logprob or 0), agent.usage.output_tokens
