"""How much wall time the shadow adds to a strong agent, and how many of its looks come too late.

    python benchmarks/shadow.py [--tasks 10] [--steps 9] [--strong-s 3] [--threads 1]

The weak model is the real SmolLM2-135M. The strong agent is scripted: it sleeps and then clicks.
The pages are made up, with 2,000 to 5,000 characters each and no text in common. Every task is
played with and without the shadow, and is timed from the handoff to the end.
"""

import argparse
import asyncio
import os
import platform
import random
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Self

import numpy as np

import leash
from leash import events, models
from leash.actions import Action, Click
from leash.agent.episode import Agents, Episode, EpisodeSettings
from leash.ledger import Ledger
from leash.models.settings import WeakSettings
from leash.models.weak_model import WeakModel
from leash.observation import Element, Observation
from leash.protocols import Meter, TextModel
from leash.runs import EpisodeLog, Run
from leash.runs.episode_log import total_s
from leash.strategies.base import Strategy
from leash.tasks import Task
from leash.transcript import Transcript, Turn

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORDS = ("order", "invoice", "customer", "status", "paid", "draft", "total", "address", "change")


class Site:
    """A host on which every turn leads to a new page."""

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[Self]:
        self._task, self._lots = task, random.Random(task.id)
        yield self

    async def reset(self) -> Observation:
        return await self.step([])

    async def step(self, actions: Sequence[Action]) -> Observation:
        lots, elements = self._lots, [Element(role="button", name="Next")]
        chars = lots.randint(2000, 4950)
        while len(", ".join(map(str, elements))) < chars:
            name = f"{' '.join(lots.sample(WORDS, 3))} {lots.randrange(100)}".capitalize()
            elements.append(Element(role=lots.choice(("link", "text", "button")), name=name))
        return Observation(
            instruction=self._task.instruction,
            screen=(1280, 720),
            elements=tuple(elements),
            url="https://shop.example",
            executed=len(actions),
        )

    async def score(self) -> float:
        return 1.0

    async def aclose(self) -> None:
        pass


class SleepingAgent:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def agent(self, meter: Meter) -> Self:
        return self

    async def propose(self, transcript: Transcript) -> Turn:
        await asyncio.sleep(self._seconds)
        return Turn("strong", (Click(element="Next"),))

    def text_model(self) -> TextModel:
        raise NotImplementedError("The benchmark has no Manager.")

    async def aclose(self) -> None:
        pass


async def fit_policy(model: WeakModel) -> leash.Policy:
    """A policy on random states of the model's width. Its first query also primes the model."""
    async with Site().open(Task(id="priming", instruction="Go on.")) as site:
        prompt = model.dialect.prompt(Transcript(await site.reset()))
    width = np.size(np.asarray((await model.backend.session().feed(prompt)).state))
    rng, bank = np.random.default_rng(0), leash.Bank()
    for number in range(40):
        states = rng.standard_normal((3, width)) + number % 2
        bank.add(task=str(number), query=states[0], steps=states[1:], passed=bool(number % 2))
    return leash.fit(bank, budget=0.5)


async def play(agents: Agents, strategy: Strategy, task: Task, steps: int, run: Run) -> EpisodeLog:
    name = "shadow" if strategy.shadow else "plain"
    sink, settings = run.sink(name, task.id), EpisodeSettings(strong_steps=steps)
    await Episode(task, agents, name, strategy, settings, sink, Ledger().meter(sink)).run(Site())
    record = run.record(name, task.id)
    assert record and record.ended
    return record


async def main(options: argparse.Namespace, folder: Path) -> None:
    model = await models.load(WeakSettings(model=MODEL, device="cpu", threads=options.threads))
    agents, run = Agents(model, SleepingAgent(options.strong_s)), Run.create(folder, {})
    plain, watched = [], []
    async with aclosing(model.backend):
        policy = await fit_policy(model)
        for number in range(options.tasks):
            task = Task(id=f"task-{number}", instruction="Find the total of order 1042.")
            strategy = Strategy("strong")
            plain.append(await play(agents, strategy, task, options.steps, run))
            # Its alarms are withheld: a second thought is the strong model's time.
            strategy.shadow, strategy.shadow_is_control = policy.start(), True
            watched.append(await play(agents, strategy, task, options.steps, run))
    run.close()
    report(plain, watched)


def report(plain: Sequence[EpisodeLog], watched: Sequence[EpisodeLog]) -> None:
    without, with_shadow = (np.array([r.latency_s for r in side]) for side in (plain, watched))
    added = with_shadow / without - 1
    made, skipped = (
        sum(len(record.of(kind)) for record in watched)
        for kind in (events.Shadowed, events.LookSkipped)
    )
    bills = [bill for record in watched for bill in record.bills]
    read = sum(bill.usage.input_tokens - bill.usage.cache_read_tokens for bill in bills)
    print(
        f"{platform.processor() or platform.machine()}, {os.cpu_count()} cores, {len(plain)} tasks"
    )
    print(f"Seconds a task: {without.mean():.2f} alone, {with_shadow.mean():.2f} with the shadow")
    print(f"Added: {added.mean():.1%} (from {added.min():.1%} to {added.max():.1%})")
    print(f"Looks skipped: {skipped} of {made + skipped}")
    print(f"The weak model read {read:,} tokens in {total_s(bills):.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=10)
    parser.add_argument("--steps", type=int, default=9, help="strong steps a task")
    parser.add_argument("--strong-s", type=float, default=3, help="seconds a strong step")
    parser.add_argument("--threads", type=int, default=1, help="of the weak model")
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(parser.parse_args(), Path(scratch)))
