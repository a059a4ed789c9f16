"""The tables that say what happened inside each strategy: shadow, bills, endings and errors."""

from collections import Counter
from typing import get_args

import numpy as np

from leash.events import Ending
from leash.prompt import Role
from leash.report import names
from leash.report.bootstrap import bounded
from leash.report.outcomes import Cost
from leash.report.results import RunResults, StrategyResults, count
from leash.report.tables import UNKNOWN, Cell, Figure, ReportTable

ENDINGS: dict[Ending, str] = {
    "done": "ended by the task",
    "finished": "agent said done",
    "step_limit": "out of steps",
    "stuck": "stuck",
    "needs_person": "needs a person",
    "gave_up": "gave up",
}


def shadow_subset(results: RunResults) -> ReportTable:
    rows: list[dict[str, Cell]] = []
    for series in results.plain:
        scores = _alarmed(series, withheld=False)
        if not count(scores):
            continue
        twin = results.series.get(names.WITHOUT_SHADOW.get(series.name, ""))
        others = {"Without the shadow": twin, "Strong alone": results.strong}
        columns = {"With the shadow": scores} | {k: s.score for k, s in others.items() if s}
        missing = np.isnan(list(columns.values())).any(axis=0)
        rows.append({"Strategy": series.name, "Tasks": int((~missing).sum())})
        for column, values in columns.items():
            rows[-1][column] = results.sample.average(np.where(missing, np.nan, values), "share")
        if twin:
            change = np.where(missing, np.nan, scores - twin.score)
            rows[-1]["Change from the shadow"] = results.sample.average(change, "points")
    note = (
        "Success on the tasks where the shadow stepped in. They were picked by how one run went, "
        "so this describes those tasks and does not isolate the shadow's effect."
    )
    return ReportTable.of("shadow-subset", "Where the shadow fired", note, rows)


def shadow_effect(results: RunResults) -> ReportTable:
    rows: list[dict[str, Cell]] = []
    sample = results.sample
    for series in results.plain:
        asked, withheld = _alarmed(series, withheld=False), _alarmed(series, withheld=True)
        if count(withheld):
            prompts = min(sample.prompts(asked), sample.prompts(withheld))
            effect = sample.mean(asked) - sample.mean(withheld)
            rows.append(
                {
                    "Strategy": series.name,
                    "Asked to reconsider": count(asked),
                    "Success when asked": sample.average(asked, "share"),
                    "Withheld": count(withheld),
                    "Success when withheld": sample.average(withheld, "share"),
                    "Effect": bounded(effect, "points", prompts),
                }
            )
    note = (
        "Where the shadow fired, its request was withheld by lot. Episodes are grouped by their "
        "first alarm, so the difference, in points, is the shadow's own effect."
    )
    return ReportTable.of("shadow-effect", "The effect of the shadow", note, rows)


def cost_by_role(results: RunResults) -> ReportTable:
    def mean(costs: list[Cost], episodes: int) -> Cell:
        amounts = [results.amount(cost) for cost in costs]
        if None in amounts:
            return UNKNOWN
        total = sum(filter(None, amounts))
        return Figure(total / episodes, results.unit) if total else None

    rows = []
    for series in results.plain:
        row: dict[str, Cell] = {"Strategy": series.name}
        for role in get_args(Role):
            costs = [o.by_role[role] for o in series.finished if role in o.by_role]
            row[role.capitalize()] = mean(costs, len(series.finished))
        row["Total"] = series.mean_cost and Figure(series.mean_cost.value, results.unit)
        row["Lost to errors"] = mean([o.lost for o in series.outcomes], len(series.outcomes))
        if series.name != "oracle" and (row["Total"] or row["Lost to errors"]):
            rows.append(row)
    note = (
        "Means a task. Discarded is strong turns that the shadow held back, and monitor is a "
        "baseline's own model. What broken attempts spent is not in the total."
    )
    return ReportTable.of("cost-by-role", f"{results.cost_name.capitalize()} by role", note, rows)


def endings(results: RunResults) -> ReportTable:
    rows = []
    for series in results.played:
        ended = Counter(outcome.ending for outcome in series.finished)
        if names.is_plain(series.name) or ended["gave_up"] or ended["needs_person"]:
            row: dict[str, Cell] = {"Strategy": series.name, "Episodes": len(series.outcomes)}
            row |= {words.capitalize(): ended[ending] or None for ending, words in ENDINGS.items()}
            row["Helped by a person"] = sum(outcome.helped for outcome in series.outcomes) or None
            row["Errors"] = series.errors or None
            row["Unjudged"] = len(series.finished) - series.scored or None
            row["Unfamiliar"] = sum(outcome.unfamiliar for outcome in series.outcomes) or None
            rows.append(row)
    note = "An unfamiliar task lay far from everything in the bank, where scores say little."
    return ReportTable.of("endings", "How episodes ended", note, rows)


def handoffs(results: RunResults) -> ReportTable:
    rows: list[dict[str, Cell]] = []
    for series in results.plain:
        causes = Counter(o.handoff_cause for o in series.finished if o.handoff_cause)
        if causes:
            row: dict[str, Cell] = {"Strategy": series.name, "Handoffs": causes.total()}
            rows.append(row | {cause.capitalize(): causes[cause] for cause in sorted(causes)})
    note = (
        "The cause of each finished episode's first handoff. A weak agent that is stuck, out of "
        "steps or broken hands over with no gate firing."
    )
    return ReportTable.of("handoffs", "Why tasks were handed over", note, rows)


def errors(results: RunResults) -> ReportTable:
    rows = []
    for series in results.played:
        causes = Counter(outcome.cause for outcome in series.outcomes if outcome.cause)
        if causes:
            row: dict[str, Cell] = {"Strategy": series.name, "Scored": series.scored}
            row["Success over scored tasks"] = series.success
            row["Success over all, errors as 0"] = results.sample.average(
                series.score_or_zero, "share"
            )
            rows.append(row | {f"Errors: {cause}": causes[cause] for cause in sorted(causes)})
    note = (
        "An error says nothing about the agent, so it is left out of every other figure. "
        "Running again with the same --out retries it; one that had acted may need --retry."
    )
    return ReportTable.of("errors", "Errors", note, rows)


def _alarmed(series: StrategyResults, *, withheld: bool) -> np.ndarray:
    return series.values(lambda o: o.score if o.shadow_fired and o.withheld == withheld else None)
