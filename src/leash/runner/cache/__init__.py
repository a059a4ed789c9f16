"""Reusing what a run has recorded, so that another strategy pays only for where it differs.

A replayed episode goes through the same loop as a live one. Its screen, its meter and its strong
agent answer from the tape for as long as some recorded episode went the same way, and do the real
work from there on.
"""

from leash.runner.cache.episode import CachedEpisode
from leash.runner.cache.store import RunCache

__all__ = ["CachedEpisode", "RunCache"]
