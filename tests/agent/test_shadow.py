"""The shadow reads while the strong model thinks, and never holds a paid action up for long."""

import asyncio
import gc
import weakref
from unittest.mock import Mock

import pytest

from leash import events
from leash.agent.episode import Agents, Episode, EpisodeSettings
from leash.ledger import Ledger
from leash.runner.cache import CachedEpisode
from leash.runner.cache.store import TaskCache
from leash.runs import EpisodeLog
from leash.strategies.base import Strategy
from tests.agent.test_episode import WIN, A, steps_of
from tests.agent.test_weak_failures import POLICIES
from tests.scripted import RISKY, TASK, Buttons, MemorySink, Model, _Session, play
from tests.strong.test_long_episodes import Pages


class Hooked(Model):
    """Awaits `hook(prompt, reply)` before each answer, and notes the requests that it finishes."""

    def __init__(self, hook, *replies, **risks):
        super().__init__(*replies, **risks)
        self.hook, self.finished = hook, []

    def session(self):
        return _HookedSession(self)


class _HookedSession(_Session):
    async def generate(self, prompt, *, high_effort=False):
        await self.model.hook(prompt, None)
        return await super().generate(prompt)

    async def feed(self, prompt, reply=""):
        await self.model.hook(prompt, reply)
        self.model.finished.append((prompt.text, reply))
        return await super().feed(prompt, reply)


async def others_run(*_):
    for _ in range(20):
        await asyncio.sleep(0)


def watched(recipe="value"):
    strategy = Strategy("strong")
    strategy.shadow = POLICIES[recipe].start()
    return strategy


@pytest.fixture
def short_wait(monkeypatch):
    monkeypatch.setattr("leash.agent.shadow.MIN_WAIT_S", 0.01)


async def test_only_the_reply_is_left_to_read_once_the_strong_model_has_answered():
    weak, read_by_then = Hooked(others_run, A), []

    async def think(prompt, _):
        await others_run()
        await others_run()
        read_by_then.append(len(weak.finished))

    record = await play(watched(), weak=weak, strong=Hooked(think, A), host=Pages(), strong_steps=6)
    assert steps_of(record, events.Shadowed) == [2, 5]
    assert read_by_then == [0, 1, 2, 3, 4, 5]
    for (ahead, _), (read, _), (scored, reply) in (weak.finished[:3], weak.finished[3:]):
        assert (scored, reply) == (read, A)
        # The step before has cached all but the last action and the new page.
        assert ahead.startswith(read[: read.rindex("Action: ")])


@pytest.mark.parametrize("mode", ["feed", "draft"])
async def test_a_late_look_is_skipped_and_its_reading_goes_on(mode, short_wait):
    host, free = Buttons(), asyncio.Event()

    async def think(prompt, _):
        if len(host.clicked) == 3:
            free.set()
        await others_run()

    weak = Hooked(lambda *_: free.wait(), A)
    strong = Hooked(think, *[A] * 5, WIN)
    record = await play(watched(), weak=weak, strong=strong, host=host, shadow=mode)
    assert (steps_of(record, events.LookSkipped), steps_of(record, events.Shadowed)) == ([2], [5])
    assert record.passed and "1 clicks" in weak.finished[0][0]
    assert "2 clicks" not in weak.finished[0][0]


async def test_a_weak_model_that_never_answers_holds_nothing_up_and_is_stopped(short_wait):
    weak = Hooked(lambda *_: asyncio.Event().wait(), A)
    record = await play(watched(), weak=weak, strong=Hooked(others_run, *[A] * 8, WIN))
    assert record.passed and steps_of(record, events.LookSkipped) == [2, 5, 8]
    assert asyncio.all_tasks() == {asyncio.current_task()}


@pytest.mark.parametrize("mode", ["feed", "draft"])
async def test_the_papers_recipe_waits_for_every_look(mode, short_wait):
    weak = Hooked(lambda *_: asyncio.sleep(0.05), (A, RISKY), fed=RISKY)
    record = await play(watched("paper"), weak=weak, strong=Model(A), shadow=mode, strong_steps=6)
    assert steps_of(record, events.Reconsidered) == [2, 5]


async def test_a_recorded_turn_waits_for_its_look(short_wait):
    cache, sink = TaskCache(), MemorySink()
    cache.add(await play(Strategy("strong"), strong=Model(A, A, WIN)))
    cached = CachedEpisode(cache, None, sink, Ledger().meter(sink))
    weak, strong = Hooked(lambda *_: asyncio.sleep(0.05), A), Model(A)
    agents = cached.agents(Agents(weak.as_weak(), strong))
    await Episode(TASK, agents, "test", watched(), EpisodeSettings(), cached, cached).run(Buttons())
    record = EpisodeLog(sink.events)
    assert record.passed and not strong.prompts
    assert steps_of(record, events.Shadowed) == [2] and len(weak.finished) == 1


async def test_a_strong_request_is_billed_while_the_weak_model_catches_up_with_a_recording():
    cache, sink, free = TaskCache(), MemorySink(), asyncio.Event()
    cache.add(await play(Strategy(), weak=Model(WIN)))
    cached, session = (
        CachedEpisode(cache, Mock(), sink, Ledger().meter(sink)),
        Model(A).session(),
    )
    await cached.recall("weak", free.wait)
    catching_up = asyncio.create_task(cached.recall("shadow", free.wait))
    await others_run()
    await cached.pay("strong", lambda: session.generate(None))
    free.set()
    await catching_up
    assert [bill.role for bill in sink.events] == ["weak", "strong"]


async def test_a_finished_episode_frees_its_models_caches_without_the_garbage_collector():
    sessions = weakref.WeakSet()

    class Counted(Model):
        def session(self):
            sessions.add(session := super().session())
            return session

    gc.disable()
    try:
        record = await play(watched(), weak=Counted(A), strong=Counted(A, A, A, WIN))
        await others_run()
        assert steps_of(record, events.Shadowed) == [2] and not sessions
    finally:
        gc.enable()
