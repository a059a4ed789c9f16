"""Strategies for episodes that arrive one at a time, with no list of tasks known beforehand."""

import random
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from leash import dialects
from leash.config import Config
from leash.core import Tracker
from leash.errors import LeashError, suggestion
from leash.runner.policies import load_policy
from leash.runs import Run
from leash.serve.resumable import ResumableGatedStrategy
from leash.strategies import StrategySpec, registry
from leash.strategies.base import Strategy
from leash.tasks import Task

NAMES = ("leash", "weak", "strong", "random")


def muted(config: Config, *, weak: bool, strong: bool) -> tuple[Config, str | None]:
    """A config that `Crew` can load even where no dialect is known, and the reason if none is.

    The gateway needs no dialect, so its users should not have to name one.
    """
    reason, update = None, {}
    by_text = config.strong and config.strong.provider in ("local", "openai-compatible")
    for section, speaks in (("weak", weak), ("strong", strong and by_text)):
        settings = getattr(config, section)
        if speaks and settings and settings.dialect is None:
            try:
                dialects.choose(None, settings.model)
            except LeashError as error:
                reason = str(error)
                update[section] = settings.model_copy(update={"dialect": "qwen3-vl"})
    return config.model_copy(update=update), reason


def choose(name: str, config: Config, out: Path) -> StrategySpec:
    match name:
        case "weak":
            return replace(registry.WEAK, collects=True)
        case "strong":
            return replace(registry.STRONG, manager=False)
        case "random":
            rate = _rate_to_match(config, out)
            return StrategySpec(name, lambda task: _by_lot(task, rate))
        case "leash":
            return _gated(config, out)
    raise LeashError(f"`leash serve` has no strategy {name!r}. {suggestion(name, NAMES)}")


def _rate_to_match(config: Config, out: Path) -> float:
    """The share that leash really escalated in this run, which is what makes the two comparable."""
    records = Run(out).records("leash") if (out / "run.json").exists() else ()
    if escalated := [record.escalated for record in records if record.ended]:
        return fmean(escalated)
    if isinstance(config.budget, float):
        return config.budget
    raise LeashError(
        "The strategy random needs a rate. Serve leash with the same --out first, "
        "or set `budget` to a share such as 0.3."
    )


def _by_lot(task: Task, rate: float) -> Strategy:
    return Strategy("strong" if random.Random(task.id).random() < rate else "weak")


def _gated(config: Config, out: Path) -> StrategySpec:
    if not config.policy.exists():
        raise LeashError(
            f"There is no policy at {config.policy}. Collect a bank with "
            f"`leash serve --strategy weak`, report the outcomes, and run `leash fit {out}`."
        )
    policy = load_policy(config)
    tracker = Tracker.beside(config.policy) if config.gate.hold_rate else None
    return replace(
        registry.gated(policy),
        strategy=lambda task: ResumableGatedStrategy(policy, config.gate, task.id, tracker),
    )
