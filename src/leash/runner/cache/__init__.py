"""A cache of a run's recorded answers, so that another strategy pays only where it differs.

A replayed episode goes through the same loop as a live one. Its environment, its meter and its
strong agent answer from the cache for as long as some recorded episode went the same way, and do
the real work from there on.
"""

from leash.runner.cache.environment import CachedEnvironment
from leash.runner.cache.episode import CachedEpisode
from leash.runner.cache.store import RunCache

__all__ = ["CachedEnvironment", "CachedEpisode", "RunCache"]
