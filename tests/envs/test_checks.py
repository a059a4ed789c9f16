"""Telling whether a task was done."""

import os

import pytest

from leash._util.programs import CommandContext
from leash.actions import Click, Finish
from leash.errors import EnvironmentBroken
from leash.tasks import Task, checks
from leash.tasks.setup import Setup
from tests.envs.rig import needs_chromium, text

pytestmark = pytest.mark.asyncio(loop_scope="module")

FUNCTIONS = """
def partly(outcome): return 0.6 if outcome.answer else 0
async def later(outcome): return "/orders" in outcome.url
def asserts(outcome): assert outcome.answer == "no"
def forgets(outcome): pass
def raises(outcome): return {}["orders"]
"""


async def score(folder, answer="It costs 15.50, it's unpaid.", **setup):
    (folder / "checks.py").write_text(FUNCTIONS)
    outcome = checks.Outcome(
        task=Task(id="t"), folder=folder, answer=answer, url="http://a.example/orders/12?q=a%20b"
    )
    return await checks.score(
        Setup(folder=folder, **setup), outcome, CommandContext(folder, os.environ)
    )


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        ({}, None),
        ({"check_answer": "COSTS  15.50"}, 1),
        ({"check_answer": "it\u2019s unpaid"}, 1),
        ({"check_answer": "paid"}, 0),
        ({"check_answer": "15"}, 0),
        ({"check_answer": "50"}, 0),
        ({"check_url": "/orders/*q=a b"}, 1),
        ({"check_url": "/orders/1"}, 0),
        ({"check_python": "checks.py:partly", "check_url": "orders"}, 0.6),
        ({"check_python": "checks:later"}, 1),
        ({"check_python": "checks.py:asserts"}, 0),
        ({"check_command": "test -e checks.py"}, 1),
        ({"check_command": "grep -q saved never-written.txt"}, 0),
    ],
)
async def test_a_tasks_score_is_the_lowest_of_its_checks(tmp_path, setup, expected):
    assert await score(tmp_path, **setup) == expected


@pytest.mark.parametrize(
    ("shown", "wanted"),
    [
        ("Caf\u00e9", "Cafe\u0301"),
        ("\uff15.\uff15\uff10", "5.50"),
        ("can\u00adcelled\u00a0\u200etoday", "cancelled today"),
        ("\u22123", "-3"),
        ("Acme\u2122", "Acme"),
    ],
)
async def test_words_that_read_alike_match(tmp_path, shown, wanted):
    assert await score(tmp_path, shown, check_answer=wanted) == 1


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ({"check_python": "checks.py:forgets"}, "NoneType that is no score"),
        ({"check_python": "checks.py:raises"}, "raised KeyError"),
        ({"check_command": "no-such-checker"}, "not found"),
        ({"check_command": "python3 -c 'import no_such_module'"}, "ModuleNotFoundError"),
    ],
)
async def test_a_check_that_cannot_run_is_an_error_and_never_a_failure(tmp_path, setup, cause):
    with pytest.raises(EnvironmentBroken, match=cause):
        await score(tmp_path, **setup)


async def test_an_answer_reaches_a_command_as_text(tmp_path):
    answer = '\'; touch ran; echo "$(touch ran)"'
    assert await score(tmp_path, answer, check_command='printf %s "$LEASH_ANSWER" > said') == 1
    assert (tmp_path / "said").read_text() == answer and not (tmp_path / "ran").exists()


@needs_chromium
@pytest.mark.parametrize("check", [{"check_text": "order placed"}, {"check_selector": "p#done"}])
async def test_a_page_check_passes_only_once_the_page_shows_it(host, site, check):
    page = """<button onclick=done.hidden=false>Order</button><textarea>Order placed</textarea>
        <p id=done hidden style=margin-top:2000px>Order <b>placed</b></p>"""
    async with host.open(site.task(page, check_answer="yes", **check)) as web:
        await web.reset()
        await web.step([Finish(answer="Yes.")])
        assert await web.score() == 0
        await web.step([Click(element="Order")])
        assert await web.score() == 1


@needs_chromium
async def test_a_bad_selector_or_preparation_breaks_the_episode_before_its_first_step(host, site):
    for setup, cause in (
        ({"check_selector": "p:nonsense"}, "check_selector is wrong"),
        ({"prepare": "echo no database; false"}, "no database"),
    ):
        with pytest.raises(EnvironmentBroken, match=cause):
            async with host.open(site.task("", **setup)) as web:
                await web.reset()


@needs_chromium
@pytest.mark.parametrize(
    "check",
    [
        {"check_text": "cancelled"},
        {"check_selector": "p"},
        {"check_url": "127.0.0.1"},
        {"check_command": "true"},
    ],
)
async def test_a_task_that_passes_before_any_action_is_an_error_unless_declared(host, site, check):
    with pytest.raises(EnvironmentBroken, match=r"before any action.*`prepare`.*`needs_no_change`"):
        async with host.open(site.task("<p>Cancelled", **check)) as web:
            await web.reset()
    async with host.open(site.task("<p>Cancelled", needs_no_change=True, **check)) as web:
        await web.reset()
        assert await web.score() == 1


@needs_chromium
@pytest.mark.parametrize(
    "check",
    [
        {"check_answer": "yes"},
        {"check_python": "checks.py:raises"},
        {"check_command": "python3 -c 'open(\"missing\")'"},
    ],
)
async def test_one_check_that_fails_or_cannot_run_yet_lets_a_task_start(
    host, site, tmp_path, check
):
    (tmp_path / "checks.py").write_text(FUNCTIONS)
    task = site.task("Cancelled", check_text="cancelled", folder=str(tmp_path), **check)
    async with host.open(task) as web:
        assert text(await web.reset()) == "Cancelled"


@needs_chromium
async def test_the_early_check_leaves_a_dialog_to_the_agent(host, site, tmp_path):
    (tmp_path / "checks.py").write_text("def gone(outcome): return 'Figs' not in outcome.text")
    page = "<p id=p>Figs</p><script>if (confirm('Remove?')) p.remove()</script>"
    task = site.task(page, check_python="checks.py:gone", folder=str(tmp_path))
    async with host.open(task) as web:
        assert text(await web.reset()) == "Remove?"
        await web.step([Click(element="OK")])
        assert await web.score() == 1
    with pytest.raises(EnvironmentBroken, match="before any action"):
        async with host.open(site.task(page, check_command="true")) as web:
            await web.reset()
