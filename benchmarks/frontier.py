"""Measure whether leash reaches the strong model's success, and at what share of its cost.

    python benchmarks/frontier.py --seed 0 --json

Collects on the reference tasks, fits with default settings, and then runs weak, strong, leash and
the paper's recipe live on new instances. Each recipe picks its own operating point from the
reference tasks, as the cheapest that matches the strong model there. Another seed draws other
new instances. It takes about half an hour on two cores, and resumes if interrupted.
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from leash.cli import session
from leash.config import load_config
from leash.core.metrics import Bootstrap, percentile_interval
from leash.evaluation.compare import Comparison
from leash.ledger.prices import PriceList
from leash.runner.collect import collect
from leash.runner.policies import fit_policy, load_bank

PAPER = "paper-own-budget"
TASKS_PER_ROUND = 44
SMALL = {"provider": "openrouter", "model": "qwen/qwen3-vl-8b-instruct"}
FRONTIER = {"provider": "anthropic", "model": "claude-opus-5"}


def at_market_prices(record):
    """What the same tokens would cost from a hosted small model and a frontier model."""
    prices = PriceList({})
    return sum(
        prices.cost_usd(
            b.usage.model_copy(update=SMALL if b.role in ("weak", "shadow") else FRONTIER)
        )
        for b in record.bills
    )


def measure(played):
    """Compare strategies on the tasks that all of them finished, resampling by prompt."""
    rows = [row for row in zip(*played.values(), strict=True) if all(r.ended for r in row)]
    prompts = [row[0].prompt_id for row in rows]
    bootstrap = Bootstrap(prompts)

    def column(name, value_of):
        return np.array([value_of(row[list(played).index(name)]) for row in rows], float)

    def gap(name):
        change = column(name, lambda r: r.score) - column("strong", lambda r: r.score)
        return percentile_interval(bootstrap.mean(change))

    def share(name, cost):
        own, strong = column(name, cost), column("strong", cost)
        return percentile_interval(bootstrap.mean(own) / bootstrap.mean(strong))

    estimates = {
        "success_gap": gap("leash"),
        "cost_share": share("leash", lambda r: r.model_s),
        "token_cost_share": share("leash", at_market_prices),
        "paper_success_gap": gap(PAPER),
        "paper_cost_share": share(PAPER, lambda r: r.model_s),
        "paper_token_cost_share": share(PAPER, at_market_prices),
    }
    return {
        "tasks": len(rows),
        "prompts": len(set(prompts)),
        **{name: estimate.value for name, estimate in estimates.items()},
        "success": {name: column(name, lambda r: r.score).mean() for name in played},
        "escalation_rate": {name: column(name, lambda r: r.escalated).mean() for name in played},
        "intervals": {name: asdict(estimate) for name, estimate in estimates.items()},
    }


def shifted(section, seed, count):
    """The same section of the config with other instances, and at most `count` a family."""
    return section.model_copy(
        update={"seeds": tuple(s + 1000 * seed for s in section.seeds[:count])}
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--config", type=Path, default=Path(__file__).parent / "miniwob/main.toml")
    parser.add_argument(
        "--instances", type=int, help="at most this many a family, for a quick look"
    )
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()

    config = load_config(args.config)
    out = config.policy.parent
    if args.instances:
        out = out.with_name(f"{out.name}-{args.instances}")
    config = config.model_copy(
        update={
            "policy": out / config.policy.name,
            "reference": shifted(config.reference, 0, args.instances),
            "tasks": shifted(config.tasks, args.seed, args.instances),
        }
    )

    async def compare(runner):
        # The strategies take turns, so that a change in the machine's speed hits them all alike.
        tasks = session.configured_tasks(config)
        for count in range(TASKS_PER_ROUND, len(tasks) + TASKS_PER_ROUND, TASKS_PER_ROUND):
            comparison = Comparison(runner, tasks[:count], [out / "collect"], replay=False)
            await comparison.play_all(["weak", "strong", "leash", PAPER])
        return comparison.records

    reference = session.reference_tasks(config)
    session.with_runner(lambda r: collect(r, reference), config, out / "collect", args.workers)
    fit_policy(load_bank([out / "collect"])[0], config).save(config.policy)
    result = measure(session.with_runner(compare, config, out / f"seed-{args.seed}", args.workers))
    print(json.dumps(result, indent=None if args.json else 2))


if __name__ == "__main__":
    main()
