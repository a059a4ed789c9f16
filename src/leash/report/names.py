"""What a strategy's name says: `leash@0.3` is a point of a sweep, `leash/new-families` a view."""

import re
from collections.abc import Mapping
from typing import Any

NEW_FAMILIES = "/new-families"
SAMPLED_HANDOFF = "handoff-at-"
"""With a step, it names the episodes in which `collect` hands over tasks known to have failed."""

DESCRIPTIONS = {
    "leash": "the gates and the shadow",
    "strong": "the strong agent alone",
    "weak": "the weak agent alone",
    "random": "by lot, at leash's rate",
    "random-cost": "by lot, at leash's cost",
    "oracle": "the better agent, in hindsight",
    "paper": "the paper's recipe",
    "leash-no-shadow": "the gates alone",
    "paper-no-shadow": "the paper's gates alone",
    "paper-own-budget": "the paper's, at its own budget",
    "leash-withheld": "half of the alarms withheld",
    "leash-drafting": "the shadow drafts its own action",
    "leash-by-risk": "fitted without strong outcomes",
    "leash-give-up": "hopeless tasks are given up",
    "manager": "weak, with a Manager",
    "manager-escalation": "with the gates too",
    "manager-escalation-shadow": "with the shadow too",
    "shuffled": "same tasks, shuffled handoffs",
    "stepwise": "StepWise's encoders",
    "progress-advantage": "agent against base model",
    "prompt-router": "the instruction's embedding",
    "step-count": "after so many steps",
    "repeats": "on a repeated action",
    "family-rate": "the family's failure rate",
    "initial-only": "the initial gate alone",
}
"""In the order in which tables list them. Any other name follows, and is shown as it is."""

WITHOUT_SHADOW = {
    "leash": "leash-no-shadow",
    "paper": "paper-no-shadow",
    "manager-escalation-shadow": "manager-escalation",
}

_RANKS = {name: rank for rank, name in enumerate(DESCRIPTIONS)}


def models(config: Mapping[str, Any]) -> dict[str, str]:
    """The names of the weak and the strong model in a run's stored config."""
    sections = {side: config.get(side) or {} for side in ("weak", "strong")}
    return {side: section["model"] for side, section in sections.items() if section.get("model")}


def models_line(models: Mapping[str, str]) -> str:
    return " ".join(f"{side.capitalize()} model: {name}." for side, name in models.items())


def split_budget(name: str) -> tuple[str, float | None]:
    point = re.fullmatch(r"(.+)@(\d*\.?\d+)", name)
    return (point[1], float(point[2])) if point else (name, None)


def is_plain(name: str) -> bool:
    """Neither a point of a sweep nor a view."""
    return split_budget(name)[1] is None and not name.endswith(NEW_FAMILIES)


def varies(name: str) -> str | None:
    """The strategy that this one is a small change to."""
    if name == "manager":
        return "weak"
    if name in ("shuffled", "initial-only") or name.startswith("manager-"):
        return "leash"
    base, dash, _ = name.partition("-")
    return base if dash and base in ("leash", "paper", "random") else None


def order(name: str) -> tuple[bool, int, str, float]:
    base, budget = split_budget(name.removesuffix(NEW_FAMILIES))
    return not is_plain(name), _RANKS.get(base, len(_RANKS)), base, budget or 0
