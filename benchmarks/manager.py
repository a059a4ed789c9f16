"""How often the Manager's judgement agrees with the checks of a recorded run, which it only reads.

python benchmarks/manager.py judge RUN --limit 100 --out verdicts.json   the local 1.7B model
python benchmarks/manager.py judge RUN --config leash.toml               that config's Manager
"""

import argparse
import asyncio
import json
import random
from collections import Counter
from contextlib import aclosing, suppress
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

from scipy.stats import binomtest

from leash import LeashError, events
from leash._util.files import write_atomically
from leash.config import load_config, parse_config
from leash.observation import Observation, Screenshot
from leash.runner.model_loader import ModelLoader
from leash.runs import Run
from leash.runs.episode_log import total_s
from leash.strategies.registry import WEAK, StrategySpec
from leash.transcript import Transcript, Turn

JUDGE_ONLY = StrategySpec("judge", WEAK.strategy, weak=False, strong=False, manager=False)


def sample(run, limit, seed):
    """By name. Each episode draws its own lot, so a larger sample holds every smaller one."""
    checked = {
        f"{record.strategy}/{record.task.id}@{record.started.at}": record
        for record in run.records()
        if record.label and record.label.origin == "checker"
    }
    if not checked:
        raise LeashError(f"{run.path} has no episode that a check has scored.")
    lots = {
        name: random.Random(f"{seed} {record.strategy} {record.task.id}").random()
        for name, record in checked.items()
    }
    return {name: checked[name] for name in sorted(lots, key=lots.get)[:limit]}


def transcript(run, record):
    def observation(seen):
        shot = seen.screenshot and Screenshot(run.blob(seen.screenshot).read_bytes())
        return Observation(
            instruction=seen.instruction,
            screen=seen.screen,
            screenshot=shot,
            elements=seen.elements,
        )

    first, *later = map(observation, record.of(events.Observed))
    so_far = Transcript(first)
    for acted, after in zip(record.of(events.Acted), later, strict=True):
        so_far = so_far.after(Turn(acted.actor, acted.actions), after)
    return so_far


async def judge(run, episodes, config):
    """Each episode's name, the Manager's verdict and its seconds. It is not shown the score."""
    settings = config.manager.model_copy(update={"judge": True})
    models, ledger = ModelLoader(config.model_copy(update={"manager": settings})), config.ledger()
    async with aclosing(models):
        for name, episode in episodes.items():
            sink = SimpleNamespace(append=(log := []).append)
            manager = (await models.agents(JUDGE_ONLY)).manager(ledger.meter(sink), sink)
            said = await manager.judge(transcript(run, episode))
            yield name, said, total_s(bill for bill in log if isinstance(bill, events.Billed))


def share(hits, count):
    if not count:
        return "none in the sample"
    low, high = binomtest(hits, count).proportion_ci(method="wilson")
    return f"{hits}/{count} = {hits / count:.0%} (95% interval {low:.0%} to {high:.0%})"


def show(episodes, verdicts):
    judged = [(episodes[name].passed, *verdicts[name]) for name in episodes if name in verdicts]
    pairs = Counter((truth, said) for truth, said, _ in judged)
    count, passed = len(judged), sum(truth for truth, *_ in judged)
    for (truth, said), n in sorted(pairs.items(), key=str):
        print(f"check {truth!s:5}  Manager {said!s:5}  {n}")
    print("agreement:", share(pairs[True, True] + pairs[False, False], count))
    print("majority class:", share(max(passed, count - passed), count))
    print("failures caught:", share(pairs[False, False], count - passed))
    print("successes accepted:", share(pairs[True, True], passed))
    print("unclear:", share(pairs[True, None] + pairs[False, None], count))
    if judged:
        print(f"a judgement: {fmean(seconds for *_, seconds in judged):.1f} s")


def main(given):
    local = {"provider": "local", "model": given.model, "dialect": "dom"}
    config = load_config(given.config) if given.config else parse_config({"strong": local})
    if not (model := config.manager.own or config.strong):
        raise LeashError("The Manager needs a model: add [strong] or [manager.own].")
    run = Run(given.run)
    episodes = sample(run, given.limit, given.seed)
    kept = json.loads(given.out.read_text()) if given.out and given.out.exists() else {}
    verdicts = kept.setdefault(f"{model.model}, view {config.manager.view}", {})

    async def fill():
        left = {name: episode for name, episode in episodes.items() if name not in verdicts}
        async for name, *verdict in judge(run, left, config):
            verdicts[name] = verdict
            if given.out:
                write_atomically(given.out, json.dumps(kept))

    with suppress(KeyboardInterrupt):
        asyncio.run(fill())
    print(f"{model.model} on", dict(Counter(e.strategy for e in episodes.values())), "episodes")
    show(episodes, verdicts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("job", choices=["judge"])
    parser.add_argument("run", type=Path, help="a folder that collect, run or eval wrote")
    parser.add_argument("--limit", type=int, default=100, help="episodes to draw at random")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="keeps each verdict, so that a rerun goes on")
    whose = parser.add_mutually_exclusive_group()
    whose.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    whose.add_argument("--config", type=Path)
    try:
        main(parser.parse_args())
    except LeashError as error:
        parser.exit(1, f"{error}\n")
