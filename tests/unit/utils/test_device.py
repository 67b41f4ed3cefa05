"""Device locking."""

import time
from concurrent.futures import ThreadPoolExecutor

import torch

from engine.utils.device import lock_device


def test_mps_lock_serializes_threads():
    active_calls, counts = [], []

    def use_device(_):
        with lock_device(torch.device("mps")):
            active_calls.append(1)
            time.sleep(0.01)
            counts.append(len(active_calls))
            active_calls.pop()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(use_device, range(8)))
    assert counts == [1] * 8
