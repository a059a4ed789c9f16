"""Scripted agents drive the real loop through every branch."""

from dataclasses import fields
from unittest.mock import AsyncMock

import pytest

from leash import events
from leash.actions import Click
from leash.core import Decision
from leash.errors import EnvironmentBroken, ModelBroken
from leash.observation import Observation
from leash.strategies.base import Strategy
from leash.strategies.gated import GatedStrategy, GateSettings
from leash.transcript import RECONSIDER
from tests.scripted import RISKY, SAFE, Buttons, Model, play, policy

A, B, DEAD, WIN, LOSE = (f'click "{name}"' for name in ("a", "b", "dead", "win", "lose"))
POLICY = policy()


def leash(**settings):
    return GatedStrategy(POLICY, GateSettings(**settings), seed="0")


def actors(record):
    return [acted.actor for acted in record.of(events.Acted)]


def steps_of(record, kind):
    return [event.step for event in record.of(kind)]


async def test_a_safe_task_never_reaches_the_strong_agent():
    strong = Model(LOSE)
    record = await play(leash(), weak=Model(A, WIN), strong=strong)
    assert (actors(record), record.passed, record.escalated) == (["weak", "weak"], True, False)
    assert strong.prompts == []


async def test_a_risky_query_goes_to_the_strong_agent_before_any_draft():
    weak = Model(LOSE, query=RISKY)
    record = await play(leash(), weak=weak, strong=Model(WIN))
    assert (actors(record), record.passed, record.handoff_step) == (["strong"], True, 0)
    assert weak.prompts == []


async def test_a_flagged_action_does_not_run_and_the_strong_agent_sees_the_earlier_ones():
    host, strong = Buttons(), Model(B, WIN)
    record = await play(leash(), weak=Model(A, (LOSE, RISKY)), strong=strong, host=host)
    assert host.clicked == ["a", "b", "win"]
    assert actors(record) == ["weak", "strong", "strong"]
    handoff = strong.prompts[0].messages[-1].parts[0]
    assert "Task: Win." in handoff and f"Action: {A}" in handoff and "1 clicks" in handoff
    assert f"Action: {LOSE}" not in handoff


@pytest.mark.parametrize("mode", ["feed", "draft"])
async def test_the_shadow_looks_at_every_third_strong_step(mode):
    weak, strong = Model(A, query=RISKY), Model(*[A] * 9, WIN)
    record = await play(leash(), weak=weak, strong=strong, shadow=mode)
    assert steps_of(record, events.Shadowed) == [2, 5, 8]
    assert not record.of(events.Reconsidered)
    assert [bill.role for bill in record.bills].count("shadow") == 3


@pytest.mark.parametrize("mode", ["feed", "draft"])
async def test_the_shadow_intervenes_at_most_six_times(mode):
    weak = Model((LOSE, RISKY), query=RISKY, fed=RISKY)
    host, strong = Buttons(), Model(A)
    record = await play(leash(), weak=weak, strong=strong, host=host, shadow=mode)
    assert steps_of(record, events.Reconsidered) == [2, 5, 8, 11, 14, 17]
    assert host.clicked == ["a"] * 30
    assert sum(RECONSIDER in prompt.text for prompt in strong.prompts) == 6
    assert not any(f"Action: {LOSE}" in prompt.text for prompt in strong.prompts)
    assert [bill.role for bill in record.bills].count("discarded") == 6


async def test_the_shadow_stops_after_two_changes_and_dropped_actions_never_run():
    host = Buttons()
    strong = Model(A, A, LOSE, B, A, A, LOSE, B, A, A, A, A, A, WIN)
    record = await play(leash(), weak=Model(A, query=RISKY, fed=RISKY), strong=strong, host=host)
    assert [(r.step, r.changed) for r in record.of(events.Reconsidered)] == [(2, True), (5, True)]
    assert steps_of(record, events.Shadowed) == [2, 5]
    assert "lose" not in host.clicked and record.passed


async def test_a_withheld_intervention_is_logged_and_changes_nothing():
    weak, strong = Model(A, query=RISKY, fed=RISKY), Model(A, A, LOSE, WIN)
    record = await play(leash(withhold=1), weak=weak, strong=strong)
    assert [r.withheld for r in record.of(events.Reconsidered)] == [True]
    assert record.passed is False


async def test_an_unreadable_reply_costs_a_step_and_the_episode_goes_on():
    record = await play(Strategy(), weak=Model("I would rather not.", WIN))
    first = record.of(events.Proposed)[0]
    assert first.actions == () and "I would rather not." in first.problem
    assert record.passed and len(actors(record)) == 2


@pytest.mark.parametrize(
    ("error", "cause"), [(EnvironmentBroken, "environment"), (ModelBroken, "model")]
)
async def test_a_crash_is_an_error_and_no_label(error, cause):
    class Crashing(Strategy):
        async def check(self, draft, meter):
            raise error("It went away.")

    record = await play(Crashing(), weak=Model(A))
    assert (record.passed, record.score, record.error) == (None, None, "It went away.")
    assert record.of(events.Broke)[0].cause == cause


async def test_the_strong_agent_has_its_own_steps():
    weak, strong = Model(A, A, (A, RISKY)), Model(B)
    record = await play(leash(), weak=weak, strong=strong, weak_steps=3, strong_steps=4)
    assert actors(record) == ["weak"] * 2 + ["strong"] * 4
    assert record.ended.ending == "step_limit"


async def test_repeating_an_action_is_being_stuck_only_when_nothing_changes():
    stuck = await play(Strategy(), weak=Model(DEAD))
    moving = await play(Strategy(), weak=Model(A), weak_steps=10)
    assert (stuck.ended.ending, len(actors(stuck))) == ("stuck", 3)
    assert (moving.ended.ending, len(actors(moving))) == ("step_limit", 10)


async def test_claiming_to_be_done_ends_the_episode_but_the_checker_decides():
    record = await play(Strategy(), weak=Model(A, "done"))
    assert (record.ended.ending, record.passed) == ("finished", False)


async def test_a_call_for_help_ends_the_episode_when_nobody_is_there():
    record = await play(Strategy(), weak=Model('ask "Which one?"'))
    assert (record.ended.ending, actors(record)) == ("needs_person", [])


async def test_a_person_acts_and_the_agent_goes_on():
    asked = []

    async def person(transcript, reason):
        asked.append(reason)
        return [Click(element="b")]

    record = await play(Strategy(), weak=Model('ask "Which one?"', WIN), person=person)
    assert (asked, actors(record), record.passed) == (["Which one?"], ["person", "weak"], True)


@pytest.mark.parametrize(
    ("choice", "ending"), [("go_on", "done"), ("ask", "needs_person"), ("give_up", "gave_up")]
)
async def test_running_out_of_interventions_does_what_the_user_chose(choice, ending):
    weak, strong = Model(A, query=RISKY, fed=RISKY), Model(A, A, A, A, WIN)
    record = await play(leash(max_interventions=1), weak=weak, strong=strong, when_hopeless=choice)
    assert record.ended.ending == ending


async def test_gated_episodes_count_for_a_bank_only_when_some_are_let_through():
    plain = await play(leash(), weak=Model(WIN), strong=Model(WIN))
    flagged = await play(leash(let_through=1), weak=Model((LOSE, RISKY)), strong=Model(WIN))
    unflagged = await play(leash(let_through=0.1), weak=Model((WIN, SAFE)), strong=Model(WIN))
    assert [r.ended.weight for r in (plain, flagged, unflagged)] == [0, 1, 1]
    assert not flagged.escalated


@pytest.mark.parametrize(("gate", "fired"), [("check", False), ("check", True), ("route", True)])
async def test_a_hopeless_task_is_given_up_only_on_request(gate, fired):
    strategy, agents = Strategy(), {"weak": Model(WIN), "strong": Model(WIN)}
    setattr(strategy, gate, AsyncMock(return_value=Decision(0, 0, fired, hopeless=True)))
    usual = await play(strategy, **agents)
    asked = await play(strategy, **agents, when_hopeless="give_up")
    assert (usual.ended.ending, asked.ended.ending, actors(asked)) == ("done", "gave_up", [])


def test_the_log_has_a_field_for_every_field_of_an_observation():
    assert {field.name for field in fields(Observation)} <= events.Observed.model_fields.keys()
