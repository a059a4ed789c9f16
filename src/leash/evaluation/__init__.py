"""The comparison of strategies on the same tasks, and the baselines that take part in it."""
