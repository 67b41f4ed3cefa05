"""A request rate limit that threads and processes share through a file."""

import logging
import time
from array import array
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

WINDOW_S = 60
MAX_RESERVATION_S = 10 * WINDOW_S  # a later one predates a backward step of the system clock

logger = logging.getLogger("eyewall")


@dataclass(frozen=True)
class RateLimiter:
    """A sliding-window limit, whose request times are stored at `path`."""

    path: Path
    max_requests_per_minute: int
    max_concurrent_requests: int

    def wait_for_slot(self) -> None:
        """Block until one more request is within the limit.

        If `path` cannot be written, every request is delayed enough to keep one client within it.
        """
        try:
            delay_s = self._reserve_slot()
        except OSError as error:
            delay_s = WINDOW_S * self.max_concurrent_requests / self.max_requests_per_minute
            logger.warning("Cannot write %s (%s); waiting %.1f s.", self.path, error, delay_s)
        if delay_s > 0:
            time.sleep(delay_s)

    def _reserve_slot(self) -> float:
        """Record the earliest time at which a request is allowed, and return the seconds to it."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            now_s = time.time()
            times_s = [
                time_s
                for time_s in self._read_times_s()
                if -WINDOW_S < time_s - now_s < MAX_RESERVATION_S
            ][-self.max_requests_per_minute :]
            is_full = len(times_s) == self.max_requests_per_minute
            slot_s = times_s[0] + WINDOW_S if is_full else now_s
            self.path.write_bytes(array("d", sorted([*times_s, slot_s])).tobytes())
        return slot_s - now_s

    def _read_times_s(self) -> list[float]:
        data = self.path.read_bytes() if self.path.exists() else b""
        times_s = array("d")
        times_s.frombytes(data[: len(data) - len(data) % times_s.itemsize])  # a kill may truncate
        return times_s.tolist()
