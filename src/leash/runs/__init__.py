"""Writing run folders, reading them back, and turning them into training data."""

from leash.runs.episode_log import EpisodeLog
from leash.runs.folder import Run

__all__ = ["EpisodeLog", "Run"]
