"""StepWise: one trained encoder notices being stuck, another a milestone for a judge to check."""

import json
from contextlib import closing
from functools import partial
from itertools import compress
from typing import NamedTuple

from leash import events
from leash.actions import describe
from leash.agent.manager.prompts import Prompts
from leash.agent.manager.replies import read_verdict
from leash.core.calibration import Threshold, assign_folds
from leash.errors import needs_extra
from leash.evaluation.baselines.reference import (
    BaselineInputs,
    Scorer,
    SpecAtRate,
    at_each_step,
    optional,
)
from leash.protocols import Meter, TextModel
from leash.runs import Run
from leash.runs.training_episodes import TrainingEpisode
from leash.runs.transcripts import steps
from leash.strategies import registry
from leash.strategies.base import Draft
from leash.transcript import Transcript, Turn

WINDOW = 6
STUCK_FROM_STEP = 2
"""Counting from 0, so the third."""
FOLDS = 4
"""One is held out, to choose how long to train and to calibrate."""
ALARM_FROM = 0.5


class _Row(NamedTuple):
    text: str
    late: bool
    stuck: bool
    milestone: bool


async def fit(reference: BaselineInputs) -> SpecAtRate:
    with optional(), needs_extra("local"):
        from leash.evaluation.baselines.encoder import Encoder

        stuck, milestone = (Encoder(reference.config.baselines.encoder) for _ in range(2))
    strong = (await reference.runner.models.agents(registry.STRONG)).strong
    assert strong
    examples = reference.training.examples
    held_out = assign_folds(reference.prompts, reference.failed, FOLDS) == 0
    taught, checked = (
        [row for i, e in enumerate(examples) if held_out[i] == side for row in _labelled(e)]
        for side in (False, True)
    )
    stuck.fine_tune(*([(r.text, r.stuck) for r in rows if r.late] for rows in (taught, checked)))
    milestone.fine_tune(*([(r.text, r.milestone) for r in rows] for rows in (taught, checked)))

    async def score(
        judge: TextModel, floor: float, transcript: Transcript, turn: Turn, meter: Meter
    ) -> float:
        """The surer of the two alarms. A milestone is one only if the judge rejects it."""
        text, alarm = _recent(transcript, turn), 0.0
        if len(transcript.steps) >= STUCK_FROM_STEP:
            alarm = await stuck.billed(stuck.probability, text, meter)
        reached: float = await milestone.billed(milestone.probability, text, meter)
        # The judge is asked only where its answer can make the difference.
        if reached >= max(floor, alarm) and await _rejects(judge, transcript, turn, meter):
            return reached
        return alarm

    # The judge may be paid for, so calibrating it is logged, capped and resumed like any episode.
    name = f"stepwise-{reference.training.fingerprint}"

    async def scores_of(example: TrainingEpisode, log: Run) -> list[float]:
        task = example.record.task
        if (done := log.record(name, task.id)) and done.ended:
            return [gated.score for gated in done.of(events.Gated)]
        sink, judge = log.sink(name, task.id), strong.text_model()
        sink.append(events.Started(task=task, strategy=name))
        meter, taken = reference.runner.ledger.meter(sink), steps(example.run, example.record)
        scores = [await score(judge, ALARM_FROM, *step, meter) for step in taken]
        for step, found in enumerate(scores):
            sink.append(
                events.Gated(step=step, gate="runtime", score=found, threshold=1, fired=False)
            )
        sink.append(events.Ended(ending="done", score=None, origin=None))
        return scores

    with closing(reference.runner.run.open_calibration()) as log:
        calibration = [await scores_of(example, log) for example in compress(examples, held_out)]

    def scorer(line: Threshold) -> Scorer:
        judge, floor = strong.text_model(), max(line.threshold, ALARM_FROM)

        async def score_draft(draft: Draft, meter: Meter) -> float:
            return await score(judge, floor, draft.transcript, draft.turn, meter)

        return score_draft

    return at_each_step(calibration, scorer)


def _recent(transcript: Transcript, turn: Turn) -> str:
    turns = [*(step.turn for step in transcript.steps[1 - WINDOW :]), turn]
    return "\n".join([transcript.instruction, *(turn.reply.strip() for turn in turns)])


def _labelled(example: TrainingEpisode) -> list[_Row]:
    """What the encoders learn from each step.

    Stuck is a step of a failed episode that repeats an action or follows one with no effect. A
    milestone is the step that completes a subgoal or, in an episode without a Manager, its last.
    """
    record = example.record
    taken = list(steps(example.run, record))
    ends = {review.steps[-1] for review in record.of(events.Reviewed) if review.steps}
    ends = ends or {len(taken) - 1}
    return [
        _Row(
            _recent(transcript, turn),
            step >= STUCK_FROM_STEP,
            not record.passed and (transcript.unchanged or transcript.repeats(turn.actions) > 0),
            step in ends,
        )
        for step, (transcript, turn) in enumerate(taken)
    ]


async def _rejects(judge: TextModel, transcript: Transcript, turn: Turn, meter: Meter) -> bool:
    pending = "; ".join(describe(transcript.observation.ground(a)) for a in turn.actions)
    question = (
        f"The agent now wants to do this: {json.dumps(pending)}\n"
        "Is that the right next step for the task? Answer yes or no."
    )
    prompt = Prompts(screenshots=not transcript.observation.elements).ask(
        transcript, question, ("yes", "no")
    )
    answer = await meter.pay("monitor", partial(judge.generate, prompt), judge.ceiling(prompt))
    verdict = read_verdict(answer.text, prompt.choices)
    return verdict is not None and verdict.word == "no"
