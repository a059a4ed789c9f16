"""How runs behave when they are large, spread out or killed. Run from the checkout's root:

python -m benchmarks.scale size     # many episodes and long ones: run, resume, fit and report
python -m benchmarks.scale ray      # 1 to 32 workers on two nodes, with a model that waits
python -m benchmarks.scale pages    # what a step in Chromium takes of CPU, memory and log
python -m benchmarks.scale kills    # 50 kill -9s of collect, fit, run and serve
"""

import asyncio
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import psutil

from leash import events, report
from leash.config import Config, parse_config
from leash.observation import Element, Observation, Screenshot
from leash.runner import Runner
from leash.runner.policies import fit_policy, load_bank
from leash.runs import Run
from leash.strategies.registry import WEAK
from leash.tasks import loading
from tests.runner.killing import REPLY, CommandKiller
from tests.runner.ray import nodes
from tests.runner.rig import tasks
from tests.runner.stand_in import Waiting
from tests.standins.openai import ChatServer

STAND_IN = {"weak": {"model": "stand-in", "dialect": "dom"}}


@dataclass
class Counter:
    """A host, and its page: it changes at every step and never ends."""

    screenshot_bytes: int = 0
    name: str = ""
    steps: int = 0

    @asynccontextmanager
    async def open(self, task):
        yield replace(self, name=task.id)

    async def reset(self):
        return await self.step([])

    async def step(self, actions):
        self.steps += 1
        shot = Screenshot(os.urandom(self.screenshot_bytes)) if self.screenshot_bytes else None
        buttons = tuple(Element(role="button", name=f"{n} at {self.steps}") for n in range(8))
        return Observation(instruction=self.name, screen=(9, 9), elements=buttons, screenshot=shot)

    async def score(self):
        return float(int(self.name[-1]) % 2)

    async def aclose(self):
        pass


def stand_ins(wait_s=0.0, screenshot_bytes=0):
    return {"weak": Waiting(wait_s).as_weak(), "environment": Counter(screenshot_bytes)}


async def timed(runner, name, suite):
    """Steps a second, and this process's CPU milliseconds a step."""
    wall, cpu = time.perf_counter(), time.process_time()
    records = await runner.play(replace(WEAK, name=name), suite)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    assert all(record.ended for record in records)
    steps = sum(len(record.of(events.Acted)) for record in records)
    return steps / wall, 1000 * cpu / steps


def measure_job(job, out, episodes, steps):
    """The CPU seconds after the imports, and the peak MiB, of a job in a process of its own."""

    async def play():
        config = parse_config(STAND_IN | {"episode": {"weak_steps": steps}})
        async with Runner(config, out, workers=8, **stand_ins()) as runner:
            records = await runner.play(WEAK, tasks(episodes))
        assert all(len(record.of(events.Acted)) == steps for record in records)

    cpu = time.process_time()
    if job == "fit":
        fit_policy(load_bank([out])[0], Config()).save(out / "policy.leash")
    elif job == "report":
        report.export(report.Findings.of(Run(out)), out)
    else:
        asyncio.run(play())
    return time.process_time() - cpu, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def size(folder):
    fresh = multiprocessing.get_context("spawn")
    # Ten episodes are the fewest that a policy can be fitted on.
    for episodes, steps in ((1000, 3), (10_000, 3), (10, 100), (10, 1000)):
        for job in ("run", "resume", "fit", "report"):
            runs = [folder / f"{episodes}-{steps}-{attempt}" for attempt in range(3)]
            with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as process:
                done = [process.submit(measure_job, job, run, episodes, steps) for run in runs]
            cpu_s, peak_mb = zip(*(one.result() for one in done), strict=True)
            print(
                f"{episodes:6} x {steps:4} steps {job:6}: {median(cpu_s):.2f} CPU s "
                f"({min(cpu_s):.2f} to {max(cpu_s):.2f}), {max(peak_mb):.0f} MiB",
                flush=True,
            )


def ray(folder):
    async def measure(address, workers, wait_s):
        parts = stand_ins(wait_s, screenshot_bytes=200_000)
        cluster = {"address": address, "weak": {"replicas": 2}, "episodes_per_host": 16}
        config = parse_config(STAND_IN | {"episode": {"weak_steps": 3}, "cluster": cluster})
        async with Runner(
            config, folder / f"{workers}-{wait_s}", workers=workers, **parts
        ) as runner:
            await timed(runner, "warm-up", tasks(workers))
            rounds = 1 if workers == 1 else 2
            return [await timed(runner, f"try-{n}", tasks(rounds * workers)) for n in range(3)]

    with nodes.head(num_cpus=1) as cluster:
        cluster.add_node(num_cpus=1, **nodes.NODE)
        alone = None
        for workers, wait_s in ((1, 2), (32, 2), (1, 0.5), (32, 0.5), (32, 0)):
            rates, cpu_ms = zip(
                *asyncio.run(measure(cluster.address, workers, wait_s)), strict=True
            )
            alone = median(rates) if workers == 1 else alone
            linear = f"{median(rates) / alone / workers:.0%} of linear, " if wait_s else ""
            print(
                f"{workers:3} workers, {wait_s} s a step: {median(rates):.2f} steps/s "
                f"({min(rates):.2f} to {max(rates):.2f}), {linear}"
                f"{median(cpu_ms):.1f} CPU ms a step in the driver, load {os.getloadavg()[0]:.1f}",
                flush=True,
            )


def pages(folder):
    def browser():
        """The CPU seconds so far and the MiB of Chromium and Playwright, with ended processes."""
        children = psutil.Process().children(recursive=True)
        memory = sum(child.memory_full_info().pss for child in children) / 2**20
        return sum(sum(child.cpu_times()[:4]) for child in children), memory

    async def measure():
        config = parse_config(STAND_IN | {"tasks": {"seeds": [0]}, "episode": {"weak_steps": 6}})
        suite = loading.load_tasks(config.tasks)
        async with Runner(config, folder, workers=4, weak=Waiting().as_weak()) as runner:
            await runner.play(WEAK, suite[:4])
            for attempt in range(3):
                before, own = browser()[0], time.process_time()
                records = await runner.play(replace(WEAK, name=f"try-{attempt}"), suite)
                own, (after, memory) = time.process_time() - own, browser()
                steps = sum(len(record.of(events.Acted)) for record in records)
                logs = sum(log.stat().st_size for log in folder.glob(f"*/try-{attempt}/*/*"))
                print(
                    f"{len(records)} episodes, {steps} steps. A step: {1000 * own / steps:.0f} "
                    f"CPU ms here, {1000 * (after - before) / steps:.0f} in the browser, "
                    f"{logs / steps / 1000:.1f} kB of log. The idle browser: {memory:.0f} MiB",
                    flush=True,
                )

    asyncio.run(measure())


def kills(folder):
    with ChatServer(REPLY) as server:
        killer = CommandKiller(folder, server, seeds=25)
        for command, count in (("collect", 15), ("fit", 8), ("run", 15), ("serve", 12)):
            for _ in range(count):
                killer.kill(command)
            killer.finish(command)
            print(f"{killer.kills} kills, through {command}: nothing lost", flush=True)
    print(f"The server charged ${killer.charged_usd:.4f}. The logs hold {killer.spending}.")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (size, ray, pages, kills)}
    if len(sys.argv) != 2 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        jobs[sys.argv[1]](Path(scratch))
