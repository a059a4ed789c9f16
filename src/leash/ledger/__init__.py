"""The ledger prices each request to a model and keeps spending under the caps."""

from leash.ledger.cost import Cost, cost_unit
from leash.ledger.meter import Ledger
from leash.ledger.settings import Caps, Price
from leash.ledger.spending import Spending

__all__ = ["Caps", "Cost", "Ledger", "Price", "Spending", "cost_unit"]
