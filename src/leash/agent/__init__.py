"""The agent: the episode loop, the weak agent, the shadow and the Manager."""
