"""An in-memory cache of computed results that is shared between threads."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from cachetools import Cache, LRUCache, cachedmethod


@dataclass
class _CachedResult:
    value: Any
    generation: int  # of its last use


class ResultCache:
    """An LRU cache of `max_size` results, for callers that supply their own key.

    Concurrent callers with the same key share one computation. Exceptions are not cached.
    """

    def __init__(self, max_size: int) -> None:
        self._results: LRUCache[Hashable, _CachedResult] = LRUCache(max_size)
        self._condition = threading.Condition()
        self._generation = 0  # the number of calls of `evict_idle_results`

    def __contains__(self, key: Hashable) -> bool:
        return key in self._results

    def get_or_compute[Result](self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Return the result that is cached under `key`, calling `compute` on a miss."""
        cached = self._call_cached(key, compute)
        cached.generation = self._generation
        return cached.value

    def evict_idle_results(self, interval_count: int) -> None:
        """End an interval, and evict the results unused in the last `interval_count` intervals."""
        with self._condition:
            self._generation += 1
            for key in list(self._results):
                # `Cache.__getitem__` does not change the LRU order.
                age = self._generation - Cache.__getitem__(self._results, key).generation
                if age > interval_count:
                    del self._results[key]

    @cachedmethod(
        lambda self: self._results,
        key=lambda _self, key, _compute: key,
        condition=lambda self: self._condition,
    )
    def _call_cached(self, _key: Hashable, compute: Callable[[], Any]) -> _CachedResult:
        return _CachedResult(compute(), self._generation)
