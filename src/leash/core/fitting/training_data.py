"""A bank laid out in columns and split into folds."""

import numpy as np

from leash.core.bank import Bank
from leash.core.calibration import assign_folds, connected
from leash.core.fitting.states import States
from leash.core.inputs import Floats, Ints
from leash.errors import LeashError

FOLDS = 5
"""The conventional number for cross-validation. Each fold's heads train on 80% of the bank."""
MIN_PER_CLASS = 5
"""The fewest passed tasks, and failed ones, to fit on. Each fold can then have one of each. In
simulation, a fit on fewer was meaningless."""
NEARLY_ALL = 0.8
"""A weak agent that fails this share of tasks leaves at most a fifth of them to save on. The value
is a judgement, and only decides which advice is given."""


class TrainingData:
    """A bank as columns, some with a row for each episode and some with a row for each step."""

    def __init__(self, bank: Bank, seed: int) -> None:
        passes, failures = (len({e.task for e in bank if e.passed == side}) for side in (1, 0))
        if reason := why_no_fit(passes, failures):
            raise LeashError(reason)
        self.episodes = list(bank)
        self.failed = np.array([not episode.passed for episode in bank])
        self.stalled = np.array([episode.stalled for episode in bank])
        self.weights = np.array([episode.weight for episode in bank])
        self.groups = _groups(bank)
        if min(len(set(self.groups[side])) for side in (self.failed, ~self.failed)) < 2:
            raise LeashError(
                "All the passed runs, or all the failed ones, share a group or a prompt, so none "
                "can be held out. Add other tasks, or use smaller groups."
            )
        self.folds = assign_folds(self.groups, self.failed, FOLDS, seed)
        self.lengths = np.array([len(episode.steps) for episode in bank])
        self.starts = self.lengths.cumsum() - self.lengths
        """The row of each episode's first step."""
        self.queries = States([episode.query[None] for episode in bank])

        self.episode_index = np.repeat(np.arange(len(bank)), self.lengths)
        """The index of each step's episode. This column and those below have a row a step."""
        self.step = np.arange(len(self.episode_index)) - self.starts[self.episode_index]
        self.step_folds = self.folds[self.episode_index]
        self.step_groups = self.groups[self.episode_index]
        labels = self.series("step_passed")
        self.step_failed = np.where(np.isnan(labels), self.failed[self.episode_index], labels == 0)
        self.actions = States([episode.steps for episode in bank])

    def series(self, name: str) -> Floats:
        """One of `BankEpisode.per_step` for every step, NaN where it was not given."""
        parts = [e.per_step.get(name, np.full(len(e.steps), np.nan)) for e in self.episodes]
        return np.concatenate(parts)

    def maxima(self, values: Floats) -> Floats:
        """Each episode's highest value over its steps, or -inf if it has none."""
        highest = np.full(len(self.episodes), -np.inf)
        np.maximum.at(highest, self.episode_index, values)
        return highest

    def totals(self, values: Floats) -> Floats:
        """Each episode's sum over its steps."""
        return np.bincount(self.episode_index, values, len(self.episodes)).astype(float)


def why_no_fit(passes: int, failures: int) -> str | None:
    """Why a bank with this many passed and failed tasks cannot be fitted, or None if it can."""
    if not passes + failures:
        return "The bank is empty. Add the weak agent's runs on reference tasks first."
    if min(passes, failures) >= MIN_PER_CLASS:
        return None
    counts = (
        f"The bank has {passes} passed and {failures} failed tasks, and a fit needs at least "
        f"{MIN_PER_CLASS} of each."
    )
    # With this many failures, even the passes that a fit needs would leave nearly all failed.
    if failures / (failures + MIN_PER_CLASS) >= NEARLY_ALL:
        return (
            f"leash would save next to nothing here, since the weak model fails nearly every task. "
            f"{counts} Try a more capable weak model. Add easier tasks only if your work has them."
        )
    return f"{counts} Add {'easier' if passes < failures else 'harder'} tasks."


def _groups(bank: Bank) -> Ints:
    """Number the episodes so that those with the same task, group or first prompt share a fold."""
    tasks, groups = [episode.task for episode in bank], [episode.group for episode in bank]
    prompts = [episode.query.tobytes() for episode in bank]
    # One query for the whole bank is a placeholder, and says nothing about the prompts.
    return connected(tasks, groups, prompts) if len(set(prompts)) > 1 else connected(tasks, groups)
