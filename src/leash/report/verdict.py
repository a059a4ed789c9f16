"""Whether leash saves money and whether it pays, in a few sentences and four figures."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from leash.report import names, savings
from leash.report.caveats import qualify
from leash.report.figures import NOTHING, Figure, counted
from leash.report.routing import Yardstick
from leash.report.study import Series, Study, count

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


def judge(study: Study) -> Verdict:
    if not study.played:
        detail = "The first is under way." if study.started else "Nothing has started."
        return Verdict("no_comparison", "This run has no episodes yet", detail)
    subject, strong = _subject(study), study.strong
    caveats = list(qualify(study, subject))
    rival = study.weak if subject is strong else strong
    if rival and not study.comparable(subject, rival):
        return _too_many_errors(study, subject, rival, caveats)
    if subject is strong and "oracle" in study.series:
        return _headroom(study, study.series["oracle"], caveats)
    if strong and subject not in (study.weak, strong):
        return _compare(study, subject, strong, caveats)
    headline, detail = _describe(study, subject)
    tiles = list(_own_tiles(study, subject))
    return Verdict("no_comparison", headline, detail, tiles, caveats, subject.name)


def _compare(study: Study, subject: Series, strong: Series, caveats: list[str]) -> Verdict:
    saving, change = study.saving(subject, strong), study.change(subject, strong)
    paired = subject.score - strong.score
    prompts = study.sample.prompts(paired if change else subject.cost - strong.cost)
    headline = savings.sentence(study, subject, strong, enough=prompts >= MIN_PROMPTS)
    if not change:
        detail = f"No task was judged under both, so success cannot be compared. {_HOW_TO_JUDGE}"
        tiles = list(_own_tiles(study, subject))
        return Verdict("no_comparison", headline, detail, tiles, caveats, subject.name, saving)

    finding, reason = _weigh(study, subject, strong, saving, change, prompts)
    own, rival = (draws[0] for draws in study.paired(subject.score, strong.score))
    facts = f"{subject.name} scored {own:.1%} and the strong agent alone {rival:.1%}"
    detail = f"{facts}, on the same tasks. {reason}".strip()
    budget, advice = _budget(study, subject, strong)
    sample = f"{counted(count(paired), 'paired task')}, {counted(prompts, 'distinct prompt')}"
    saved = (saving.text, saving.interval) if saving else (NOTHING, "")
    tiles = [
        Tile(f"Saving in {study.cost_name}", *saved),
        Tile("Change in success", f"{change.text} points", change.interval),
        Tile("How sure", "Not sure" if finding == "cannot_tell" else "95% sure", sample),
        Tile("Budget to choose", "None yet" if budget is None else f"{budget * 100:g}%", advice),
    ]
    return Verdict(finding, headline, detail, tiles, caveats, subject.name, saving, change, budget)


def _too_many_errors(study: Study, subject: Series, rival: Series, caveats: list[str]) -> Verdict:
    lost, shared = study.lost_to_errors(subject, rival)
    name = "routing" if subject in (study.weak, study.strong) else subject.name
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


def _subject(study: Study) -> Series:
    """leash, or else the first strategy that routes, or else whatever ran."""

    def precedence(series: Series) -> tuple[bool, ...]:
        base = names.split_budget(series.name)[0]
        # A sampled handoff is no router: its tasks were picked once the weak agent had failed them.
        sampled = base.startswith(names.SAMPLED_HANDOFF)
        return base != "leash", sampled, base in ("weak", "strong"), base.startswith("random")

    return min(study.played, key=precedence)


def _weigh(
    study: Study,
    subject: Series,
    strong: Series,
    saving: Figure | None,
    change: Figure,
    prompts: int,
) -> tuple[Finding, str]:
    """The finding, and any reason for it that the headline does not give."""
    if savings.costs_the_same(study, subject, strong):
        if change.surely_above(0):
            return "pays", "It pays all the same, since it solves more tasks."
        return "does_not_pay", ""
    if saving is None and strong.mean_cost and not strong.mean_cost.value:
        return "does_not_pay", "To compare models that you host, give each a price."
    if saving is None:
        return "cannot_tell", "Give each model a price, and then run leash report."
    if prompts < MIN_PROMPTS:
        return "cannot_tell", f"A verdict needs at least {MIN_PROMPTS} distinct prompts."
    if reason := _better_choice(study, subject, saving, change):
        return "does_not_pay", f"It does not pay here: {reason}."
    if saving.surely_below(0):
        return "trade_off", "It solves more than the strong agent, at a higher cost."
    if not saving.surely_above(0):
        return "cannot_tell", ""

    if change.surely_above(-MARGIN):
        harsh = study.sample.average(subject.score_or_zero - strong.score_or_zero, "points")
        if harsh and not harsh.surely_above(-MARGIN):
            doubt = f"counted as failures, they make the change {harsh.in_points}"
            return "cannot_tell", f"Errors leave it open whether success is kept: {doubt}."
        kept = "above" if change.surely_above(0) else f"within {MARGIN * 100:g} points of"
        return "pays", f"It pays: its success is {kept} the strong agent's."
    if change.surely_below(0):
        return "trade_off", ""
    doubt = "This sample cannot tell whether success is kept."
    return "cannot_tell", f"{doubt} {_evidence_needed(change, prompts)}"


def _better_choice(study: Study, subject: Series, saving: Figure, change: Figure) -> str | None:
    if saving.surely_below(0) and not change.surely_above(0):
        return "the strong agent alone does about as well for less"
    if change.surely_below(0) and not saving.surely_above(0):
        return "it solves fewer tasks, with no clear saving"
    if not ((yardstick := Yardstick.of(study)) and yardstick.holds_for(subject)):
        return None
    weak = yardstick.weak
    behind, cheaper = study.change(weak, subject), study.saving(weak, subject)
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


def _budget(study: Study, subject: Series, strong: Series) -> tuple[float | None, str]:
    """The cheapest that scored as well as the strong agent and cost less."""
    sweep = study.sweeps.get(names.split_budget(subject.name)[0], [subject])
    matches = [
        (saving.value, budget, change)
        for point in sweep
        if (budget := study.target(point)) is not None
        and study.comparable(point, strong)
        and not savings.costs_the_same(study, point, strong)
        and (change := study.change(point, strong))
        and (saving := study.saving(point, strong))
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


def _headroom(study: Study, oracle: Series, caveats: list[str]) -> Verdict:
    """Both agents ran alone and nothing routed, so say what routing could gain."""
    paired = np.where(np.isnan(oracle.score), np.nan, 0)
    scores = {"Weak alone": "weak", "Strong alone": "strong", "Perfect router": "oracle"}
    shown = {
        label: study.sample.average(study.series[name].score + paired, "share")
        for label, name in scores.items()
    }
    shown[f"Its saving in {study.cost_name}"] = study.saving(oracle, study.strong)
    tiles = [Tile(label, one.text, one.interval) for label, one in shown.items() if one]
    weak, strong, best = (tile.value for tile in tiles[:3])
    headline = f"weak scored {weak} and strong {strong}; a perfect router would score {best}"
    detail = (
        f"On the {counted(oracle.scored, 'task')} that both ran. A real router gains less: "
        "leash eval measures how much."
    )
    return Verdict("no_comparison", headline, detail, tiles, caveats)


def _describe(study: Study, subject: Series) -> tuple[str, str]:
    if not subject.finished:
        first = subject.outcomes[0].error or ""
        return f"Every episode of {subject.name} ended in an error", f"The first: {first!r:.300}"
    if not subject.success:
        finished = counted(len(subject.finished), "task")
        return f"{subject.name} finished {finished}, none judged", _HOW_TO_JUDGE
    headline = f"{subject.name} scored {subject.success.text} on {counted(subject.scored, 'task')}"
    return headline, "To see whether leash pays, run it beside the strong agent with leash eval."


def _own_tiles(study: Study, subject: Series) -> Iterator[Tile]:
    labels = ("Success", "Escalated", f"{study.cost_name.capitalize()} a task")
    for label, shown in zip(
        labels, (subject.success, subject.rate, subject.mean_cost), strict=True
    ):
        if shown:
            yield Tile(label, shown.text, shown.interval)
    yield Tile("Errors", f"{subject.errors:,}", f"of {counted(len(subject.outcomes), 'episode')}")
