"""The prompt-router baseline, which like RouteLLM reads the instruction and nothing else."""

from functools import cache

from leash import core
from leash.errors import needs_extra
from leash.evaluation.baselines.base import FittedBaseline, optional
from leash.protocols import Meter
from leash.runner import Runner
from leash.runs.training_episodes import TrainingEpisodes
from leash.tasks import Task
from leash.transcript import Transcript


async def fit(training: TrainingEpisodes, runner: Runner) -> FittedBaseline:
    """Fit leash's own estimator on embeddings, so that the two differ only in what they read."""
    with optional(), needs_extra("local"):
        from leash.evaluation.baselines.encoder import Encoder

        encoder = Encoder(runner.config.baselines.encoder)
    embed, bank = cache(encoder.embed), core.Bank()
    for example, episode in zip(training.examples, training.bank, strict=True):
        bank.add(
            episode.task,
            embed(example.record.instruction),
            [],
            episode.passed,
            strong_passed=episode.strong_passed,
            strong_cost=episode.strong_cost,
        )
    with optional():
        policy = core.fit(bank)

    async def score(task: Task, transcript: Transcript, meter: Meter) -> float:
        embedding = await encoder.billed(encoder.embed, transcript.instruction, meter)
        return policy.start(task.id).route(embedding).score

    return FittedBaseline(policy.calibration.query_scores, score)
