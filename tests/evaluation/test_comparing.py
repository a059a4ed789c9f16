"""What `leash eval` refuses, warns of and leaves behind."""

from pathlib import Path
from types import SimpleNamespace

import pytest

import leash
from leash import LeashError
from leash.runs import Run
from tests.cli.test_commands import configure
from tests.world import tasks as world_tasks


def test_every_format_follows_the_latest_evaluation(fitted, cli):
    cli("eval --strategy weak")
    cli("report runs/eval")
    cli("eval --strategy strong")
    assert "| strong |" in Path("runs/eval/report.md").read_text()
    assert '"strong"' in Path("runs/eval/report/strategies.csv").read_text()


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        ("eval", "runs/collect"),
        ("eval --strategy weak", "elsewhere"),
        ("run --strategy weak", "elsewhere"),
        ("run --strategy random", "runs/collect"),
    ],
)
def test_evaluation_episodes_stay_out_of_a_reference_run(world, cli, command, folder):
    cli(f"collect --strong 0 --out {folder}")
    with pytest.raises(LeashError, match="is for reference tasks"):
        cli(f"{command} --out {folder}")
    assert len(leash.bank_from_runs(folder)) == 60


def test_a_reference_run_is_also_known_by_its_place_and_after_its_tasks_have_changed(world, cli):
    with pytest.raises(LeashError, match="is for reference tasks"):
        cli(f"eval --strategy weak --out {Path('runs/collect').resolve()}")
    cli("collect --strong 0 --out elsewhere")
    cli("fit elsewhere")
    configure("10, 11, 12, 13, 14, 15, 16, 17, 18, 19", "30")
    with pytest.raises(LeashError, match="is for reference tasks"):
        cli("eval --out elsewhere")


def test_baselines_that_learn_from_other_tasks_than_leash_are_pointed_out(fitted, cli, caplog):
    cli("eval --strategy repeats")
    assert not caplog.text
    configure("seeds = [10,", "seeds = [9, 10,")
    cli("collect")
    cli("eval --strategy repeats --out second")
    assert "fitted on 60 tasks, and the baselines learn from 66" in caplog.text


def test_a_rate_at_which_baselines_cannot_differ_is_pointed_out(fitted, cli, caplog):
    cli("fit --budget 0")
    cli("eval --strategy weak --strategy repeats@0.3")
    assert not caplog.text
    cli("eval --strategy repeats")
    assert "hands over 0% of tasks" in caplog.text


def test_a_mistyped_strategy_beside_all_is_refused_before_any_episode(fitted, cli):
    with pytest.raises(LeashError, match="Did you mean 'repeats'"):
        cli("eval --all --strategy repaets@0.2")
    assert not list(Run("runs/eval").records())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("oracle", "There is no strategy 'oracle'"),
        ("random@0.3", "no budget or policy to vary"),
        ("weak/new-families", "no budget or policy to vary"),
        ("leash@2", "a share from 0 to 1"),
    ],
)
def test_a_name_that_cannot_be_run_is_refused(world, cli, name, message):
    with pytest.raises(LeashError, match=message):
        cli(f"eval --strategy {name}")


def test_a_run_of_an_earlier_policy_is_refused_before_any_episode(fitted, cli):
    cli("eval --strategy leash")
    cli("fit --budget 0.1")
    with pytest.raises(LeashError, match="policy was"):
        cli("eval")
    assert {record.strategy for record in Run("runs/eval").records()} == {"leash"}


def test_the_family_that_cannot_be_held_out_is_named(world, cli):
    world.weak.wins = {"easy", "hard"}
    cli("collect --strong 0")
    cli("fit")
    with pytest.raises(LeashError, match="without 'doomed3'"):
        cli("eval --strategy leash/new-families")


def test_the_lottery_at_leashs_cost_costs_about_as_much(fitted, cli):
    costs = cli("eval --strategy random-cost")["strategies"]
    one_task = costs["strong"]["model_s"] / 18
    assert costs["random-cost"]["model_s"] == pytest.approx(costs["leash"]["model_s"], abs=one_task)


def test_tasks_that_repeat_a_reference_prompt_under_another_id_are_counted(fitted, cli):
    assert cli("eval --strategy weak --out apart")["overlap"] == {"tasks": 18, "repeated": []}
    *new, last = world_tasks(SimpleNamespace(seeds=[0]))
    again = last.model_copy(update={"instruction": "Do hard task 5-10."})
    fitted.tasks = lambda _: [*new, again]
    assert cli("eval --strategy weak")["overlap"] == {"tasks": 6, "repeated": ["hard5-0"]}
    note = "1 of 6 tasks repeat a reference prompt exactly"
    assert note in fitted.invoke("eval --strategy weak").stdout
    assert note in Path("runs/eval/report.md").read_text()
