"""When `leash run` starts anew and when it resumes, and what any command does again."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from leash import LeashError
from leash.errors import EnvironmentBroken, RunCapReached
from tests import scripted

RUN = "run tasks.csv --strategy weak"


class Orders(scripted.Buttons):
    """Notes each task that it starts. One in `faults` raises that once its actions are done."""

    def __init__(self):
        super().__init__()
        self.started, self.faults = [], {}

    def open(self, task):
        self.started.append(task.id)
        return super().open(task)

    def take(self):
        started, self.started = self.started, []
        return "".join(started)


def write(ids, file="tasks.csv", day="today"):
    rows = "".join(f"{name},Do easy {name} {day}.,a.example,true\n" for name in ids)
    Path(file).write_text("id,instruction,url,prepare\n" + rows)


@pytest.fixture
def orders(world, monkeypatch):
    world.host = host = Orders()

    async def score(page):
        if fault := host.faults.pop(page.task.id, None):
            raise fault() if callable(fault) else fault
        return 1.0

    host.check = score
    world.tasks = None
    models = Path("leash.toml").read_text().split("[reference]")[0]
    Path("leash.toml").write_text(models + '[tasks]\nfile = "tasks.csv"\n')
    write("abc")
    return host


@pytest.fixture
def interrupt(orders, attempt):
    """Runs a command until the run's cap stops it, just after the task b has acted."""

    def run(line=RUN):
        orders.faults["b"] = RunCapReached("No more.")
        with pytest.raises(RunCapReached):
            attempt(line)
        assert orders.take() == "ab"

    return run


@pytest.mark.parametrize("line", [RUN, "run --strategy weak", f"{RUN} --retry"])
def test_a_run_that_reached_its_end_is_followed_by_a_new_one(orders, cli, line):
    assert cli(line)["run"] != cli(line)["run"]
    assert orders.take() == "abcabc"


def test_an_interrupted_run_is_resumed_and_then_retried(orders, interrupt, attempt):
    interrupt()
    resumed = attempt("run --strategy weak")
    assert orders.take() == "c" and f"--out {resumed['run']} --retry" in resumed["notes"]
    assert attempt(f"{RUN} --retry")["run"] == resumed["run"] and orders.take() == "b"
    assert attempt(RUN)["run"] != resumed["run"] and orders.take() == "abc"


def test_a_killed_run_is_resumed(orders, attempt):
    def snapshot():
        shutil.copytree("runs", "at-the-kill")
        return EnvironmentBroken("Gone.")

    orders.faults["b"] = snapshot
    first = attempt(RUN)
    shutil.rmtree("runs")
    Path("at-the-kill").rename("runs")
    assert attempt(RUN)["run"] == first["run"] and orders.take() == "abc" + "c"


def test_an_error_does_not_keep_the_next_run_from_its_work(orders, attempt):
    orders.faults["b"] = EnvironmentBroken("Gone.")
    assert "does all 3 tasks anew" in attempt(RUN)["notes"]
    attempt(RUN)
    assert orders.take() == "abcabc"


def test_another_file_neither_joins_an_interrupted_run_nor_hides_it(orders, interrupt, attempt):
    interrupt()
    write("ax", "other.csv")
    attempt("run other.csv --strategy weak")
    attempt(RUN)
    assert orders.take() == "ax" + "c"


def test_an_edited_file_resumes_unless_all_its_tasks_are_new(orders, interrupt, attempt):
    interrupt()
    write("dabc")
    attempt(RUN)
    assert orders.take() == "dc"
    write("abc")
    interrupt()
    write("abc", day="tomorrow")
    attempt(RUN)
    assert orders.take() == "abc"


def test_a_run_with_out_replaces_one_that_cannot_be_resumed(orders, interrupt, cli):
    interrupt()
    with Path("leash.toml").open("a") as config:
        config.write("[episode]\nweak_steps = 9\n")
    with pytest.raises(LeashError, match="give another --out"):
        cli(RUN)
    cli(f"{RUN} --out elsewhere")
    assert cli(RUN)["run"] != "elsewhere" and orders.take() == "abcabc"


def test_the_same_tasks_are_not_run_twice_at_once(orders, attempt):
    said = []

    def second_process():
        command = [sys.executable, "-c", "from leash.cli import main; main()", *RUN.split()]
        said.append(subprocess.run(command, capture_output=True, text=True).stderr)
        return EnvironmentBroken("Gone.")

    orders.faults["b"] = second_process
    attempt(RUN)
    assert "Another leash process is running these tasks" in said[0]


def test_the_folder_of_an_earlier_release_is_resumed_only_if_unfinished(orders, interrupt, attempt):
    interrupt(f"{RUN} --out runs/run")
    assert attempt(f"{RUN} --retry")["run"] == "runs/run" and orders.take() == "cb"
    shutil.rmtree("runs/.last")
    assert attempt(RUN)["run"] != "runs/run" and orders.take() == "abc"


@pytest.mark.parametrize("line", ["collect --strong 0", "eval --strategy weak", f"{RUN} --out x"])
def test_no_command_repeats_actions_unless_told_to_even_with_prepare(
    orders, interrupt, attempt, line
):
    interrupt(line)
    assert "--retry" in attempt(line)["notes"] and orders.take() == "c"
    assert attempt(f"{line} --retry")["strategies"]["weak"]["errors"] == 0
    assert orders.take() == "b"
