"""What the plots show: success against cost, and against escalation rate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from leash.report import names
from leash.report.results import RunResults, StrategyResults
from leash.report.tables import Figure

# These keep a colour of their own; every other strategy is grey.
_COLOURED = ("leash", "paper", "weak", "strong", "oracle")


@dataclass(frozen=True)
class PlotPoint:
    name: str
    x: Figure
    y: Figure
    budget: float | None

    @property
    def style(self) -> str:
        base = names.split_budget(self.name.removesuffix(names.NEW_FAMILIES))[0]
        return base if base in _COLOURED else "other"


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    x_label: str
    points: list[PlotPoint]
    curves: dict[str, list[PlotPoint]]

    def point(self, name: str) -> PlotPoint | None:
        return next((point for point in self.points if point.name == name), None)


def plots(results: RunResults) -> list[Plot]:
    def plot(
        name: str, against: str, label: str, x: Callable[[StrategyResults], Figure | None]
    ) -> Plot:
        def points(series: Sequence[StrategyResults]) -> list[PlotPoint]:
            return [
                PlotPoint(s.name, at, s.success, results.target(s))
                for s in series
                if (at := x(s)) and s.success
            ]

        curves = {base: points(sweep) for base, sweep in results.sweeps.items()}
        curves = {base: curve for base, curve in curves.items() if curve}
        return Plot(name, f"Success against {against}", label, points(distinct), curves)

    # Ablations would crowd round what they vary, and the tables have them.
    distinct = [
        series for series in results.plain if names.varies(series.name) not in results.series
    ]
    cost = results.cost_name
    drawn = [plot("frontier", cost, f"{cost.capitalize()} a task", lambda s: s.mean_cost)]
    if results.sweeps:
        drawn.append(plot("escalation", "escalation rate", "Tasks escalated", lambda s: s.rate))
    return [one for one in drawn if one.points or one.curves]
