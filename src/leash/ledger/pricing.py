"""Pricing a run's stored usage again, so that a price given after the run takes effect."""

from collections.abc import Mapping
from typing import Any

from leash import events
from leash.ledger.cost import in_process
from leash.ledger.prices import PriceList, self_hosted_is_free
from leash.ledger.settings import Price
from leash.prompt import Role
from leash.runs.episode_log import EpisodeLog


class Pricing:
    """The prices of one run: those in its stored `config`, and any later `prices` over them."""

    def __init__(self, config: Mapping[str, Any], prices: Mapping[str, Price] = {}) -> None:
        stored = {model: Price(**price) for model, price in config.get("prices", {}).items()}
        given = stored | dict(prices)
        self._prices = PriceList(given, self_hosted_free=self_hosted_is_free(config, given))
        weak, strong = (config.get(side) or {} for side in ("weak", "strong"))
        manager = config.get("manager", {}).get("own") or strong
        self._sections: dict[Role, Mapping[str, Any]] = {
            **dict.fromkeys(("weak", "shadow"), weak),
            **dict.fromkeys(("strong", "discarded"), strong),
            "manager": manager,
        }
        self.counted_free: set[str] = set()
        """The self-hosted models that `priced` has counted as $0 for want of a price."""

    def priced(self, record: EpisodeLog) -> EpisodeLog:
        """The same episode, with each bill at today's price. The log on disk stays as it is."""
        return record.changed(events.Billed, self._bill)

    @property
    def note(self) -> str:
        """The sentence that names the models counted as $0, if there are any."""
        if not self.counted_free:
            return ""
        models = ", ".join(sorted(self.counted_free))
        return f"Counted as $0, being self-hosted with no price under [prices]: {models}."

    def _bill(self, bill: events.Billed) -> events.Billed:
        usage, section = bill.usage, self._sections.get(bill.role, {})
        backend, asked_for = section.get("backend", "transformers"), section.get("model")
        if in_process(usage) and backend != "transformers":
            # Earlier releases logged a served weak model as "local".
            usage = usage.model_copy(update={"provider": backend})
        stated = self._prices.stated_usd(usage, asked_for)
        # A logged price stands, since the library's may have changed since the request was paid.
        cost = bill.cost_usd if stated is None else stated
        if cost is None:
            cost = self._prices.cost_usd(usage, asked_for)
        if cost == 0 and usage.self_hosted and stated is None:
            self.counted_free.add(usage.model)
        if usage is bill.usage and cost == bill.cost_usd:
            return bill
        return bill.model_copy(update={"usage": usage, "cost_usd": cost})
