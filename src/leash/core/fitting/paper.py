"""The recipe of Wang et al. (arXiv:2610.22280), kept as the baseline."""

from dataclasses import replace

import numpy as np

from leash.core.fitting.simulator import PolicySimulator
from leash.core.fitting.solver import solve
from leash.core.fitting.states import States
from leash.core.fitting.training_data import TrainingData
from leash.core.inputs import Bools, Floats, Ints
from leash.core.linear_heads import HEADS, HeadOutputs, LinearHeads
from leash.core.metrics import auroc
from leash.core.plan import Calibration, GainModel, StepScorer

RIDGES = np.array([0.1, 0.3, 1, 3, 10, 100, 1000])
QUERY_SHARE = 0.5


def fit_readers(table: TrainingData) -> tuple[LinearHeads, LinearHeads, HeadOutputs]:
    """The readers of queries and of actions, and held-out readings of every query, then step."""
    readers, scores, unfamiliar = [], [], []
    for states, failed, owner in (
        (table.queries, table.failed, np.arange(len(table.runs))),
        (table.actions, table.step_failed, table.owner),
    ):
        weights, biases = np.zeros((len(HEADS), states.width)), np.zeros(len(HEADS))
        weights[0], biases[0], held_out = cross_validate(states, failed, table.folds[owner])
        reader, far = LinearHeads.fit(
            states, weights, biases, table.folds[owner], table.groups[owner]
        )
        readers.append(reader)
        scores.append(held_out)
        unfamiliar.append(far)
    risk = np.concatenate(scores)
    nothing = np.zeros(len(risk))
    flags = np.concatenate(unfamiliar)
    return readers[0], readers[1], HeadOutputs(risk, nothing, nothing, nothing, flags)


def cross_validate(states: States, failed: Bools, folds: Ints) -> tuple[Floats, float, Floats]:
    """`Probe.fit` at the ridge with the best mean AUROC over folds, and its held-out scores."""
    if len(set(failed)) < 2:
        return np.zeros(states.width), 0.0, np.zeros(len(states))
    training = 1.0 * (folds != np.arange(folds.max() + 2)[:, None])
    rows = np.maximum(training.sum(axis=1, keepdims=True), 3)
    members = np.stack([training * ~failed, training * failed], axis=1)
    sizes = members.sum(axis=2, keepdims=True)
    means = states.sums((members / np.maximum(sizes, 1)).reshape(-1, len(states)))
    means = means.reshape(len(training), 2, -1)
    directions = 2 * solve(
        states,
        weights=training / (rows - 2),
        centres=means * np.sqrt(sizes / (rows[..., None] - 2)),
        scales=states.moments(training / rows)[1],
        gaps=(means[:, 1] - means[:, 0]) * sizes.all(axis=1),
        ridges=np.tile(RIDGES, (len(training), 1)),
    )
    biases = -np.vecdot(directions, means.mean(axis=1, keepdims=True))

    scores, aurocs = np.zeros((len(RIDGES), len(states))), np.zeros(len(RIDGES))
    for fold in np.unique(folds):
        own = folds == fold
        scores[:, own] = states.project(directions[fold])[:, own] + biases[fold, :, None]
        aurocs += np.nan_to_num([auroc(score[own], failed[own]) for score in scores])
    best = len(RIDGES) - 1 - int(aurocs[::-1].argmax())  # The stronger ridge wins a tie.
    return directions[-1, best], float(biases[-1, best]), scores[best]


def plan(table: TrainingData, replay: PolicySimulator, held_out: HeadOutputs) -> Calibration:
    queries, steps = np.split(held_out.risk, [len(table.runs)])
    watch = StepScorer({}, 0.0, table.maxima(steps))
    draft = Calibration(
        GainModel(), QUERY_SHARE, queries, table.weights, watch, watch, plain_quantiles=True
    )
    return replace(draft, frontier=replay.frontier(draft, steps))
