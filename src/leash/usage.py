"""What one request to a model used up."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from leash.errors import ModelBroken

Role = Literal["weak", "strong", "manager", "shadow", "discarded", "monitor"]
"""What a request was for. "discarded" is a strong turn that the shadow held back, and
"monitor" is a baseline's own model."""


class Usage(BaseModel):
    """Counts in one convention for all providers: totals include their parts."""

    model_config = ConfigDict(frozen=True)

    provider: str
    """Who answered: "local" for this process, a weak backend's name, or a provider's."""
    model: str
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    """The part of `cache_write_tokens` that was stored for an hour."""
    output_tokens: int = 0
    reasoning_tokens: int = 0
    charged_usd: float | None = None
    """The provider's own figure, where it gives one."""
    compute_s: float | None = None
    """Time in a local model, without the wait for it. Elsewhere latency stands in."""

    @property
    def self_hosted(self) -> bool:
        """Whether the model runs in this process or on the user's own server, so nobody charges."""
        return self.provider in ("local", "sglang", "vllm", "llamacpp")


class BilledFailure(ModelBroken):
    """A request that gave nothing usable but was charged for. The meter bills it all the same."""

    def __init__(self, message: str, usage: Usage, *, transient: bool = False) -> None:
        super().__init__(message)
        self.usage = usage
        self.transient = transient


class ReplyTimeout(ModelBroken):
    """We stopped waiting, but the provider may have gone on and charged."""

    transient = True
