"""What `collect` and `eval` pay for, and what they say first."""

from pathlib import Path

import pytest

from leash import LeashError
from leash.runs import Run
from tests.cli.test_commands import configure
from tests.world import tasks


@pytest.fixture
def at_a_terminal(world, monkeypatch):
    monkeypatch.setattr("leash.cli.session.has_terminal", lambda: True)
    return world.invoke


def test_nothing_is_paid_once_no_fit_is_possible(paid, cli):
    paid.weak.wins = set()
    with pytest.raises(LeashError, match=r"0 passed and 60 failed.*easier tasks.*larger weak"):
        cli("collect --strong 1")
    assert paid.strong.requests == 0


@pytest.mark.parametrize(("unjudged", "pays"), [(4, False), (5, True)])
def test_unjudged_episodes_may_yet_make_a_fit_possible(paid, cli, unjudged, pays):
    async def score(page):
        return None if page.task.id in {f"easy0-{10 + n}" for n in range(unjudged)} else 0.0

    paid.host.check = score
    if pays:
        cli("collect --strong 0.1")
    else:
        with pytest.raises(LeashError, match="4 unjudged"):
            cli("collect --strong 0.1")
    assert bool(paid.strong.requests) == pays


def test_the_estimate_comes_from_the_strong_models_first_episodes(paid, at_a_terminal):
    declined = at_a_terminal("collect --strong 1", "n\n")
    assert declined.exit_code == 1 and paid.strong.requests == 3 * 3
    # 57 tasks and 30 handoffs are left, at 3 cents each.
    assert "87 more episodes to run: about $2.61" in declined.stderr
    assert at_a_terminal("collect --strong 1", "n\n").exit_code == 1
    assert paid.strong.requests == 3 * 3
    assert at_a_terminal("collect --strong 1", "y\n").exit_code == 0
    assert paid.strong.requests == 60 * 3 + 30 * 2
    assert "Go on?" not in at_a_terminal("collect --strong 1", "").stderr


def test_an_unknown_cost_is_asked_about_too(paid, at_a_terminal):
    with Path("leash.toml").open("a") as config:
        config.write("[caps]\nepisode_usd = 0.015\n")
    declined = at_a_terminal("collect --strong 1", "n\n")
    assert "no estimate, since its first episodes broke" in declined.stderr
    assert "episode_usd" in declined.stderr and paid.strong.requests == 3


def test_a_free_model_needs_no_confirmation(paid, at_a_terminal):
    configure("input = 100", "input = 0")
    assert at_a_terminal("collect --strong 0.2", "n\n").exit_code == 0


@pytest.fixture
def with_policy(paid, cli):
    cli("collect --strong 0")
    cli("fit --budget 1")
    return paid


def test_a_policy_that_hands_over_every_task_is_not_paid_for_again(with_policy, cli):
    found = cli("eval")
    assert found["copies"] == {"leash": "strong", "random": "strong"}
    assert with_policy.strong.requests == 18 * 3
    strong, ours = (found["strategies"][name] for name in ("strong", "leash"))
    assert ours == strong | {"spent_usd": 0} and strong["spent_usd"] == pytest.approx(0.54)
    assert all(bill.replayed for r in Run("runs/eval").records("leash") for bill in r.bills)
    logs = [record.log for record in Run("runs/eval").records()]
    assert "leash acts as strong does" in with_policy.invoke("eval").stdout
    assert [record.log for record in Run("runs/eval").records()] == logs


@pytest.mark.parametrize(
    ("name", "original"),
    [
        ("leash@1", "strong"),
        ("step-count@1", "strong"),
        ("paper-no-shadow@1", "strong"),
        ("paper@0", "weak"),
        ("leash@0.4", "leash"),
        ("paper@1", None),
        ("leash@0", None),
        ("leash@0.5", None),
        ("leash@1 --live", None),
    ],
)
def test_only_a_strategy_that_would_act_the_same_is_a_copy(with_policy, cli, name, original):
    cli("fit --budget 0.4")
    found = cli(f"eval --strategy {name}")
    assert found["copies"] == ({name: original} if original else {})


def test_a_lottery_that_draws_no_task_is_the_weak_agent(with_policy, cli):
    cli("fit --budget 0")
    assert cli("eval")["copies"] == {"random": "weak"}


def test_a_copy_follows_its_original_from_an_error_to_its_end(with_policy, attempt):
    with_policy.tasks = lambda settings: tasks(settings)[:4]
    with Path("leash.toml").open("a") as config:
        config.write("[caps]\nepisode_usd = 0.015\n")
    assert attempt("eval --strategy leash")["strategies"]["leash"]["errors"] == 4
    configure("0.015", "1")
    assert attempt("eval --strategy leash")["strategies"]["leash"]["errors"] == 0
    assert with_policy.strong.requests == 4 * (1 + 3)
