"""The runner plays many episodes side by side, and resumes a run where it stopped."""

from leash.runner.runner import Runner

__all__ = ["Runner"]
