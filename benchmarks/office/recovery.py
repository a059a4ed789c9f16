"""Measures how well the scripted expert recovers after another agent's random steps.

python -m benchmarks.office.recovery --seed 0 --rounds 2
"""

import argparse
import asyncio
import random
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.office.checks import changes_made
from benchmarks.office.expert.agent import next_action
from benchmarks.office.suite import serving
from leash import envs
from leash.actions import Finish
from leash.config import load_config
from leash.dialects.dom import StrongDom
from leash.tasks import loading
from leash.tasks.settings import TaskSettings
from leash.transcript import Transcript, Turn

RANDOM_STEPS = 4
MAX_STEPS = 50

_DOM = StrongDom(history_chars=10**6, constrained=True)


async def play(host, task, folder, rng):
    """One episode with a burst of random steps in it. Returns how it ended, and its transcript."""
    first, spoilt = rng.randrange(6), False
    async with host.open(task) as page:
        transcript = Transcript(await page.reset())
        for step in range(MAX_STEPS):
            prompt, at_random = _DOM.prompt(transcript), first <= step < first + RANDOM_STEPS
            if at_random:
                reply = rng.choice([c for c in prompt.choices if not c.startswith(" done")])
            else:
                reply = next_action(prompt.messages[-1].parts[0])
            actions = _DOM.parse(reply, transcript.observation.screen)
            before = at_random and changes_made(folder, task.id)
            transcript = transcript.after(Turn("strong", tuple(actions)), await page.step(actions))
            spoilt |= at_random and changes_made(folder, task.id) != before
            if isinstance(actions[0], Finish):
                break
        if await page.score():
            return "passed", transcript
    return "failed after a random step changed a record" if spoilt else "failed", transcript


async def measure(suite, rounds):
    suite.write_config()
    file = suite.write_tasks("tasks", {"open": rounds, "holdout": rounds}, surprises=True)
    host = envs.host(load_config(suite.folder / "leash.toml").environment)
    endings = Counter()
    try:
        for task in loading.load_tasks(TaskSettings(file=file)):
            rng = random.Random(f"{suite.seed} {task.id}")
            ending, transcript = await play(host, task, suite.folder, rng)
            endings[ending] += 1
            if ending != "passed":
                print(f"{task.id} {ending}: {task.instruction}")
                print(*(_DOM.render(s.turn.actions, (0, 0)) for s in transcript.steps[:20]), sep="")
                print(transcript.observation.listing, flush=True)
    finally:
        await host.aclose()
    return endings


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as out, serving(Path(out), seed=options.seed) as suite:
        print(dict(asyncio.run(measure(suite, options.rounds))))
