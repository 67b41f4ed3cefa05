"""Execution of independent tasks on Dask, in local processes or on an existing cluster."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from engine.exceptions import EyewallError

MIN_TASKS_PER_PROCESS = 12  # below this, process start-up costs more than parallelism saves
CONNECT_TIMEOUT_S = 10


@dataclass(frozen=True)
class Cluster:
    """Where to run tasks.

    Attributes:
        scheduler: The address of a Dask scheduler, or None to use this machine.
        workers: The number of local processes. 0 runs the tasks in the calling process, and None
            derives the number from the task count.
    """

    scheduler: str | None = None
    workers: int | None = None

    def run_tasks(self, tasks: Mapping[str, Callable[[], Any]]) -> Iterator[tuple[str, Any]]:
        """Yield `(name, result)` for each of `tasks`, in order of completion.

        The result of a task that fails is an `EyewallError`, and the other tasks continue.

        Raises:
            EyewallError: If `scheduler` is unreachable.
        """
        worker_count = self._count_workers(len(tasks))
        if not tasks or (not self.scheduler and worker_count < 1):
            yield from ((name, run_capturing_errors(task)) for name, task in tasks.items())
            return
        from distributed import Client, KilledWorker, LocalCluster, as_completed

        with ExitStack() as stack:
            address = self.scheduler or stack.enter_context(
                LocalCluster(
                    n_workers=worker_count,
                    threads_per_worker=1,
                    dashboard_address=None,
                    host="127.0.0.1",
                    silence_logs=logging.CRITICAL,
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                )
            )
            try:
                client = stack.enter_context(Client(address, timeout=CONNECT_TIMEOUT_S))
            except (OSError, ValueError) as error:
                raise EyewallError(f"Cannot reach a Dask scheduler at {self.scheduler}.") from error
            names_by_future = {
                client.submit(run_capturing_errors, task, pure=False): name
                for name, task in tasks.items()
            }
            for future in as_completed(list(names_by_future)):
                try:
                    result = future.result()
                except KilledWorker:
                    result = EyewallError(
                        "Its worker died on every attempt, and may have run out of memory."
                    )
                yield names_by_future.pop(future), result

    def _count_workers(self, task_count: int) -> int:
        if self.workers is not None:
            return self.workers
        worker_count = min(os.cpu_count() or 1, task_count // MIN_TASKS_PER_PROCESS)
        return worker_count if worker_count > 1 else 0


def run_capturing_errors(task: Callable[[], Any]) -> Any:
    """Return the result of `task`, or any exception that it raises as an `EyewallError`."""
    try:
        return task()
    except EyewallError as error:
        return error
    except Exception as error:  # one failing cycle must not abort a whole hindcast
        return EyewallError(f"{type(error).__name__}: {error}")
