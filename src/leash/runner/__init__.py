"""Many episodes: side by side, and resumed where they stopped."""

from leash.runner.runner import Runner

__all__ = ["Runner"]
