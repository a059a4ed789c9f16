"""A bank laid out in columns and split into folds."""

import numpy as np

from leash.core.bank import Bank
from leash.core.calibration import assign_folds, connected
from leash.core.fitting.states import States
from leash.core.inputs import Floats, Ints
from leash.errors import LeashError

FEWEST_OF_A_CLASS = 5
FOLDS = 5
NEARLY_ALL = 0.8
"""A weak agent that fails this share of tasks leaves at most a fifth of them to save on."""


class TrainingData:
    """Columns with an entry for each run, and columns (`owner`, `step`...) for each step."""

    def __init__(self, bank: Bank, seed: int) -> None:
        self.runs = runs = list(bank)
        _require_both_classes(bank)
        self.failed = np.array([not run.passed for run in runs])
        self.stalled = np.array([run.stalled for run in runs])
        self.weights = np.array([run.weight for run in runs])
        self.groups = _groups(bank)
        if min(len(set(self.groups[side])) for side in (self.failed, ~self.failed)) < 2:
            raise LeashError(
                "All the passed runs, or all the failed ones, share a group or a prompt, so none "
                "can be held out. Add other tasks, or use smaller groups."
            )
        self.folds = assign_folds(self.groups, self.failed, FOLDS, seed)
        self.lengths = np.array([len(run.steps) for run in runs])
        self.queries = States([run.query[None] for run in runs])

        self.starts = self.lengths.cumsum() - self.lengths
        self.owner = np.repeat(np.arange(len(runs)), self.lengths)
        self.step = np.arange(len(self.owner)) - self.starts[self.owner]
        labels = self.series("step_passed")
        self.step_failed = np.where(np.isnan(labels), self.failed[self.owner], labels == 0)
        self.actions = States([run.steps for run in runs])

    def series(self, name: str) -> Floats:
        """One of `Run.per_step` for every step, NaN where it was not given."""
        parts = [run.per_step.get(name, np.full(len(run.steps), np.nan)) for run in self.runs]
        return np.concatenate(parts)

    def maxima(self, values: Floats) -> Floats:
        """Each run's highest value over its steps, or -inf if it has none."""
        highest = np.full(len(self.runs), -np.inf)
        np.maximum.at(highest, self.owner, values)
        return highest

    def totals(self, values: Floats) -> Floats:
        return np.bincount(self.owner, values, len(self.runs)).astype(float)


def why_no_fit(passes: int, failures: int) -> str | None:
    """Why a bank with this many passed and failed tasks cannot be fitted, or None if it can."""
    if not passes + failures:
        return "The bank is empty. Add the weak agent's runs on reference tasks first."
    if min(passes, failures) >= FEWEST_OF_A_CLASS:
        return None
    counts = (
        f"The bank has {passes} passed and {failures} failed tasks, and a fit needs at least "
        f"{FEWEST_OF_A_CLASS} of each."
    )
    # With this many failures, even the passes that a fit needs would leave nearly all failed.
    if failures / (failures + FEWEST_OF_A_CLASS) >= NEARLY_ALL:
        return (
            f"leash would save next to nothing here, since the weak model fails nearly every task. "
            f"{counts} Try a more capable weak model. Add easier tasks only if your work has them."
        )
    return f"{counts} Add {'easier' if passes < failures else 'high_effort'} tasks."


def _require_both_classes(bank: Bank) -> None:
    passes, failures = (len({run.task for run in bank if run.passed == side}) for side in (1, 0))
    if reason := why_no_fit(passes, failures):
        raise LeashError(reason)


def _groups(bank: Bank) -> Ints:
    tasks, groups = [run.task for run in bank], [run.group for run in bank]
    prompts = [run.query.tobytes() for run in bank]
    # One query for the whole bank is a placeholder, and says nothing about the prompts.
    return connected(tasks, groups, prompts) if len(set(prompts)) > 1 else connected(tasks, groups)
