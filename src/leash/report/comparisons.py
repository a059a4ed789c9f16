"""The tables that compare strategies."""

from collections.abc import Iterator

import numpy as np

from leash.events import GateName
from leash.report import names
from leash.report.figures import UNKNOWN, Cell, Figure, Table
from leash.report.routing import Yardstick
from leash.report.sample import figure
from leash.report.study import Series, Study, count

_GATES: tuple[GateName, ...] = ("initial", "runtime")


def strategies(study: Study) -> Table:
    rows = []
    for series in study.plain:
        # A mean of the known prices alone would pass for the whole cost.
        usd = series.values(lambda outcome: outcome.cost.usd)
        known = count(usd) == len(series.finished)
        model_s = series.values(lambda outcome: outcome.cost.model_s)
        latency_s = series.values(lambda outcome: None if outcome.replayed else outcome.latency_s)
        rows.append(
            _basics(study, series)
            | {
                "Cost a task": study.sample.average(usd, "usd") if known else UNKNOWN,
                "Model time a task": study.sample.average(model_s, "seconds"),
                "Latency": study.sample.average(latency_s, "seconds"),
                "Scored": series.scored,
                "Errors": series.errors,
                "Replayed": series.replayed or None,
            }
        )
    note = "Means over finished episodes, with 95% intervals. Latency counts live episodes only."
    if any(outcome.cost.served for outcome in study.outcomes):
        note += " A server's model time is the wait for its answer."
    return Table.of("strategies", "Strategies", note, rows)


def against_strong(study: Study) -> Table:
    rows = [
        {"Strategy": series.name}
        | _against(study, series)
        | {"Tasks lost to errors": study.lost_to_errors(series, study.strong)[0] or None}
        for series in study.plain
        if study.strong and series is not study.strong
    ]
    note = (
        "Paired on the tasks that both sides finished; changes are in points. Gap recovered is "
        "(routed - weak) / (strong - weak). Random is the expected result of a lottery."
    )
    return Table.of("against-strong", "Against the strong agent alone", note, rows)


def curves(study: Study) -> Table:
    rows: list[dict[str, Cell]] = []
    if yardstick := Yardstick.of(study):
        rows = [
            {
                "Strategy": name,
                "Budgets": len(sweep),
                "Area of gap recovered": yardstick.area(sweep),
                f"Share of strong's {study.cost_name} to match it": yardstick.cost_to_match(sweep),
            }
            for name, sweep in study.sweeps.items()
        ]
    note = (
        "The area is over the escalation rate, and random routing has 0.50. The match is read "
        "off the curve in hindsight, so it is optimistic; 100% means that no budget matched."
    )
    return Table.of("curves", "Over all budgets", note, rows)


def sweep(study: Study) -> Table:
    rows = [
        _basics(study, point)
        | {f"{study.cost_name.capitalize()} a task": point.mean_cost}
        | _against(study, point, briefly=True)
        | {"Errors": point.errors or None, "Replayed": point.replayed or None}
        for points in study.sweeps.values()
        for point in points
    ]
    return Table.of("sweep", "Budget sweep", "Each budget, against the strong agent alone.", rows)


def views(study: Study) -> Table:
    yardstick = Yardstick.of(study)
    rows = [row for s in study.plain for row in _views(yardstick, s)] if yardstick else []
    note = (
        "A gate may only recognise the kind of task. New families shows it on kinds that it was "
        "not fitted on; within a family compares only tasks of one kind. AUROC is against the "
        "weak agent's own outcome, and chance is 0.50. At run time it takes each task's highest "
        "score before any handoff. leash scores the gain from a handoff and not failure, so its "
        "AUROC is lower wherever both agents fail."
    )
    return Table.of("views", "Three views", note, rows)


def families(study: Study) -> Table:
    shown = [study.series[name] for name in ("weak", "leash", "strong") if name in study.series]
    kinds, family = np.unique(study.families, return_inverse=True)
    columns = {f"Success of {series.name}": series.score for series in shown}
    if leash := study.series.get("leash"):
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
    return Table.of("families", "By family", note, rows if len(kinds) > 1 and shown else [])


def _basics(study: Study, series: Series) -> dict[str, Cell]:
    target = study.target(series)
    return {
        "Strategy": series.name,
        "Success": series.success,
        "Escalated": series.rate,
        "Target": None if target is None else Figure(target, "share"),
    }


def _against(study: Study, series: Series, *, briefly: bool = False) -> dict[str, Cell]:
    cells: dict[str, Cell] = {
        "Change in success": study.change(series, study.strong),
        f"Saving in {study.cost_name}": study.saving(series, study.strong),
    }
    if (yardstick := Yardstick.of(study)) and series is not study.weak:
        cells["Gap recovered"] = yardstick.gap_recovered(series)
        if not briefly:
            cells["Over random at the same rate"] = yardstick.over_random_at_rate(series)
            cells["Over random at the same cost"] = yardstick.over_random_at_cost(series)
    return cells


def _views(yardstick: Yardstick, series: Series) -> Iterator[dict[str, Cell]]:
    study = yardstick.study
    unseen = study.series.get(series.name + names.NEW_FAMILIES)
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
            row[f"Saving in {study.cost_name}"] = study.saving(shown, study.strong)
        edge = yardstick.over_random_at_rate(shown, by_family=by_family)
        row["Over random at the same rate"] = edge
        strata = study.families if by_family else None
        for gate in _GATES:
            auroc = study.sample.auroc(_risks(shown, gate), failed, strata)
            row[f"{gate.capitalize()} gate AUROC"] = figure(auroc, "auroc")
        yield row


def _risks(series: Series, gate: GateName) -> np.ndarray:
    return series.values(lambda outcome: outcome.risks.get(gate))
