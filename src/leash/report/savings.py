"""Whether a strategy saves money and how much, in the sentence that every result leads with."""

import numpy as np

from leash.report.results import RunResults, StrategyResults
from leash.report.tables import Figure, format_value, listed

_ROUNDING = 1e-9


def costs_the_same(results: RunResults, subject: StrategyResults, strong: StrategyResults) -> bool:
    """Whether its saving is exactly 0, which needs no sample to show.

    A strategy that hands every task over at once is the strong agent, so a saving would be noise.
    """
    saving = results.saving(subject, strong)
    if saving and abs(saving.value) < _ROUNDING:
        return True
    at_once = all(outcome.handoff_step == 0 for outcome in subject.finished)
    return bool(subject.finished) and at_once and not (saving and saving.surely_below(0))


def sentence(
    results: RunResults, subject: StrategyResults, strong: StrategyResults, *, enough: bool
) -> str:
    """The answer, without its full stop. `enough` says that the sample can support a claim."""
    name, saving = subject.name, results.saving(subject, strong)
    what = "money" if results.priced else "model time"
    if costs_the_same(results, subject, strong):
        if saving and abs(saving.value) < _ROUNDING:
            return (
                f"{name} saves nothing: its {results.cost_name} is that of the strong agent alone"
            )
        return f"{name} saves nothing: it hands every task to the strong agent at once"
    if saving is None:
        return _without_a_figure(results, subject, strong)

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
    results: RunResults, subject: StrategyResults, strong: StrategyResults, saving: Figure
) -> str:
    own, rival = (
        format_value(draws[0], results.unit) for draws in results.paired(subject.cost, strong.cost)
    )
    size = f"{abs(saving.value):.0%}" if abs(saving.value) >= 0.01 else "under 1%"
    way = "less" if saving.value > 0 else "more"
    verb = "costs" if results.priced else "takes"
    return f"it {verb} {size} {way} than the strong agent alone, {own} a task against {rival}"


def _without_a_figure(
    results: RunResults, subject: StrategyResults, strong: StrategyResults
) -> str:
    costs = [outcome.cost for series in (subject, strong) for outcome in series.finished]
    if unpriced := sorted({model for cost in costs for model in cost.unpriced}):
        return (
            f"Whether {subject.name} saves money is unknown until you give a price for "
            f"{listed(unpriced)} under [prices]"
        )
    if np.isnan(subject.cost - strong.cost).all():
        return f"{subject.name} and the strong agent finished no task in common, so no saving shows"
    return f"{subject.name} saves no money: the strong agent alone costs nothing"
