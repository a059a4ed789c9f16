import pytest

from leash import events
from leash.report import breakdown_tables, comparison_tables
from leash.report.plot import plots
from leash.report.router_metrics import RouterMetrics
from leash.report.tables import Quantity
from leash.report.viewer.steps import replay, summary
from leash.runs import EpisodeLog
from leash.strategies.gated import GatedStrategy, GateSettings
from tests import scripted
from tests.report.made_up import bill, log, logs, results


def rows(table):
    def value(cell):
        return pytest.approx(cell.value) if isinstance(cell, Quantity) else cell

    return [dict(zip(table.columns, map(value, row), strict=True)) for row in table.rows]


def routed(name, escalated, **same):
    """Of ten tasks, the weak agent fails the first four and the strong agent none."""
    return [
        log(name, t, float(t >= 4 or up), cost=10 if up else 1, escalated=up, **same)
        for t in range(10)
        for up in [t in escalated]
    ]


ALONE = routed("weak", ()), routed("strong", range(10))


def test_an_error_is_counted_apart_and_both_means_are_labelled():
    run = results([*logs("leash", [1.0, 0.6, 0.0]), log("leash", 3, error="The VM is gone.")])
    assert rows(breakdown_tables.errors(run)) == [
        {
            "Strategy": "leash",
            "Scored": 3,
            "Success over scored tasks": 1.6 / 3,
            "Success over all, errors as 0": 0.4,
            "Errors: environment": 1,
        }
    ]


def test_the_oracle_pays_for_the_strong_agent_only_where_it_does_better():
    run = results(logs("weak", [1, 0, 0, 1], cost=1), logs("strong", [1, 1, 0, 0], cost=9))
    oracle = run.strategies["oracle"]
    assert (oracle.success.value, oracle.rate.value, oracle.mean_cost.value) == (0.75, 0.25, 3)


def test_a_router_is_measured_against_both_agents_and_against_a_lottery():
    run = results(*ALONE, routed("leash", {0, 1, 2}))
    assert rows(comparison_tables.against_strong(run))[0] == {
        "Strategy": "leash",
        "Change in success": -0.1,
        "Saving in model time": 0.63,
        "Gap recovered": 0.75,
        "Over random at the same rate": 0.9 - (0.6 + 0.3 * 0.4),
        "Over random at the same cost": 0.9 - (0.6 + 0.3 * 0.4),
    }


def test_a_comparison_uses_only_the_tasks_that_both_sides_finished():
    run = results([log("leash", 0, 1), log("leash", 1, error="Gone.")], logs("strong", [1, 0]))
    assert run.change(run.strategies["leash"], run.strong).value == 0


def test_the_area_is_that_under_the_curve_of_gap_recovered():
    run = results(*ALONE, routed("leash@0.2", {0, 1}), routed("leash@0.5", range(5)))
    [curve] = rows(comparison_tables.curves(run))
    assert curve["Area of gap recovered"] == 0.2 * 0.25 + 0.3 * 0.75 + 0.5
    assert curve["Share of strong's model time to match it"] == 0.55


def test_the_matching_cost_lies_between_the_budgets_on_either_side():
    points = logs("leash@0.2", [1, 0, 0, 0], cost=2), logs("leash@0.6", [1, 1, 1, 0], cost=6)
    run = results(logs("weak", [0] * 4), logs("strong", [1, 1, 0, 0], cost=10), *points)
    assert RouterMetrics.of(run).cost_to_match(run.sweeps["leash"]).value == pytest.approx(0.4)


def test_no_gap_is_recovered_where_the_strong_agent_is_not_ahead():
    run = results(logs("weak", [1, 1]), logs("strong", [1, 0]), logs("leash", [1, 0]))
    assert RouterMetrics.of(run).gap_recovered(run.strategies["leash"]) is None


def test_a_gate_that_only_knows_the_family_is_at_chance_within_one():
    weak, strong, leash = [], [], []
    for task in range(20):
        hard, family = task < 10, "hard" if task < 10 else "easy"
        passes = (task % 10 < 2) == hard
        weak.append(log("weak", task, passes, family=family))
        strong.append(log("strong", task, 1, family=family))
        leash.append(log("leash", task, hard or passes, family=family, escalated=hard, risk=hard))
    instances, families, within = rows(comparison_tables.views(results(weak, strong, leash)))
    assert (instances["Initial gate AUROC"], instances["Over random at the same rate"]) == (
        0.8,
        0.15,
    )
    assert (within["Initial gate AUROC"], within["Over random at the same rate"]) == (0.5, 0)
    assert families["Success"] == "not run"


def test_a_perfect_auroc_on_a_few_tasks_is_not_shown_as_certain():
    leash = [log("leash", task, risk=float(task < 4)) for task in range(10)]
    table = comparison_tables.views(results(*ALONE, leash))
    assert str(table.rows[0][table.columns.index("Initial gate AUROC")]) == "1.00"


def test_the_managers_ablation_does_not_stretch_the_plot():
    slow = [logs(name, [1] * 10, cost=500) for name in ("manager", "manager-escalation")]
    [plot] = plots(results(*ALONE, routed("leash", range(4)), *slow))
    assert [point.name for point in plot.points] == ["leash", "strong", "weak", "oracle"]


def test_one_unknown_price_makes_model_time_the_axis_and_is_never_free():
    priced = logs("strong", [1, 1], usd=0.5)
    assert results(priced, logs("leash", [1, 1], usd=0.1)).unit == "usd"
    run = results(priced, [log("leash", 0, usd=0.1), log("leash", 1)])
    assert run.unit == "seconds"
    assert [row["Cost a task"] for row in rows(comparison_tables.strategies(run))] == [
        "unknown",
        0.5,
    ]


def test_the_actual_rate_stands_beside_the_target_and_replays_are_marked():
    run = results(routed("leash", range(5), replayed=True), targets={"leash": 0.2})
    [row] = rows(comparison_tables.strategies(run))
    assert (row["Escalated"], row["Target"], row["Replayed"]) == (0.5, 0.2, 10)
    assert "Latency" not in row


def test_the_shadow_is_described_on_its_tasks_and_measured_against_withheld_alarms():
    asked = [log("leash", task, task < 3, withheld=False) for task in range(4)]
    withheld = [log("leash", task, task == 4, withheld=True) for task in range(4, 8)]
    others = logs("leash-no-shadow", [1] + [0] * 8), logs("strong", [1, 1] + [0] * 7)
    run = results(asked, withheld, [log("leash", 8)], *others)
    assert rows(breakdown_tables.shadow_subset(run)) == [
        {
            "Strategy": "leash",
            "Tasks": 4,
            "With the shadow": 0.75,
            "Without the shadow": 0.25,
            "Strong alone": 0.5,
            "Change from the shadow": 0.5,
        }
    ]
    effect = breakdown_tables.shadow_effect(run).rows[0][-1]
    assert effect.value == 0.5
    assert effect.low < 0 < effect.high


def test_cost_is_split_by_role_and_broken_attempts_are_shown_apart():
    retried = log("leash", 0, cost=7, error="Gone.") + log("leash", 0, cost=2)
    retried.insert(-1, bill("manager", 3))
    [row] = rows(breakdown_tables.cost_by_role(results([retried])))
    assert row == {"Strategy": "leash", "Weak": 2, "Manager": 3, "Total": 5, "Lost to errors": 7}


def test_giving_up_needing_a_person_and_unfamiliar_tasks_are_counted():
    episodes = [log("leash", 0, 0, ending="gave_up"), log("leash", 1, None, ending="needs_person")]
    [row] = rows(
        breakdown_tables.endings(results([*episodes, log("leash", 2, risk=0, unfamiliar=True)]))
    )
    assert (row["Gave up"], row["Needs a person"], row["Unjudged"], row["Unfamiliar"]) == (1,) * 4


def test_a_later_label_replaces_the_score():
    corrected = [*log("leash", 0, 0.0), events.Labelled(score=1, origin="person")]
    assert results([corrected]).strategies["leash"].success.value == 1


def test_a_handoff_with_no_gate_firing_is_counted_and_shown_by_its_own_cause():
    episodes = [log("leash", 0, risk=0.9, escalated=True), log("leash", 1, risk=0.1)]
    for task, reason in enumerate(("stuck", "stuck", "step limit", "weak model error"), 2):
        *weak, _ = log("leash", task, risk=0.1)
        handoff = events.HandedOver(
            step=1, to="strong", reason=reason, error=None if task < 5 else "It is down."
        )
        episodes.append([*weak, handoff, *log("strong", task)[2:]])
    run = results(episodes)
    assert rows(breakdown_tables.handoffs(run)) == [
        {
            "Strategy": "leash",
            "Handoffs": 5,
            "Initial gate": 1,
            "Step limit": 1,
            "Stuck": 2,
            "Weak model error": 1,
        }
    ]
    assert run.strategies["leash"].rate.value == pytest.approx(5 / 6)
    gated, _, stuck, *_ = (summary(outcome)["tags"] for outcome in run.episodes)
    assert (gated, stuck) == (["escalated"], ["escalated", "handed over: stuck"])
    assert "Handed to the strong agent: initial gate." in str(replay(EpisodeLog(episodes[0])))
    assert "agent with no gate firing: weak model error. It is down." in str(
        replay(EpisodeLog(episodes[-1]))
    )


def test_the_known_costs_of_a_strategy_never_pass_for_all_of_them():
    unknown = log("leash", 1)
    usage = unknown[2].usage.model_copy(update={"provider": "openai"})
    unknown[2] = unknown[2].model_copy(update={"usage": usage})
    run = results(logs("strong", [1, 1], usd=0.5), [log("leash", 0, usd=0.1), unknown])
    assert (run.unit, run.saving(run.strategies["leash"], run.strong)) == ("usd", None)


async def test_the_loops_own_handoff_from_a_stuck_agent_is_not_a_gates():
    weak, strong = scripted.Model('click "dead"'), scripted.Model('click "win"')
    record = await scripted.play(
        GatedStrategy(scripted.policy(recipe="value"), GateSettings(), "t"),
        weak=weak,
        strong=strong,
    )
    [row] = rows(breakdown_tables.handoffs(results([record.log])))
    assert (row["Handoffs"], row["Stuck"]) == (1, 1)


def test_the_viewer_says_when_the_shadow_did_not_look():
    skipped = [events.LookSkipped(step=0), events.LookSkipped(step=0, error="It is down.")]
    shown = str(replay(EpisodeLog([*log("leash", 0), *skipped])))
    assert "came too late" in shown and "stopped watching: It is down." in shown
