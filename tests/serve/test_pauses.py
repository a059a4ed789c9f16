"""A conversation that pauses is one episode all the same."""

from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from leash import Tracker, events
from leash.report.outcomes import EpisodeResult
from leash.runs.training_episodes import load_training_episodes
from leash.serve.gateway.dialect import PassThrough
from tests import scripted
from tests.runner.rig import Paid
from tests.scripted import RISKY, SAFE
from tests.serve.rig import Responder, serving, until, user

PRICES = {"acme-1": {"input": 1000.0, "output": 0.0}, "scripted": {"input": 0.0, "output": 0.0}}
"""A request to `Paid` costs 10 cents."""


def weak_model(**more):
    return Responder(lambda prompt: ("weak", RISKY if "Hard" in prompt.text else SAFE), **more)


def gateway(out, weak=None, **sections):
    models = {"weak": weak or weak_model(), "strong": Paid("strong")}
    return serving(out, endpoint="gateway", prices=PRICES, **models, **sections)


@asynccontextmanager
async def after_pauses(out, pause, texts, **sections):
    """The server, once the conversation "c" has sent each text and paused after it."""
    limits = {"idle": {"idle_s": 0.01}, "eviction": {"max_episodes": 1}, "restart": {}}[pause]
    if pause == "restart":
        for text in texts:
            async with gateway(out, **sections) as served:
                await served.chat([user(text)], "c")
    async with gateway(out, serve=limits, **sections) as served:
        for text in texts if pause != "restart" else ():
            await served.chat([user(text)], "c")
            if pause == "eviction":
                await served.chat([user("Another client.")])
            await until(lambda: served.record("chat:c").ended)
        yield served


@pytest.mark.parametrize("pause", ["idle", "eviction", "restart"])
async def test_cost_steps_and_handoff_are_those_of_the_whole_conversation(tmp_path, pause):
    async with after_pauses(tmp_path, pause, ["Task.", "Hard.", "More."]) as served:
        _, headers = await served.chat([user("Last.")], "c")
        status = (await served.http.post("/conversations/c/outcome", json={"score": 1})).json()
    assert (headers["x-leash-step"], headers["x-leash-actor"]) == ("3", "strong")
    assert (status["step"], status["escalated"], status["score"]) == (4, True, 1)
    assert status["cost_usd"] == pytest.approx(0.3)

    record = served.record("chat:c")
    reported = EpisodeResult.of(record)
    assert (reported.steps, reported.handoff_step, reported.lost.usd) == (4, 1, 0)
    assert reported.cost.usd == pytest.approx(0.3)
    assert [seen.step for seen in record.of(events.Observed)] == [0, 1, 2, 3, 4]


async def test_the_initial_gate_is_not_asked_in_mid_task(tmp_path):
    async with gateway(tmp_path) as served:
        await served.chat([user("Task.")], "c")
    async with gateway(tmp_path, weak_model(query=RISKY)) as served:
        actors = [(await served.chat([user("More.")], name))[0].message.content for name in "cd"]
    assert actors == ["weak", "strong"]
    gates = [event.gate for event in served.record("chat:c").log if event.kind == "gated"]
    assert gates == ["initial", "runtime", "runtime"]


async def test_the_initial_gate_is_asked_when_the_first_request_is_sent_again(tmp_path):
    async with gateway(tmp_path, weak_model(query=RISKY), caps={"run_usd": 0}) as served:
        hello = {"messages": [user("Task.")], "metadata": {"leash_conversation": "c"}}
        assert (await served.http.post("/chat/completions", json=hello)).status_code == 402
    log = next(tmp_path.rglob("events.jsonl"))
    log.write_bytes(log.read_bytes().splitlines(keepends=True)[0])  # As a kill would leave it.
    async with gateway(tmp_path, weak_model(query=RISKY)) as served:
        _, headers = await served.chat([user("Task.")], "c")
    assert (headers["x-leash-gate"], headers["x-leash-actor"]) == ("initial", "strong")


async def test_the_shadow_keeps_its_pace_and_its_limit_across_pauses(tmp_path):
    gate = {"shadow_every": 2, "max_interventions": 1}
    for _ in range(5):
        async with gateway(tmp_path, weak_model(fed=RISKY), gate=gate) as served:
            await served.chat([user("Hard.")], "c")
    assert [e.step for e in served.record("chat:c").of(events.Reconsidered)] == [1]


@pytest.mark.parametrize(
    ("texts", "rate"), [("Easy. Easy.", 0), ("Easy. Hard. More.", 1), ("Hard. More.", 1)]
)
async def test_the_held_rate_counts_a_conversation_once(tmp_path, texts, rate):
    async with after_pauses(tmp_path, "restart", texts.split(), gate={"hold_rate": True}):
        tracker = Tracker(tmp_path / "policy.rate.json")
    assert (tracker.episodes, tracker.rate) == (1, rate)
    assert tracker.aim(0.4) == pytest.approx(0.4 - tracker.gain * (rate - 0.4))


async def test_a_conversation_goes_on_though_its_states_are_lost(tmp_path):
    async with after_pauses(tmp_path, "restart", ["Task."]) as served:
        for state in tmp_path.rglob("*.npy"):
            state.unlink()
        choice, _ = await served.chat([user("Hard.")], "c")
    assert choice.message.content == "strong"


async def test_an_episode_that_is_started_again_counts_only_its_last_attempt(tmp_path):
    async with serving(tmp_path, "strong", strong=Paid('click "a"'), prices=PRICES) as served:
        for _ in range(2):
            await served.start(restart=True)
            await served.step(0)
        status = (await served.report(score=1)).json()
    assert (status["step"], status["cost_usd"]) == (1, pytest.approx(0.1))


async def test_the_runtime_gate_scores_a_step_as_it_would_with_no_pause(tmp_path):
    policy = scripted.policy(replace(weak_model().as_weak(), dialect=PassThrough()).stamp)
    gain_model = replace(policy.calibration.gain_model, decay=0.5)
    decaying = replace(policy.calibration, gain_model=gain_model)
    policy = replace(policy, calibrations={policy.budget_kind: decaying})

    async def last_score(served, name, *texts):
        return [await served.chat([user(text)], name) for text in texts][-1][1]["x-leash-score"]

    async with gateway(tmp_path, fitted=policy) as served:
        at_once = await last_score(served, "short", "Hard.")
        unpaused = await last_score(served, "whole", "One.", "Two.", "Hard.")
        await last_score(served, "paused", "One.", "Two.")
    async with gateway(tmp_path, fitted=policy) as served:
        assert await last_score(served, "paused", "Hard.") == unpaused != at_once


async def test_a_paused_conversation_stays_out_of_the_bank_and_is_counted(tmp_path):
    for name, scores in (("paused", [None, 1]), ("whole", [1])):
        for score in scores:
            async with serving(tmp_path, "weak", weak=weak_model()) as served:
                await served.chat([user("Task.")], name)
                await served.http.post(f"/conversations/{name}/outcome", json={"score": score})
    found = load_training_episodes([served.run])
    assert found.bank.tasks == {"chat:whole"} and found.left_out.total() == 1
