"""The adapter for Claude, through Anthropic's Messages API."""
