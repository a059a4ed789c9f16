"""How often `budget="match"` misses the strong agent, and whether its forecast holds.

Each bank is a random draw from a MiniWoB++ recording. Its policy is played through the public gate
on all the other episodes. Intervals are 95%, over the draws from this one recording.

python benchmarks/match.py RECORDING.npz [--banks 300] [--first-seed 10000] [--only NAME ...]
"""

import argparse
from pathlib import Path

import numpy as np
from recipes import WEAK_PRICE, Recording

import leash
from leash.core.metrics import mean_interval

FIGURES = ("success", "gap", "cost", "cost_share")
SETTINGS = {
    "50-half": {"tasks": 50, "strong": 0.5},
    "50-all": {"tasks": 50},
    "70-all": {"tasks": 70},
    "100-half": {"tasks": 100, "strong": 0.5},
    "200-half": {"tasks": 200, "strong": 0.5},
    "200-all": {"tasks": 200},
    "200-stalls": {"tasks": 200, "stalls": True},
    # As `leash demo` has it: sampled handoffs, and the weak model's time at its full price.
    "demo": {"tasks": 110, "handoffs": 3, "weak_price": 1, "stalls": True},
}


def trial(recording, seed, tasks, strong=1.0, handoffs=0):
    """One bank's policy, and the real value of each of `FIGURES`."""
    order = np.random.default_rng([seed, tasks]).permutation(recording.episodes)
    reference, rest = order[:tasks], order[tasks:]
    policy = leash.fit(recording.bank(reference, strong, handoffs=handoffs, seed=seed), "match")
    _, success, cost = np.mean([recording.play(policy, episode) for episode in rest], axis=0)
    gap = success - recording.strong_passed[rest].mean()
    return policy, (success, gap, cost, cost / recording.strong_cpu_s[rest].astype(float).mean())


def share(flags):
    """A percentage with Wilson's interval."""
    count, seen, z = len(flags), np.mean(flags), 1.96
    centre = seen + z**2 / (2 * count)
    margin = z * np.sqrt(seen * (1 - seen) / count + z**2 / (4 * count**2))
    low, high = (100 * (centre + side * margin) / (1 + z**2 / count) for side in (-1, 1))
    return f"{100 * seen:.1f} ({abs(low):.1f} to {high:.1f})"


def report(name, path, seeds, weak_price=WEAK_PRICE, stalls=False, **bank):
    recording, reals, held, budgets = Recording(path, weak_price, stalls), [], [], []
    for seed in seeds:
        try:
            policy, real = trial(recording, seed, **bank)
        except leash.LeashError:  # Too few failures have an outcome of the strong agent.
            continue
        forecasts = (getattr(policy.forecast, figure) for figure in FIGURES)
        pairs = zip(forecasts, real, strict=True)
        held.append(
            [forecast.low - 1e-6 <= value <= forecast.high + 1e-6 for forecast, value in pairs]
        )
        reals.append(real)
        budgets.append(policy.budget)
    _, gaps, _, shares = 100 * np.transpose(reals)
    cells = [name, str(len(reals)), f"{mean_interval(gaps):+.1f}", share(gaps < -5)]
    cells += [f"{mean_interval(shares):.1f}", share(np.equal(budgets, 1)), share(shares > 100.001)]
    print("|", " | ".join([*cells, *map(share, np.transpose(held))]), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--banks", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=20_000, help="lower ones chose the rule")
    parser.add_argument("--only", nargs="+", choices=SETTINGS, default=SETTINGS)
    given = parser.parse_args()
    columns = ["Bank", "Banks", "Gap", "Lose over 5", "Cost share", "Hand over all", "Cost more"]
    print("|", " | ".join([*columns, *(f"Holds: {figure}" for figure in FIGURES)]), "|")
    for name in given.only:
        seeds = range(given.first_seed, given.first_seed + given.banks)
        report(name, given.recording, seeds, **SETTINGS[name])
