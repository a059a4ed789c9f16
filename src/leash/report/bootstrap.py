"""One bootstrap for a whole run.

Every statistic is taken over the same resamples of prompts, so the difference or ratio of any two
is paired, and is plain arithmetic on arrays.
"""

from collections.abc import Sequence

import numpy as np

from leash.core.inputs import Floats
from leash.report.tables import Figure, Unit

RESAMPLES = 2000
TAIL = 0.025

Draws = Floats
"""A statistic on the sample itself, then on each resample. NaN where it is undefined."""


class Bootstrap:
    """Takes arrays with one value a task, where NaN stands for a task that has none."""

    def __init__(self, prompts: Sequence[str]) -> None:
        names, self._prompt = np.unique(np.asarray(prompts, str), return_inverse=True)
        size, rng = len(names), np.random.default_rng(0)
        self._drawn = np.ones((1 + RESAMPLES, size), np.float32)
        for resample in self._drawn[1:] if size else ():
            resample[:] = np.bincount(rng.integers(size, size=size), minlength=size)

    def prompts(self, values: Floats) -> int:
        """How many independent pieces of evidence these values are."""
        return len(np.unique(self._prompt[~np.isnan(values)]))

    def mean(self, values: Floats) -> Draws:
        known = ~np.isnan(values)
        total, count = (
            self._drawn
            @ np.bincount(self._prompt[known], part, self._drawn.shape[1]).astype(np.float32)
            for part in (values[known], None)
        )
        draws = ratio(total.astype(float), count.astype(float))
        draws[0] = values[known].mean() if known.any() else np.nan
        return draws

    def average(self, values: Floats, unit: Unit) -> Figure | None:
        """The mean and its interval. A share lies in [0, 1], and points in [-1, 1]."""
        if unit in ("share", "points"):
            return bounded(self.mean(values), unit, self.prompts(values))
        draws = self.mean(values)
        return figure(draws if self.prompts(values) > 1 else draws[:1], unit)

    def auroc(self, risks: Floats, failed: Floats, strata: Sequence[str] | None = None) -> Draws:
        """The chance that a failure outscores a success of the same stratum. Ties count half."""
        tasks = np.flatnonzero(~np.isnan(risks) & ~np.isnan(failed))
        if not len(tasks):
            return np.full(1 + RESAMPLES, np.nan)
        stratum = np.unique(strata or [""] * len(risks), return_inverse=True)[1]
        tasks = tasks[np.lexsort((risks[tasks], stratum[tasks]))]
        # Each task's neighbours in that order: where its stratum, and its ties, begin and end.
        new_stratum = np.r_[True, np.diff(stratum[tasks]) != 0]
        first, last = _runs(new_stratum)
        first_tie, last_tie = _runs(
            new_stratum | np.r_[True, risks[tasks[1:]] != risks[tasks[:-1]]]
        )
        fails = failed[tasks] > 0
        draws = []
        for block in np.array_split(self._drawn, 20):
            drawn = block[:, self._prompt[tasks]].T.astype(float)
            before = np.pad((drawn * ~fails[:, None]).cumsum(axis=0), ((1, 0), (0, 0)))
            start = before[first[fails]]
            beaten = (before[first_tie[fails]] + before[last_tie[fails]]) / 2 - start
            rivals = before[last[fails]] - start
            draws.append(ratio(*((drawn[fails] * n).sum(axis=0) for n in (beaten, rivals))))
        return np.concatenate(draws)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN unless `bottom` is positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


def figure(draws: Draws, unit: Unit) -> Figure | None:
    """Has no interval if the statistic is undefined on more resamples than fit in a tail."""
    value, resampled = float(draws[0]), draws[1:]
    if not np.isfinite(value):
        return None
    if not len(resampled) or np.isnan(resampled).mean() > TAIL:
        return Figure(value, unit)
    low, high = np.nanquantile(resampled, [TAIL, 1 - TAIL])
    # A few tasks that a score happens to separate stay separated in every resample.
    if unit == "auroc" and low == high:
        return Figure(value, unit)
    return Figure(value, unit, min(value, float(low)), max(value, float(high)))


def bounded(draws: Draws, unit: Unit, prompts: int) -> Figure | None:
    """A share or a change, whose interval leaves room for outcomes too rare to have been seen.

    Resampling ten successes gives 100% to 100%. The exact binomial bound gives 69% to 100%.
    """
    value = float(draws[0])
    if np.isnan(value):
        return None
    unseen, least = 1 - TAIL ** (1 / prompts), -1 if unit == "points" else 0
    low, high = map(float, np.nanquantile(draws, [TAIL, 1 - TAIL]))
    low, high = min(low, value + unseen * (least - value)), max(high, value + unseen * (1 - value))
    return Figure(value, unit, low, high)


def _runs(starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each item, where its run begins and where the next one does."""
    edges, run = np.r_[np.flatnonzero(starts), len(starts)], starts.cumsum()
    return edges[run - 1], edges[run]
