"""Detection of files that were downloaded while their provider was writing them."""

from pathlib import Path

from engine.remote.cache import get_age_s
from engine.remote.http_client import ServiceError

# A file that stays shorter than the cached copy for longer than this has had rows withdrawn.
MAX_REWRITE_DURATION_S = 3600
_GZIP_MAGIC = b"\x1f\x8b"  # its checksum detects truncation
_BUFR_END = b"7777"
_MAX_BUFR_TRAILER_BYTES = 32  # the end section, and any padding or GTS trailer


class TruncatedFileError(ServiceError):
    """The service sent a complete response, but only the first part of the file."""

    def __init__(self, filename: str, evidence: str) -> None:
        super().__init__(f"The downloaded {filename} is truncated: {evidence}.")


def check_last_row(data: bytes, filename: str) -> bytes:
    """Return `data`, or raise `TruncatedFileError` if it ends within a row.

    An unterminated last row is accepted if it is as long as the previous row, which shows that it
    lacks only the newline.
    """
    previous_rows, _, last_row = data.rpartition(b"\n")
    if not last_row.strip() or data.startswith(_GZIP_MAGIC):
        return data
    previous_row = previous_rows.rpartition(b"\n")[2].rstrip()
    if not previous_row or len(last_row) < len(previous_row):
        raise TruncatedFileError(filename, "its last row is incomplete")
    return data


def check_bufr_end(data: bytes, filename: str) -> None:
    """Raise `TruncatedFileError` if `data` ends within a BUFR message."""
    if _BUFR_END not in data.rstrip(b"\0")[-_MAX_BUFR_TRAILER_BYTES:]:
        raise TruncatedFileError(filename, "its last message is incomplete")


def check_not_prefix(data: bytes, filename: str, cached_path: Path | None) -> None:
    """Raise `TruncatedFileError` if `data` is a strict prefix of `cached_path`."""
    if cached_path and get_age_s(cached_path) < MAX_REWRITE_DURATION_S:
        cached_data = cached_path.read_bytes().rstrip()
        if len(data) < len(cached_data) and cached_data.startswith(data):
            raise TruncatedFileError(filename, "it lacks the last rows of the cached copy")
