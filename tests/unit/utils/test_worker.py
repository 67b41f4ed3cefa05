"""Scheduling and caching in the background worker."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.exceptions import EyewallError
from engine.utils.worker import BackgroundWorker


def test_nested_tasks_run_on_one_thread():
    worker = BackgroundWorker(8)

    def get_thread_id(key):
        return worker.get_or_compute(
            key, lambda _: worker.get_or_compute(-key, lambda _: threading.get_ident())
        )

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(get_thread_id, (1, 2, 3)))) == 1


def test_exception_is_raised_to_caller_without_caching():
    def raise_error(_):
        raise EyewallError("No.")

    worker = BackgroundWorker(8)
    with pytest.raises(EyewallError, match="No"):
        worker.get_or_compute("key", raise_error)
    assert worker.get_or_compute("key", lambda _: 2) == 2


def test_foreground_task_precedes_prefetch():
    worker, order, done = BackgroundWorker(8), [], threading.Event()
    worker.schedule_prefetch(lambda: (order.append("prefetch"), done.set()))
    worker.get_or_compute("key", lambda _: order.append("foreground"))
    assert done.wait(30) and order == ["foreground", "prefetch"]
