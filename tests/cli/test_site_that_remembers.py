"""`collect` and `eval` in Chromium, on a shop that keeps a cancelled order cancelled."""

from pathlib import Path
from urllib.parse import urlsplit

import pytest

import leash
from leash.runs import Run
from tests.envs.rig import Site, needs_chromium
from tests.world import PAID

pytestmark = needs_chromium

PREPARE = "rm -f cancelled/$LEASH_TASK"
FILES = """
[reference]
file = "reference.csv"
[tasks]
file = "tasks.csv"
[environment]
screenshots = false
[episode]
weak_steps = 3
[prices.strong]
input = 100
output = 0
"""


@pytest.fixture
def shop(paid):
    """The weak agent cancels the easy orders, and the strong agent all of them."""
    site, cancelled = Site(), Path("cancelled").absolute()
    cancelled.mkdir()

    def order(request):
        name = urlsplit(request.path).query
        shown = "Cancelled" if (cancelled / name).exists() else f"<a href=/cancel?{name}>Cancel</a>"
        return 200, {}, shown

    def cancel(request):
        (cancelled / urlsplit(request.path).query).touch()
        return order(request)

    def play(agent):
        def generate(prompt, *, high_effort=False):
            log = prompt.messages[-1].parts[0]
            able = any(f"Do {kind}" in log for kind in agent.wins)
            acts = able and "Cancelled" not in log
            return agent.feed(prompt, ' click "Cancel"\n' if acts else " done\n")

        agent.generate = generate

    def write(file, easy, hard, prepare="", start="order"):
        names = [
            f"{kind}-{file}{n}"
            for kind, count in (("easy", easy), ("hard", hard))
            for n in range(count)
        ]
        rows = [f"{n},Do {n}.,{site.url}/{start}?{n},Cancelled,{prepare}\n" for n in names]
        Path(f"{file}.csv").write_text("id,instruction,url,check_text,prepare\n" + "".join(rows))

    site.pages |= {"/order": order, "/cancel": cancel, "/stateless": "<a href=/cancel?x>Cancel</a>"}
    play(paid.weak)
    play(paid.strong)
    paid.host, paid.tasks = None, None
    Path("leash.toml").write_text(PAID.split("[reference]")[0] + FILES)
    yield write
    site.close()


def test_eval_credits_no_strategy_with_the_work_of_another(shop, paid, attempt):
    shop("tasks", easy=6, hard=1)
    found = attempt("eval --strategy weak --strategy strong")
    *left_done, hard = Run("runs/eval").records("strong")
    assert found["strategies"]["strong"]["errors"] == 6 and hard.passed
    assert not any(record.bills for record in left_done) and paid.strong.requests == 2
    assert "`prepare`" in found["notes"] and "`needs_no_change`" in found["notes"]


def test_collect_credits_the_strong_agent_with_none_of_the_weak_agents_work(shop, attempt):
    shop("reference", easy=5, hard=5)
    assert "going by its first 3" in attempt("collect --strong 1")["notes"]
    outcomes = {(run.passed, run.strong_passed) for run in leash.bank_from_runs("runs/collect")}
    assert outcomes == {(True, None), (False, True)}


def test_a_site_that_keeps_no_state_needs_no_prepare(shop, cli):
    shop("tasks", easy=1, hard=1, start="stateless")
    found = cli("eval --strategy weak --strategy strong")["strategies"]
    assert (found["weak"]["success"], found["strong"]["success"]) == (0.5, 1)


def test_with_prepare_every_strategy_meets_the_task_undone(shop, paid, cli):
    shop("reference", easy=6, hard=6, prepare=PREPARE)
    shop("tasks", easy=2, hard=2, prepare=PREPARE)
    cli("collect --strong 1")
    cli("fit --budget 0.5")
    asked = "eval --strategy weak --strategy strong --strategy paper --strategy leash"
    found = cli(asked)
    success = {name: figures["success"] for name, figures in found["strategies"].items()}
    assert (success.pop("weak"), success.pop("strong")) == (0.5, 1)
    assert list(success) == ["paper", "leash"] and not found["copies"]
    for record in Run("runs/eval").records():
        assert record.passed == (record.escalated or "easy" in record.task.id)
        assert not any(bill.replayed for bill in record.bills)

    requests = paid.strong.requests
    found = cli("eval --strategy leash@1")
    assert found["copies"] == {"leash@1": "strong"} and paid.strong.requests == requests
    assert found["strategies"]["leash@1"]["success"] == 1
