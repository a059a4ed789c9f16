"""Kills real leash commands at random points, and checks after each that nothing was lost."""

import asyncio
import hashlib
import json
import os
import random
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx2
import psutil

from leash import Bank, Policy, events
from leash.ledger import Spending
from leash.runs import Run
from tests.envs import rig
from tests.standins.server import Late

CONFIG = """
[weak]
model = "stand-in"
dialect = "dom"
[strong]
provider = "openai-compatible"
model = "acme-1"
base_url = "{url}"
dialect = "dom"
[prices."acme-1"]
input = 2.0
output = 8.0
[episode]
weak_steps = 2
strong_steps = 2
[reference]
families = ["click-button", "click-test-2", "focus-text-2"]
seeds = {reference}
[tasks]
families = ["click-button", "click-test-2", "focus-text-2"]
seeds = {tasks}
"""
REPLY = Late(0.02, 'click "ONE"')
COMMANDS = {
    "collect": ["collect", "--out", "collect", "--strong", "0.5", "--workers", "3"],
    "fit": ["fit", "collect", "--recipe", "paper", "--budget", "0.7", "--save-bank", "bank.leash"],
    "run": ["run", "--out", "run", "--workers", "3"],
    "serve": ["serve", "--out", "serve", "--port", "0"],
}


def survivors(pids):
    processes = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            processes.append(psutil.Process(pid))
    return asyncio.run(rig.survivors(processes))


class CommandKiller:
    def __init__(self, folder, server, seeds):
        """`server` is a ChatServer that answers with REPLY. Each seed makes three tasks."""
        self.folder, self.server, self.seeds = folder, server, seeds
        self.kills = 0
        self._random, self._finished, self._acknowledged = random.Random(0), {}, set()
        reference, tasks = list(range(seeds)), list(range(100, 100 + seeds))
        config = CONFIG.format(url=server.url, reference=reference, tasks=tasks)
        (folder / "leash.toml").write_text(config)

    def start(self, command, kill_at=0, delay_s=0):
        more = {"KILL_AT": kill_at, "KILL_DELAY_S": delay_s, "LEASH_TOKEN": "made-up"}
        root = Path(__file__).parents[2]
        more["PYTHONPATH"] = f"{root / 'src'}{os.pathsep}{root}"
        return subprocess.Popen(
            [sys.executable, "-m", "tests.runner.killed_command", *COMMANDS[command]],
            cwd=self.folder,
            env=os.environ | {name: str(value) for name, value in more.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def kill(self, command):
        writes, delay_s = (4, 0.0005) if command == "fit" else (60, 0.03)
        at, delay_s = self._random.randint(1, writes), self._random.uniform(0, delay_s)
        with self.start(command, at, delay_s) as process:
            if command == "serve":
                with suppress(httpx2.TransportError):
                    self._be_a_client(process)
            said, complaint = process.communicate(timeout=600)
        assert process.returncode == -signal.SIGKILL, complaint
        assert not survivors(json.loads(said.partition("\n")[0]))
        self.kills += 1
        self.check()

    def finish(self, command):
        with self.start(command) as process:
            if command == "serve":
                self._be_a_client(process)
                process.terminate()
            complaint = process.communicate(timeout=600)[1]
        assert process.returncode == 0, complaint
        self.check()
        if command != "fit":
            records = list(Run(self.folder / command).records())
            assert len(records) >= 3 * self.seeds and all(record.ended for record in records)

    def check(self):
        runs = [Run(header.parent) for header in self.folder.glob("*/run.json")]
        logs = {(r.path.name, e.strategy, e.task.id): e.log for r in runs for e in r.records()}
        for name, log in self._finished.items():
            assert logs[name] == log, f"{name} was lost or played again"
        self._finished = {name: log for name, log in logs.items() if _ended(log)}
        assert self._acknowledged <= self._finished.keys()

        for blob in self.folder.glob("*/blobs/*/[!.]*"):
            assert hashlib.sha256(blob.read_bytes()).hexdigest().startswith(blob.stem)
        for load, name in ((Policy.load, "policy.leash"), (Bank.load, "bank.leash")):
            if (self.folder / name).exists():
                load(self.folder / name)

        self.spending = Spending.of(event for log in logs.values() for event in log)
        tokens = [(u["prompt_tokens"], u["completion_tokens"]) for u in self.server.usages]
        self.charged_usd = sum(2 * read + 8 * written for read, written in tokens) / 1e6
        assert self.spending.billed_usd - 1e-9 <= self.charged_usd <= self.spending.usd + 1e-9

    def _be_a_client(self, process):
        said = next((line for line in process.stderr if line.startswith("Serving")), None)
        if not said:
            return
        headers = {"authorization": "Bearer made-up"}
        with httpx2.Client(base_url=said.split()[-1], headers=headers, timeout=600) as client:
            for name in (f"task-{number}" for number in range(3 * self.seeds)):
                start = {"id": name, "instruction": f"Do {name}.", "restart": True}
                if client.post("episodes", json=start).json()["status"] == "finished":
                    continue
                step = {"step": 0, "elements": [{"role": "button", "name": "ONE"}]}
                client.post(f"episodes/{name}/steps", json=step).raise_for_status()
                client.post(f"episodes/{name}/outcome", json={"score": 1}).raise_for_status()
                self._acknowledged.add(("serve", "leash", name))


def _ended(log):
    return any(isinstance(event, events.Ended) for event in log)
