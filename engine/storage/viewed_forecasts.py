"""The size limit of the cache of forecasts that were computed only for display."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

MAX_VIEWED_BYTES = 200_000_000
MAX_VIEWED_FILES = 1000
_FILENAME_PATTERN = re.compile(r".+_\d{8}T\d{4}_.+_[0-9a-f]{16}\.json")


def list_viewed_files(directory: Path) -> list[Path]:
    """Return the forecasts in `directory`, ignoring any file that the store did not name."""
    return [path for path in directory.glob("*.json") if _FILENAME_PATTERN.fullmatch(path.name)]


def record_access(path: Path) -> None:
    """Set the access time of `path`, which orders eviction. Its fingerprint does not change."""
    with suppress(OSError):  # evicted by another process, or on a read-only file system
        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))


def evict_viewed_files(directory: Path) -> list[Path]:
    """Delete the least recently used forecasts beyond the limits, and return their paths."""
    stats = {}
    for path in list_viewed_files(directory):
        with suppress(FileNotFoundError):  # evicted by another process
            stats[path] = path.stat()
    evicted, total_bytes = [], 0
    for index, path in enumerate(sorted(stats, key=lambda path: -stats[path].st_atime_ns)):
        total_bytes += stats[path].st_size
        if index >= MAX_VIEWED_FILES or total_bytes > MAX_VIEWED_BYTES:
            path.unlink(missing_ok=True)
            evicted.append(path)
    return evicted
