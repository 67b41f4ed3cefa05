"""The on-disk download cache.

Entries are written atomically. The entry `name.ext` is stored as `name.<crc32>.ext`, so that
corruption is detected when it is read. Eviction is least-recently-used, by access time. Other
programs may share the directory, so a file is deleted only if its name has its checksum.
"""

import math
import os
import re
import time
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import lru_cache
from glob import escape
from itertools import chain
from pathlib import Path
from stat import S_ISREG
from typing import Self

from filelock import FileLock

from engine.config import Settings
from engine.exceptions import EyewallError
from engine.remote.overflow import create_overflow_directory, find_overflow_directory
from engine.utils.paths import compute_fingerprint, write_bytes_atomic

LOCK_DIRECTORY = ".locks"
LOCK_COUNT = 4096  # entry names are hashed onto this many lock files
MIN_IDLE_S = 600  # entries used more recently are not evicted, since a forecast may be reading them
OVERFLOW_IDLE_S = 86_400  # after this, an entry in the overflow directory is evicted
_CHECKSUM_GLOB = "[0-9a-f]" * 8
_ENTRY_NAME = re.compile(r"(?s).+\.[0-9a-f]{8}(\.[^.]+)?")
_TEMPORARY_GLOB = f".{'[0-9a-f]' * 32}.part"  # as `replace_atomically` names its files
_CHECKSUM_CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class DownloadCache:
    """A cache in `directory`, whose entries are named by relative paths."""

    directory: Path
    limit_bytes: float = math.inf

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Return the cache that `settings` configures."""
        return cls(settings.cache_directory, settings.cache_limit_bytes)

    def find_entry(self, name: str) -> Path | None:
        """Return the path of the entry `name`, or None. An entry that is corrupt is deleted."""
        for path in self._list_versions(name):
            with suppress(OSError):  # evicted by another process
                if _has_valid_checksum(path, compute_fingerprint(path)):
                    os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
                    return path
                _delete_entry(path)
        return None

    def store_entry(self, name: str, data: bytes) -> Path:
        """Store `data` as the entry `name`, delete its other versions, and return its path."""
        return self._store_under(self.directory, name, data)

    def _store_under(self, root: Path, name: str, data: bytes) -> Path:
        base_path = root / name
        path = base_path.with_name(f"{base_path.stem}.{zlib.crc32(data):08x}{base_path.suffix}")
        if self.find_entry(name) == path:
            # Rewriting would change the fingerprint, and invalidate results derived from the file.
            write_bytes_atomic(_get_revalidation_marker(path), b"")
            return path
        write_bytes_atomic(path, data)
        for old_path in set(self._list_versions(name)) - {path}:
            with suppress(OSError):
                _delete_entry(old_path)
        return path

    def get_or_create_entry(
        self,
        name: str,
        create: Callable[[], bytes],
        max_age_s: float = math.inf,
        can_overflow: bool = False,
    ) -> Path:
        """Return the entry `name`, calling `create` if it is missing or older than `max_age_s`.

        A file lock makes concurrent threads and processes share one call of `create`. With
        `can_overflow`, an entry that cannot be written is stored in the overflow directory.

        Raises:
            EyewallError: If the cache directory cannot be used.
        """
        lock_path = self.directory / LOCK_DIRECTORY / str(zlib.crc32(name.encode()) % LOCK_COUNT)
        try:
            with ExitStack() as stack:
                try:
                    lock_path.parent.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(FileLock(lock_path))
                except OSError:
                    if not can_overflow:
                        raise
                path = self.find_entry(name)
                if path and get_age_s(path) < max_age_s:
                    return path
                store = self._store_or_overflow if can_overflow else self.store_entry
                return store(name, create())
        except OSError as error:
            raise EyewallError(
                f"Cannot use the cache at {self.directory}: {error.strerror}."
            ) from error

    def _store_or_overflow(self, name: str, data: bytes) -> Path:
        try:
            return self.store_entry(name, data)
        except EyewallError:
            if not (overflow_directory := create_overflow_directory(self.directory)):
                raise
            return self._store_under(overflow_directory, name, data)

    def list_roots(self) -> list[Path]:
        """Return `directory`, and its overflow directory if a full disk has required one."""
        return [self.directory, *filter(None, [find_overflow_directory(self.directory)])]

    def get_size_bytes(self) -> int:
        """Return the total size of the entries."""
        return sum(stat.st_size for _, stat in self._list_entries())

    def prune_entries(
        self, limit_bytes: float | None = None, min_idle_s: float = MIN_IDLE_S
    ) -> None:
        """Evict entries that have been idle for `min_idle_s`, until at most `limit_bytes` remain.

        `limit_bytes` defaults to the cache's limit. Temporary files that killed processes left
        behind are deleted regardless of the limit.
        """
        if limit_bytes is None:
            limit_bytes = self.limit_bytes
        delete_abandoned_files(self.directory)
        if overflow_directory := find_overflow_directory(self.directory):
            DownloadCache(overflow_directory).prune_entries(0, max(min_idle_s, OVERFLOW_IDLE_S))
        entries = sorted(self._list_entries(), key=lambda entry: entry[1].st_atime)
        excess_bytes = sum(stat.st_size for _, stat in entries) - limit_bytes
        for path, stat in entries:
            idle_s = time.time() - max(stat.st_atime, stat.st_mtime)
            if excess_bytes > 0 and idle_s >= min_idle_s:
                with suppress(OSError):  # evicted by another process
                    if _has_valid_checksum(path, compute_fingerprint(path)):
                        _delete_entry(path)
                    excess_bytes -= stat.st_size

    def clear_entries(self) -> None:
        """Delete every entry."""
        self.prune_entries(-math.inf, min_idle_s=-math.inf)

    def _list_versions(self, name: str) -> list[Path]:
        path = Path(name)
        pattern = f"{escape(path.stem)}.{_CHECKSUM_GLOB}{escape(path.suffix)}"
        return [
            version
            for root in self.list_roots()
            for version in sorted((root / path.parent).glob(pattern))
        ]

    def _list_entries(self) -> list[tuple[Path, os.stat_result]]:
        entries = []
        for path in chain.from_iterable(root.rglob("*") for root in self.list_roots()):
            with suppress(OSError):
                if _ENTRY_NAME.fullmatch(path.name) and S_ISREG((stat := path.lstat()).st_mode):
                    entries.append((path, stat))
        return entries


def delete_abandoned_files(directory: Path) -> None:
    """Delete the temporary files of atomic writes that killed processes left under `directory`."""
    for path in directory.rglob(_TEMPORARY_GLOB):
        with suppress(OSError):  # renamed by its writer
            if time.time() - path.stat().st_mtime > MIN_IDLE_S:
                path.unlink()


def is_revalidated(path: Path) -> bool:
    """Return whether a later download has confirmed the content of the entry at `path`."""
    return _get_revalidation_marker(path).exists()


def get_age_s(path: Path) -> float:
    """Return the seconds since the entry at `path` was last downloaded, changed or not."""
    files = (file for file in (path, _get_revalidation_marker(path)) if file.exists())
    return time.time() - max((file.stat().st_mtime for file in files), default=0)


def _delete_entry(path: Path) -> None:
    path.unlink()
    _get_revalidation_marker(path).unlink(missing_ok=True)


def _get_revalidation_marker(path: Path) -> Path:
    return path.with_name(f".{path.name}.unchanged")


@lru_cache(4096)
def _has_valid_checksum(path: Path, _fingerprint: str) -> bool:
    """Compare the file's CRC-32 with its name. `_fingerprint` is only part of the memo key."""
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHECKSUM_CHUNK_BYTES):
            checksum = zlib.crc32(chunk, checksum)
    return f".{checksum:08x}" in (Path(path.stem).suffix, path.suffix)
