"""Whether leash saves money and whether it pays, in a few sentences and four figures."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from leash.report import names, savings
from leash.report.caveats import qualify
from leash.report.results import RunResults, StrategyResults, count
from leash.report.router_metrics import RouterMetrics
from leash.report.tables import NOTHING, Figure, counted

MARGIN = 0.05
"""Success counts as kept when its interval rules out a larger loss than this."""
MIN_PROMPTS = 10
"""On fewer, a bootstrap is too sure of itself."""

_HOW_TO_JUDGE = "Give the tasks a check, or label the episodes with leash view."

Finding = Literal["pays", "trade_off", "does_not_pay", "cannot_tell", "no_comparison"]


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    note: str

    def __str__(self) -> str:
        return f"{self.label}: {self.value}" + f" ({self.note})" * bool(self.note)


@dataclass(frozen=True)
class Verdict:
    finding: Finding
    headline: str
    """Where there is a comparison, whether the strategy saves money, and how much."""
    detail: str
    tiles: list[Tile] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    strategy: str | None = None
    saving: Figure | None = None
    change: Figure | None = None
    budget: float | None = None

    def __str__(self) -> str:
        points = (f"  {point}" for point in (*self.tiles, *self.caveats))
        return "\n".join([f"{self.headline}.", self.detail, *points])


def judge(results: RunResults) -> Verdict:
    if not results.played:
        detail = "The first is under way." if results.started else "Nothing has started."
        return Verdict("no_comparison", "This run has no episodes yet", detail)
    subject, strong = _subject(results), results.strong
    caveats = list(qualify(results, subject))
    rival = results.weak if subject is strong else strong
    if rival and not results.comparable(subject, rival):
        return _too_many_errors(results, subject, rival, caveats)
    if subject is strong and "oracle" in results.series:
        return _headroom(results, results.series["oracle"], caveats)
    if strong and subject not in (results.weak, strong):
        return _compare(results, subject, strong, caveats)
    headline, detail = _describe(results, subject)
    tiles = list(_own_tiles(results, subject))
    return Verdict("no_comparison", headline, detail, tiles, caveats, subject.name)


def _compare(
    results: RunResults, subject: StrategyResults, strong: StrategyResults, caveats: list[str]
) -> Verdict:
    saving, change = results.saving(subject, strong), results.change(subject, strong)
    paired = subject.score - strong.score
    prompts = results.sample.prompts(paired if change else subject.cost - strong.cost)
    headline = savings.sentence(results, subject, strong, enough=prompts >= MIN_PROMPTS)
    if not change:
        detail = f"No task was judged under both, so success cannot be compared. {_HOW_TO_JUDGE}"
        tiles = list(_own_tiles(results, subject))
        return Verdict("no_comparison", headline, detail, tiles, caveats, subject.name, saving)

    finding, reason = _weigh(results, subject, strong, saving, change, prompts)
    own, rival = (draws[0] for draws in results.paired(subject.score, strong.score))
    facts = f"{subject.name} scored {own:.1%} and the strong agent alone {rival:.1%}"
    detail = f"{facts}, on the same tasks. {reason}".strip()
    budget, advice = _budget(results, subject, strong)
    sample = f"{counted(count(paired), 'paired task')}, {counted(prompts, 'distinct prompt')}"
    saved = (saving.text, saving.interval) if saving else (NOTHING, "")
    tiles = [
        Tile(f"Saving in {results.cost_name}", *saved),
        Tile("Change in success", f"{change.text} points", change.interval),
        Tile("How sure", "Not sure" if finding == "cannot_tell" else "95% sure", sample),
        Tile("Budget to choose", "None yet" if budget is None else f"{budget * 100:g}%", advice),
    ]
    return Verdict(finding, headline, detail, tiles, caveats, subject.name, saving, change, budget)


def _too_many_errors(
    results: RunResults, subject: StrategyResults, rival: StrategyResults, caveats: list[str]
) -> Verdict:
    lost, shared = results.lost_to_errors(subject, rival)
    name = "routing" if subject in (results.weak, results.strong) else subject.name
    headline = (
        f"Errors leave it open whether {name} saves money: they removed {lost:,} of "
        f"{counted(shared, 'paired task')}"
    )
    first = next(o.error for series in (subject, rival) for o in series.outcomes if not o.ending)
    detail = (
        "The tasks that are left may be unlike those that were lost, so no conclusion is drawn "
        f"from them. Mend the cause and run again. The first error: {first!r:.300}"
    )
    tiles = [
        Tile(f"Errors of {one.name}", f"{one.errors:,}", f"of {counted(len(one.outcomes), 'task')}")
        for one in (subject, rival)
    ]
    return Verdict("cannot_tell", headline, detail, tiles, caveats, subject.name)


def _subject(results: RunResults) -> StrategyResults:
    """leash, or else the first strategy that routes, or else whatever ran."""

    def precedence(series: StrategyResults) -> tuple[bool, ...]:
        base = names.split_budget(series.name)[0]
        # A sampled handoff is no router: its tasks were picked once the weak agent had failed them.
        sampled = base.startswith(names.SAMPLED_HANDOFF)
        return base != "leash", sampled, base in ("weak", "strong"), base.startswith("random")

    return min(results.played, key=precedence)


def _weigh(
    results: RunResults,
    subject: StrategyResults,
    strong: StrategyResults,
    saving: Figure | None,
    change: Figure,
    prompts: int,
) -> tuple[Finding, str]:
    """The finding, and any reason for it that the headline does not give."""
    if savings.costs_the_same(results, subject, strong):
        if change.surely_above(0):
            return "pays", "It pays all the same, since it solves more tasks."
        return "does_not_pay", ""
    if saving is None and strong.mean_cost and not strong.mean_cost.value:
        return "does_not_pay", "To compare models that you host, give each a price."
    if saving is None:
        return "cannot_tell", "Give each model a price, and then run leash report."
    if prompts < MIN_PROMPTS:
        return "cannot_tell", f"A verdict needs at least {MIN_PROMPTS} distinct prompts."
    if reason := _better_choice(results, subject, saving, change):
        return "does_not_pay", f"It does not pay here: {reason}."
    if saving.surely_below(0):
        return "trade_off", "It solves more than the strong agent, at a higher cost."
    if not saving.surely_above(0):
        return "cannot_tell", ""

    if change.surely_above(-MARGIN):
        harsh = results.sample.average(subject.score_or_zero - strong.score_or_zero, "points")
        if harsh and not harsh.surely_above(-MARGIN):
            doubt = f"counted as failures, they make the change {harsh.in_points}"
            return "cannot_tell", f"Errors leave it open whether success is kept: {doubt}."
        kept = "above" if change.surely_above(0) else f"within {MARGIN * 100:g} points of"
        return "pays", f"It pays: its success is {kept} the strong agent's."
    if change.surely_below(0):
        return "trade_off", ""
    doubt = "This sample cannot tell whether success is kept."
    return "cannot_tell", f"{doubt} {_evidence_needed(change, prompts)}"


def _better_choice(
    results: RunResults, subject: StrategyResults, saving: Figure, change: Figure
) -> str | None:
    if saving.surely_below(0) and not change.surely_above(0):
        return "the strong agent alone does about as well for less"
    if change.surely_below(0) and not saving.surely_above(0):
        return "it solves fewer tasks, with no clear saving"
    if not ((yardstick := RouterMetrics.of(results)) and yardstick.holds_for(subject)):
        return None
    weak = yardstick.weak
    behind, cheaper = results.change(weak, subject), results.saving(weak, subject)
    # With no handoff the two did the same work, and any difference in time is the machine's.
    no_dearer = not np.nansum(subject.escalated) or (cheaper and cheaper.value >= 0)
    if behind and no_dearer and behind.surely_above(-MARGIN):
        return "the weak agent alone does about as well"
    edge = yardstick.over_random_at_cost(subject)
    return "random routing does better at the same cost" if edge and edge.surely_below(0) else None


def _evidence_needed(change: Figure, prompts: int) -> str:
    assert change.low is not None
    doubt = f"A loss of up to {-change.low * 100:.0f} points is not ruled out."
    if (room := change.value + MARGIN) < 0.01:
        return doubt
    # An interval narrows with the square root of the sample.
    needed = math.ceil(prompts * ((change.value - change.low) / room) ** 2 / 50) * 50
    return f"{doubt} At this rate about {needed:,} distinct prompts would settle it."


def _budget(
    results: RunResults, subject: StrategyResults, strong: StrategyResults
) -> tuple[float | None, str]:
    """The cheapest that scored as well as the strong agent and cost less."""
    sweep = results.sweeps.get(names.split_budget(subject.name)[0], [subject])
    matches = [
        (saving.value, budget, change)
        for point in sweep
        if (budget := results.target(point)) is not None
        and results.comparable(point, strong)
        and not savings.costs_the_same(results, point, strong)
        and (change := results.change(point, strong))
        and (saving := results.saving(point, strong))
        and saving.value > 0
        and (change.value >= 0 or change.surely_above(-MARGIN))
    ]
    if not matches:
        swept = len(sweep) > 1
        return None, "no budget tried kept success for less" if swept else "needs a budget sweep"
    saved, budget, change = max(matches, key=lambda match: match[0])
    if len(sweep) == 1:
        return budget, "the only one tried"
    return budget, f"saves {saved:.0%}, success {change.text} points; picked in hindsight"


def _headroom(results: RunResults, oracle: StrategyResults, caveats: list[str]) -> Verdict:
    """Both agents ran alone and nothing routed, so say what routing could gain."""
    paired = np.where(np.isnan(oracle.score), np.nan, 0)
    scores = {"Weak alone": "weak", "Strong alone": "strong", "Perfect router": "oracle"}
    shown = {
        label: results.sample.average(results.series[name].score + paired, "share")
        for label, name in scores.items()
    }
    shown[f"Its saving in {results.cost_name}"] = results.saving(oracle, results.strong)
    tiles = [Tile(label, one.text, one.interval) for label, one in shown.items() if one]
    weak, strong, best = (tile.value for tile in tiles[:3])
    headline = f"weak scored {weak} and strong {strong}; a perfect router would score {best}"
    detail = (
        f"On the {counted(oracle.scored, 'task')} that both ran. A real router gains less: "
        "leash eval measures how much."
    )
    return Verdict("no_comparison", headline, detail, tiles, caveats)


def _describe(results: RunResults, subject: StrategyResults) -> tuple[str, str]:
    if not subject.finished:
        first = subject.outcomes[0].error or ""
        return f"Every episode of {subject.name} ended in an error", f"The first: {first!r:.300}"
    if not subject.success:
        finished = counted(len(subject.finished), "task")
        return f"{subject.name} finished {finished}, none judged", _HOW_TO_JUDGE
    headline = f"{subject.name} scored {subject.success.text} on {counted(subject.scored, 'task')}"
    return headline, "To see whether leash pays, run it beside the strong agent with leash eval."


def _own_tiles(results: RunResults, subject: StrategyResults) -> Iterator[Tile]:
    labels = ("Success", "Escalated", f"{results.cost_name.capitalize()} a task")
    for label, shown in zip(
        labels, (subject.success, subject.rate, subject.mean_cost), strict=True
    ):
        if shown:
            yield Tile(label, shown.text, shown.interval)
    yield Tile("Errors", f"{subject.errors:,}", f"of {counted(len(subject.outcomes), 'episode')}")
