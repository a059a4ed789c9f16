"""The OpenAI-compatible door, for agents that keep their own prompt and loop."""
