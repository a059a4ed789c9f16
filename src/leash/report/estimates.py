"""The rules that turn bootstrap draws into the quantities that a report shows."""

import numpy as np

from leash.core.inputs import Floats
from leash.core.metrics import TAIL, Bootstrap, Draws, percentile_interval
from leash.report.tables import Quantity, Unit


def mean(bootstrap: Bootstrap, values: Floats, unit: Unit) -> Quantity | None:
    """The mean of the values that are not NaN, or None if there are none."""
    draws, prompts = bootstrap.mean(values), bootstrap.count_groups(values)
    if unit in ("share", "points"):
        return bounded(draws, unit, prompts)
    return from_draws(draws if prompts > 1 else draws[:1], unit)


def from_draws(draws: Draws, unit: Unit) -> Quantity | None:
    """A statistic with its percentile interval, or None if it is undefined on the sample.

    It has no interval if it is undefined on more resamples than fit in a tail.
    """
    value, resampled = float(draws[0]), draws[1:]
    if not np.isfinite(value):
        return None
    if not len(resampled) or np.isnan(resampled).mean() > TAIL:
        return Quantity(value, unit=unit)
    low, high = percentile_interval(draws).bounds
    # A few tasks that a score happens to separate stay separated in every resample.
    if unit == "auroc" and low == high:
        return Quantity(value, unit=unit)
    return Quantity(value, min(value, low), max(value, high), unit=unit)


def bounded(draws: Draws, unit: Unit, prompts: int) -> Quantity | None:
    """A share or a change, whose interval leaves room for outcomes too rare to have been seen.

    A share lies in [0, 1], and a change in points in [-1, 1]. Resampling ten successes gives 100%
    to 100%, where the exact binomial bound gives 69% to 100%.
    """
    value = float(draws[0])
    if np.isnan(value):
        return None
    unseen = 1 - TAIL ** (1 / prompts)
    least = -1 if unit == "points" else 0
    low, high = percentile_interval(draws).bounds
    low, high = min(low, value + unseen * (least - value)), max(high, value + unseen * (1 - value))
    return Quantity(value, low, high, unit=unit)
