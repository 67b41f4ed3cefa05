"""File discovery, container detection by magic number, and text decoding."""

import gzip
import os
import re
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from engine.core import limits
from engine.exceptions import EyewallError, UnknownFormatError
from engine.utils.paths import walk_directory

type Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
type Container = Literal["grib", "bufr", "netcdf", "zarr", "zip", "xlsx", "gzip", "text"]

_MAGIC_NUMBERS: dict[bytes, Container] = {
    b"GRIB": "grib",
    b"BUFR": "bufr",
    b"CDF\x01": "netcdf",
    b"CDF\x02": "netcdf",
    b"CDF\x05": "netcdf",
    b"\x89HDF": "netcdf",
    b"PK\x03\x04": "zip",
    b"\x1f\x8b": "gzip",
}
# Hidden files, Office lock files, and incomplete copies or downloads.
_TEMPORARY_NAME_PATTERN = re.compile(
    r"^\.|^~\$|\.(filepart|part|partial|crdownload|tmp)$", re.IGNORECASE
)
REPLACEMENT_CHARACTER = "\N{REPLACEMENT CHARACTER}"
_ZARR_METADATA_FILES = {"zarr.json", ".zgroup", ".zmetadata"}


def resolve_paths(paths: Paths) -> list[Path]:
    """Return one or more paths as a list, with `~` expanded.

    Raises:
        EyewallError: If a path does not exist.
    """
    resolved_paths = [
        Path(path).expanduser()
        for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]
    for path in resolved_paths:
        if not path.exists():
            raise EyewallError(f"{path} does not exist.")
    return resolved_paths


def list_files(path: Path, errors: list[str] | None = None) -> list[Path]:
    """Return `[path]` for a file, or the files below a directory, sorted by name.

    Hidden and temporary files are excluded. A Zarr store is listed as one file. Symlinked
    directories are followed, and their files come last. A message for each broken symlink or
    unreadable directory is appended to `errors`.
    """
    if not path.is_dir():
        return [path]
    files, messages = [], [] if errors is None else errors

    def record_error(error: OSError) -> None:
        messages.append(f"Cannot read {error.filename}: {error.strerror}.")

    for directory, subdirectories, file_names in walk_directory(path, record_error):
        parent = Path(directory)
        if _ZARR_METADATA_FILES.intersection(file_names):
            files.append(parent)
            subdirectories.clear()
            continue
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        files += [
            parent / name for name in sorted(file_names) if not _TEMPORARY_NAME_PATTERN.search(name)
        ]
    existing_files = []
    for file in files:
        if file.is_file() or file.is_dir():
            existing_files.append(file)
        elif file.is_symlink() and not file.exists():
            messages.append(f"{file} is a broken symbolic link.")
    return existing_files


def detect_container(path: Path) -> Container:
    """Return the container format of `path`, from its magic number. A directory is Zarr."""
    if path.is_dir():
        return "zarr"
    try:
        with path.open("rb") as handle:
            head = handle.read(128)
    except OSError as error:
        raise EyewallError(f"Cannot read {path}: {error.strerror}.") from error
    for magic, container in _MAGIC_NUMBERS.items():
        if head.startswith(magic):
            return "xlsx" if container == "zip" and _is_workbook(path) else container
    if head.startswith((b"\x01\r\r\n", b"****")):  # a WMO bulletin heading precedes the message
        return "grib" if b"GRIB" in head else "bufr" if b"BUFR" in head else "text"
    return "text"


def _is_workbook(path: Path) -> bool:
    """Return whether a ZIP file is an Excel workbook. A corrupt one is reported by its reader."""
    with suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as archive:
        return "xl/workbook.xml" in archive.namelist()
    return False


def check_utf8(text: str, file: str) -> str:
    """Return `text`, a result of `read_text`, after checking that all of it was decoded.

    Raises:
        EyewallError: If `text` contains `REPLACEMENT_CHARACTER`.
    """
    if (index := text.find(REPLACEMENT_CHARACTER)) >= 0:
        line_number = text.count("\n", 0, index) + 1
        raise EyewallError(
            f"{file} is not UTF-8 text (see line {line_number}); save it as CSV UTF-8."
        )
    return text


def read_text(path: Path) -> str:
    """Read a UTF-8 file, optionally gzipped, with universal newlines.

    Undecodable bytes become `REPLACEMENT_CHARACTER`.

    Raises:
        UnknownFormatError: If the file is binary or UTF-16.
        EyewallError: If the file is corrupt or exceeds the size limit.
    """
    is_gzipped = detect_container(path) == "gzip"
    limits.check_size_limit(
        path.stat().st_size, limits.MAX_TEXT_BYTES, f"bytes of text in {path.name}"
    )
    try:
        with (gzip.open if is_gzipped else open)(
            path, "rt", encoding="utf-8-sig", errors="replace"
        ) as handle:
            head = handle.read(4096)
            if "\0" in head:
                raise UnknownFormatError(
                    f"{path} is not UTF-8 text; if it is a table, save it as CSV UTF-8."
                )
            text = head + handle.read(limits.MAX_COMPRESSED_TEXT_BYTES if is_gzipped else -1)
    except (OSError, EOFError, zlib.error) as error:
        raise EyewallError(f"{path} is damaged or cut short ({error}).") from error
    if is_gzipped:
        limits.check_size_limit(
            len(text), limits.MAX_COMPRESSED_TEXT_BYTES, f"or more unpacked bytes in {path.name}"
        )
    return text
