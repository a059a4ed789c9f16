"""What "match" promises, and what a fit says that it saves."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.recipes import Recording
from leash import LeashError, fit
from leash.core.fitting.training_data import why_no_fit
from leash.core.saving import predict_saving
from tests.core.banks import bank_of, escalations, state, tasks


def priced(count, seed=0, weak_cost=0.02, **options):
    made = tasks(count, seed, **{"query": 8, "action": 8, "strong": True} | options)
    return [t | {"strong_cost": 1, "weak_costs": [weak_cost] * len(t["steps"])} for t in made]


def saving(made, budget="match", unit="usd"):
    bank = bank_of(made)
    bank.unit = unit
    return predict_saving(fit(bank, budget))


def test_agreement_in_every_run_gives_the_exact_binomial_interval():
    gap = fit(bank_of(priced(50)), 0.9).forecast.gap
    unseen = 1 - 0.025 ** (1 / 50)
    assert (gap.value, gap.low, gap.high) == pytest.approx((0, -unseen, unseen))


@pytest.mark.parametrize(("count", "enough"), [(58, False), (59, True)])
def test_a_flawless_bank_needs_as_many_tasks_as_the_exact_test(count, enough):
    assert (0.95**count <= 0.05) == enough
    assert (fit(bank_of(priced(count)), "match").budget < 1) == enough


def test_repeats_of_a_few_tasks_do_not_pass_for_a_large_bank():
    assert fit(bank_of(priced(30) * 5), "match").budget == 1


@pytest.mark.parametrize("strong", [0.5, 1])
def test_small_recorded_banks_seldom_lose_five_points(real_data, strong):
    recording, gaps = Recording(real_data / "miniwob" / "smollm2_135m.npz"), []
    for seed in range(30):
        order = np.random.default_rng(seed).permutation(recording.episodes)
        policy = fit(recording.bank(order[:50], strong, handoffs=0))
        if policy.forecast.gap:
            policy = policy.with_budget("match")
            passed = [recording.play(policy, episode)[1] for episode in order[50:]]
            gaps.append(np.mean(passed - recording.strong_passed[order[50:]]))
    assert len(gaps) > 20 and np.mean(np.less(gaps, -0.05)) <= 0.05


def test_a_policy_that_hands_over_everything_starts_no_task_on_the_weak_agent():
    policy, strange = fit(bank_of(priced(40)), "match"), priced(50, 1)
    assert policy.budget == 1 and policy.forecast.cost_share.high == 1
    for task in strange:
        task["query"][-1] += 12
        decision = policy.start().route(task["query"])
        assert decision.unfamiliar and decision.fired


def test_matching_takes_no_risk_for_a_saving_too_small_to_count():
    policy = fit(bank_of(priced(200, weak_cost=0.4)), "match")
    safe = [point for point in policy.calibration.match_frontier if point.gap.value == 0]
    assert 0.95 < min(point.cost_share.value for point in safe) < 1 and policy.budget == 1


def test_a_saving_is_stated_in_the_banks_unit():
    for unit, measure in (("usd", "money"), ("s", "model time")):
        saves, summary = saving(priced(120), unit=unit)
        assert saves == "yes" and summary.startswith("leash is predicted to save 6")
        assert f"in {measure} against" in summary


@pytest.mark.parametrize(
    ("made", "budget", "saves", "words"),
    [
        (priced(50), "match", "unknown", "50 tasks is too small"),
        (priced(50)[:25] + tasks(25, 1), "match", "unknown", "with the strong model on all"),
        (tasks(100), 0.3, "unknown", "leash collect --strong 1"),
        (tasks(120, query=8, strong=True), "match", "unknown", "a price under [prices]"),
        (priced(120, weak_cost=1), "match", "no", "even with the fewest handoffs"),
        (priced(120), 1, "no", "at this budget"),
        (tasks(100, failing=0.9), 0.3, "no", "more capable weak model"),
        (
            [task | {"strong_passed": True} for task in priced(300, query=0, action=0)],
            "match",
            "no",
            "too few tasks that the weak model can keep",
        ),
    ],
)
def test_without_a_saving_the_summary_gives_the_cause(made, budget, saves, words):
    found = saving(made, budget)
    assert found.saves == saves and words in found.summary


@pytest.mark.parametrize("count", [50, 150])
def test_a_weak_model_that_nearly_always_fails_is_blamed_and_not_the_bank(count):
    made = priced(count - 5, failing=1) + priced(5, 1, failing=0)
    saves, summary = saving([task | {"strong_passed": True} for task in made])
    assert saves == "no" and f"failed {count - 5} of {count} runs" in summary


def test_a_refusal_says_first_that_such_a_weak_model_saves_nothing():
    with pytest.raises(LeashError, match=r"^leash would save next to nothing.*0 passed and 60"):
        fit(bank_of(tasks(60, failing=1)))
    assert why_no_fit(4, 6).endswith("Add easier tasks.")
    assert why_no_fit(60, 4).endswith("Add harder tasks.")
    assert why_no_fit(5, 5) is None


def stalling(count, seed=0):
    """A fifth of the episodes stall. They fail unforeseen, and the strong agent solves them."""
    stalls = priced(count // 5, seed + 100, failing=0)
    stalled = {"passed": False, "strong_passed": True, "stalled": True}
    return priced(count - len(stalls), seed) + [task | stalled for task in stalls]


@pytest.fixture(scope="module")
def with_stalls():
    return fit(bank_of(stalling(400)))


@pytest.mark.parametrize("budget", [0.3, 0.45])
def test_the_gates_spend_only_what_stalls_leave_of_a_rate(with_stalls, budget):
    new = stalling(1000, 1)
    handed = escalations(with_stalls.with_budget(budget), new) | ["stalled" in t for t in new]
    assert handed.mean() == pytest.approx(budget, abs=0.05)


def test_stalls_are_forecast_as_paid_handoffs_that_may_rescue_nothing(with_stalls):
    made, policy = stalling(400), with_stalls.with_budget(0.1)
    forecast, weak = policy.forecast, np.mean([task["passed"] for task in made])
    assert not escalations(policy, made).any() and forecast.rate == pytest.approx(0.2)
    assert forecast.cost.value == pytest.approx(np.mean([sum(t["weak_costs"]) for t in made]) + 0.2)
    assert forecast.success.value == pytest.approx(weak)
    assert forecast.success.high > weak + 0.2


def test_a_handoff_after_a_stall_costs_what_the_strong_agents_failures_do():
    made = [t | {"strong_cost": 1 if t["strong_passed"] else 3} for t in stalling(100)]
    weak = np.mean([sum(task["weak_costs"]) for task in made])
    assert fit(bank_of(made), 0).forecast.cost.value == pytest.approx(weak + 0.2 * 3)


def test_a_cost_budget_pays_for_stalls_first(with_stalls):
    with pytest.raises(LeashError, match=r"Allow 0\.2"):
        with_stalls.with_budget(cost=0.15)
    new, policy = stalling(1000, 1), with_stalls.with_budget(cost=0.4)
    assert 0.3 < (escalations(policy, new) | ["stalled" in task for task in new]).mean() < 0.4


def test_stalls_survive_saving(with_stalls, tmp_path):
    bank = bank_of(stalling(20))
    bank.save(tmp_path / "bank")
    assert [episode.stalled for episode in bank.load(tmp_path / "bank")] == [False] * 16 + [
        True
    ] * 4
    with_stalls.save(tmp_path / "policy")
    assert with_stalls.load(tmp_path / "policy").calibration.thresholds(
        0.3
    ) == with_stalls.calibration.thresholds(0.3)


def test_a_bank_in_which_every_run_stalls_hands_over_every_task():
    made = [task | {"stalled": True, "strong_passed": True} for task in priced(80)]
    policy = fit(bank_of(made), 0.3)
    assert policy.forecast.rate == 1 and policy.with_budget("match").budget == 1
    assert predict_saving(policy).saves == "no"


def test_the_papers_recipe_ignores_stalls():
    made = stalling(100)
    banks = bank_of(made), bank_of([task | {"stalled": False} for task in made])
    marked, plain = (fit(bank, recipe="paper") for bank in banks)
    assert marked.frontier == plain.frontier and marked.calibration.thresholds(
        0.3
    ) == plain.calibration.thresholds(0.3)


def test_a_matched_policy_keeps_its_rate_when_asked_to_match_again():
    saved = replace(fit(bank_of(priced(100)), "match"), budget=0.11)
    assert saved.with_budget("match").budget == 0.11


def test_a_stall_is_handed_over_and_forecast_unless_the_strong_agent_would_fail_too():
    made = [task | {"stalled": not task["passed"]} for task in tasks(400, action=5, strong=True)]
    policy = fit(bank_of(made), 0)

    def after_a_stall_at(ht, **how):
        gate = policy.start()
        assert not gate.step(ht).fired
        return gate.escalate(**how).fired

    assert after_a_stall_at(state(5, 0)) and not after_a_stall_at(state(5, 6))
    assert after_a_stall_at(state(5, 6), broken=True)
    rescuable = np.mean([task["stalled"] and task["strong_passed"] for task in made])
    assert rescuable <= policy.forecast.rate < 1.5 * rescuable
