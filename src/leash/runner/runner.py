"""Plays a strategy over many tasks. The loop, the log and the ledger stay in this process."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Self

from leash import envs, events
from leash.agent.episode import Agents, Episode
from leash.config import Config
from leash.core import archive
from leash.core.policy import SCHEMA, Policy
from leash.dialects.variants import check_tasks
from leash.errors import LeashError
from leash.ledger import Spending
from leash.ledger.pricing import Pricing
from leash.protocols import EventSink, Person
from leash.runner.api_keys import environment_of
from leash.runner.cache import CachedEpisode, RunCache
from leash.runner.copying import copied_events
from leash.runner.executor import open_executor
from leash.runner.model_loader import ModelLoader
from leash.runner.queue import TaskQueue
from leash.runs import EpisodeLog, Run
from leash.runs.defaults import as_started
from leash.strategies import StrategySpec
from leash.tasks import Task

ATTEMPTS_ON_LOST_WORKERS = 4

Progress = Callable[[str, int, int], None]
"""Told a strategy's name, how many of its episodes are over, and how many there are."""


class Runner:
    def __init__(
        self,
        config: Config,
        out: Path,
        *,
        workers: int = 1,
        progress: Progress | None = None,
        person: Person | None = None,
        retry: bool = False,
    ) -> None:
        """Without `retry`, an episode that broke after acting on a real screen stays an error."""
        if workers < 1:
            raise LeashError(f"There must be at least one worker, not {workers}.")
        self.config = as_started(config, out)
        self._environment = environment_of(config)
        self._workers = workers
        self._progress = progress or (lambda *_: None)
        self._person = person
        self._retry = retry
        self._open(out)

    def move_to(self, out: Path) -> None:
        """Go on in another run's folder, with the models and the browser already loaded."""
        self.run.close()
        self._open(out)

    def _open(self, out: Path) -> None:
        self._tapes: RunCache | None = None
        self.run = Run.create(out, self.config.model_dump(mode="json"))
        self._records: defaultdict[str, dict[str, EpisodeLog]] = defaultdict(dict)
        past = [record.without_elements() for record in self.run.records()]
        for record in past:
            self._records[record.strategy][record.task.id] = record
        self.ledger = self.config.ledger(chain(past, self.run.calibration_records()))

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as resources:
            resources.callback(lambda: self.run.close())
            self._site = open_executor(self.config.cluster)
            resources.callback(self._site.close)
            self.models = ModelLoader(self.config, self._site)
            resources.push_async_callback(self.models.aclose)
            self._host = self._site.host(self._environment, self._workers)
            resources.push_async_callback(self._host.aclose)
            self._resources = resources.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._resources.aclose()

    async def play(self, spec: StrategySpec, tasks: Sequence[Task]) -> list[EpisodeLog]:
        """Run the tasks that this strategy has not yet finished, and return the records of all.

        The records are without their pages. At the run's cap, or when episode after episode breaks
        alike, it lets those under way end and then raises.
        """
        envs.check_secrets(tasks, self._environment)
        records = self._records[spec.name]
        queue = TaskQueue(tasks, records, retry=self._retry)
        self._check_setup_unchanged(spec)
        over = len(tasks) - len(queue)
        self._progress(spec.name, over, len(tasks))

        async def work(agents: Agents) -> None:
            nonlocal over
            try:
                while task := queue.take():
                    for _ in range(ATTEMPTS_ON_LOST_WORKERS):
                        outcome = await self._episode(spec, agents, task)
                        if task.id not in self._site.lost or queue.unsafe_to_retry(
                            records[task.id]
                        ):
                            break
                    queue.report(task, outcome)
                    over += 1
                    self._progress(spec.name, over, len(tasks))
                    # An episode that never had to wait would keep Ctrl-C from being heard.
                    await asyncio.sleep(0)
            except Exception as error:
                queue.stop(error)

        if queue:
            if spec.policy:
                check_tasks(spec.policy, tasks)
            envs.require_login(queue, self._environment)
            agents = replace(await self.models.agents(spec), person=self._person)
            envs.require_vision(tasks, self.models.blind(agents))
            self.run.check_setup_unchanged(spec.name, self.models.stamp(agents))
            async with asyncio.TaskGroup() as group:
                for _ in range(min(self._workers, len(queue))):
                    group.create_task(work(agents))
        if queue.error:
            raise queue.error
        return self._priced(records[task.id] for task in tasks)

    def copy(self, spec: StrategySpec, originals: Sequence[EpisodeLog]) -> list[EpisodeLog]:
        """Give a strategy the episodes of another that acts the same, and return its records."""
        self._check_setup_unchanged(spec)
        records = self._records[spec.name]
        for original in originals:
            task_id = original.task.id
            # The original's own record is without its pages.
            whole = self.run.record(original.strategy, task_id)
            assert whole
            copied, own = copied_events(whole, spec.name), self.run.record(spec.name, task_id)
            if not (own and (own.ended or own.events == copied)):
                sink = self.run.sink(spec.name, task_id)
                for event in copied:
                    sink.append(event)
                self._take_in(spec.name, task_id)
        self._progress(spec.name, len(originals), len(originals))
        return self._priced(records[original.task.id] for original in originals)

    def owed(self, spec: StrategySpec, tasks: Sequence[Task]) -> list[Task]:
        """Those of the tasks that `play` would run, in its order."""
        return list(TaskQueue(tasks, self._records[spec.name], retry=self._retry))

    def records(self, strategy: str) -> list[EpisodeLog]:
        """All that the run holds of a strategy, without their pages."""
        return self._priced(self._records[strategy].values())

    def _priced(self, records: Iterable[EpisodeLog]) -> list[EpisodeLog]:
        return list(map(Pricing(self.run.config).priced, records))

    def _check_setup_unchanged(self, spec: StrategySpec) -> None:
        setup = {
            "rate": spec.rate,
            "reference": spec.fitted_on,
            "collects": spec.collects,
            "manager": self.models.manager_enabled(spec),
        }
        if spec.policy and spec.fitted_on:
            # It is fitted again at each resume, and a later release may forecast otherwise.
            setup["refitted_policy"] = fingerprint(_without_forecasts(spec.policy))
        else:
            setup["policy"] = fingerprint(spec.policy) if spec.policy else None
        self.run.check_setup_unchanged(spec.name, setup)

    async def _episode(
        self, spec: StrategySpec, agents: Agents, task: Task
    ) -> events.Ended | events.Broke:
        records = self._records[spec.name]
        earlier = records[task.id].log if task.id in records else ()
        sink: EventSink = self.run.sink(spec.name, task.id)
        meter, host = self.ledger.meter(sink, Spending.of(earlier).usd), self._host
        if spec.replay and not self.models.manager_enabled(spec):
            self._tapes = self._tapes or RunCache(self.run)
            sink = meter = player = CachedEpisode(self._tapes[task.id], self.run, sink, meter)
            agents, host = player.agents(agents), player.host(host)
        settings = self.config.episode.model_copy(update=spec.episode)
        episode = Episode(task, agents, spec.name, spec.strategy(task), settings, sink, meter)
        try:
            return await episode.run(host)
        finally:
            self._take_in(spec.name, task.id)

    def _take_in(self, strategy: str, task_id: str) -> None:
        if record := self.run.record(strategy, task_id):
            self._records[strategy][task_id] = record.without_elements()
            if self._tapes:
                self._tapes.add(record)


def _without_forecasts(policy: Policy) -> Policy:
    calibrations = {
        name: replace(plan, frontier=(), wary_frontier=())
        for name, plan in policy.calibrations.items()
    }
    return replace(policy, calibrations=calibrations)


def fingerprint(policy: Policy) -> str:
    """Of what its file holds, whenever and wherever that was saved."""
    # The variant follows from the states, and a run that was pinned without one must resume.
    stamp = {key: value for key, value in policy.stamp.items() if key != "variant"}
    arrays: dict[str, object] = {}
    return archive.digest("policy", SCHEMA.dump(replace(policy, stamp=stamp), arrays), arrays)
