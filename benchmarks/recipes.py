"""Recipes and ablations, replayed on recorded MiniWoB++ runs in which every handoff was run.

Each policy, with its operating point, is fitted on one part of the recording and played through
its public gate on the rest.

python benchmarks/recipes.py prompts | seeds | families
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import leash
from leash.core.calibration import assign_folds
from leash.core.metrics import mean_interval

RECORDING = Path(__file__).parents[2] / "shared" / "data" / "miniwob" / "smollm2_135m.npz"
WEAK_PRICE = 0.35
"""Scales the recording's weak steps to about a tenth of a strong step."""
STEP_LIMIT = 8


class Recording:
    """Recorded episodes, from which banks are built and on which policies are replayed."""

    def __init__(self, path=RECORDING, weak_price=WEAK_PRICE, stalls=False):
        """With `stalls`, a weak episode that is out of steps hands over, as in leash's own loop."""
        with np.load(path) as arrays:
            self.__dict__.update(arrays)
        self.episodes = np.arange(len(self.query))
        self.rows = [np.flatnonzero(self.step_episode == episode) for episode in self.episodes]
        self.stalled = [stalls and len(rows) == STEP_LIMIT for rows in self.rows]
        self.step_cost = weak_price * self.step_cpu_s.astype(float)
        self.repeats = np.array(
            [
                (self.step_action[max(rows[0], row - 6) : row] == self.step_action[row]).sum()
                for rows in self.rows
                for row in rows
            ]
        )

    def bank(self, episodes, strong=1.0, costs=True, handoffs=3, signals=True, seed=0):
        """`strong` is the share of episodes with the strong agent's results. `seed` draws them."""
        bank, draws = leash.Bank(), np.random.default_rng(seed).random(len(self.episodes))
        for episode in episodes:
            rows, extras = self.rows[episode], {"stalled": True} if self.stalled[episode] else {}
            if signals:
                extras |= {"logprobs": self.step_logprob[rows], "repeats": self.repeats[rows]}
            if draws[episode] < strong:
                extras["strong_passed"] = self.strong_passed[episode]
                extras["strong_cost"] = self.strong_cpu_s[episode] if costs else None
                extras["handoffs"] = {
                    step: (self.step_handoff_passed[row], self.step_handoff_cpu_s[row])
                    for step, row in enumerate(rows[:handoffs])
                }
            states = self.query[episode], self.step_hidden[rows]
            passed, weak_costs = self.weak_passed[episode], self.step_cost[rows]
            bank.add(episode, *states, passed, weak_costs=weak_costs, **extras)
        return bank

    def play(self, policy, episode, gates_only=False, all_unfamiliar=False, give_up=False):
        """Whether the episode escalated, whether it passed, and its cost.

        `gates_only` drops the rule of "match" for unfamiliar tasks. `all_unfamiliar` hands over at
        any unfamiliar state, and `give_up` ends the episode at a hopeless one.
        """
        if gates_only:
            policy = replace(policy, escalate_unfamiliar=False)
        gate, spent = policy.start(int(episode)), 0.0
        for row in (None, *self.rows[episode]):
            if row is None:
                decision = gate.route(self.query[episode])
                passed, cost = self.strong_passed[episode], self.strong_cpu_s[episode]
            else:
                signals = self.step_logprob[row], self.repeats[row]
                decision = gate.step(self.step_hidden[row], *signals)
                passed, cost = self.step_handoff_passed[row], self.step_handoff_cpu_s[row]
                spent += self.step_cost[row]
            if give_up and decision.hopeless:
                return 0, 0, spent
            if decision.fired or (all_unfamiliar and decision.unfamiliar):
                return 1, int(passed), spent + float(cost)
        if self.stalled[episode] and gate.escalate().fired:
            # The nearest that was recorded is the handoff in place of the last step.
            return 1, int(passed), spent + float(cost)
        return 0, int(self.weak_passed[episode]), spent

    def splits(self, by, repeats):
        for seed in range(repeats):
            if by == "prompts":
                folds = assign_folds(self.prompt_id, self.weak_passed == 0, 5, seed)
            else:
                keys = self.family if by == "families" else self.seed
                names, index = np.unique(keys, return_inverse=True)
                folds = (np.random.default_rng(seed).permutation(len(names)) % 5)[index]
            for fold in range(5):
                yield self.episodes[folds != fold], self.episodes[folds == fold]


def without_fallback(policy):
    """The same policy, to which no state is unfamiliar."""
    query, action = (replace(h, familiar_within=np.inf) for h in (policy.query, policy.action))
    return replace(policy, query=query, action=action)


def variants(recording, train):
    """Each row's name, its policy, and how it is played."""
    full = recording.bank(train)
    default = leash.fit(full)
    yield "default", default, {}
    yield "paper", leash.fit(full, recipe="paper"), {}
    for name, options in {
        "no strong outcomes": {"strong": 0},
        "strong_passed alone": {"costs": False, "handoffs": 0, "signals": False},
        "strong results for 30%": {"strong": 0.3},
        "no free signals": {"signals": False},
    }.items():
        yield name, leash.fit(recording.bank(train, **options)), {}
    yield "no fallback to risk", without_fallback(default), {}
    yield "no handoff of risky unfamiliar tasks", default, {"gates_only": True}
    yield "escalate the unfamiliar", default, {"all_unfamiliar": True}
    yield "give up when hopeless", default, {"give_up": True}


def main(by, repeats, weak_price):
    recording, results, forecasts = Recording(weak_price=weak_price), {}, []
    for train, test in recording.splits(by, repeats):
        for name, policy, options in variants(recording, train):
            for budget in (0.2, 0.3, "match") if policy.diagnosis.strong_runs else (0.2, 0.3):
                tuned = policy.with_budget(budget)
                sums = results.setdefault(name, {}).setdefault(budget, np.zeros((3, 440)))
                sums[:, test] += np.transpose([recording.play(tuned, e, **options) for e in test])
                if (name, budget) == ("default", "match"):
                    forecasts.append((tuned.forecast.gap.value, tuned.forecast.cost_share.value))

    groups = recording.family if by == "families" else recording.prompt_id
    strong_cost = recording.strong_cpu_s.astype(float).mean()
    print("| Recipe | 20% budget | 30% budget | Match: success gap | Match: cost share |")
    for name, budgets in results.items():
        cells = []
        for budget, sums in budgets.items():
            escalated, passed, cost = 100 * sums / repeats
            if budget == "match":
                cells.append(f"{mean_interval(passed - 100 * recording.strong_passed, groups):.1f}")
                cells.append(f"{mean_interval(cost / strong_cost, groups):.0f}")
            else:
                cells.append(f"{passed.mean():.1f} at {escalated.mean():.0f}%")
        print("|", " | ".join([name, *cells]), "|")
    lead = 100 * (results["strong_passed alone"][0.2] - results["paper"][0.2])[1] / repeats
    print(f"strong_passed alone over the paper at 20%: {mean_interval(lead, groups):.1f}")
    print("predicted gap and cost share for match:", 100 * np.mean(forecasts, axis=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("by", choices=("prompts", "seeds", "families"), help="what is held out")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--weak-price", type=float, default=WEAK_PRICE)
    main(**vars(parser.parse_args()))
