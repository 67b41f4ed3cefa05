"""Thread-safe access to NetCDF files.

netCDF-C is not thread-safe, and crashes if a file is open twice and one handle is closed. Every
call therefore holds `LOCK`, each file has at most one handle in the process, and handles are closed
explicitly, never by the garbage collector.
"""

import logging
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import netCDF4
import xarray as xr
from cachetools import LRUCache

from engine.exceptions import EyewallError
from engine.utils.paths import compute_fingerprint

logger = logging.getLogger("eyewall")

LOCK = threading.RLock()
MAX_OPEN_FILES = 12  # enough for a run with one file per variable
_NETCDF_ERRORS = (
    OSError,
    RuntimeError,
    ValueError,
    LookupError,
    OverflowError,
    AttributeError,
    TypeError,
)


class NetCDFFile:
    """An open NetCDF file, or the member `zip_member` of a ZIP file, read into memory."""

    def __init__(self, path: Path, zip_member: str) -> None:
        self.path = path
        self.fingerprint = compute_fingerprint(path)
        memory = None
        if zip_member:
            with zipfile.ZipFile(path) as archive:
                memory = archive.read(zip_member)
        self.file = netCDF4.Dataset(zip_member or path, memory=memory)
        self.variable_names = set(self.file.variables)
        if not zip_member and self.file.data_model.startswith("NETCDF3"):
            self._check_file_size()

    @cached_property
    def dataset(self) -> xr.Dataset:
        """A lazy xarray view of the file, invalid after `close`."""
        store = xr.backends.NetCDF4DataStore(self.file, lock=False)
        return xr.open_dataset(store, cache=False, decode_timedelta=False)

    def _check_file_size(self) -> None:
        """Raise if the file is truncated: classic NetCDF, unlike HDF5, reads zeros past EOF."""
        required_bytes = sum(
            variable.size * variable.dtype.itemsize for variable in self.file.variables.values()
        )
        if self.path.stat().st_size < required_bytes:
            self.close()
            raise EyewallError(
                f"{self.path} is cut short: its variables need {required_bytes:,} bytes."
            )

    def close(self) -> None:
        """Close the handle. A failure, as when the file has been overwritten, is only logged."""
        try:
            self.file.close()
        except _NETCDF_ERRORS as error:
            logger.debug("Closing %s failed: %s", self.path, error)


class _HandleCache(LRUCache[tuple[Path, str], NetCDFFile]):
    """An LRU cache that closes the files that it evicts."""

    def popitem(self) -> tuple[tuple[Path, str], NetCDFFile]:
        key, file = super().popitem()
        file.close()
        return key, file


# Process-wide, like `LOCK`, because netCDF-C's limit of one handle per file is process-wide.
_open_files = _HandleCache(MAX_OPEN_FILES)


@contextmanager
def open_netcdf(path: Path, zip_member: str = "", persist: bool = False) -> Iterator[NetCDFFile]:
    """Open a NetCDF file and hold `LOCK` until the context exits.

    With `persist`, the handle is cached until `close_files`, eviction or a change to the file.

    Raises:
        EyewallError: If opening or reading the file fails.
    """
    key, file = (path.resolve(), zip_member), None
    with LOCK:
        try:
            file = _open_files.pop(key, None)
            if file and file.fingerprint != compute_fingerprint(path):
                file.close()
                file = None
            file = file or NetCDFFile(path, zip_member)
            yield file
            if persist:
                _open_files[key], file = file, None
        except (*_NETCDF_ERRORS, zipfile.BadZipFile) as error:
            raise EyewallError(
                f"{path} cannot be read as NetCDF; it may be damaged or cut short ({error})."
            ) from error
        finally:
            if file:
                file.close()


def close_files() -> None:
    """Close every cached handle."""
    with LOCK:
        while _open_files:
            _open_files.popitem()
