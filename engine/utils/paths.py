"""Package paths, atomic writes and file fingerprints."""

import os
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import platformdirs

from engine.exceptions import EyewallError, FileChangedError
from engine.utils.hashing import compute_digest

_PACKAGE = Path(__file__).resolve().parents[1]
ROOT = _PACKAGE / "_bundle" if (_PACKAGE / "_bundle").is_dir() else _PACKAGE.parent
ASSETS = ROOT / "assets"
WEIGHTS = ROOT / "weights"
MAX_NAME_BYTES = 150


@lru_cache(4)
def resolve_data_directory(home: str | None) -> Path:
    """Return the data directory under `home` or, if that is empty, under the platform's default."""
    return Path(home or platformdirs.user_data_dir("eyewall"), "data").expanduser().absolute()


def resolve_cache_directory(home: str | None) -> Path:
    """Return the cache directory under `home` or, if that is empty, the platform's default."""
    if home:
        return Path(home, "cache").expanduser().absolute()
    return platformdirs.user_cache_path("eyewall")


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, then fsync it and rename it to `path` if the block succeeds.

    Raises:
        EyewallError: If the file cannot be written.
    """
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary_path
        with temporary_path.open("rb+") as handle:
            os.fsync(handle.fileno())
        temporary_path.replace(path)
    except OSError as error:
        raise EyewallError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if temporary_path.exists():
            temporary_path.unlink()


def write_bytes_atomic(path: Path, data: bytes) -> None:
    """Write `data` to `path`, so that no reader ever sees a partial file."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(data)


def truncate_filename(name: str) -> str:
    """Return the last `MAX_NAME_BYTES` UTF-8 bytes of `name`, without splitting a character."""
    return name.encode()[-MAX_NAME_BYTES:].decode(errors="ignore")


def compute_fingerprint(path: Path) -> str:
    """Return a string that changes with the location, size or modification time of `path`."""
    if path.is_dir():  # a Zarr store
        return compute_digest(sorted(_iter_tree_fingerprints(path.absolute())))
    return _compute_file_fingerprint(str(path.absolute()))


def _iter_tree_fingerprints(root: Path) -> Iterator[str]:
    for directory, subdirectories, file_names in walk_directory(root):
        for name in (*subdirectories, *file_names):
            # A `Path` for each of a store's chunks would triple the time.
            with suppress(FileNotFoundError):  # deleted since it was listed, or a broken symlink
                yield _compute_file_fingerprint(f"{directory}{os.sep}{name}")


def _compute_file_fingerprint(absolute_path: str) -> str:
    stat = os.stat(absolute_path)  # noqa: PTH116
    return f"{absolute_path}:{stat.st_size}:{stat.st_mtime_ns}"


def walk_directory(
    root: Path, on_error: Callable[[OSError], None] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Do as `os.walk`, and then walk the symlinked directories that the caller has not pruned.

    Each directory is visited once, under its own name if `root` contains it. A symlink to one of
    its own ancestors is not followed.
    """
    pending, visited = deque([root]), set()
    while pending:
        for directory, subdirectories, file_names in os.walk(pending.popleft(), onerror=on_error):
            if (real_path := Path(directory).resolve()) in visited:
                subdirectories.clear()
                continue
            visited.add(real_path)
            yield directory, subdirectories, file_names
            links = filter(Path.is_symlink, (Path(directory, name) for name in subdirectories))
            pending += (link for link in links if not real_path.is_relative_to(link.resolve()))


def parse_mtime_ns(fingerprint: str) -> int:
    """Return the modification time, in nanoseconds, from a file's `fingerprint`."""
    return int(fingerprint.rpartition(":")[2])


def check_unchanged(path: Path, fingerprint: str) -> None:
    """Raise `FileChangedError` if `path` is missing or no longer matches `fingerprint`."""
    with suppress(OSError):
        if compute_fingerprint(path) == fingerprint:
            return
    raise FileChangedError(f"{path} changed while it was being read; try again.")


def strip_directory(text: str, path: Path) -> str:
    """Return `text` with `path`, as given or resolved, replaced by its file name."""
    # The longer form goes first, because it may contain the other.
    for form in sorted({str(path), str(path.resolve())}, key=len, reverse=True):
        text = text.replace(form, path.name)
    return text
