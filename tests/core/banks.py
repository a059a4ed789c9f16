"""Simulated tasks. Feature 0 shows that the weak agent fails, and feature 1 that both do."""

import numpy as np

import leash

WIDTH = 16


def tasks(count, seed=0, query=2.0, action=2.0, failing=0.5, width=WIDTH, strong=False):
    """Keyword arguments for `Bank.add`. `query` and `action` say how plainly failure shows."""
    random, made = np.random.default_rng(seed), []
    for index in range(count):
        failed = random.random() < failing
        both_fail = failed and random.random() < 0.5
        states = random.standard_normal((1 + random.integers(1, 5), width))
        states[0, 0] += query * failed
        states[1:, 0] += action * failed
        task = {"task": f"{seed}-{index}", "query": states[0], "steps": states[1:]}
        if strong:
            states[:, 1] += 5 * both_fail
            task["strong_passed"] = not both_fail
        made.append(task | {"passed": not failed})
    return made


def bank_of(made, stamp=None):
    bank = leash.Bank(stamp)
    for task in made:
        bank.add(**task)
    return bank


def escalates(gate, task):
    logprobs = task.get("logprobs", [None] * len(task["steps"]))
    repeats = task.get("repeats", [0] * len(task["steps"]))
    steps = zip(task["steps"], logprobs, repeats, strict=True)
    return gate.route(task["query"]).fired or any(gate.step(*step).fired for step in steps)


def escalations(policy, made):
    return np.array([escalates(policy.start(seed), task) for seed, task in enumerate(made)])


def success(policy, made):
    outcomes = zip(escalations(policy, made), made, strict=True)
    return np.mean([task["strong_passed" if handed else "passed"] for handed, task in outcomes])


def state(*leading):
    return np.pad(np.array(leading, float), (0, WIDTH - len(leading)))
