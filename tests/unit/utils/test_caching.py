"""The shared in-memory result cache."""

import time
from concurrent.futures import ThreadPoolExecutor

from engine.utils.caching import ResultCache


def test_concurrent_callers_share_one_computation():
    cache, calls = ResultCache(2), []

    def compute_slowly():
        calls.append(1)
        time.sleep(0.05)
        return 7

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: cache.get_or_compute("key", compute_slowly), range(4)))
    assert (results, len(calls)) == ([7] * 4, 1)


def test_least_recently_used_result_is_evicted():
    cache = ResultCache(2)
    for key in "abac":
        cache.get_or_compute(key, lambda: None)
    assert [key in cache for key in "abc"] == [True, False, True]


def test_only_idle_results_are_evicted():
    cache = ResultCache(8)
    for keys in (["idle", "used"], ["used"]):
        for key in keys:
            cache.get_or_compute(key, object)
        cache.evict_idle_results(1)
    assert ("idle" in cache, "used" in cache) == (False, True)
