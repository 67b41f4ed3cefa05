"""A single background thread that does a server's computation and caches the results.

Foreground tasks, on which a caller is blocked, have priority. Prefetch tasks run only when nothing
has been submitted for `PREFETCH_DELAY_S`.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from engine.exceptions import EyewallError
from engine.utils.caching import ResultCache
from engine.utils.cluster import run_capturing_errors
from engine.utils.progress import ProgressCallback

PREFETCH_DELAY_S = 0.5  # lets the current page render before the next is prefetched
POLL_INTERVAL_S = 0.1
IDLE_TIMEOUT_S = 30.0  # the thread then exits, and the next task starts a new one
MAX_PREFETCH_TASKS = 4  # the oldest are dropped beyond this


logger = logging.getLogger("eyewall")


@dataclass
class _Task:
    compute: Callable[[], Any]
    future: Future = field(default_factory=Future)


class BackgroundWorker:
    """Runs tasks on one thread, and caches the last `cache_size` results but no exceptions."""

    def __init__(self, cache_size: int) -> None:
        self._results = ResultCache(cache_size)
        self._progress_by_key: dict[Hashable, float] = {}
        self._foreground_queue: deque[_Task] = deque()
        self._prefetch_queue: deque[_Task] = deque(maxlen=MAX_PREFETCH_TASKS)
        self._condition = threading.Condition()
        self._thread: threading.Thread | None = None
        self._last_submit_time = 0.0

    def get_or_compute[Result](
        self,
        key: Hashable,
        compute: Callable[[ProgressCallback], Result],
        progress: ProgressCallback | None = None,
    ) -> Result:
        """Return the result that is cached under `key`, or block until `compute` has produced it.

        Concurrent callers share one computation. `progress` is called on the caller's thread. A
        task may call this method again with another key.
        """
        get_result = partial(
            self._results.get_or_compute, key, partial(self._compute_with_progress, key, compute)
        )
        if threading.current_thread() is self._thread or key in self._results:
            return get_result()
        future = self._submit_task(self._foreground_queue, get_result)
        while not wait([future], POLL_INTERVAL_S).done:
            if progress:
                progress(self._progress_by_key.get(key, 0.0))
        return future.result()

    def evict_idle_results(self, interval_count: int) -> None:
        """Call `ResultCache.evict_idle_results` on the cached results."""
        self._results.evict_idle_results(interval_count)

    def schedule_prefetch(self, compute: Callable[[], Any]) -> None:
        """Run `compute` when the worker is idle. Its exceptions are logged, not raised."""
        self._submit_task(self._prefetch_queue, partial(_run_prefetch, compute))

    def run_tasks(self, tasks: Mapping[str, Callable[[], Any]]) -> Iterator[tuple[str, Any]]:
        """Yield `(name, result)` for each of `tasks`, as `Cluster.run_tasks` does.

        Tasks are submitted one at a time, so that other callers' tasks run between them.
        """
        for name, task in tasks.items():
            yield (
                name,
                self._submit_task(
                    self._foreground_queue, partial(run_capturing_errors, task)
                ).result(),
            )

    def _compute_with_progress[Result](
        self, key: Hashable, compute: Callable[[ProgressCallback], Result]
    ) -> Result:
        try:
            return compute(partial(self._progress_by_key.__setitem__, key))
        finally:
            self._progress_by_key.pop(key, None)

    def _submit_task(self, queue: deque[_Task], compute: Callable[[], Any]) -> Future:
        with self._condition:
            queue.append(task := _Task(compute))
            self._last_submit_time = time.monotonic()
            if self._thread is None:
                self._thread = threading.Thread(
                    target=self._process_tasks, name="eyewall", daemon=True
                )
                self._thread.start()
            self._condition.notify()
        return task.future

    def _process_tasks(self) -> None:
        while task := self._wait_for_task():
            try:
                task.future.set_result(task.compute())
            except Exception as error:
                task.future.set_exception(error)

    def _wait_for_task(self) -> _Task | None:
        """Return the next task, or None after `IDLE_TIMEOUT_S` without one."""
        with self._condition:
            while not self._foreground_queue:
                idle_s = time.monotonic() - self._last_submit_time
                if self._prefetch_queue and idle_s >= PREFETCH_DELAY_S:
                    return self._prefetch_queue.pop()
                if idle_s >= IDLE_TIMEOUT_S:
                    self._thread = None
                    return None
                self._condition.wait(
                    (PREFETCH_DELAY_S if self._prefetch_queue else IDLE_TIMEOUT_S) - idle_s
                )
            return self._foreground_queue.popleft()


def _run_prefetch(compute: Callable[[], Any]) -> None:
    try:
        compute()
    except EyewallError as error:  # raised again to whichever caller requests this result
        logger.debug("Prefetch failed: %s", error)
    except Exception:
        logger.exception("Prefetch failed unexpectedly.")
