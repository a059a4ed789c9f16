import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from leash import LeashError, Policy, events
from leash.config import parse_config
from leash.errors import EnvironmentBroken
from leash.runner import Runner
from leash.runs import Run
from leash.strategies.registry import STRONG, WEAK, gated
from tests import scripted
from tests.runner.rig import CONFIG, tasks


class Flaky(scripted.Buttons):
    def __init__(self, broken):
        super().__init__()
        self.broken, self.opened = broken, []

    @asynccontextmanager
    async def open(self, task):
        self.opened.append(task.id)
        await asyncio.sleep(0)
        if task.id in self.broken:
            raise EnvironmentBroken(f"The tab of {task.id} crashed.")
        async with super().open(task) as page:
            yield page


async def test_only_new_and_broken_episodes_are_played_again(rig):
    rig.host = Flaky({"t1"})
    assert [r.passed for r in await rig.play(WEAK, tasks(3))] == [True, None, True]
    rig.host = Flaky(())
    assert [r.passed for r in await rig.play(WEAK, tasks(4))] == [True] * 4
    assert rig.host.opened == ["t3", "t1"]


async def test_a_run_stops_when_episode_after_episode_breaks_alike_yet_can_get_past_them(rig):
    rig.host = Flaky({f"t{i}" for i in range(7)})
    with pytest.raises(LeashError, match=r"5 episodes in a row.*crashed"):
        await rig.play(WEAK, tasks(20))
    assert len(rig.host.opened) == 5
    assert sum(bool(record.passed) for record in await rig.play(WEAK, tasks(20))) == 13


async def test_one_crash_that_breaks_many_episodes_at_once_does_not_stop_a_run(rig):
    rig.host = Flaky({f"t{i}" for i in range(8)})
    assert sum(bool(record.passed) for record in await rig.play(WEAK, tasks(30), 8)) == 22


async def test_scattered_breaks_do_not_stop_a_run(rig):
    rig.host = Flaky({f"t{i}" for i in range(0, 20, 2)})
    assert len(await rig.play(WEAK, tasks(20))) == 20


@pytest.mark.parametrize(
    "sections",
    [
        {"caps": {"run_usd": 99}},
        {"prices": {"acme-1": {"input": 1, "output": 1}}},
        {"policy": "elsewhere/policy.leash"},
        {"environment": {"chromium": "/opt/chromium"}},
        {"tasks": {"seeds": [7]}},
        {"weak": CONFIG["weak"] | {"threads": 2}},
        {"weak": CONFIG["weak"] | {"cache_mb": 64}},
        {"weak": CONFIG["weak"] | {"cuda_graphs": False}},
        {"strong": CONFIG["strong"] | {"timeout_s": 5, "api_key_env": "OTHER"}},
    ],
)
async def test_settings_that_alter_no_episode_may_change(rig, sections):
    for spec in (WEAK, STRONG):
        await rig.play(spec, tasks(1))
    assert all(record.passed for record in await rig.play(STRONG, tasks(2), **sections))


@pytest.mark.parametrize(
    ("sections", "named"),
    [
        ({"episode": {"weak_steps": 3}}, "episode.weak_steps was 30 and is now 3"),
        ({"weak": CONFIG["weak"] | {"model": "other"}}, "weak.model"),
        ({"manager": {"mode": "always"}}, "manager.mode"),
    ],
)
async def test_settings_that_alter_episodes_may_not(rig, sections, named):
    await rig.play(WEAK, tasks(1))
    with pytest.raises(LeashError, match=named):
        await rig.play(WEAK, tasks(2), **sections)


async def test_a_model_that_finished_no_episode_may_be_corrected(rig):
    await rig.play(WEAK, tasks(1), strong=CONFIG["strong"] | {"model": "acme-l"})
    await rig.play(STRONG, tasks(1))
    assert Run(rig.out).config["strong"]["model"] == "acme-1"


async def test_leaving_a_section_out_does_not_unpin_it(rig):
    await rig.play(STRONG, tasks(1))
    await rig.play(WEAK, tasks(1), strong=None)
    with pytest.raises(LeashError, match=r"strong\.model"):
        await rig.play(STRONG, tasks(2), strong=CONFIG["strong"] | {"model": "acme-2"})


async def test_the_same_policy_resumes_and_a_changed_one_is_refused(rig, tmp_path):
    policy = scripted.policy(rig.weak.as_weak().stamp)
    await rig.play(gated(policy), tasks(1))
    policy.save(tmp_path / "copy.leash")
    await rig.play(gated(Policy.load(tmp_path / "copy.leash")), tasks(2))
    with pytest.raises(LeashError, match="'leash', policy was"):
        await rig.play(gated(policy.with_budget(0.1)), tasks(2))


async def test_new_weights_under_the_same_name_are_refused(rig):
    await rig.play(WEAK, tasks(1))
    rig.weak.stamp = {"model": "retrained"}
    with pytest.raises(LeashError, match="retrained"):
        await rig.play(WEAK, tasks(2))


async def test_a_reworded_or_doubled_task_is_refused(rig):
    [task] = tasks(1)
    await rig.play(WEAK, [task])
    with pytest.raises(LeashError, match="'t0' has changed"):
        await rig.play(WEAK, [task.model_copy(update={"instruction": "Lose."})])
    with pytest.raises(LeashError, match="Two tasks"):
        await rig.play(WEAK, [task, task])


async def test_a_task_that_holds_a_secret_never_reaches_the_log(rig, monkeypatch):
    monkeypatch.setenv("PIN", "plum-otter-77")
    task = tasks(1)[0].model_copy(update={"instruction": "Type plum-otter-77."})
    with pytest.raises(LeashError, match="value of a secret"):
        await rig.play(WEAK, [task], environment={"secrets": ["PIN"]})
    assert not list(Run(rig.out).records())


async def test_a_second_process_is_refused_until_the_first_is_done(rig):
    code = "import sys, pathlib, leash.runs as r; r.Run.create(pathlib.Path(sys.argv[1]), {})"
    second = [sys.executable, "-c", code, rig.out]
    async with rig.runner():
        assert b"Another leash process" in subprocess.run(second, capture_output=True).stderr
    assert subprocess.run(second).returncode == 0


async def test_a_log_cut_anywhere_resumes_to_one_whole_episode(rig):
    await rig.play(WEAK, tasks(1))
    [log] = rig.out.glob("episodes/*/*/events.jsonl")
    whole = log.read_bytes()
    for length in range(0, len(whole), 211):
        log.write_bytes(whole[:length])
        [record] = await rig.play(WEAK, tasks(1))
        assert record.passed and len(record.of(events.Acted)) == 2


@pytest.mark.parametrize(
    ("mode", "spec", "planned"),
    [
        ("off", replace(WEAK, collects=True), False),
        ("collect", WEAK, False),
        ("collect", replace(WEAK, collects=True), True),
        ("always", WEAK, True),
        ("always", replace(WEAK, manager=False), False),
        ("off", replace(WEAK, manager=True), True),
    ],
)
async def test_the_manager_takes_part_as_mode_and_strategy_say(rig, mode, spec, planned):
    rig.strong.replies = [("1. Win | It is won", 0)]
    [record] = await rig.play(spec, tasks(1), manager={"mode": mode})
    assert bool(record.of(events.Planned)) == planned
    assert [b.cost_usd for b in record.bills if b.role == "manager"] == [0.1] * planned


async def test_an_episode_cut_short_by_a_refusal_is_held_back_by_the_same_runner(rig):
    async def no_credit(transcript, reason):
        raise LeashError("No credit.")

    rig.weak = scripted.Model('click "a"', 'ask "Now?"')
    async with Runner(parse_config(CONFIG), rig.out, person=no_credit, **rig.parts) as runner:
        with pytest.raises(LeashError, match="No credit"):
            await runner.play(WEAK, tasks(1))
        [record] = await runner.play(WEAK, tasks(1))
    assert record.acted_before_error and rig.host.clicked == ["a"]
