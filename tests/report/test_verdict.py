import pytest

from leash.report.verdict import judge
from tests.report.made_up import log, logs, results


def solving(name, share, cost, tasks=200, **same):
    return logs(name, [float(task < share * tasks) for task in range(tasks)], cost=cost, **same)


STRONG, WEAK = solving("strong", 0.8, 10), solving("weak", 0.5, 1)


@pytest.mark.parametrize(
    ("share", "cost", "finding", "words"),
    [
        (0.8, 4, "pays", "60% less than the strong agent alone, 4.00 s a task against 10.0 s."),
        (0.8, 4, "pays", "within 5 points of the strong agent's"),
        (0.9, 4, "pays", "above the strong agent's"),
        (0.7, 4, "trade_off", "against 10.0 s, but it solves fewer tasks."),
        (0.9, 12, "trade_off", "solves more than the strong agent, at a higher cost"),
        (0.8, 12, "does_not_pay", "saves no model time (no money was charged): it takes 20% more"),
        (0.5, 4, "does_not_pay", "weak agent alone"),
        (0.6, 9, "does_not_pay", "random routing does better"),
        (0.7, 10, "does_not_pay", "leash saves nothing"),
        (0.8, 10, "does_not_pay", "leash saves nothing"),
        (0.9, 10, "pays", "leash saves nothing"),
    ],
)
def test_the_verdict_follows_the_evidence(share, cost, finding, words):
    verdict = judge(results(STRONG, WEAK, solving("leash", share, cost)))
    assert verdict.finding == finding
    assert words in str(verdict)


def test_equal_success_on_forty_tasks_is_not_yet_proof():
    verdict = judge(results(solving("strong", 0.8, 10, 40), solving("leash", 0.8, 4, 40)))
    assert verdict.finding == "cannot_tell"
    assert "about 150 distinct prompts" in verdict.detail


def test_a_gate_that_never_fires_gets_no_credit_for_a_quicker_machine():
    verdict = judge(results(STRONG, solving("weak", 0.8, 1.1), solving("leash", 0.8, 1)))
    assert "the weak agent alone does about as well" in verdict.detail
    assert "handed over no task" in str(verdict)


def test_many_runs_of_one_prompt_are_too_few():
    strategies = solving("strong", 1, 10, prompt="Same."), solving("leash", 1, 4, prompt="Same.")
    assert judge(results(*strategies)).headline.startswith("Too few tasks")


def test_errors_cannot_make_leash_look_good():
    broken = [log("leash", task, error="Gone.") for task in range(40)]
    verdict = judge(results(STRONG, broken + solving("leash", 0.8, 4)[40:]))
    assert verdict.finding == "cannot_tell"
    assert "40 episodes ended in an error" in str(verdict)


def test_the_budget_to_choose_is_the_cheapest_that_keeps_success():
    points = {0.1: (0.6, 2), 0.4: (0.8, 5), 0.7: (0.8, 8)}
    sweep = [solving(f"leash@{budget}", *point) for budget, point in points.items()]
    assert judge(results(STRONG, *sweep)).budget == 0.4
    assert judge(results(STRONG, sweep[0])).budget is None


def test_the_verdict_owns_up_to_what_qualifies_it():
    leash = solving("leash", 0.8, 4, escalated=True, replayed=True)
    leash[-1] = log("leash", 199, 0, ending="gave_up")
    unseen = solving("leash/new-families", 0.6, 5)
    caveats = " ".join(judge(results(STRONG, leash, unseen, targets={"leash": 0.2})).caveats)
    for words in (
        "not fitted on: saving 50.0%",
        "target of 20%",
        "gave up on 1 task",
        "199 of 600",
    ):
        assert words in caveats


@pytest.mark.parametrize(
    ("episodes", "headline"),
    [
        ([], "This run has no episodes yet"),
        (WEAK, "weak scored 50.0% on 200 tasks"),
        (WEAK + STRONG, "weak scored 50.0% and strong 80.0%; a perfect router would score 80.0%"),
        (logs("mine", [None, None]), "mine finished 2 tasks, none judged"),
        (logs("leash", [0], error="Gone."), "Every episode of leash ended in an error"),
    ],
)
def test_a_run_with_nothing_to_compare_says_what_it_has(episodes, headline):
    verdict = judge(results(episodes))
    assert (verdict.finding, verdict.headline) == ("no_comparison", headline)


def test_a_saving_within_the_noise_is_not_claimed():
    leash = [log("leash", task, float(task < 160), cost=(5, 14.8)[task % 2]) for task in range(200)]
    verdict = judge(results(STRONG, leash))
    assert verdict.finding == "cannot_tell"
    assert verdict.headline.startswith("This sample cannot tell whether leash saves")


@pytest.mark.parametrize(("usd", "replayed"), [(0.5, True), (0.49, False)])
@pytest.mark.parametrize("tasks", [4, 200])
def test_a_policy_that_hands_over_everything_saves_nothing(tasks, usd, replayed):
    leash = solving("leash", 0.8, 1, tasks, usd=usd, escalated=True, replayed=replayed)
    verdict = judge(results(solving("strong", 0.8, 1, tasks, usd=0.5), leash, targets={"leash": 1}))
    assert verdict.headline.startswith("leash saves nothing")
    assert (verdict.finding, verdict.budget) == ("does_not_pay", None)


def after_weak(name, cost):
    """On a site that remembers, the tasks that the weak agent solved are errors ever after."""
    return [
        log(name, task, 1, cost=cost, error="It passed at once." if task < 100 else None)
        for task in range(200)
    ]


@pytest.mark.parametrize("routed", [after_weak("leash", 4), after_weak("leash", 11), []])
def test_no_conclusion_is_drawn_from_the_tasks_that_many_errors_left(routed):
    verdict = judge(results(WEAK, after_weak("strong", 10), routed))
    assert verdict.headline.endswith("saves money: they removed 100 of 200 paired tasks")
    assert (verdict.finding, verdict.saving, verdict.change) == ("cannot_tell", None, None)
    assert "%" not in str(verdict) and "random" not in str(verdict)


def test_a_few_errors_leave_the_verdict_standing():
    strong = [log("strong", task, error="Gone.") for task in range(10)] + STRONG[10:]
    assert judge(results(strong, solving("leash", 0.8, 4))).finding == "pays"


def test_the_saving_is_stated_even_where_no_task_was_judged():
    strategies = logs("strong", [None] * 20, usd=0.5), logs("leash", [None] * 20, usd=0.1)
    assert judge(results(*strategies)).headline.startswith("leash saves money: it costs 80% less")
