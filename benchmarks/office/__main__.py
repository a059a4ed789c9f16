"""The office suite's commands: `serve` it for your own leash commands, or `run` the comparison."""

import argparse
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from benchmarks.office.suite import serving

STRATEGIES = ("weak", "strong", "paper", "leash")
SHORT_ROUNDS = 6
"""Of the short families for each round of the others, so that a fit finds enough passed tasks."""


def main():
    options = _parser().parse_args()
    strong = options.strong and options.strong.read_text()
    servers = serving(options.out, seed=options.seed, port=options.port, latency_s=options.latency)
    with servers as suite, suppress(KeyboardInterrupt):
        suite.write_config(strong)
        rounds, switches = options.rounds, {"surprises": options.surprises}
        suite.write_tasks("reference", {"open": rounds, "short": SHORT_ROUNDS * rounds}, **switches)
        switches["redesign"] = options.redesign
        suite.write_tasks("tasks", {"open": rounds, "short": 2 * rounds}, **switches)
        for split in ("holdout", "sealed") if options.unseal else ("holdout",):
            suite.write_tasks(split, {split: rounds}, **switches)
        if not strong:
            print("The strong agent is scripted, and its costs are at made-up prices.", flush=True)
        if options.command == "run":
            return _compare(suite.folder, [*STRATEGIES, *options.also], options.workers)
        print(f"Serving {suite.url}. Run leash in {suite.folder}, and end this with Ctrl-C.")
        sys.stdout.flush()
        signal.pause()
    return 0 if options.command == "serve" else 130


def _compare(folder, names, workers):
    """The commands that a user would type. Each resumes, so this can be run again."""
    strategies = [word for name in names for word in ("--strategy", name)]
    for command in (
        ["collect", "--strong", "1", "--retry", "--workers", workers],
        ["fit"],
        ["eval", *strategies, "--retry", "--workers", workers],
    ):
        print("\n$ leash", *command, flush=True)
        leash = [Path(sys.executable).with_name("leash"), *command]
        if status := subprocess.run(leash, cwd=folder, stdin=subprocess.DEVNULL).returncode:
            return status
    return 0


def _parser():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.office", description=__doc__)
    add = parser.add_argument
    add("command", choices=("serve", "run"))
    add("--out", type=Path, default=Path("runs/office"), help="the suite's folder")
    add("--seed", type=int, default=0, help="of the records and the tasks")
    add("--rounds", type=_at_least_one, default=1, help="tasks of each family in each file")
    add("--surprises", action="store_true", help="refused saves, notices and reordered rows")
    add("--redesign", action="store_true", help="new labels and layout, but not in the reference")
    add("--unseal", action="store_true", help="also write sealed.jsonl, for final figures only")
    add("--strong", type=Path, help="a TOML file with [strong], in place of the scripted expert")
    add("--latency", type=float, default=0, help="seconds that the scripted expert takes a step")
    add("--also", action="append", default=[], help="a further strategy for `run`")
    add("--workers", default="2", help="for `run`")
    add("--port", type=int, default=8640, help="of the applications; the expert takes the next")
    return parser


def _at_least_one(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give 1 or more")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
