"""Random access to remote HDF5 files and Zarr stores, through fsspec."""

from functools import lru_cache
from typing import Any

import pandas as pd
import xarray as xr
from fsspec import AbstractFileSystem
from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper
from fsspec.spec import AbstractBufferedFile
from zarr.storage import FsspecStore

from engine.exceptions import EyewallError
from engine.formats.fields.variables import COORDINATE_ALIASES
from engine.remote.http_client import HttpClient, NotPublishedError, ServiceError

BLOCK_BYTES = 65_536  # HDF5's many small metadata reads are rounded up to cached blocks
BLOCK_CACHE_SIZE = 512
CHUNK_CACHE_SIZE = 4  # a Zarr chunk holds every level, and the levels are read one at a time
SYNOPTIC_INTERVAL_H = 6


class HttpClientFileSystem(AbstractFileSystem):
    """A read-only fsspec file system whose paths are URLs, and whose transport is `client`.

    fsspec's own `HTTPFileSystem` would bypass the offline guard, retries and size limit.
    """

    cachable = False

    def __init__(self, client: HttpClient, response_cache_size: int = 0) -> None:
        super().__init__()
        self._client = client
        self._get_bytes = lru_cache(response_cache_size)(client.get_bytes)

    def cat_file(
        self, path: str, start: int | None = None, end: int | None = None, **kwargs: Any
    ) -> bytes:
        """Return the bytes of `path` from `start` to `end`. A negative `start` is from the end."""
        if start is None and end is None:
            return self._get_bytes(path, None)
        offset = start or 0
        if offset < 0:
            offset += self._client.get_content_length(path)
        return self._get_bytes(path, (offset, None if end is None else end - offset))


def open_remote_file(client: HttpClient, url: str) -> AbstractBufferedFile:
    """Open `url` as a seekable binary file, or raise `ServiceError` if its HEAD request fails."""
    return AbstractBufferedFile(
        HttpClientFileSystem(client),
        url,
        size=client.get_content_length(url),
        block_size=BLOCK_BYTES,
        cache_type="blockcache",
        cache_options={"maxblocks": BLOCK_CACHE_SIZE},
    )


def open_zarr_store(location: str, client: HttpClient) -> xr.Dataset:
    """Lazily open the Zarr store at `location`: a path, or an http(s) or gs URL.

    A remote store must have consolidated metadata. A store of analyses is restricted to its valid
    period and to synoptic hours.

    Raises:
        EyewallError: If the store cannot be opened; a `ServiceError` if it is remote.
    """
    url = location.replace("gs://", "https://storage.googleapis.com/", 1)
    is_remote = "://" in url
    store: Any = _create_remote_store(client, url) if is_remote else location
    try:
        dataset = xr.open_dataset(
            store, engine="zarr", cache=False, decode_timedelta=False, consolidated=is_remote
        )
    except (OSError, ValueError, KeyError) as error:
        error_type = ServiceError if is_remote else EyewallError
        raise error_type(f"{location} is not a readable Zarr store.") from error
    has_leads = any(name in dataset.variables for name in COORDINATE_ALIASES["lead"])
    if has_leads or "time" not in dataset.indexes:
        return dataset
    attributes = dataset.attrs  # ARCO's time axis extends far beyond its data
    stop = attributes.get("valid_time_stop_era5t", attributes.get("valid_time_stop"))
    dataset = dataset.sel(time=slice(attributes.get("valid_time_start"), stop))
    return dataset.isel(time=dataset.indexes["time"].hour % SYNOPTIC_INTERVAL_H == 0)


def _create_remote_store(client: HttpClient, url: str) -> FsspecStore:
    file_system = HttpClientFileSystem(client, CHUNK_CACHE_SIZE)
    return FsspecStore(
        AsyncFileSystemWrapper(file_system, asynchronous=True, skip_instance_cache=True),
        read_only=True,
        path=url.rstrip("/"),
        allowed_exceptions=(NotPublishedError,),  # Zarr reads these keys as absent
    )


def get_store_times(dataset: xr.Dataset) -> pd.DatetimeIndex:
    """Return the sorted cycles of a store of forecasts, or valid times of a store of analyses."""
    for name in (*COORDINATE_ALIASES["cycle"], *COORDINATE_ALIASES["time"]):
        if name in dataset.variables and dataset[name].size:
            return pd.DatetimeIndex(dataset[name].values.ravel()).sort_values()
    raise EyewallError("The Zarr store has no time coordinate.")
