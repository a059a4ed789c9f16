"""The recipe of Wang et al. (arXiv:2610.22280), kept as the baseline. Its score is in probe.py."""

from dataclasses import replace

import numpy as np

from leash.core.fitting.heads import FittedHeads
from leash.core.fitting.simulator import PolicySimulator
from leash.core.fitting.states import States
from leash.core.fitting.training_data import TrainingData
from leash.core.gate_calibration import Calibration
from leash.core.inputs import Bools, Ints
from leash.core.metrics import auroc
from leash.core.probe import pooled_lda
from leash.core.scoring import GainModel, StepScorer

RIDGES = np.array([0.1, 0.3, 1, 3, 10, 100, 1000])
"""The ridges to cross-validate, from a tenth of a standardised feature's variance to so much that
the covariance hardly counts. The grid is leash's own judgement."""
QUERY_SHARE = 0.5
"""The initial gate's part of the budget. An even split is leash's own choice."""


def fit_heads(states: States, failed: Bools, folds: Ints) -> FittedHeads:
    """Fit the paper's score as the risk head, at the ridge with the best mean AUROC over folds.

    The other heads stay zero.
    """
    heads = FittedHeads.zeros(states)
    if len(set(failed)) < 2:
        return heads
    # There is a training set for each fold, and a last one that holds nothing out.
    training = 1.0 * (folds != np.arange(folds.max() + 2)[:, None])
    weights, biases = pooled_lda(states, failed, training, RIDGES)
    scores, aurocs = np.zeros((len(RIDGES), len(states))), np.zeros(len(RIDGES))
    for fold in np.unique(folds):
        in_fold = folds == fold
        scores[:, in_fold] = states.project(weights[fold])[:, in_fold] + biases[fold, :, None]
        aurocs += np.nan_to_num([auroc(score[in_fold], failed[in_fold]) for score in scores])
    best = len(RIDGES) - 1 - int(aurocs[::-1].argmax())  # The stronger ridge wins a tie.
    heads.weights[0], heads.biases[0] = weights[-1, best], biases[-1, best]
    heads.held_out[0] = scores[best]
    return heads


def calibrate(data: TrainingData, simulator: PolicySimulator) -> dict[str, Calibration]:
    """The paper's one calibration, which spends a rate by plain quantiles of the risk."""
    query_scores, step_scores = np.split(simulator.held_out.risk, [len(data.episodes)])
    scorer = StepScorer({}, 0.0, data.maxima(step_scores))
    calibration = Calibration(
        GainModel(), QUERY_SHARE, query_scores, data.weights, scorer, scorer, plain_quantiles=True
    )
    return {"rate": replace(calibration, frontier=simulator.frontier(calibration, step_scores))}
