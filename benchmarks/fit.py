"""How fast the core fits and decides, beside scikit-learn, on simulated states.

python benchmarks/fit.py peer | large | decide
"""

import argparse
import resource
import subprocess
import sys
import time
import timeit

import numpy as np

import leash


def simulate(tasks, steps, width, seed=0):
    """A full bank whose states, like a real model's, vary mostly along a few directions."""
    random = np.random.default_rng(seed)
    axes = random.standard_normal((128, width), np.float32) / np.arange(1, 129)[:, None] ** 0.7
    axes = axes.astype(np.float32)
    bank = leash.Bank()
    for task in range(tasks):
        failed, strong_passed = random.random() < 0.5, random.random() < 0.7
        hidden = random.standard_normal((steps + 1, 128)) + random.standard_normal(128)
        hidden[:, 5] += 2 * failed
        noise = random.standard_normal((steps + 1, width), np.float32)
        states = hidden.astype(np.float32) @ axes + 0.5 * noise
        bank.add(
            task,
            states[0],
            states[1:],
            not failed,
            logprobs=-random.exponential(1 + failed, steps),
            weak_costs=np.full(steps, 0.1),
            strong_passed=strong_passed,
            strong_cost=random.lognormal(2),
        )
    return bank


def seconds(job):
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def peer():
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.model_selection import GridSearchCV, GroupKFold

    bank = simulate(99, 20, 2048)
    search = GridSearchCV(
        LinearDiscriminantAnalysis(solver="lsqr"),
        {"shrinkage": [0.01, 0.03, 0.1, 0.3, 0.5, 0.9, 0.99]},
        cv=GroupKFold(5),
        scoring="roc_auc",
    )
    states = np.concatenate([episode.steps for episode in bank])
    passed, tasks = (
        np.repeat([episode.passed for episode in bank], 20),
        np.repeat(np.arange(99), 20),
    )
    theirs = seconds(lambda: search.fit(states, passed, groups=tasks))
    print(f"scikit-learn, steps only: {theirs:.1f} s")
    for recipe in ("value", "paper"):
        times = timeit.repeat(lambda r=recipe: leash.fit(bank, recipe=r), number=1, repeat=5)
        print(f"{recipe}: {np.median(times):.2f} s, {theirs / np.median(times):.0f}x")


def large():
    bank = simulate(5000, 20, 4096)
    size = sum(episode.steps.nbytes + episode.query.nbytes for episode in bank)
    took = seconds(lambda: leash.fit(bank))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"100,000 steps: {took:.0f} s, whole process {peak / size:.2f}x the bank's size")


def decide():
    bank = simulate(400, 4, 4096)
    state, gate = next(iter(bank)).query, leash.fit(bank, "match").start()
    for name, job in (
        ("route", lambda: gate.route(state)),
        ("step", lambda: gate.step(state, logprob=-1.0)),
        ("shadow", lambda: gate.shadow(state)),
    ):
        print(f"{name}: {np.median(timeit.repeat(job, number=1000, repeat=15)) * 1e3:.1f} µs")
    for code in ("import leash", "import leash; leash.Policy"):
        command = [sys.executable, "-c", code]
        times = timeit.repeat(lambda c=command: subprocess.run(c, check=True), number=1, repeat=7)
        print(f"python -c {code!r}: {np.median(times):.3f} s")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (peer, large, decide)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    jobs[parser.parse_args().job]()
