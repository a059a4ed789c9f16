"""A run's strategies, laid side by side on the same tasks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from leash.core.inputs import Floats
from leash.report import names
from leash.report.bootstrap import Bootstrap, Draws, figure, ratio
from leash.report.outcomes import Cost, EpisodeResult
from leash.report.tables import Figure, Unit

MOST_LOST = 0.05
"""The share of paired tasks that errors may remove. It equals the verdict's margin."""


class StrategyResults:
    """One strategy, as arrays with a value for each of the run's tasks, or else NaN."""

    def __init__(self, name: str, outcomes: list[EpisodeResult], results: "RunResults") -> None:
        self.name, self.outcomes, self._results = name, outcomes, results
        self.finished = [outcome for outcome in outcomes if outcome.ending]
        self._places = [results.tasks[outcome.task] for outcome in self.finished]
        self.score = self.values(lambda outcome: outcome.score)
        self.escalated = self.values(lambda outcome: outcome.escalated)
        self.cost = self.values(lambda outcome: results.amount(outcome.cost))
        # The known costs alone would pass for the whole, and flatter whoever has fewest of them.
        if count(self.cost) < len(self.finished):
            self.cost[:] = np.nan

    def values(self, fact: Callable[[EpisodeResult], float | None]) -> Floats:
        """That fact of each finished episode."""
        values = np.full(len(self._results.tasks), np.nan)
        values[self._places] = np.array(list(map(fact, self.finished)), float)
        return values

    @cached_property
    def success(self) -> Figure | None:
        return self._results.sample.average(self.score, "share")

    @cached_property
    def rate(self) -> Figure | None:
        rate = self._results.sample.average(self.escalated, "share")
        # These two escalate never and always by design, which leaves nothing to estimate.
        return rate and Figure(rate.value, "share") if self.name in ("weak", "strong") else rate

    @cached_property
    def mean_cost(self) -> Figure | None:
        return self._results.sample.average(self.cost, self._results.unit)

    @property
    def errors(self) -> int:
        return len(self.outcomes) - len(self.finished)

    @property
    def scored(self) -> int:
        return count(self.score)

    @property
    def replayed(self) -> int:
        return sum(outcome.replayed for outcome in self.outcomes)

    @property
    def score_or_zero(self) -> Floats:
        """With each error counted as a failure."""
        scores = self.score.copy()
        scores[[self._results.tasks[o.task] for o in self.outcomes if not o.ending]] = 0
        return scores


class RunResults:
    def __init__(
        self, outcomes: Iterable[EpisodeResult], targets: Mapping[str, float] = {}
    ) -> None:
        self.started = sorted(outcomes, key=lambda o: (names.order(o.strategy), o.strategy, o.task))
        self.outcomes = [outcome for outcome in self.started if not outcome.running]
        """Those that are over, which are all that figures count."""
        self._targets = targets
        finished = [outcome for outcome in self.outcomes if outcome.ending]
        # An episode that broke may never have seen its prompt, so finished ones have the last word.
        examples = {outcome.task: outcome for outcome in (*self.outcomes, *finished)}
        self.tasks = {task: place for place, task in enumerate(sorted(examples))}
        self.families = [examples[task].family for task in self.tasks]
        self.sample = Bootstrap([examples[task].prompt_id for task in self.tasks])

        self.priced = not _timed([outcome.cost for outcome in finished])
        self.unit: Unit = "usd" if self.priced else "seconds"
        self.cost_name = "cost" if self.priced else "model time"

        by_strategy = defaultdict(list)
        for outcome in self.outcomes:
            by_strategy[outcome.strategy].append(outcome)
        self.played = [StrategyResults(name, group, self) for name, group in by_strategy.items()]
        self.series = {series.name: series for series in self.played}
        self.weak, self.strong = self.series.get("weak"), self.series.get("strong")
        if self.weak and self.strong and (best := _oracle(self.weak, self.strong)):
            self.series.setdefault("oracle", StrategyResults("oracle", best, self))

    def amount(self, cost: Cost) -> float | None:
        """On the run's cost axis: money, or model time where that stands in for it."""
        return cost.usd if self.priced else cost.model_s

    @property
    def plain(self) -> list[StrategyResults]:
        chosen = filter(names.is_plain, self.series)
        return [self.series[name] for name in sorted(chosen, key=names.order)]

    def target(self, series: StrategyResults) -> float | None:
        """The escalation rate that the strategy aimed at."""
        return self._targets.get(series.name, names.split_budget(series.name)[1])

    @cached_property
    def sweeps(self) -> dict[str, list[StrategyResults]]:
        """Each swept strategy's points by budget, with its plain run if that adds a budget."""
        points: dict[str, dict[float, StrategyResults]] = defaultdict(dict)
        for series in self.played:
            base, budget = names.split_budget(series.name)
            if budget is not None:
                points[base][budget] = series
        for base, sweep in points.items():
            if base in self.series and (target := self._targets.get(base)) is not None:
                sweep.setdefault(target, self.series[base])
        return {base: [sweep[b] for b in sorted(sweep)] for base, sweep in points.items()}

    def paired(self, *arrays: Floats) -> list[Draws]:
        """The mean of each, over the tasks that all of them have."""
        missing = np.isnan(arrays).any(axis=0)
        return [self.sample.mean(np.where(missing, np.nan, values)) for values in arrays]

    def lost_to_errors(self, *compared: StrategyResults) -> tuple[int, int]:
        """Of the tasks that all of them ran, how many an error took from any; and how many ran."""
        shared = set.intersection(*({o.task for o in series.outcomes} for series in compared))
        broken = {o.task for series in compared for o in series.outcomes if not o.ending}
        return len(shared & broken), len(shared)

    def comparable(self, *compared: StrategyResults) -> bool:
        """Whether errors left enough of their shared tasks. Errors do not strike at random."""
        lost, shared = self.lost_to_errors(*compared)
        return lost <= MOST_LOST * shared

    def change(self, series: StrategyResults, reference: StrategyResults | None) -> Figure | None:
        """In success."""
        if reference is None or reference is series:
            return None
        return self.sample.average(series.score - reference.score, "points")

    def saving(self, series: StrategyResults, reference: StrategyResults | None) -> Figure | None:
        if reference is None or reference is series:
            return None
        draws = 1 - ratio(*self.paired(series.cost, reference.cost))
        several = self.sample.prompts(series.cost - reference.cost) > 1
        return figure(draws if several else draws[:1], "share")


def count(values: Floats) -> int:
    return int((~np.isnan(values)).sum())


def _timed(costs: list[Cost]) -> bool:
    """Whether model time stands in for money: none was charged, and all time is of one kind.

    The wait for a server and the computing in this process cannot be set against each other.
    """
    prices = [cost.usd for cost in costs]
    if any(cost.paid for cost in costs) or (None not in prices and any(prices)):
        return False
    return not (any(cost.served for cost in costs) and any(cost.computed for cost in costs))


def _oracle(weak: StrategyResults, strong: StrategyResults) -> list[EpisodeResult]:
    """Pays for the strong agent only where it scores higher."""
    rivals = {outcome.task: outcome for outcome in strong.finished}
    return [
        replace(rival if rival.score > own.score else own, strategy="oracle")
        for own in weak.finished
        if (rival := rivals.get(own.task)) and own.score is not None and rival.score is not None
    ]
