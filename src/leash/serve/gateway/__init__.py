"""The gateway: an OpenAI-compatible endpoint for agents that keep their own prompt and loop."""
