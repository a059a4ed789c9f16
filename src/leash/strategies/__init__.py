"""Who acts next. Baselines and ablations are strategies, never a second loop."""

from leash.strategies.registry import StrategySpec

__all__ = ["StrategySpec"]
