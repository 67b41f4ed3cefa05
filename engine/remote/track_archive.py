"""Permanent copies of track files that their provider deletes, which are therefore not cache."""

import gzip
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from engine.config import Settings
from engine.remote.http_client import ServiceError
from engine.utils.paths import write_bytes_atomic

ARCHIVE_DIRECTORY = "track-archive-1"  # in the data directory; the suffix is the layout's version


@dataclass(frozen=True)
class TrackArchive:
    """The provider's files, gzipped, as `directory`/YYYYMMDDHH/filename.gz."""

    directory: Path

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Return the archive in the data directory of `settings`."""
        return cls(settings.data_directory / ARCHIVE_DIRECTORY)

    def has_file(self, cycle: pd.Timestamp, filename: str) -> bool:
        """Return whether `filename` of `cycle` is archived."""
        return self._get_path(cycle, filename).exists()

    def read_file(self, cycle: pd.Timestamp, filename: str) -> bytes:
        """Return the content of `filename` of `cycle`, or raise `ServiceError`."""
        try:
            return gzip.decompress(self._get_path(cycle, filename).read_bytes())
        except (OSError, EOFError, zlib.error) as error:
            raise ServiceError(
                f"The archived {cycle:%Y%m%d%H}/{filename}.gz cannot be read."
            ) from error

    def store_file(self, cycle: pd.Timestamp, filename: str, data: bytes) -> None:
        """Store `data` as `filename` of `cycle`, or raise `EyewallError`."""
        write_bytes_atomic(self._get_path(cycle, filename), gzip.compress(data, mtime=0))

    def _get_path(self, cycle: pd.Timestamp, filename: str) -> Path:
        return self.directory / f"{cycle:%Y%m%d%H}" / f"{filename}.gz"
