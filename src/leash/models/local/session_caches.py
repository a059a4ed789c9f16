"""The KV caches and encoded images of idle sessions, within a memory budget."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from torch import Tensor

from leash.models.local.context import Context
from leash.models.local.vision import ImageEmbedding
from leash.prompt import Image


@dataclass
class SessionCache:
    """What a session keeps between requests. All of it can be recomputed from the next prompt."""

    context: Context | None = None
    pictures: dict[Image, ImageEmbedding] = field(default_factory=dict)

    def nbytes(self) -> int:
        # A view keeps the whole of its storage alive, and several views may share one.
        storages = (tensor.untyped_storage() for tensor in self._tensors())
        return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())

    def _tensors(self) -> Iterator[Tensor]:
        yield from (picture.rows for picture in self.pictures.values())
        if self.context:
            yield from self.context.tensors()


class SessionCaches:
    """A least-recently-used store. A session takes its cache out for the length of a request."""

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
        a single long episode would otherwise be read from its start at every step.
        """
        total = size = cache.nbytes()
        with self._lock:
            for other, (_, other_size) in reversed(list(self._idle.items())):
                total += other_size
                if total > self._budget_bytes:
                    del self._idle[other]
            self._idle[session] = cache, size
