"""The same two models, as each door needs them."""

from dataclasses import dataclass, replace

from leash.agent.episode import Agents, EpisodeSettings
from leash.core import Policy
from leash.errors import LeashError
from leash.serve.gateway.dialect import PassThrough
from leash.serve.gateway.provider import GatewayProvider
from leash.serve.session import ClientOutcome, ManagerRequiringScreen
from leash.strategies import StrategySpec

_UNLIMITED = 10_000
_COLLECT = "`leash serve --strategy weak` collects a bank through either door."
_ONLY_AT = "The policy was fitted on the prompts of the {}, and holds only there. " + _COLLECT


@dataclass(frozen=True)
class Endpoint:
    agents: Agents
    settings: EpisodeSettings
    silence: ClientOutcome
    """What it means when a client is never heard from again."""
    shut: str | None = None
    """Why this door cannot be used with the config and policy."""

    @property
    def needs_screenshots(self) -> bool:
        return bool(self.agents.weak and self.agents.weak.dialect.needs_screenshot)


@dataclass(frozen=True)
class Endpoints:
    episodes: Endpoint
    gateway: Endpoint

    @classmethod
    def of(
        cls, agents: Agents, spec: StrategySpec, settings: EpisodeSettings, mute: str | None = None
    ) -> "Endpoints":
        """A policy holds for one kind of prompt, so it opens only the door it was fitted behind."""
        manager = agents.manager
        sighted = replace(
            agents, manager=manager and (lambda *a: ManagerRequiringScreen(manager(*a)))
        )
        vanished = ClientOutcome(error="The client went away without reporting an outcome.")
        episodes = Endpoint(sighted, settings, vanished, mute)

        chat = Agents(
            agents.weak and replace(agents.weak, dialect=PassThrough()),
            agents.strong and GatewayProvider(agents.strong),
        )
        # A gateway's client owns its loop, so only the client may end it.
        endless = dict.fromkeys(("weak_steps", "strong_steps", "stuck_after"), _UNLIMITED)
        tireless = settings.model_copy(update={**endless, "when_hopeless": "go_on"})
        gateway = Endpoint(chat, tireless, ClientOutcome())
        if not spec.policy:
            return cls(episodes, gateway)
        if spec.policy.stamp.get("dialect") == PassThrough.name:
            _check(spec.policy, gateway)
            return cls(replace(episodes, shut=_ONLY_AT.format("gateway")), gateway)
        _check(spec.policy, episodes)
        return cls(episodes, replace(gateway, shut=_ONLY_AT.format("episode API")))


def _check(policy: Policy, endpoint: Endpoint) -> None:
    if endpoint.shut:
        raise LeashError(endpoint.shut)
    assert endpoint.agents.weak
    try:
        policy.check(endpoint.agents.weak.stamp)
    except LeashError as error:
        raise LeashError(f"{error} {_COLLECT}") from error
