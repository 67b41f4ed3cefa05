"""Indexing of NetCDF files, CDS ZIP archives and Zarr stores. An index holds no open handle."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import xarray as xr

from engine.core import limits
from engine.core.units import TimeRange
from engine.exceptions import EyewallError, UnknownFormatError
from engine.formats import netcdf
from engine.formats.fields.arrays import Selection, index_dataset, read_plane
from engine.formats.fields.planes import FileIndex
from engine.utils.isolation import PARALLEL_DECODERS, SERIAL_DECODER
from engine.utils.paths import check_unchanged, compute_fingerprint


def index_netcdf(path: Path, period: TimeRange | None, zip_member: str = "") -> FileIndex:
    """Index the planes of a NetCDF file, or of the member `zip_member` of a ZIP file."""
    index = SERIAL_DECODER.run(path, _index_netcdf, path, zip_member, period)
    return index._replace(close=_close_netcdf)


def index_zip(path: Path, period: TimeRange | None) -> FileIndex:
    """Index the NetCDF members of a ZIP file, which the new CDS delivers with a .nc suffix."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [item for item in archive.infolist() if item.filename.endswith(".nc")]
    except zipfile.BadZipFile as error:
        raise EyewallError(f"{path} is a damaged ZIP file ({error}).") from error
    size = sum(item.file_size for item in members)
    limits.check_size_limit(size, limits.MAX_ARCHIVE_BYTES, f"uncompressed bytes in {path}")
    indexes = (index_netcdf(path, period, item.filename) for item in members)
    return FileIndex([entry for index in indexes for entry in index.entries], close=_close_netcdf)


def index_zarr(path: Path, period: TimeRange | None) -> FileIndex:
    """Index the planes of a local Zarr store."""
    return PARALLEL_DECODERS.run(path, _index_zarr, path, period)


def _index_netcdf(path: Path, zip_member: str, period: TimeRange | None) -> FileIndex:
    with netcdf.open_netcdf(path, zip_member) as file:
        if "sid" in file.variable_names:
            raise UnknownFormatError(f"{path} holds best tracks, not fields.")
        read = partial(_read_netcdf_plane, path, zip_member, file.fingerprint)
        return index_dataset(file.dataset, str(path), period, read)


def _read_netcdf_plane(
    path: Path, zip_member: str, file_fingerprint: str, selection: Selection
) -> np.ndarray:
    return SERIAL_DECODER.run(path, _decode_netcdf, path, zip_member, file_fingerprint, selection)


def _decode_netcdf(
    path: Path, zip_member: str, file_fingerprint: str, selection: Selection
) -> np.ndarray:
    check_unchanged(path, file_fingerprint)
    with netcdf.open_netcdf(path, zip_member, persist=True) as file:
        plane = read_plane(file.dataset, str(path), selection)
    check_unchanged(path, file_fingerprint)
    return plane


def _close_netcdf() -> None:
    SERIAL_DECODER.run("A NetCDF file", netcdf.close_files)


@contextmanager
def _translate_zarr_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise EyewallError(f"{path} cannot be read as Zarr ({error}).") from error


@lru_cache(4)
def _open_zarr(path: Path, _fingerprint: str) -> xr.Dataset:
    """Open a Zarr store lazily. `_fingerprint` invalidates the cache when the store changes."""
    return xr.open_dataset(
        path, engine="zarr", cache=False, decode_timedelta=False, consolidated=False
    )


def _index_zarr(path: Path, period: TimeRange | None) -> FileIndex:
    file_fingerprint = compute_fingerprint(path)
    with _translate_zarr_errors(path):
        dataset = _open_zarr(path, file_fingerprint)
    return index_dataset(
        dataset, str(path), period, partial(_read_zarr_plane, path, file_fingerprint)
    )


def _read_zarr_plane(path: Path, file_fingerprint: str, selection: Selection) -> np.ndarray:
    return PARALLEL_DECODERS.run(path, _decode_zarr, path, file_fingerprint, selection)


def _decode_zarr(path: Path, file_fingerprint: str, selection: Selection) -> np.ndarray:
    with _translate_zarr_errors(path):
        return read_plane(_open_zarr(path, file_fingerprint), str(path), selection)
