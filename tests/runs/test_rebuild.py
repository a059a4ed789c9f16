"""A log is read back as the turns that ran."""

import pytest

from leash.actions import Click
from leash.agent.episode import Agents, Episode, EpisodeSettings
from leash.core import Decision
from leash.ledger import Ledger
from leash.runs import Run
from leash.runs.transcripts import steps
from leash.strategies.base import Strategy
from tests.scripted import TASK, Buttons, Model


class Hopeless(Strategy):
    async def route(self, transcript, query, meter):
        return Decision(1, 0, fired=True, hopeless=True)


@pytest.mark.parametrize(
    ("strategy", "finisher"), [(Strategy(), "weak"), (Hopeless(), "strong")], ids=["asked", "sent"]
)
async def test_a_persons_turn_is_rebuilt_in_its_place(strategy, finisher, tmp_path):
    async def person(transcript, reason):
        return [Click(element="b")]

    run, win = Run.create(tmp_path, {}), 'click "win"'
    agents = Agents(Model('ask "Which?"', win).as_weak(), Model(win), person=person)
    sink, settings = run.sink("test", TASK.id), EpisodeSettings(when_hopeless="ask")
    meter = Ledger().meter(sink)
    await Episode(TASK, agents, "test", strategy, settings, sink, meter).run(Buttons())
    run.close()
    rebuilt = list(steps(run, run.record("test", TASK.id)))
    assert [(turn.actor, turn.actions[0].element) for _, turn in rebuilt] == [
        ("person", "b"),
        (finisher, "win"),
    ]
    assert rebuilt[1][1].reply == win and "1 clicks" in rebuilt[1][0].observation.listing
