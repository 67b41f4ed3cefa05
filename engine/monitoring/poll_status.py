"""The outcome of the latest fetch of the feeds, which all processes on a data directory share."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import pandas as pd
from filelock import FileLock

from engine.core.units import get_utc_now, to_utc
from engine.exceptions import EyewallError
from engine.monitoring.live_mode import LIVE_DIRECTORY
from engine.remote.feed_status import FeedStatus
from engine.utils.paths import write_bytes_atomic

logger = logging.getLogger("eyewall")

POLL_INTERVAL_S = 300
FORMAT_VERSION = 1  # in the filename, since the next poll recreates the content
LOCK_TIMEOUT_S = 120  # after this, the process that holds the lock is assumed to have hung


@dataclass(frozen=True)
class PollStatus:
    """The state of the feeds after a fetch, or during one.

    Attributes:
        time: When the fetch started, in naive UTC.
        feeds: The status of each feed.
        notes: Messages about failures and stale fallbacks.
        unavailable_basins: The reason for each basin code whose storms are unknown.
    """

    time: pd.Timestamp
    feeds: tuple[FeedStatus, ...] = ()
    notes: tuple[str, ...] = ()
    unavailable_basins: Mapping[str, str] = field(default_factory=dict)

    @property
    def failed_feeds(self) -> list[FeedStatus]:
        """The feeds whose last request failed."""
        return [feed for feed in self.feeds if feed.error]

    def is_expired(self) -> bool:
        """Return whether the next fetch is due."""
        return (get_utc_now() - self.time).total_seconds() >= POLL_INTERVAL_S


class PollStatusStore:
    """The `PollStatus` of a data directory, and the lock that admits one fetch at a time.

    A file system error never prevents a fetch. At worst, each process fetches for itself.
    """

    def __init__(self, data_directory: Path) -> None:
        self.path = data_directory / LIVE_DIRECTORY / f"poll-status-{FORMAT_VERSION}.json"
        self._lock_path = self.path.with_name("poll.lock")

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Wait for any other fetch, and hold the lock. The system releases it on a kill."""
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self._lock_path, timeout=LOCK_TIMEOUT_S))
            except OSError as error:  # including filelock's Timeout
                logger.warning("Polling without the lock %s: %s", self._lock_path, error)
            yield

    def load_status(self) -> PollStatus | None:
        """Return the stored status, or None if it is missing, corrupt or dated in the future."""
        try:
            status = _parse_status(json.loads(self.path.read_bytes()))
        except (OSError, ValueError, LookupError, TypeError, EyewallError) as error:
            logger.debug("%s is unusable, and the next poll replaces it: %s", self.path, error)
            return None
        return status if status.time <= get_utc_now() else None

    def is_superseded(self, status: PollStatus) -> bool:
        """Return whether `status` has expired, or another fetch has finished since."""
        stored = self.load_status()
        return status.is_expired() or (stored is not None and stored.time > status.time)

    def save_status(self, status: PollStatus) -> None:
        """Replace the stored status, or log why that failed."""
        content = json.dumps(asdict(status), default=pd.Timestamp.isoformat, indent=1)
        try:
            write_bytes_atomic(self.path, content.encode())
        except EyewallError as error:
            logger.warning("%s", error)

    def delete_status(self) -> None:
        """Delete the stored status, so that the next poll fetches."""
        self.path.unlink(missing_ok=True)


def _parse_status(record: dict) -> PollStatus:
    feeds = (
        FeedStatus(
            feed["name"],
            to_utc(feed["last_attempt"]),
            to_utc(feed["last_success"]) if feed["last_success"] else None,
            feed["error"],
            feed["has_data"],
        )
        for feed in record["feeds"]
    )
    return PollStatus(
        to_utc(record["time"]),
        tuple(feeds),
        tuple(record["notes"]),
        dict(record["unavailable_basins"]),
    )
