"""Strategies, which decide whether the weak or the strong agent acts next.

Three types lead from a name to a decision:

1. `registry.parse` turns a name such as `leash@0.3` into a `StrategyInfo`. This is plain data,
   declared once in `registry.STRATEGIES`, and it is all that the report needs.
2. A command adds what the declaration cannot know, such as the policy or the tasks, and gets a
   `StrategySpec` from one of the registry's functions. The runner and the server take a spec.
3. The spec makes a new `Strategy` for each episode, and the loop asks it before each turn.

A baseline has one step more between 1 and 2: `leash.evaluation` fits it on the reference runs,
and the `FittedBaseline` gives a spec at any rate. It runs in the same loop as every other strategy.
"""

from leash.strategies.registry import StrategySpec

__all__ = ["StrategySpec"]
