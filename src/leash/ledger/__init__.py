"""From usage to money, and the caps on it."""

from leash.ledger.meter import Ledger
from leash.ledger.settings import Caps, Price
from leash.ledger.spending import Spending

__all__ = ["Caps", "Ledger", "Price", "Spending"]
