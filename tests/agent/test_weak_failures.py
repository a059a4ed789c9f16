"""A weak agent that cannot go on hands over, and a shadow that fails costs nothing."""

import math
import threading

import pytest

from leash import Tracker, events
from leash.errors import CapReached, ModelBroken
from leash.strategies import registry
from leash.strategies.base import Strategy
from leash.strategies.gated import GatedStrategy, GateSettings
from tests.agent.test_episode import DEAD, WIN, A, actors
from tests.scripted import RISKY, TASK, Buttons, MemorySink, Model, play, policy
from tests.serve.rig import serving

POLICIES = {recipe: policy(recipe=recipe) for recipe in ("value", "paper")}
FULL = ModelBroken("The context is full.")
FAILURES = {
    "stuck": (Model(DEAD), "stuck", 3),
    "out of steps": (Model(A), "step limit", 4),
    "broken at once": (Model(A, query=FULL), "weak model error", 0),
    "broken later": (Model(A, FULL), "weak model error", 1),
}


def leash(budget=0.0, recipe="value", tracker=None, **settings):
    return GatedStrategy(
        POLICIES[recipe].with_budget(budget), GateSettings(**settings), "0", tracker
    )


@pytest.mark.parametrize("failure", FAILURES)
async def test_a_weak_agent_that_cannot_go_on_hands_over_and_is_counted(failure, tmp_path):
    weak, reason, step = FAILURES[failure]
    tracker = Tracker(tmp_path / "rate.json")
    record = await play(leash(tracker=tracker), weak=weak, strong=Model(WIN), weak_steps=4)
    [handoff] = record.of(events.HandedOver)
    assert (handoff.to, handoff.reason, handoff.step) == ("strong", reason, step)
    assert handoff.error == (str(FULL) if "broken" in failure else None)
    assert record.passed and actors(record) == ["weak"] * step + ["strong"]
    assert tracker.rate == 1


@pytest.mark.parametrize("failure", FAILURES)
async def test_the_weak_agent_alone_the_paper_and_a_baseline_do_not_hand_over(failure):
    baseline = registry.at_steps({}, "baseline").strategy(TASK)
    for strategy in (Strategy(), leash(recipe="paper"), baseline):
        record = await play(strategy, weak=FAILURES[failure][0], strong=Model(WIN), weak_steps=4)
        assert not (record.passed or record.escalated)


async def test_a_spending_cap_is_no_failure_of_the_weak_agent():
    record = await play(leash(), weak=Model(CapReached("Too dear.")), strong=Model(WIN))
    assert record.of(events.Broke)[0].cause == "cap" and not record.escalated


async def test_a_strong_agent_that_is_stuck_too_ends_the_episode():
    record = await play(leash(), weak=Model(DEAD), strong=Model(DEAD))
    assert (record.ended.ending, actors(record)) == ("stuck", ["weak"] * 3 + ["strong"] * 3)


async def test_a_task_done_with_the_last_step_is_not_handed_over():
    record = await play(leash(), weak=Model(A, WIN), strong=Model(WIN), weak_steps=2)
    assert record.passed and not record.of(events.HandedOver)


async def test_stuck_episodes_that_are_let_through_stand_for_those_that_were_not():
    settings, never = GateSettings(let_through=0.25), POLICIES["value"].with_budget(0)
    records = [
        await play(GatedStrategy(never, settings, str(seed)), weak=Model(DEAD), strong=Model(WIN))
        for seed in range(200)
    ]
    kept = [record.ended for record in records if not record.escalated]
    assert {(ended.ending, ended.weight) for ended in kept} == {("stuck", 4)}
    assert 35 <= len(kept) <= 65


async def test_a_broken_weak_agent_is_not_let_through_since_it_would_give_no_label():
    record = await play(leash(let_through=1), weak=Model(FULL), strong=Model(WIN))
    assert record.passed and record.escalated


@pytest.mark.parametrize("recipe", POLICIES)
@pytest.mark.parametrize("mode", ["feed", "draft"])
@pytest.mark.parametrize("fault", [FULL, RuntimeError("CUDA error"), math.nan])
async def test_a_shadow_that_fails_stands_down_and_the_paid_action_runs(
    recipe, mode, fault, caplog
):
    weak = Model(fault if isinstance(fault, Exception) else (A, fault), query=RISKY, fed=fault)
    host, strong = Buttons(), Model(*[A] * 8, WIN)
    record = await play(leash(0.9, recipe), weak=weak, strong=strong, host=host, shadow=mode)
    assert record.passed and host.clicked == ["a"] * 8 + ["win"] and len(strong.prompts) == 9
    assert [(skip.step, bool(skip.error)) for skip in record.of(events.LookSkipped)] == [(2, True)]
    assert caplog.text.count("The shadow failed") == 1


async def test_a_policy_that_hands_over_every_task_is_the_strong_agent(tmp_path):
    weak, strong = Model(A, query=RISKY, fed=RISKY), Model(A, A, A, WIN)
    tracker = Tracker(tmp_path / "rate.json")
    gated = await play(leash(1.0, tracker=tracker), weak=weak, strong=strong)
    alone = await play(Strategy("strong"), strong=strong)
    assert [event.kind for event in gated.events] == [event.kind for event in alone.events]
    assert {bill.role for bill in gated.bills} == {"strong"} and tracker.rate == 1


async def test_at_that_budget_the_paper_keeps_its_shadow_and_a_lot_still_lets_through():
    agents = {"weak": Model(WIN), "strong": Model(A, A, WIN)}
    assert (await play(leash(1.0, "paper"), **agents)).of(events.Shadowed)
    assert actors(await play(leash(1.0, let_through=1), **agents)) == ["weak"]


async def test_the_end_is_written_and_counted_off_the_event_loop():
    threads = {}

    class ThreadNotingSink(MemorySink):
        def __init__(self):
            super().__init__()
            self.append = self.note

        def note(self, event):
            threads[event.kind] = threading.current_thread()
            self.events.append(event)

    class Counting(Strategy):
        def finish(self):
            threads["finish"] = threading.current_thread()

    await play(Counting(), weak=Model(WIN), sink=ThreadNotingSink())
    assert threading.current_thread() not in (threads["ended"], threads["finish"])


async def test_a_gateway_client_gets_the_strong_models_reply_within_one_attempt(tmp_path):
    agents = {"weak": Model("weak", FULL), "strong": Model("strong")}
    async with serving(tmp_path, endpoint="gateway", recipe="value", **agents) as served:
        replies = [await served.chat([{"role": "user", "content": t}], "c") for t in "abcde"]
    assert [choice.message.content for choice, _ in replies] == ["weak"] + ["strong"] * 4
    assert not any(event.kind == "broke" for event in served.record("chat:c").log)
