from dataclasses import replace

import numpy as np
import pytest

from benchmarks.recipes import Recording
from leash import LeashError, fit
from tests.core.banks import bank_of, escalations, state, success, tasks


def priced(count, seed):
    """The strong agent costs 1, or 9 where feature 2 is positive."""
    made = tasks(count, seed, query=4, action=4, strong=True)
    for task in made:
        costly = task["query"][2] > 0
        task["query"][2] = task["steps"][:, 2] = 2.0 * costly
        task |= {"strong_cost": 1 + 8 * costly, "weak_costs": [0.05] * len(task["steps"])}
    return made


@pytest.fixture(scope="module")
def policy():
    return fit(bank_of(priced(400, 0)))


@pytest.mark.parametrize(
    "recorded",
    [lambda i, task: True, lambda i, task: i % 3 == 0, lambda i, task: not task["passed"]],
    ids=["all", "a third", "failures only"],
)
def test_strong_outcomes_steer_the_budget_away_from_lost_causes(recorded):
    made, new = tasks(300, strong=True), tasks(400, 1, strong=True)
    bank = bank_of(t if recorded(i, t) else t | {"strong_passed": None} for i, t in enumerate(made))
    assert success(fit(bank, 0.2), new) > success(fit(bank, 0.2, recipe="paper"), new) + 0.05


def test_strong_outcomes_beat_the_paper_by_five_points_on_recorded_runs(real_data):
    recording, lead = Recording(real_data / "miniwob" / "smollm2_135m.npz"), 0
    for train, test in recording.splits("prompts", repeats=1):
        bank = recording.bank(train, costs=False, handoffs=0, signals=False)
        for recipe, sign in (("value", 1), ("paper", -1)):
            fitted = fit(bank, 0.2, recipe=recipe)
            lead += sign * sum(recording.play(fitted, episode)[1] for episode in test)
    assert lead / len(recording.episodes) >= 0.05


def test_without_strong_outcomes_the_score_is_the_risk_and_nothing_is_predicted():
    policy = fit(bank_of(tasks(100)))
    gate = policy.start()
    assert gate.step(state(2)).score == pytest.approx(gate.shadow(state(2)).score)
    assert policy.forecast.success is None and not gate.step(state(9, 9)).hopeless


def test_an_unfamiliar_task_is_judged_by_risk_alone(policy):
    lost_cause, familiar, strange = state(4, 5), policy.start(), policy.start()
    assert strange.route(np.full(16, 30)).unfamiliar
    assert strange.step(lost_cause).score > familiar.step(lost_cause).score + 0.3


def test_a_task_that_both_agents_fail_is_called_hopeless(policy):
    hopeless = [policy.start().step(h).hopeless for h in (state(4, 5), state(4), state(0))]
    assert hopeless == [True, False, False]


def test_a_cost_budget_is_kept_and_buys_the_cheap_rescues_first(policy):
    tuned, new = policy.with_budget(cost=0.45), priced(800, 1)
    handed, costs = escalations(tuned, new), np.array([task["strong_cost"] for task in new])
    assert tuned.forecast.cost.value <= 0.45
    assert 0.2 < (handed * costs).mean() < 0.5
    assert handed[costs == 1].mean() > 5 * handed[costs == 9].mean()
    with pytest.raises(LeashError, match=r"Allow 0\.1"):
        policy.with_budget(cost=0.01)


def test_matching_reaches_the_strong_agent_for_less_and_as_predicted(policy):
    tuned, new = policy.with_budget("match"), priced(800, 1)
    reached, forecast = success(tuned, new), tuned.forecast
    assert reached >= np.mean([task["strong_passed"] for task in new]) - 0.015
    assert forecast.success.low < reached < forecast.success.high
    assert forecast.cost_share.high < 0.6


def test_matching_judges_an_unfamiliar_task_by_its_risk_alone(policy):
    matching, made = policy.with_budget("match"), priced(100, 1)
    for task in made:
        task["query"][-1] += 12
    decisions = [matching.start().route(task["query"]) for task in made]
    assert all(decision.unfamiliar and decision.threshold == 0.3 for decision in decisions)
    failed = np.array([not task["passed"] for task in made])
    assert escalations(replace(matching, budget=0.1), made)[failed].mean() > 0.9
    gates_only = replace(matching, escalate_unfamiliar=False)
    assert escalations(replace(gates_only, budget=0.1), made)[failed].mean() < 0.6
    assert matching.forecast.cost.value > gates_only.forecast.cost.value
    assert not matching.with_budget(0.3).escalate_unfamiliar
    assert not matching.with_budget(cost=0.45).escalate_unfamiliar


def test_only_the_calibration_that_matching_follows_has_a_second_frontier(policy):
    assert [name for name, each in policy.calibrations.items() if each.match_frontier] == ["cost"]
    unpriced = fit(bank_of(tasks(200, query=4, strong=True)), "match")
    assert unpriced.escalate_unfamiliar and len(unpriced.frontier) == 101


def test_the_frontier_runs_from_the_weak_agent_alone_to_the_strong_one_alone(policy):
    made, (first, *_, last) = priced(400, 0), policy.frontier
    assert first.success.value == pytest.approx(np.mean([t["passed"] for t in made]))
    assert first.cost.value == pytest.approx(np.mean([sum(t["weak_costs"]) for t in made]))
    assert last.success.value == pytest.approx(np.mean([t["strong_passed"] for t in made]))
    assert (last.gap.value, last.cost_share.value) == (0, 1)


def test_a_sample_of_strong_outcomes_predicts_with_wider_intervals(policy):
    made, unknown = priced(400, 0), {"strong_passed": None, "strong_cost": None}
    sampled = fit(bank_of(made[:100] + [task | unknown for task in made[100:]]))
    whole, part = policy.frontier[-1].success, sampled.frontier[-1].success
    assert part.low < whole.low and whole.high < part.high


@pytest.mark.parametrize("late_rescues", [True, False])
def test_handoffs_teach_whether_a_late_one_is_worth_anything(late_rescues):
    made = tasks(200, strong=True)
    for task in made:
        passed = task["passed"] or (late_rescues and task["strong_passed"])
        task["handoffs"] = dict.fromkeys(range(1, len(task["steps"])), (passed, None))
    gate = fit(bank_of(made)).start()
    first, *_, fourth = (gate.step(state(3)).score for _ in range(4))
    assert fourth > 0.7 * first if late_rescues else fourth < 0.1 * first


def with_signal(name, count, seed, telling):
    made, random = tasks(count, seed, query=0, action=0.7), np.random.default_rng(seed)
    for task in made:
        values = random.poisson(0.3 + 4 * (telling and not task["passed"]), len(task["steps"]))
        task[name] = values if name == "repeats" else random.random(len(values)) - values - 1
    return made


@pytest.mark.parametrize("name", ["logprobs", "repeats"])
def test_a_free_signal_is_used_if_it_tells_and_left_out_if_not(name):
    new = with_signal(name, 300, 1, telling=True)
    handed = escalations(fit(bank_of(with_signal(name, 200, 0, telling=True))), new)
    assert np.array([task["passed"] for task in new])[handed].mean() < 0.08
    assert not fit(bank_of(with_signal(name, 200, 0, telling=False))).calibration.step_scorer.slopes


def test_a_policy_that_uses_logprobs_keeps_its_budget_without_them():
    policy = fit(bank_of(with_signal("logprobs", 600, 0, telling=True)), 0.3)
    assert "logprob" in policy.calibration.step_scorer.slopes
    handed = escalations(policy, tasks(800, 1, query=0, action=0.7))
    assert handed.mean() == pytest.approx(0.3, abs=0.05)
