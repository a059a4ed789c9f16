"""How good a fit is, measured on held-out runs and put into words."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from leash.core.fitting.handoffs import Handoffs
from leash.core.fitting.training_data import TrainingData
from leash.core.inputs import Floats
from leash.core.linear_heads import HeadOutputs
from leash.core.metrics import Estimate, auroc_interval

GATES = ("initial gate", "runtime gate")
STEADY_CLASS = 20
PROMISING = 0.65
"""From this AUROC up, an interval that reaches chance speaks of too few tasks."""


@dataclass(frozen=True)
class Diagnosis:
    """The quality of a fit, measured on held-out runs."""

    runs: int
    failures: int
    strong_runs: int
    """Runs with an outcome of the strong agent, alone or after a handoff."""
    origins: dict[str, int]
    auroc: dict[str, Estimate]
    """For telling failed runs from passed ones: each of `GATES`, then the baselines."""
    has_signal: bool
    """Whether either gate's reading of the states is clearly better than chance."""
    verdicts: list[str]


def diagnose(table: TrainingData, handoffs: Handoffs, held_out: HeadOutputs) -> Diagnosis:
    runs = len(table.runs)

    def mean_over_steps(values: Floats) -> Floats:
        # The maximum would rise with a run's length, and pass a step count off as signal.
        return table.totals(values) / np.where(table.lengths, table.lengths, np.nan)

    scores = {
        "initial gate": held_out.risk[:runs],
        "runtime gate": mean_over_steps(held_out.risk[runs:]),
        "step count": 1.0 * table.lengths,
        "log-probability": -mean_over_steps(table.series("logprobs")),
    }
    aurocs = {}
    for name, score in scores.items():
        known = ~np.isnan(score)
        if len(set(table.failed[known])) == 2:
            columns = (
                column[known] for column in (score, table.failed, table.groups, table.weights)
            )
            aurocs[name] = auroc_interval(*columns, cross_validated=name in GATES)
    return Diagnosis(
        runs=runs,
        failures=int(table.failed.sum()),
        strong_runs=len(set(handoffs.owner[handoffs.known])),
        origins=dict(Counter(run.origin for run in table.runs)),
        auroc=aurocs,
        has_signal=any(_beats_chance(aurocs[gate]) for gate in GATES if gate in aurocs),
        verdicts=[*(_on_gate(gate, aurocs) for gate in GATES), *_on_bank(table, handoffs)],
    )


def _beats_chance(auroc: Estimate) -> bool:
    """About three standard errors. With two gates, the bare interval is often fooled by noise."""
    return auroc.value - 1.5 * (auroc.value - auroc.low) > 0.5


def _on_gate(gate: str, aurocs: dict[str, Estimate]) -> str:
    if gate not in aurocs:
        return f"The {gate} cannot be judged: it needs steps from both passed and failed runs."
    if aurocs[gate].low <= 0.5 and aurocs[gate].value < PROMISING:
        return f"The {gate} shows no signal: on these tasks it is no better than chance."
    if not _beats_chance(aurocs[gate]):
        return f"The {gate} may be no better than chance. More tasks are needed to tell."
    rivals = [name for name in aurocs if name not in GATES and gate == "runtime gate"]
    if better := [name for name in rivals if aurocs[name].value >= aurocs[gate].value]:
        return f"The {gate} beats chance, but not the {' or the '.join(better)}."
    return f"The {gate} beats chance."


def _on_bank(table: TrainingData, handoffs: Handoffs) -> list[str]:
    verdicts = []
    for name, side in (("failed", table.failed), ("passed", ~table.failed)):
        if (distinct := len(set(table.groups[side]))) < STEADY_CLASS:
            verdicts.append(
                f"More tasks are needed: only {distinct} independent ones {name}, "
                f"and a fit is shaky under {STEADY_CLASS}."
            )
    if not handoffs.informed:
        verdicts.append(
            "The gates rank by risk alone. Record the strong agent on some tasks that the weak "
            "one failed, so that they can rank by gain and predict success and cost."
        )
    elif handoffs.priced and (
        np.isnan(costs := table.series("weak_costs")).any() or not costs.any()
    ):
        verdicts.append("Predicted costs count weak steps as free where the bank has no cost.")
    return verdicts
