"""The verdict's headline, which says whether a strategy saves money, and how much."""

import numpy as np

from leash.report.results import RunResults, StrategyResults
from leash.report.tables import Quantity, format_value, listed

_ROUNDING = 1e-9


def costs_the_same(results: RunResults, subject: StrategyResults, strong: StrategyResults) -> bool:
    """Whether its saving is exactly 0, which needs no sample to show.

    A strategy that hands every task over at once is the strong agent, so a saving would be noise.
    """
    saving = results.saving(subject, strong)
    if saving and abs(saving.value) < _ROUNDING:
        return True
    at_once = all(episode.handoff_step == 0 for episode in subject.finished)
    return bool(subject.finished) and at_once and not (saving and saving.surely_below(0))


def headline(
    results: RunResults, subject: StrategyResults, strong: StrategyResults, *, enough: bool
) -> str:
    """The headline, without its full stop. `enough` says that the sample can support a claim."""
    name, saving = subject.name, results.saving(subject, strong)
    what = "money" if results.priced else "model time"
    if saving and abs(saving.value) < _ROUNDING:
        return f"{name} saves nothing: its {results.cost_name} is that of the strong agent alone"
    if costs_the_same(results, subject, strong):
        return f"{name} saves nothing: it hands every task to the strong agent at once"
    if saving is None:
        return _why_no_saving(subject, strong)

    if not enough:
        answer = f"Too few tasks to tell whether {name} saves {what}"
    elif saving.surely_above(0):
        answer = f"{name} saves {what}"
    elif saving.surely_below(0):
        answer = f"{name} saves no {what}"
    else:
        answer = f"This sample cannot tell whether {name} saves {what}"
    if not results.priced:
        answer += " (no money was charged)"
    change = results.change(subject, strong)
    loss = ", but it solves fewer tasks" if change and change.surely_below(0) else ""
    return f"{answer}: {_amounts(results, subject, strong, saving)}{loss}"


def _amounts(
    results: RunResults, subject: StrategyResults, strong: StrategyResults, saving: Quantity
) -> str:
    """The clause that gives the saving and the two costs."""
    costs = results.paired(subject.cost, strong.cost)
    own, other = (format_value(draws[0], results.unit) for draws in costs)
    size = f"{abs(saving.value):.0%}" if abs(saving.value) >= 0.01 else "under 1%"
    way = "less" if saving.value > 0 else "more"
    verb = "costs" if results.priced else "takes"
    return f"it {verb} {size} {way} than the strong agent alone, {own} a task against {other}"


def _why_no_saving(subject: StrategyResults, strong: StrategyResults) -> str:
    """The headline for a saving that cannot be computed."""
    costs = [episode.cost for strategy in (subject, strong) for episode in strategy.finished]
    if unpriced := sorted({model for cost in costs for model in cost.unpriced}):
        return (
            f"Whether {subject.name} saves money is unknown until you give a price for "
            f"{listed(unpriced)} under [prices]"
        )
    if np.isnan(subject.cost - strong.cost).all():
        return f"{subject.name} and the strong agent finished no task in common, so no saving shows"
    return f"{subject.name} saves no money: the strong agent alone costs nothing"
