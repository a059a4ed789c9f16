"""The report's two tables that need only the reference runs: estimators, and bank size."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from leash import events
from leash._util.files import write_atomically
from leash.core import Bank, Estimate, fit
from leash.core.calibration import assign_folds
from leash.core.inputs import Bools, Floats, Ints
from leash.core.metrics import Bootstrap, auroc, auroc_interval, mean_interval, percentile_interval
from leash.errors import LeashError
from leash.evaluation.baselines.estimators import ESTIMATORS, Estimator
from leash.runs.training_episodes import TrainingEpisodes

SIZES = (20, 40, 60, 99, 150, 250, 500, 1000)
BANKS = 10
"""How many random banks of each size are fitted."""


@dataclass(frozen=True)
class _Rows:
    """The inputs of one gate, with a row for each task's query or for each of its steps."""

    states: Floats
    steps: list[events.Proposed]
    task: Ints


def write(training: TrainingEpisodes, folder: Path) -> None:
    """Write both tables as JSON files, which the report reads."""
    for name, table in (("estimators", _estimators(training)), ("bank-size", _sizes(training))):
        write_atomically(folder / f"{name}.json", json.dumps(table, default=asdict, indent=1))


def _estimators(training: TrainingEpisodes) -> dict[str, object]:
    """The table of each estimator's out-of-fold AUROC at each gate."""
    training = training.where(lambda record: bool(record.of(events.Proposed)))
    records, runs = [example.record for example in training.examples], list(training.bank)
    failed = np.array([not run.passed for run in runs])
    prompts = np.array([record.prompt_id for record in records])
    families = np.array([record.task.family for record in records])
    steps, numbers = [record.of(events.Proposed) for record in records], np.arange(len(runs))
    gates = {
        "initial": _Rows(np.stack([run.query for run in runs]), [s[0] for s in steps], numbers),
        "runtime": _Rows(
            np.concatenate([run.steps for run in runs]),
            [step for of_task in steps for step in of_task],
            np.repeat(numbers, list(map(len, steps))),
        ),
    }
    folds = [assign_folds(groups, failed) for groups in (prompts, families)]

    def views(seen: Floats | None, unseen: Floats | None) -> list[Estimate | float | None]:
        return [
            None if seen is None else auroc_interval(seen, failed, prompts),
            None if unseen is None else auroc_interval(unseen, failed, families),
            None if seen is None else _within(seen, failed, families, prompts),
        ]

    table = []
    for gate, rows in gates.items():
        for name, values in (
            ("token probability", [None if s.logprob is None else -s.logprob for s in rows.steps]),
            ("entropy", [step.entropy for step in rows.steps]),
        ):
            scores = None if None in values else _by_task(np.array(values, float), rows.task)
            table.append([gate, name, *views(scores, scores)])
        for name, estimator in ESTIMATORS.items():
            seen, unseen = (_held_out(estimator, rows, failed, split) for split in folds)
            table.append([gate, name, *views(seen, unseen)])
    return {
        "title": "Estimators",
        "note": "Out-of-fold AUROC for telling the weak agent's failures from its successes. A "
        "task's runtime score is the mean over its steps. Each estimator has its best setting.",
        "columns": ["Gate", "Estimator", "New instances", "New families", "Within a family"],
        "rows": table,
    }


def _held_out(estimator: Estimator, rows: _Rows, failed: Bools, folds: Ints) -> Floats | None:
    """Each task's out-of-fold score at the best setting, or None if a fold trains on one class."""
    labels, fold_of, parts = failed[rows.task], folds[rows.task], []
    for fold in np.unique(folds):
        train = fold_of != fold
        if len(set(labels[train])) < 2:
            return None
        states = rows.states[train].astype(float)
        parts.append(estimator(states, labels[train], rows.states[~train]))
    # The parts are in the order of the folds, so put their columns back in the order of the rows.
    scores = np.hstack(parts)[:, np.argsort(np.argsort(fold_of, kind="stable"))]
    return max((_by_task(row, rows.task) for row in scores), key=lambda row: auroc(row, failed))


def _by_task(scores: Floats, task: Ints) -> Floats:
    """The mean score of each task's rows."""
    return np.asarray(np.bincount(task, scores) / np.bincount(task))


def _within(
    scores: Floats, failed: Bools, families: np.ndarray, prompts: np.ndarray
) -> Estimate | float | None:
    """The AUROC over pairs of a failure and a success from the same family, if there are any."""
    draws = Bootstrap(prompts).auroc(scores, failed, families)
    return None if np.isnan(draws[0]) else _unless_flat(percentile_interval(draws))


def _unless_flat(estimate: Estimate) -> Estimate | float:
    """Drop an interval of no width, which comes from a tiny sample and not from certainty."""
    return estimate.value if estimate.low == estimate.high else estimate


def _sizes(training: TrainingEpisodes) -> dict[str, object]:
    """The table of the initial gate's AUROC after fitting on banks of several sizes."""
    runs, rng = list(training.bank), np.random.default_rng(0)
    failed = np.array([not run.passed for run in runs])
    folds = assign_folds([run.group for run in runs], failed)

    def held_out_auroc(size: int, fold: int) -> float:
        bank, test = Bank(), np.flatnonzero(folds == fold)
        for i in rng.permutation(np.flatnonzero(folds != fold))[:size]:
            bank.add(runs[i].task, runs[i].query, [], runs[i].passed, group=runs[i].group)
        try:
            heads = fit(bank).query
        except LeashError:  # Too few of one class.
            return np.nan
        return auroc([heads.predict(runs[i].query).risk for i in test], failed[test])

    rows = []
    for size in (size for size in SIZES if size <= 0.8 * len(runs)):
        aurocs = [held_out_auroc(size, n % (folds.max() + 1)) for n in range(BANKS)]
        if known := [value for value in aurocs if not np.isnan(value)]:
            rows.append([size, _unless_flat(mean_interval(known))])
    return {
        "title": "Bank size",
        "note": f"The initial gate's AUROC on held-out prompts, as a mean over {BANKS} banks.",
        "columns": ["Reference tasks", "AUROC"],
        "rows": rows,
    }
