"""The models of a config, loaded when a strategy first needs them."""

from collections.abc import Callable
from contextlib import AsyncExitStack

from leash import dialects
from leash.agent.episode import Agents
from leash.agent.manager.agent import ModelManager
from leash.agent.manager.prompts import Prompts
from leash.config import Config
from leash.errors import LeashError
from leash.models.weak_model import WeakModel
from leash.prompt import Message, Prompt
from leash.protocols import EventSink, Manager, Meter, StrongProvider, TextModel
from leash.runner.executor import Executor, LocalExecutor
from leash.strategies import StrategySpec
from leash.strong.settings import StrongSettings

PRICE_CHECK_PROMPT = Prompt((Message("user", ("Say hello.",)),), max_tokens=16)


class ModelLoader:
    def __init__(self, config: Config, site: Executor | None = None) -> None:
        self._site = site or LocalExecutor()
        self._config = config
        self._weak: WeakModel | None = None
        self._providers: dict[StrongSettings, StrongProvider] = {}
        self._loaded = AsyncExitStack()

    async def agents(self, spec: StrategySpec) -> Agents:
        """Raises now, before anything is spent, if a section or a price is missing."""
        provider = await self._provider(self._config.strong, spec) if spec.strong else None
        manager = await self._manager(spec)
        return Agents(await self._weak_model(spec) if spec.weak else None, provider, manager)

    def manager_enabled(self, spec: StrategySpec) -> bool:
        """Whether the Manager plans and checks this strategy's episodes."""
        mode = self._config.manager.mode
        usual = mode == "always" or (mode == "collect" and spec.collects)
        return usual if spec.manager is None else spec.manager

    def blind(self, agents: Agents) -> list[str]:
        """The team's models that read element lists and see no screenshots."""
        weak, strong = self._config.weak, self._config.strong
        text_only = agents.weak and not agents.weak.dialect.needs_screenshot
        names = [weak.model] if weak and text_only else []
        return [*names, strong.model] if strong and agents.strong and not _sees(strong) else names

    def stamp(self, agents: Agents) -> dict[str, object]:
        """What can change under an unchanged config: weights, and the text of a prompt file."""
        model, prompt = self._config.strong, None
        if agents.strong and model and model.prompt_file:
            prompt = dialects.choose(model.dialect, model.model, model.prompt_file).fingerprint
        return {"weak": agents.weak.stamp if agents.weak else None, "strong prompt": prompt}

    async def aclose(self) -> None:
        await self._loaded.aclose()

    async def _weak_model(self, spec: StrategySpec) -> WeakModel:
        if not self._weak:
            if not self._config.weak:
                raise LeashError(
                    f"The strategy {spec.name!r} needs a [weak] section in the config."
                )
            self._weak = await self._site.weak(self._config.weak)
            self._loaded.push_async_callback(self._weak.backend.aclose)
        self._check_price(self._weak.backend.session())
        if spec.policy:
            spec.policy.check(self._weak.stamp)
        return self._weak

    async def _provider(
        self, settings: StrongSettings | None, spec: StrategySpec
    ) -> StrongProvider:
        if not settings:
            raise LeashError(f"The strategy {spec.name!r} needs a [strong] section in the config.")
        if settings not in self._providers:
            self._providers[settings] = provider = await self._site.strong(settings)
            self._loaded.push_async_callback(provider.aclose)
        self._check_price(self._providers[settings].text_model())
        return self._providers[settings]

    async def _manager(self, spec: StrategySpec) -> Callable[[Meter, EventSink], Manager] | None:
        settings, manager_enabled = self._config.manager, self.manager_enabled(spec)
        if not (manager_enabled or settings.judge):
            return None
        model = settings.own or self._config.strong
        if not model:
            raise LeashError("The Manager needs a model: add [strong] or [manager.own].")
        provider = await self._provider(model, spec)
        prompts = Prompts(_sees(model) if settings.view == "auto" else settings.view != "elements")
        return lambda meter, sink: ModelManager(
            provider.text_model(), prompts, settings, meter, sink, manager_enabled
        )

    def _check_price(self, model: TextModel) -> None:
        if ceiling := model.ceiling(PRICE_CHECK_PROMPT):
            self._config.ledger().quote(ceiling)


def _sees(model: StrongSettings) -> bool:
    native = model.provider in ("anthropic", "openai")
    return native or dialects.choose(model.dialect, model.model).needs_screenshot
