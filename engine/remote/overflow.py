"""Memory-backed storage for feed files while the disk is full, so that alerts keep current data."""

import logging
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from engine.utils.hashing import compute_digest

SHARED_MEMORY_DIRECTORY = Path("/dev/shm")  # a tmpfs on Linux, and absent elsewhere
_PRIVATE_MODE = 0o700

logger = logging.getLogger("eyewall")


def find_overflow_directory(cache_directory: Path) -> Path | None:
    """Return the overflow directory of `cache_directory`, if it exists and is this user's alone."""
    path = _get_overflow_path(cache_directory)
    try:
        status = path.lstat()
    except OSError:
        return None
    is_private = stat.S_IMODE(status.st_mode) == _PRIVATE_MODE and status.st_uid == os.getuid()
    return path if stat.S_ISDIR(status.st_mode) and is_private else None


def create_overflow_directory(cache_directory: Path) -> Path | None:
    """Create and return the overflow directory of `cache_directory`, or return None."""
    try:
        _get_overflow_path(cache_directory).mkdir(_PRIVATE_MODE, exist_ok=True)
    except OSError as error:
        logger.debug("%s has no overflow directory: %s", cache_directory, error)
    return find_overflow_directory(cache_directory)


@contextmanager
def write_temporary_file(filename: str, data: bytes) -> Iterator[Path]:
    """Yield the path of a file that holds `data`, in shared memory if the disk is full."""
    with ExitStack() as stack:

        def write_under(parent: Path | None) -> Path:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=parent)), filename)
            path.write_bytes(data)
            return path

        try:
            path = write_under(None)
        except OSError:
            if not SHARED_MEMORY_DIRECTORY.is_dir():
                raise
            path = write_under(SHARED_MEMORY_DIRECTORY)
        yield path


def _get_overflow_path(cache_directory: Path) -> Path:
    return SHARED_MEMORY_DIRECTORY / f"eyewall-{compute_digest(str(cache_directory))}"
