"""The price of a request, from the provider, else from the config, else from genai-prices."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from leash.ledger.settings import Price
from leash.prompt import Usage


def self_hosted_is_free(config: Mapping[str, Any], prices: Mapping[str, Price]) -> bool:
    """Whether a self-hosted model with no price counts as $0, as it does beside a paid model.

    Beside a strong model in this process that has no price either, the unit is model time.
    """
    other = config.get("strong") or config.get("manager", {}).get("own") or {}
    priced = other.get("model", "").casefold() in map(str.casefold, prices)
    return priced or other.get("provider", "local") != "local"


class PriceList:
    """Turns usage into dollars, with the user's `overrides` in place of listed prices."""

    def __init__(self, overrides: Mapping[str, Price], *, self_hosted_free: bool = False) -> None:
        self._self_hosted_free = self_hosted_free
        self._overrides = {model.casefold(): price for model, price in overrides.items()}

    def cost_usd(self, usage: Usage, asked_for: str | None = None) -> float | None:
        """The cost, or None if unknown. `asked_for` is tried too, as servers rename models."""
        if (stated := self.stated_usd(usage, asked_for)) is not None:
            return stated
        if usage.self_hosted:
            return 0.0 if self._self_hosted_free else None
        names = filter(None, (usage.model, asked_for))
        listed = (_listed(_with_cache_in_input(usage), name) for name in names)
        return next((cost for cost in listed if cost is not None), None)

    def stated_usd(self, usage: Usage, asked_for: str | None = None) -> float | None:
        """The cost by the provider's own figure or the user's price, if there is either."""
        if usage.charged_usd is not None:
            return usage.charged_usd
        for name in filter(None, (usage.model, asked_for)):
            if price := self._overrides.get(name.casefold()):
                return _at_price(_with_cache_in_input(usage), price)
        return None


def _with_cache_in_input(usage: Usage) -> Usage:
    """Add the cache tokens to the input if they exceed it, as some proxies count them apart."""
    cached = usage.cache_read_tokens + usage.cache_write_tokens
    if cached <= usage.input_tokens:
        return usage
    return usage.model_copy(update={"input_tokens": usage.input_tokens + cached})


def _at_price(usage: Usage, price: Price) -> float:
    read = price.input if price.cache_read is None else price.cache_read
    write = price.input if price.cache_write is None else price.cache_write
    write_1h = write if price.cache_write_1h is None else price.cache_write_1h
    return (
        (usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens) * price.input
        + usage.cache_read_tokens * read
        + (usage.cache_write_tokens - usage.cache_write_1h_tokens) * write
        + usage.cache_write_1h_tokens * write_1h
        + usage.output_tokens * price.output
    ) / 1e6


def _listed(usage: Usage, model: str) -> float | None:
    """The cost by the price tables of genai-prices, if they have the model."""
    # Loading the price tables takes 0.3 s, which runs with local models need not wait for.
    import genai_prices
    from genai_prices.data_snapshot import find_provider_by_id, get_snapshot

    # "openai-compatible" names a protocol, but the library would take it for OpenAI.
    seller = usage.provider != "openai-compatible" and find_provider_by_id(
        get_snapshot().providers, usage.provider
    )
    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cache_write_1h_tokens=usage.cache_write_1h_tokens,
        output_tokens=usage.output_tokens,
    )
    with suppress(LookupError):
        found = genai_prices.calc_price(counts, model, provider_id=seller.id if seller else None)
        return float(found.total_price)
    return None
