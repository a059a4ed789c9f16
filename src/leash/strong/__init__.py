"""Strong agents. A provider's wire format stays inside its adapter."""

from leash.errors import needs_extra
from leash.protocols import StrongProvider
from leash.strong.approval import Approver, SafetyCheck, Terminal
from leash.strong.dialect import strong_dialect
from leash.strong.settings import StrongSettings

__all__ = ["Approver", "SafetyCheck", "StrongSettings", "load"]


def load(settings: StrongSettings, *, approve: Approver | None = None) -> StrongProvider:
    """Reads the key and sends nothing. `approve` puts a provider's safety checks to a person."""
    match settings.provider:
        case "anthropic":
            with needs_extra("anthropic"):
                from leash.strong.anthropic.provider import AnthropicProvider
            return AnthropicProvider(settings)
        case "openai":
            with needs_extra("openai"):
                from leash.strong.openai.responses import ResponsesProvider
            asks = Terminal() if settings.safety_checks == "ask" else None
            return ResponsesProvider(settings, approve or asks)
        case "openai-compatible":
            with needs_extra("openai"):
                from leash.strong.openai.chat import ChatProvider
            return ChatProvider(settings)
        case "local":
            dialect = strong_dialect(settings)
            with needs_extra("local"):
                from leash.strong.local import LocalProvider
            return LocalProvider(settings, dialect)
