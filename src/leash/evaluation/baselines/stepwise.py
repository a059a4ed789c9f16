"""The StepWise baseline, in which two encoders detect a stuck agent and a milestone to judge."""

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
from leash.evaluation.baselines.base import DraftScorer, FittedBaseline, failures, optional
from leash.protocols import Meter, TextModel
from leash.runner import Runner
from leash.runs import Run
from leash.runs.training_episodes import TrainingEpisode, TrainingEpisodes
from leash.runs.transcripts import steps
from leash.strategies import registry
from leash.strategies.base import Draft
from leash.transcript import Transcript, Turn

WINDOW = 6
"""How many of the latest steps the encoders read."""
STUCK_FROM_STEP = 2
"""The first step at which the agent can count as stuck. Steps count from 0."""
FOLDS = 4
"""One fold is held out, to choose how long to train and to calibrate."""
MIN_MILESTONE = 0.5
"""The lowest probability of a milestone at which the judge is asked."""


class _LabelledStep(NamedTuple):
    """A step's text and labels. Only a `late` step can count as stuck."""

    text: str
    late: bool
    stuck: bool
    milestone: bool


async def fit(training: TrainingEpisodes, runner: Runner) -> FittedBaseline:
    """Fine-tune both encoders, and score the held-out episodes with them and the judge."""
    with optional(), needs_extra("local"):
        from leash.evaluation.baselines.encoder import Encoder

        stuck, milestone = (Encoder(runner.config.baselines.encoder) for _ in range(2))
    strong = (await runner.models.agents(registry.STRONG)).strong
    assert strong
    examples = training.examples
    prompts = [example.record.prompt_id for example in examples]
    held_out = assign_folds(prompts, failures(training), FOLDS) == 0
    train = [row for example in compress(examples, ~held_out) for row in _labelled(example)]
    valid = [row for example in compress(examples, held_out) for row in _labelled(example)]
    stuck.fine_tune(*([(r.text, r.stuck) for r in rows if r.late] for rows in (train, valid)))
    milestone.fine_tune(*([(r.text, r.milestone) for r in rows] for rows in (train, valid)))

    async def score(
        judge: TextModel, floor: float, transcript: Transcript, turn: Turn, meter: Meter
    ) -> float:
        """The higher of the two probabilities. A milestone counts only if the judge rejects it."""
        text, alarm = _recent(transcript, turn), 0.0
        if len(transcript.steps) >= STUCK_FROM_STEP:
            alarm = await stuck.billed(stuck.probability, text, meter)
        reached: float = await milestone.billed(milestone.probability, text, meter)
        # The judge is asked only where its answer can make the difference.
        if reached >= max(floor, alarm) and await _rejects(judge, transcript, turn, meter):
            return reached
        return alarm

    # The judge may be paid for, so calibrating it is logged, capped and resumed like any episode.
    name = f"stepwise-{training.fingerprint}"

    async def scores_of(example: TrainingEpisode, log: Run) -> list[float]:
        task = example.record.task
        if (done := log.record(name, task.id)) and done.ended:
            return [event.score for event in done.of(events.Gated)]
        sink, judge = log.sink(name, task.id), strong.text_model()
        sink.append(events.Started(task=task, strategy=name))
        meter, taken = runner.ledger.meter(sink), steps(example.run, example.record)
        scores = [await score(judge, MIN_MILESTONE, *step, meter) for step in taken]
        gated = partial(events.Gated, gate="runtime", threshold=1, fired=False)
        for step, step_score in enumerate(scores):
            sink.append(gated(step=step, score=step_score))
        sink.append(events.Ended(ending="done", score=None, origin=None))
        return scores

    with closing(runner.run.open_calibration()) as log:
        calibration = [await scores_of(example, log) for example in compress(examples, held_out)]

    def scorer(threshold: Threshold) -> DraftScorer:
        judge, floor = strong.text_model(), max(threshold.threshold, MIN_MILESTONE)

        async def score_draft(draft: Draft, meter: Meter) -> float:
            return await score(judge, floor, draft.transcript, draft.turn, meter)

        return score_draft

    return FittedBaseline.per_step(calibration, scorer)


def _recent(transcript: Transcript, turn: Turn) -> str:
    """The text that the encoders read: the instruction and the latest replies."""
    turns = [*(step.turn for step in transcript.steps[1 - WINDOW :]), turn]
    return "\n".join([transcript.instruction, *(turn.reply.strip() for turn in turns)])


def _labelled(example: TrainingEpisode) -> list[_LabelledStep]:
    """Label each step of an episode for the encoders.

    A step of a failed episode is stuck if it repeats an action or follows one with no effect. A
    milestone is the step that completes a subgoal or, in an episode without a Manager, its last.
    """
    record = example.record
    taken = list(steps(example.run, record))
    ends = {review.steps[-1] for review in record.of(events.Reviewed) if review.steps}
    ends = ends or {len(taken) - 1}
    return [
        _LabelledStep(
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
