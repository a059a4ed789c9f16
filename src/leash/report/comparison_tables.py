"""The tables that compare strategies."""

from collections.abc import Iterator

import numpy as np

from leash.events import GateName
from leash.report import names
from leash.report.bootstrap import figure
from leash.report.results import RunResults, StrategyResults, count
from leash.report.router_metrics import RouterMetrics
from leash.report.tables import UNKNOWN, Cell, Figure, ReportTable

_GATES: tuple[GateName, ...] = ("initial", "runtime")


def strategies(results: RunResults) -> ReportTable:
    rows = []
    for series in results.plain:
        # A mean of the known prices alone would pass for the whole cost.
        usd = series.values(lambda outcome: outcome.cost.usd)
        known = count(usd) == len(series.finished)
        model_s = series.values(lambda outcome: outcome.cost.model_s)
        latency_s = series.values(lambda outcome: None if outcome.replayed else outcome.latency_s)
        rows.append(
            _basics(results, series)
            | {
                "Cost a task": results.sample.average(usd, "usd") if known else UNKNOWN,
                "Model time a task": results.sample.average(model_s, "seconds"),
                "Latency": results.sample.average(latency_s, "seconds"),
                "Scored": series.scored,
                "Errors": series.errors,
                "Replayed": series.replayed or None,
            }
        )
    note = "Means over finished episodes, with 95% intervals. Latency counts live episodes only."
    if any(outcome.cost.served for outcome in results.outcomes):
        note += " A server's model time is the wait for its answer."
    return ReportTable.of("strategies", "Strategies", note, rows)


def against_strong(results: RunResults) -> ReportTable:
    rows = [
        {"Strategy": series.name}
        | _against(results, series)
        | {"Tasks lost to errors": results.lost_to_errors(series, results.strong)[0] or None}
        for series in results.plain
        if results.strong and series is not results.strong
    ]
    note = (
        "Paired on the tasks that both sides finished; changes are in points. Gap recovered is "
        "(routed - weak) / (strong - weak). Random is the expected result of a lottery."
    )
    return ReportTable.of("against-strong", "Against the strong agent alone", note, rows)


def curves(results: RunResults) -> ReportTable:
    rows: list[dict[str, Cell]] = []
    if yardstick := RouterMetrics.of(results):
        rows = [
            {
                "Strategy": name,
                "Budgets": len(sweep),
                "Area of gap recovered": yardstick.area(sweep),
                f"Share of strong's {results.cost_name} to match it": yardstick.cost_to_match(
                    sweep
                ),
            }
            for name, sweep in results.sweeps.items()
        ]
    note = (
        "The area is over the escalation rate, and random routing has 0.50. The match is read "
        "off the curve in hindsight, so it is optimistic; 100% means that no budget matched."
    )
    return ReportTable.of("curves", "Over all budgets", note, rows)


def sweep(results: RunResults) -> ReportTable:
    rows = [
        _basics(results, point)
        | {f"{results.cost_name.capitalize()} a task": point.mean_cost}
        | _against(results, point, briefly=True)
        | {"Errors": point.errors or None, "Replayed": point.replayed or None}
        for points in results.sweeps.values()
        for point in points
    ]
    return ReportTable.of(
        "sweep", "Budget sweep", "Each budget, against the strong agent alone.", rows
    )


def views(results: RunResults) -> ReportTable:
    yardstick = RouterMetrics.of(results)
    rows = [row for s in results.plain for row in _views(yardstick, s)] if yardstick else []
    note = (
        "A gate may only recognise the kind of task. New families shows it on kinds that it was "
        "not fitted on; within a family compares only tasks of one kind. AUROC is against the "
        "weak agent's own outcome, and chance is 0.50. At run time it takes each task's highest "
        "score before any handoff. leash scores the gain from a handoff and not failure, so its "
        "AUROC is lower wherever both agents fail."
    )
    return ReportTable.of("views", "Three views", note, rows)


def families(results: RunResults) -> ReportTable:
    shown = [results.series[name] for name in ("weak", "leash", "strong") if name in results.series]
    kinds, family = np.unique(results.families, return_inverse=True)
    columns = {f"Success of {series.name}": series.score for series in shown}
    if leash := results.series.get("leash"):
        columns["Escalated by leash"] = leash.escalated
    rows: list[dict[str, Cell]] = [
        {"Family": str(kind) or "(none)", "Tasks": int(size)}
        for kind, size in zip(kinds, np.bincount(family), strict=True)
    ]
    for column, values in columns.items():
        totals, sizes = (np.bincount(family, v) for v in (np.nan_to_num(values), ~np.isnan(values)))
        for row, total, size in zip(rows, totals, sizes, strict=True):
            row[column] = Figure(float(total / size), "share") if size else None
    note = "Each family has few tasks, so read these as hints."
    return ReportTable.of("families", "By family", note, rows if len(kinds) > 1 and shown else [])


def _basics(results: RunResults, series: StrategyResults) -> dict[str, Cell]:
    target = results.target(series)
    return {
        "Strategy": series.name,
        "Success": series.success,
        "Escalated": series.rate,
        "Target": None if target is None else Figure(target, "share"),
    }


def _against(
    results: RunResults, series: StrategyResults, *, briefly: bool = False
) -> dict[str, Cell]:
    cells: dict[str, Cell] = {
        "Change in success": results.change(series, results.strong),
        f"Saving in {results.cost_name}": results.saving(series, results.strong),
    }
    if (yardstick := RouterMetrics.of(results)) and series is not results.weak:
        cells["Gap recovered"] = yardstick.gap_recovered(series)
        if not briefly:
            cells["Over random at the same rate"] = yardstick.over_random_at_rate(series)
            cells["Over random at the same cost"] = yardstick.over_random_at_cost(series)
    return cells


def _views(yardstick: RouterMetrics, series: StrategyResults) -> Iterator[dict[str, Cell]]:
    results = yardstick.results
    unseen = results.series.get(series.name + names.NEW_FAMILIES)
    if not unseen and series.name not in ("leash", "paper"):
        return
    failed = 1 - yardstick.weak.values(lambda outcome: outcome.passed)
    for view, shown, by_family in (
        ("new instances", series, False),
        ("new families", unseen, False),
        ("within a family", series, True),
    ):
        row: dict[str, Cell] = {"Strategy": series.name, "View": view}
        if shown is None:
            yield row | {"Success": "not run"}
            continue
        if not by_family:
            row["Success"], row["Escalated"] = shown.success, shown.rate
            row[f"Saving in {results.cost_name}"] = results.saving(shown, results.strong)
        edge = yardstick.over_random_at_rate(shown, by_family=by_family)
        row["Over random at the same rate"] = edge
        strata = results.families if by_family else None
        for gate in _GATES:
            auroc = results.sample.auroc(_risks(shown, gate), failed, strata)
            row[f"{gate.capitalize()} gate AUROC"] = figure(auroc, "auroc")
        yield row


def _risks(series: StrategyResults, gate: GateName) -> np.ndarray:
    return series.values(lambda outcome: outcome.risks.get(gate))
