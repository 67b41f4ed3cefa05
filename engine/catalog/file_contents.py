"""Parsing a file of any format, and caching the result until the file changes."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from engine.core.track import Track
from engine.exceptions import EyewallError, FileChangedError, UnknownFormatError
from engine.formats.fields import runs
from engine.formats.fields.planes import FileIndex
from engine.formats.files import detect_container
from engine.formats.tracks.fixes import TrackFileContents
from engine.formats.tracks.read import read_track_file
from engine.model_registry import get_registry_digest
from engine.utils.paths import compute_fingerprint

type ReadResult = TrackFileContents | FileIndex | EyewallError


def parse_file(path: Path) -> ReadResult:
    """Return the tracks or the field index in `path`, or the error that reading it raised."""
    try:
        container = detect_container(path)
        if container == "netcdf":
            with suppress(UnknownFormatError):  # not a track file, so index it as fields
                return read_track_file(path)
        has_fields = container in ("grib", "netcdf", "zarr", "zip")
        return runs.index_file(path) if has_fields else read_track_file(path)
    except EyewallError as error:
        return type(error)(str(error))  # drop the traceback, which references the file's data
    except Exception as error:  # one malformed file must not abort a scan
        return EyewallError(f"{path} cannot be read ({type(error).__name__}: {error}).")


class ParsedFileCache:
    """The latest `parse_file` result for each path.

    It has no size limit, because a rescan needs every file's contents. A result is replaced when
    its file or the model registry changes, and evicted when its file is deleted.
    """

    def __init__(self) -> None:
        self._results: dict[Path, tuple[str, ReadResult]] = {}  # (version, result)

    def read_file(self, path: Path, fingerprint: str) -> ReadResult:
        """Return `parse_file(path)`, which is reused while `fingerprint` is unchanged."""
        version = fingerprint + get_registry_digest()
        cached = self._results.get(path)
        if cached is None or cached[0] != version:
            cached = self._results[path] = version, parse_file(path)
        return cached[1]

    def read_tracks(self, path: Path) -> TrackFileContents:
        """Return the tracks in `path`. Raise `FileChangedError` if the file no longer exists."""
        try:
            result = self.read_file(path, compute_fingerprint(path))
        except OSError as error:
            raise FileChangedError(f"{path} no longer exists.") from error
        if isinstance(result, EyewallError):
            raise type(result)(str(result))
        return result if isinstance(result, TrackFileContents) else TrackFileContents()

    def read_guidance(self, path: Path) -> Sequence[Track]:
        """Return the guidance tracks in `path`."""
        return self.read_tracks(path).guidance

    def store_tracks(self, path: Path, contents: TrackFileContents) -> None:
        """Record `contents` as the parsed form of `path`."""
        with suppress(OSError):  # deleted since it was written
            self._results[path] = compute_fingerprint(path) + get_registry_digest(), contents

    def evict_deleted_files(self, existing: Collection[Path], directories: Sequence[Path]) -> None:
        """Evict the deleted files below `directories`. The `existing` files are not checked."""
        for path in set(self._results).difference(existing):
            if any(map(path.is_relative_to, directories)) and not path.exists():
                self._results.pop(path, None)
