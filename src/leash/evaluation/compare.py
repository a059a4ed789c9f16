"""Running strategies by name, on the same tasks.

`NAME@0.3` is a strategy at another escalation rate, and `NAME/new-families` gives each task a
policy that has never seen its family.
"""

import fnmatch
import logging
import random
from collections.abc import Awaitable, Callable, Sequence, Set
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean

from leash import events
from leash.core import Policy
from leash.dialects.variants import check_tasks
from leash.errors import LeashError, suggestion
from leash.evaluation.baselines import bank_tables
from leash.evaluation.baselines.reference import BaselineInputs, SpecAtRate, Unavailable
from leash.evaluation.recipes import RECIPES
from leash.report.names import NEW_FAMILIES, split_budget
from leash.report.outcomes import EpisodeResult
from leash.report.results import RunResults
from leash.runner import Runner
from leash.runner.policies import gather, load_policy
from leash.runner.runner import fingerprint
from leash.runs import EpisodeLog, Run
from leash.runs.training_episodes import TrainingEpisodes
from leash.strategies import StrategySpec, registry
from leash.strategies.base import Strategy
from leash.tasks import Task

HEADLINE = ("weak", "strong", "leash", "random")
"""These run live, unless one is a copy of another. The others replay what they share with them."""
SWEEP = tuple(round(0.05 + 0.1 * i, 2) for i in range(10))
EVERYTHING = (
    *HEADLINE,
    "random-cost",
    "shuffled",
    *(name for name in RECIPES if name != "leash"),
    "manager",
    *(f"{name}{NEW_FAMILIES}" for name in ("leash", "paper", "paper-own-budget")),
    *(f"{name}@{rate}" for name in ("leash", "paper") for rate in SWEEP),
)

_LOG = logging.getLogger(__name__)


class Comparison:
    def __init__(
        self,
        runner: Runner,
        tasks: Sequence[Task],
        references: Sequence[Path],
        *,
        replay: bool = True,
    ) -> None:
        refuse_reference_run(runner.run, references)
        self._runner, self._tasks, self._references = runner, tasks, references
        self._replay = replay
        self._fitted: dict[tuple[str, str | None, bool], SpecAtRate] = {}
        self.records: dict[str, list[EpisodeLog]] = {}
        self.copies: dict[str, str] = {}
        """For each strategy that was not run, the one whose episodes it was given."""
        self._others: dict[str, Callable[[], Awaitable[StrategySpec]]] = {
            "random": self._random_at_rate,
            "random-cost": self._random_at_cost,
            "shuffled": self._shuffled,
        }
        self._fixed = {
            "weak": replace(registry.WEAK, manager=False),
            "strong": replace(registry.STRONG, manager=False),
            "manager": replace(registry.WEAK, manager=True),
        }

    async def play_all(self, names: Sequence[str]) -> list[EpisodeLog]:
        """Returns the records of these strategies, and of all played before or on the way."""
        self._check(names)
        for name in names:
            await self.play(name)
        return self._played()

    async def play_everything(self, but: Sequence[str], also: Sequence[str]) -> list[EpisodeLog]:
        """Every experiment `but` those that match a pattern, and those this set-up cannot run."""
        if stray := next((p for p in but if not fnmatch.filter(EVERYTHING, p)), None):
            raise LeashError(f"No strategy matches {stray!r}. {suggestion(stray, EVERYTHING)}")
        names = [name for name in EVERYTHING if not any(fnmatch.fnmatch(name, p) for p in but)]
        self._check([*names, *also])
        bank_tables.write(self.reference, self._runner.run.path / "tables")
        for name in (*names, *also):
            try:
                await self.play(name)
            except Unavailable as reason:
                if name in also:
                    raise
                _LOG.warning(f"Skipped {name}. {reason}")
        return self._played()

    async def play(self, name: str) -> list[EpisodeLog]:
        if name not in self.records:
            spec = replace(await self._spec(name), name=name)
            spec = replace(spec, replay=self._replay and name not in HEADLINE)
            if self._replay and (original := await self._original(spec)):
                self.records[name] = self._runner.copy(spec, await self.play(original))
                self.copies[name] = self.copies.get(original, original)
            else:
                self.records[name] = await self._runner.play(spec, self._tasks)
        return self.records[name]

    @cached_property
    def policy(self) -> Policy:
        return load_policy(self._runner.config)

    @cached_property
    def reference(self) -> TrainingEpisodes:
        if bank := next((path for path in self._references if path.is_file()), None):
            raise LeashError(f"Baselines learn from whole episodes, so give a run and not {bank}.")
        return gather(self._references)[1]

    def _played(self) -> list[EpisodeLog]:
        return [record for records in self.records.values() for record in records]

    async def _original(self, spec: StrategySpec) -> str | None:
        """The strategy that this one is a copy of, if there is one."""
        finished = [record for record in self._runner.records(spec.name) if record.ended]
        ran_live = any(not any(bill.replayed for bill in record.bills) for record in finished)
        if spec.name in self._fixed or ran_live:
            return None
        if not self._runner.models.manager_enabled(spec) and (agent := self._sole_agent(spec)):
            return agent
        recipe, rate, new_families = self._parse(spec.name)
        if rate is None or new_families:
            return None
        # NAME@0.3 is NAME, if that has the same rate and the same policy.
        usual = await self._spec(recipe)
        if usual.rate != spec.rate:
            return None
        policies = {policy and fingerprint(policy) for policy in (usual.policy, spec.policy)}
        return recipe if len(policies) == 1 else None

    def _sole_agent(self, spec: StrategySpec) -> str | None:
        """The agent that would do every task alone and unwatched, if one would."""
        settings = self._runner.config.episode.model_copy(update=spec.episode)
        # A gate that decides nothing else may still call a task hopeless.
        rate = None if spec.policy and settings.when_hopeless != "go_on" else spec.rate
        escalate_unfamiliar = bool(spec.policy and spec.policy.escalate_unfamiliar)

        def agent(strategy: Strategy) -> str | None:
            if strategy.first == "strong" or (rate == 1 and not escalate_unfamiliar):
                return None if strategy.shadow else "strong"
            ungated = type(strategy) is Strategy or (rate == 0 and not escalate_unfamiliar)
            return "weak" if ungated and not strategy.escalate(broken=True) else None

        agents = {agent(spec.strategy(task)) for task in self._tasks}
        return agents.pop() if len(agents) == 1 else None

    async def _spec(self, name: str) -> StrategySpec:
        recipe, rate, new_families = self._parse(name)
        if recipe in self._fixed:
            return self._fixed[recipe]
        if recipe in self._others:
            return await self._others[recipe]()
        if new_families:
            spec = await self._blind_to_families(recipe, rate)
        else:
            spec = await self._fit(recipe, rate)
        return replace(spec, fitted_on=self.reference.fingerprint) if self._fits(name) else spec

    async def _blind_to_families(self, recipe: str, rate: float | None) -> StrategySpec:
        families = sorted({task.family for task in self._tasks})
        if len({example.record.task.family for example in self.reference.examples}) < 2:
            raise Unavailable("Holding out a family needs reference tasks of two families or more.")
        blind = {}
        for family in families:
            try:
                blind[family] = await self._fit(recipe, rate, without=family)
            except LeashError as error:
                raise Unavailable(f"It cannot be fitted without {family!r}. {error}") from error
        spec = replace(blind[families[0]], strategy=lambda task: blind[task.family].strategy(task))
        return replace(spec, rate=fmean(one.rate or 0 for one in blind.values()))

    async def _fit(
        self, recipe: str, rate: float | None, without: str | None = None
    ) -> StrategySpec:
        own_budget = rate is None and RECIPES[recipe].own_budget
        if (key := (recipe, without, own_budget)) not in self._fitted:
            reference = BaselineInputs(
                self._runner,
                lambda: self.reference.where(lambda record: record.task.family != without),
                saved=self.policy,
                whole=without is None,
                own_budget=own_budget,
            )
            self._fitted[key] = await RECIPES[recipe].fit(reference)
        return self._fitted[key](self.policy.budget if rate is None else rate)

    async def _random_at_rate(self) -> StrategySpec:
        handed = [record.escalated for record in await self.play("leash") if record.ended]
        return registry.at_random(self._tasks, fmean(handed or [0]))

    async def _random_at_cost(self) -> StrategySpec:
        trio = ("weak", "strong", "leash")
        results = RunResults(
            [EpisodeResult.of(record) for name in trio for record in await self.play(name)]
        )
        costs = (results.series[name].mean_cost for name in trio)
        weak, strong, leash = (cost.value if cost else 0 for cost in costs)
        share = (leash - weak) / (strong - weak) if strong > weak else 1
        return registry.at_random(self._tasks, min(max(share, 0), 1))

    async def _shuffled(self) -> StrategySpec:
        """The tasks that leash handed over, each at a step that leash chose for another."""
        handed = {r.task.id: r.handoff_step or 0 for r in await self.play("leash") if r.escalated}
        if not any(handed.values()) and len(handed) in (0, len(self._tasks)):
            return registry.at_random(
                self._tasks, float(bool(handed))
            )  # There is nothing to shuffle.
        steps = random.Random(0).sample(list(handed.values()), len(handed))
        # A step beyond the weak agent's last would never come, and the task would not escalate.
        last = {r.task.id: len(r.of(events.Acted)) - 1 for r in await self.play("weak")}
        within = {task: min(step, last[task]) for task, step in zip(handed, steps, strict=True)}
        return registry.at_steps(within, "shuffled")

    def _check(self, names: Sequence[str]) -> None:
        """Everything that can be refused is refused before the first episode."""
        if {self._parse(name)[0] for name in names} - self._fixed.keys():
            self._refuse_seen(self.policy.tasks)
            check_tasks(self.policy, self._tasks)
        if {"leash", *self._others} & {*names}:
            # The runner would notice a new policy only after weak and strong had been paid for.
            self._runner.run.check_setup_unchanged("leash", {"policy": fingerprint(self.policy)})
        if not (rates := [self._parse(name)[1] for name in names if self._fits(name)]):
            return
        self._refuse_seen(known := {e.record.task.id for e in self.reference.examples})
        if known != self.policy.tasks:
            _LOG.warning(
                f"leash was fitted on {len(self.policy.tasks)} tasks, and the baselines learn from "
                f"{len(known)}, with {len(known & self.policy.tasks)} in common. For a fair "
                "comparison, give `leash fit` and --reference the same runs."
            )
        if self.policy.budget in (0, 1) and None in rates:
            _LOG.warning(
                f"The policy hands over {self.policy.budget:.0%} of tasks, and at that rate all "
                "baselines act alike. To tell them apart, set `budget = 0.3` and a new --out."
            )

    def _fits(self, name: str) -> bool:
        """Whether the strategy learns from the reference runs, and not just the saved policy."""
        recipe, _, new_families = self._parse(name)
        return recipe in RECIPES and (RECIPES[recipe].fits or new_families)

    def _parse(self, name: str) -> tuple[str, float | None, bool]:
        recipe, rate = split_budget(name.removesuffix(NEW_FAMILIES))
        if recipe not in (known := [*self._fixed, *self._others, *RECIPES]):
            raise LeashError(f"There is no strategy {recipe!r}. {suggestion(recipe, known)}")
        if recipe != name and recipe not in RECIPES:
            raise LeashError(f"The strategy {recipe!r} has no budget or policy to vary.")
        if rate is not None and rate > 1:
            raise LeashError(f"The rate in {name!r} must be a share from 0 to 1.")
        return recipe, rate, name.endswith(NEW_FAMILIES)

    def _refuse_seen(self, fitted_on: Set[str]) -> None:
        if seen := [task.id for task in self._tasks if task.id in fitted_on]:
            raise LeashError(
                f"{len(seen)} of these tasks, such as {seen[0]!r}, are among those that the policy "
                "was fitted on, so the results would flatter. Keep [reference] and [tasks] apart."
            )


def refuse_reference_run(run: Run, references: Sequence[Path]) -> None:
    if run.collects or run.path.resolve() in {path.resolve() for path in references}:
        raise LeashError(
            f"{run.path} is for reference tasks, and a later fit would learn from these "
            "episodes too. Give another --out."
        )
