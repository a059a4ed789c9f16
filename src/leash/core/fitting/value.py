"""The default recipe, which hands over where that is expected to gain the most."""

from dataclasses import replace

import numpy as np

from leash.core.fitting.handoffs import Handoffs
from leash.core.fitting.heads import FittedHeads, fit_ridge_heads
from leash.core.fitting.simulator import PolicySimulator
from leash.core.fitting.training_data import TrainingData
from leash.core.gate_calibration import Calibration
from leash.core.inputs import Bools, Floats
from leash.core.metrics import clearly_positive
from leash.core.scoring import HEADS, SIGNALS, GainModel, HeadOutputs, StepScorer

QUERY_SHARES = (0.5, 0.25, 0.75, 0.0, 1.0)
"""The initial gate's possible parts of the budget, in order of preference among equals. It is
chosen for each bank, since the better gate differs between set-ups. The grid is a judgement."""
LENGTH_POWER = -0.5
"""A step's weight is its episode's length to this power. At 0, long failures would dominate, and
at -1 further steps would count for nothing. Halfway is an unmeasured judgement."""
MAX_MEAN_OVER_COST = 100
"""A cost counts as at least the mean over this, so that a free handoff has a finite logarithm. The
value is an unmeasured judgement."""
MAX_MISSING = 0.1
"""A signal is tried only if it is missing from less than this share of steps, since its mean fills
the gaps. The value is an unmeasured judgement."""


def fit_heads(data: TrainingData, handoffs: Handoffs) -> tuple[FittedHeads, FittedHeads]:
    """Fit the ridge heads of the initial gate, and those of the runtime gate."""
    queries, steps = np.hsplit(_targets(data, handoffs), [len(data.episodes)])
    step_weights = (data.weights * np.maximum(data.lengths, 1) ** LENGTH_POWER)[data.episode_index]
    return (
        fit_ridge_heads(data.queries, queries, data.weights, data.folds, data.groups),
        fit_ridge_heads(data.actions, steps, step_weights, data.step_folds, data.step_groups),
    )


def _targets(data: TrainingData, handoffs: Handoffs) -> Floats:
    """What each of `HEADS` should predict at each row of `handoffs`. NaN means unknown."""
    targets = np.full((len(HEADS), len(handoffs.episode_index)), np.nan)
    risk, residual_gain, log_cost, p_both_fail = targets
    risk[:] = np.concatenate([data.failed, data.step_failed])
    if handoffs.informed:
        residual_gain[:] = handoffs.residual_gain()
        p_both_fail[:] = np.where(handoffs.failed, 1 - handoffs.gain, 0)
        p_both_fail[np.isnan(p_both_fail)] = 1 - handoffs.gain_model.rescue
    if handoffs.priced:
        floor = np.nanmean(handoffs.cost) / MAX_MEAN_OVER_COST
        log_cost[:] = np.log(np.maximum(handoffs.cost, floor))
        log_cost -= np.nanmean(log_cost)
    return targets


def calibrate(data: TrainingData, simulator: PolicySimulator) -> dict[str, Calibration]:
    """The calibration for spending a "rate" and, if the bank has costs, the one for a "cost"."""
    handoffs = simulator.handoffs
    gain_models = {"rate": handoffs.gain_model if handoffs.informed else GainModel()}
    if handoffs.priced:
        gain_models["cost"] = replace(handoffs.gain_model, per_cost=True)
    return {kind: Calibrator(data, simulator, model).run() for kind, model in gain_models.items()}


class Calibrator:
    """Chooses the free signals and the query share by the success they bring on held-out data."""

    def __init__(self, data: TrainingData, simulator: PolicySimulator, model: GainModel) -> None:
        self._data, self._simulator, self._model = data, simulator, model
        held_out, count = simulator.held_out, len(data.episodes)
        self._query_scores = model.score(HeadOutputs._make(column[:count] for column in held_out))
        self._steps = HeadOutputs._make(column[count:] for column in held_out)
        last_steps = data.lengths[data.episode_index] - 1
        hopeless_at_end = data.totals(self._steps.hopeless & (data.step == last_steps)) > 0
        self._stalled = 1.0 * (data.stalled & ~hopeless_at_end)
        columns = (*map(data.series, ("logprobs", "repeats", "unchanged")), 1.0 * data.step)
        self._signals = {
            name: np.nan_to_num(column, nan=float(np.nanmean(column)))
            for name, column in zip(SIGNALS, columns, strict=True)
            if len(column) and np.isnan(column).mean() < MAX_MISSING and np.nanstd(column) > 0
        }

    def run(self) -> Calibration:
        """The calibration with the chosen signals and query share, and with its forecasts."""
        scorer, scores = self._step_scorer(list(self._signals))
        best = self._calibration(scorer, self._query_share(scorer, scores))
        frontier = self._simulator.frontier(best, scores)
        # "match" follows the calibration by cost if there is one, and else the one by rate.
        handoffs = self._simulator.handoffs
        if handoffs.informed and self._model.per_cost == handoffs.priced:
            for_match = self._simulator.frontier(best, scores, escalate_unfamiliar=True)
            best = replace(best, match_frontier=for_match)
        if "logprob" in scorer.slopes:
            scorer, _ = self._step_scorer([name for name in self._signals if name != "logprob"])
        return replace(best, frontier=frontier, step_scorer_without_logprob=scorer)

    def _query_share(self, scorer: StepScorer, scores: Floats) -> float:
        """The best share, or a smaller one that is not clearly worse.

        A smaller one is preferred because the runtime gate has also seen the first action.
        """
        objective = self._simulator.objective
        results = {s: objective(self._calibration(scorer, s), scores) for s in QUERY_SHARES}
        best = max(results, key=lambda share: results[share].sum())
        losses = {share: results[best] - result for share, result in results.items()}
        close = [s for s, loss in losses.items() if loss.any() and not clearly_positive(loss)]
        return min([best, *close])

    def _step_scorer(self, offered: list[str]) -> tuple[StepScorer, Floats]:
        """A scorer and its score for each step. Signals are added while the best clearly helps."""
        chosen: list[str] = []
        so_far = self._objective(chosen)
        while remaining := [name for name in offered if name not in chosen]:
            results = {name: self._objective([*chosen, name]) for name in remaining}
            best = max(results, key=lambda name: results[name].sum())
            if not clearly_positive(results[best] - so_far):
                break
            chosen, so_far = [*chosen, best], results[best]
        scorer = self._fit_signals(chosen, np.ones(len(self._data.step), bool))
        offsets = scorer.signal_offset(self._signals)
        scores = self._model.score(self._steps, offsets, self._data.step)
        return replace(scorer, maxima=self._data.maxima(scores)), scores

    def _objective(self, names: list[str]) -> Floats:
        """For each group of episodes, how the runtime gate alone does with these signals."""
        folds = self._data.step_folds
        offsets = np.zeros(len(folds))
        for fold in np.unique(folds):
            scorer = self._fit_signals(names, folds != fold)
            offsets = np.where(folds == fold, scorer.signal_offset(self._signals), offsets)
        scores = self._model.score(self._steps, offsets, self._data.step)
        scorer = StepScorer({}, 0.0, self._data.maxima(scores))
        return self._simulator.objective(self._calibration(scorer, 0), scores)

    def _fit_signals(self, names: list[str], training: Bools) -> StepScorer:
        """Regress the risk head's errors on these signals, each episode counting once."""
        data = self._data
        if not names:
            return StepScorer({}, 0.0, np.empty(0))
        root = training * np.sqrt((data.weights / np.maximum(data.lengths, 1))[data.episode_index])
        columns = np.stack([np.ones(len(root)), *(self._signals[name] for name in names)], axis=1)
        errors = data.failed[data.episode_index] - self._steps.risk
        offset, *slopes = np.linalg.lstsq(columns * root[:, None], errors * root)[0].tolist()
        return StepScorer(dict(zip(names, slopes, strict=True)), offset, np.empty(0))

    def _calibration(self, scorer: StepScorer, query_share: float) -> Calibration:
        weights, stalled = self._data.weights, self._stalled
        new = Calibration(self._model, query_share, self._query_scores, weights, scorer, scorer)
        return replace(new, stalled=stalled) if stalled.any() else new
