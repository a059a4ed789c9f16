"""The Progress Advantage baseline, which compares the agent with its base model on each action."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean

from leash.core.metrics import auroc
from leash.errors import needs_extra
from leash.evaluation.baselines.base import (
    DraftScorer,
    FittedBaseline,
    Unavailable,
    failures,
    optional,
)
from leash.prompt import Generation
from leash.protocols import Meter
from leash.runner import Runner
from leash.runs.training_episodes import TrainingEpisodes
from leash.runs.transcripts import steps
from leash.strategies import registry
from leash.strategies.base import Draft

Advantage = tuple[float, int]
"""How much likelier the agent finds an action than its base model does, as a difference in mean
log-probability per token, and how many tokens the action has."""
Reduction = Callable[[Sequence[Advantage]], float]

# Each turns the steps so far into a score. They negate it, since a low advantage is the warning.
REDUCTIONS: Sequence[Reduction] = (
    lambda so_far: -so_far[-1][0],
    lambda so_far: -so_far[-1][0] * so_far[-1][1],
    lambda so_far: -fmean(mean for mean, _ in so_far),
    lambda so_far: -sum(mean * tokens for mean, tokens in so_far),
)


async def fit(training: TrainingEpisodes, runner: Runner) -> FittedBaseline:
    """Score the reference episodes, and keep the reduction with the best AUROC on them."""
    weak = (await runner.models.agents(registry.WEAK)).weak
    settings = runner.config.weak
    assert weak and settings
    name = runner.config.baselines.base_model or settings.model.replace("-Instruct", "")
    if name == settings.model or settings.backend != "transformers":
        raise Unavailable(
            "Progress Advantage needs the weak model in this process, and its base model named "
            "as `base_model` under [baselines]."
        )
    with optional(), needs_extra("local"):
        from leash.models.local import LocalBackend

        base = LocalBackend(settings.model_copy(update={"model": name, "revision": None}))

    episodes: list[list[Advantage]] = []
    for example in training.examples:
        sessions = weak.backend.session(), base.session()
        episodes.append([])
        for transcript, turn in steps(example.run, example.record):
            prompt = weak.dialect.prompt(transcript)
            generations = [await session.feed(prompt, turn.reply) for session in sessions]
            episodes[-1].append(_advantage(*generations))

    def scores(reduce: Reduction) -> list[list[float]]:
        return [[reduce(episode[: i + 1]) for i in range(len(episode))] for episode in episodes]

    def reference_auroc(reduce: Reduction) -> float:
        return auroc([max(task, default=0) for task in scores(reduce)], failures(training))

    best = max(REDUCTIONS, key=reference_auroc)

    def scorer(_threshold: object) -> DraftScorer:
        agent_session, base_session = weak.backend.session(), base.session()
        so_far: list[Advantage] = []

        async def score(draft: Draft, meter: Meter) -> float:
            prompt, reply = draft.prompt, draft.turn.reply
            # The agent's side is not billed: its own forward pass could have supplied it.
            by_agent = await agent_session.feed(prompt, reply)
            by_base = await meter.pay("monitor", partial(base_session.feed, prompt, reply))
            so_far.append(_advantage(by_agent, by_base))
            return best(so_far)

        return score

    return FittedBaseline.per_step(scores(best), scorer)


def _advantage(agent: Generation, base: Generation) -> Advantage:
    return (agent.logprob or 0) - (base.logprob or 0), agent.usage.output_tokens
