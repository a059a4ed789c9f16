"""The default recipe: hand over where it is expected to gain the most."""

from dataclasses import replace

import numpy as np

from leash.core.fitting.handoffs import Handoffs
from leash.core.fitting.heads import fit_heads
from leash.core.fitting.simulator import PolicySimulator
from leash.core.fitting.training_data import TrainingData
from leash.core.inputs import Bools, Floats
from leash.core.linear_heads import HeadOutputs, LinearHeads
from leash.core.metrics import clearly_positive
from leash.core.plan import SIGNALS, Calibration, GainModel, StepScorer

QUERY_SHARES = (0.5, 0.25, 0.75, 0.0, 1.0)
"""In order of preference among equals."""


def fit_readers(
    table: TrainingData, handoffs: Handoffs
) -> tuple[LinearHeads, LinearHeads, HeadOutputs]:
    """The readers of queries and of actions, and a held-out reading for each row of `handoffs`."""
    targets, runs = _targets(table, handoffs), len(table.runs)
    evenly = np.concatenate([np.ones(runs), table.lengths[table.owner] ** -0.5])
    readers, held_out, unfamiliar = [], [], []
    for states, rows in ((table.queries, slice(runs)), (table.actions, slice(runs, None))):
        owner = handoffs.owner[rows]
        folds, groups = table.folds[owner], table.groups[owner]
        heads = fit_heads(
            states, targets[:, rows], (handoffs.weights * evenly)[rows], folds, groups
        )
        reader, far = LinearHeads.fit(states, heads.weights, heads.biases, folds, groups)
        readers.append(reader)
        held_out.append(heads.held_out)
        unfamiliar.append(far)
    flags = np.concatenate([unfamiliar[0], unfamiliar[0][table.owner] | unfamiliar[1]])
    return readers[0], readers[1], HeadOutputs._make([*np.hstack(held_out), flags])


def _targets(table: TrainingData, handoffs: Handoffs) -> Floats:
    targets = np.full((4, len(handoffs.owner)), np.nan)
    risk, edge, log_cost, doom = targets
    risk[:] = np.concatenate([table.failed, table.step_failed])
    if handoffs.informed:
        edge[:] = handoffs.edge()
        doom[:] = np.where(handoffs.failed, 1 - handoffs.gain, 0)
        doom[np.isnan(doom)] = 1 - handoffs.worth.rescue
    if handoffs.priced:
        log_cost[:] = np.log(np.maximum(handoffs.cost, np.nanmean(handoffs.cost) / 100))
        log_cost -= np.nanmean(log_cost)
    return targets


class Calibrator:
    """Chooses the free signals and the query share by the rescues they bring on held-out runs."""

    def __init__(
        self, table: TrainingData, replay: PolicySimulator, held_out: HeadOutputs, worth: GainModel
    ) -> None:
        self._table, self._replay, self._worth = table, replay, worth
        runs = len(table.runs)
        self._query_scores = worth.score(HeadOutputs._make(column[:runs] for column in held_out))
        self._steps = HeadOutputs._make(column[runs:] for column in held_out)
        columns = (*map(table.series, ("logprobs", "repeats", "unchanged")), 1.0 * table.step)
        self._signals = {
            name: np.nan_to_num(column, nan=float(np.nanmean(column)))
            for name, column in zip(SIGNALS, columns, strict=True)
            if len(column) and np.isnan(column).mean() < 0.1 and np.nanstd(column) > 0
        }

    def plan(self, *, escalate_unfamiliar: bool) -> Calibration:
        """`escalate_unfamiliar` adds the forecasts that only "match" reads."""
        chosen = self._choose(list(self._signals))
        watch, scores = self._watch(chosen)
        without_logprob = watch
        if "logprob" in chosen:
            others = [name for name in self._signals if name != "logprob"]
            without_logprob = self._watch(self._choose(others))[0]
        draft = self._draft(watch, self._query_share(watch, scores))
        return replace(
            draft,
            watch_without_logprob=without_logprob,
            frontier=self._replay.frontier(draft, scores),
            wary_frontier=self._replay.frontier(draft, scores, escalate_unfamiliar=True)
            if escalate_unfamiliar
            else (),
        )

    def _query_share(self, watch: StepScorer, scores: Floats) -> float:
        """The best share, or a smaller one within noise of it: the first step knows more."""
        merits = {s: self._replay.merit(self._draft(watch, s), scores) for s in QUERY_SHARES}
        best = max(merits, key=lambda share: merits[share].sum())
        losses = {share: merits[best] - merit for share, merit in merits.items()}
        close = [s for s, loss in losses.items() if loss.any() and not clearly_positive(loss)]
        return min([best, *close])

    def _choose(self, offered: list[str]) -> list[str]:
        """Add signals one by one, for as long as the best clearly helps."""
        chosen: list[str] = []
        merit = self._merit(chosen)
        while left := [name for name in offered if name not in chosen]:
            merits = {name: self._merit([*chosen, name]) for name in left}
            best = max(merits, key=lambda name: merits[name].sum())
            if not clearly_positive(merits[best] - merit):
                break
            chosen, merit = [*chosen, best], merits[best]
        return chosen

    def _merit(self, names: list[str]) -> Floats:
        """For each group of runs, how the runtime gate alone does with these signals."""
        table, folds = self._table, self._table.folds[self._table.owner]
        nudge = np.zeros(len(folds))
        for fold in np.unique(folds):
            held_out = self._fit_nudge(names, folds != fold).nudge(self._signals)
            nudge = np.where(folds == fold, held_out, nudge)
        scores = self._worth.score(self._steps, nudge, table.step)
        return self._replay.merit(self._draft(StepScorer({}, 0, table.maxima(scores)), 0), scores)

    def _fit_nudge(self, names: list[str], rows: Bools) -> StepScorer:
        """Regress the failures that the state did not foresee on the signals."""
        table = self._table
        if not names:
            return StepScorer({}, 0.0, np.empty(0))
        root = rows * np.sqrt((table.weights / np.maximum(table.lengths, 1))[table.owner])
        columns = np.stack([np.ones(len(rows)), *(self._signals[name] for name in names)], axis=1)
        missed = table.failed[table.owner] - self._steps.risk
        offset, *slopes = np.linalg.lstsq(columns * root[:, None], missed * root)[0].tolist()
        return StepScorer(dict(zip(names, slopes, strict=True)), offset, np.empty(0))

    def _watch(self, names: list[str]) -> tuple[StepScorer, Floats]:
        watch = self._fit_nudge(names, np.ones(len(self._table.owner), bool))
        scores = self._worth.score(self._steps, watch.nudge(self._signals), self._table.step)
        return replace(watch, maxima=self._table.maxima(scores)), scores

    def _draft(self, watch: StepScorer, query_share: float) -> Calibration:
        weights, stalled = self._table.weights, 1.0 * self._table.stalled
        draft = Calibration(self._worth, query_share, self._query_scores, weights, watch, watch)
        return replace(draft, stalled=stalled) if stalled.any() else draft
