"""Run folders: writing them, reading them, and learning from them."""

from leash.runs.episode_log import EpisodeLog
from leash.runs.folder import Run

__all__ = ["EpisodeLog", "Run"]
