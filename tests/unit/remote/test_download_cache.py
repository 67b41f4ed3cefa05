"""Eviction from the download cache."""

import time

from engine.remote.cache import DownloadCache


def test_prune_evicts_least_recently_used_entry(tmp_path):
    cache = DownloadCache(tmp_path)
    for name in "abc":
        cache.store_entry(f"runs/{name}.bin", bytes(1000))
        time.sleep(0.02)
    cache.find_entry("runs/a.bin")
    cache.prune_entries(2000, min_idle_s=0)
    assert [bool(cache.find_entry(f"runs/{name}.bin")) for name in "abc"] == [True, False, True]
