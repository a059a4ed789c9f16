"""The KV caches and encoded images of idle sessions, within a memory budget."""

import threading
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from leash.models.local.sequence import CachedSequence
from leash.models.local.vision import ImageEmbedding
from leash.prompt import Image


@dataclass
class SessionCache:
    """What a session keeps between requests. All of it can be recomputed from the next prompt."""

    sequence: CachedSequence | None = None
    images: dict[Image, ImageEmbedding] = field(default_factory=dict)

    def nbytes(self) -> int:
        tensors = [image.rows for image in self.images.values()]
        tensors += self.sequence.tensors() if self.sequence else ()
        # A view keeps the whole of its storage alive, and several views may share one.
        storages = (tensor.untyped_storage() for tensor in tensors)
        return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


class SessionCaches:
    """A least-recently-used store of session caches. A request takes its own out while it runs."""

    def __init__(self, budget_bytes: int) -> None:
        self._budget_bytes = budget_bytes
        # Sessions are never closed, so a cache has to go when its session is dropped.
        self._idle: WeakKeyDictionary[object, tuple[SessionCache, int]] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def take(self, session: object) -> SessionCache:
        """Remove and return the session's cache, which is empty if it is new or was evicted."""
        with self._lock:
            return self._idle.pop(session, (SessionCache(), 0))[0]

    def put(self, session: object, cache: SessionCache) -> None:
        """Store a cache, and evict the oldest others until the rest fit in the budget.

        This one stays even if it is over the budget alone. It fitted in memory a moment ago, and
        a single long episode would otherwise be prefilled from its start at every step.
        """
        total = size = cache.nbytes()
        with self._lock:
            for other, (_, other_size) in reversed(list(self._idle.items())):
                total += other_size
                if total > self._budget_bytes:
                    del self._idle[other]
            self._idle[session] = cache, size
