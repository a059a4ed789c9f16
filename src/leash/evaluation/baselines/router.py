"""A prompt router of RouteLLM's kind: it reads the instruction and nothing else."""

from functools import cache

from leash.core import Bank
from leash.core import fit as fit_policy
from leash.errors import needs_extra
from leash.evaluation.baselines.reference import BaselineInputs, SpecAtRate, at_the_start, optional
from leash.protocols import Meter
from leash.tasks import Task
from leash.transcript import Transcript


async def fit(reference: BaselineInputs) -> SpecAtRate:
    """Embeddings go through leash's own estimator, so only what is read differs."""
    with optional(), needs_extra("local"):
        from leash.evaluation.baselines.encoder import Encoder

        encoder = Encoder(reference.config.baselines.encoder)
    embed, bank = cache(encoder.embed), Bank()
    for example, run in zip(reference.training.examples, reference.training.bank, strict=True):
        bank.add(
            run.task,
            embed(example.record.instruction),
            [],
            run.passed,
            strong_passed=run.strong_passed,
            strong_cost=run.strong_cost,
        )
    with optional():
        policy = fit_policy(bank)

    async def score(task: Task, transcript: Transcript, meter: Meter) -> float:
        embedding = await encoder.billed(encoder.embed, transcript.instruction, meter)
        return policy.start(task.id).route(embedding).score

    return at_the_start(policy.plan.query_scores, score)
