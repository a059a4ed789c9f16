"""Run OSWorld tasks with the agent that `leash serve` is serving. Run it again to resume."""

import argparse
import json
import multiprocessing
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from .agent import LeashAgent
from .client import ServerError
from .folders import TaskFolder, summarise
from .runner import Job, Pace, Stopped, run


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        strategy = LeashAgent(options.url).client.call("/models")["data"][0]["id"]
        tasks = json.loads(options.tasks.read_bytes())
        jobs = [
            Job(domain, task, TaskFolder.of(options.results, strategy, domain, task["id"]))
            for domain, listed in tasks["tasks"].items()
            for task in listed
        ]
    except ServerError as error:
        sys.exit(str(error))
    except (OSError, ValueError, LookupError, TypeError) as error:
        sys.exit(f"Cannot read {options.tasks} ({error}). Give a file that `leash osworld` wrote.")
    pending = [job for job in jobs if job.folder.score is None]
    # OSWorld's providers tell their machines apart by process.
    workers = [
        multiprocessing.Process(target=_work, args=(pending[i :: options.workers], options))
        for i in range(min(options.workers, len(pending)))
    ]

    def stop(*_: object) -> None:
        for worker in workers:
            worker.terminate()

    for worker in workers:
        worker.start()
    signal.signal(signal.SIGTERM, stop)
    for worker in workers:
        worker.join()
    summary = summarise([job.folder for job in jobs])
    print(json.dumps(summary, indent=2))
    return 0 if summary["scored"] == summary["tasks"] else 1


def _work(jobs: Sequence[Job], options: argparse.Namespace) -> None:
    # Exiting through an exception closes the machine, which may be rented by the hour.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        desktop = import_module("desktop_env.desktop_env").DesktopEnv
    except ImportError as error:
        sys.exit(f"Cannot import OSWorld ({error}). Run this in its environment.")
    settings = {
        "provider_name": options.provider,
        "action_space": "pyautogui",
        "headless": True,
        "require_a11y_tree": False,
        **options.desktop,
    }
    try:
        run(jobs, LeashAgent(options.url), lambda: desktop(**settings), Pace(*options.pace))
    except (ServerError, Stopped) as error:
        sys.exit(str(error))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m leash_osworld", description=__doc__)
    add = parser.add_argument
    add("tasks", type=Path, help="reference.json or evaluation.json")
    add("--results", type=Path, required=True, help="where OSWorld's result folders go")
    add("--url", help="of leash serve; by default LEASH_URL, or else the local one")
    add("--provider", default="docker", help="OSWorld's provider of machines (default: docker)")
    add("--workers", type=int, default=1, choices=range(1, 257), metavar="N", help="machines")
    add("--desktop", type=json.loads, default={}, help="more arguments for DesktopEnv, as JSON")
    add(
        "--pace",
        type=float,
        nargs=3,
        default=(),
        metavar="S",
        help="seconds after reset, after each action and before scoring (default: 60 2 20)",
    )
    return parser


if __name__ == "__main__":
    sys.exit(main())
