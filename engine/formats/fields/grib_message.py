"""Decoding of one GRIB message's header or values with ecCodes. Runs in a decoder process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import eccodes
import numpy as np
from cachetools import LRUCache, cached

from engine.core import limits
from engine.core.grid import Grid
from engine.exceptions import EyewallError
from engine.formats import eccodes_lock
from engine.formats.fields.gaussian import GaussianRows
from engine.formats.fields.grib_layout import Spans, check_time_unit, trim_southern_rows
from engine.utils.paths import check_unchanged

_DECODE_ERRORS = (eccodes.CodesInternalError, OSError, ValueError, LookupError, OverflowError)
_GAUSSIAN_GRID_TYPES = ("reduced_gg", "regular_gg")


class MessageLocation(NamedTuple):
    """The byte ranges of a field, valid while the file has this `fingerprint`."""

    path: Path
    fingerprint: str
    spans: Spans


class Header(NamedTuple):
    """A field's header keys. Times are ISO 8601; `grid` is None if its type is unsupported."""

    name: str
    units: str
    span_h: tuple[int, int]  # precipitation only: the accumulation's first and last leads
    level_type: str
    level: int
    centre: str
    process: str  # ECMWF's class, or another centre's generating process
    cycle: str
    valid: str
    member: int
    grid_type: str
    grid: Grid | None


@contextmanager
def _open_handle(message: MessageLocation, first_row: int | None = None) -> Iterator[Any]:
    """Yield an ecCodes handle for `message`, truncated to `first_row` if that is given."""
    path, file_fingerprint, spans = message
    try:
        with path.open("rb", buffering=0) as file:
            parts = [(file.seek(start), file.read(stop - start))[1] for start, stop in spans]
        check_unchanged(path, file_fingerprint)
        if len(parts) > 1:
            parts[0] = parts[0][:8] + sum(map(len, parts)).to_bytes(8)
        data = b"".join(parts)
        check_time_unit(data)
        data = data if first_row is None else trim_southern_rows(data, first_row)
        with eccodes_lock.get_lock():
            handle = eccodes.codes_new_from_message(data)
            try:
                yield handle
            finally:
                eccodes.codes_release(handle)
    except _DECODE_ERRORS as error:
        check_unchanged(path, file_fingerprint)
        location = f"The GRIB message at byte {spans[0][0]} of {path}"
        raise EyewallError(f"{location} cannot be read ({error}).") from error


def read_header(message: MessageLocation) -> Header:
    """Read the keys that identify a field.

    Raises:
        EyewallError: If the message is corrupt, or the file has changed.
    """
    with _open_handle(message) as handle:
        get_string = partial(eccodes.codes_get_string, handle)
        get_long = partial(eccodes.codes_get_long, handle)
        is_defined = partial(eccodes.codes_is_defined, handle)
        process_key = (
            "marsClass" if get_string("centre") == "ecmf" else "generatingProcessIdentifier"
        )
        return Header(
            get_string("shortName"),
            get_string("units"),
            (get_long("startStep"), get_long("endStep"))
            if get_string("shortName") == "tp"
            else (0, 0),
            get_string("typeOfLevel"),
            get_long("level"),
            get_string("centre"),
            get_string(process_key) if is_defined(process_key) else "od",
            f"{get_long('dataDate'):08d}T{get_long('dataTime'):04d}",
            f"{get_long('validityDate'):08d}T{get_long('validityTime'):04d}",
            get_long("number") if is_defined("number") else 0,
            get_string("gridType"),
            _read_grid(handle),
        )


def _read_gaussian_rows(handle: Any) -> GaussianRows | None:
    """Return the rows of the message's grid, or None if it is not Gaussian."""
    has_parallels = eccodes.codes_is_defined(handle, "N")  # much faster to read than gridType
    if not (has_parallels and eccodes.codes_get_string(handle, "gridType") in _GAUSSIAN_GRID_TYPES):
        return None
    limits.check_size_limit(
        eccodes.codes_get_size(handle, "values"), limits.MAX_GRID_POINTS, "points in one grid"
    )
    return _build_gaussian_rows(handle)


@cached(
    LRUCache(maxsize=2),
    key=lambda handle: eccodes.codes_get_string(handle, "md5GridSection"),
    condition=threading.Condition(),  # concurrent callers wait for one computation
)
def _build_gaussian_rows(handle: Any) -> GaussianRows:
    return GaussianRows.from_points(*_read_point_coordinates(handle))


def _read_point_coordinates(handle: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the latitude and longitude of each value of a Gaussian-grid message, in file order."""
    import cfgrib  # imports xarray, which regular grids do not need

    message = cfgrib.Message(eccodes.codes_clone(handle))  # releases the clone when collected
    return message["latitudes"], message["longitudes"]


def _read_grid(handle: Any) -> Grid | None:
    if eccodes.codes_get_string(handle, "gridType") != "regular_ll":
        return rows.grid if (rows := _read_gaussian_rows(handle)) else None
    get_double = partial(eccodes.codes_get_double, handle)
    get_long = partial(eccodes.codes_get_long, handle)
    lats = sorted(get_double(f"latitudeOf{end}GridPointInDegrees") for end in ("First", "Last"))
    lons = [get_double(f"longitudeOf{end}GridPointInDegrees") for end in ("First", "Last")]
    west, east = lons[::-1] if get_long("iScansNegatively") else lons
    try:
        return Grid.from_bounds(lats[0], lats[1], west, east, get_long("Nj"), get_long("Ni"))
    except EyewallError as error:
        raise ValueError(str(error).rstrip(".")) from error


def read_values(message: MessageLocation, first_row: int) -> tuple[np.ndarray, int, int]:
    """Decode at least the rows from `first_row` northwards, with NaN for missing values.

    Returns:
        The plane in the file's scanning order, then the row and column strides (1 or -1) that
        order it from south to north and from west to east.

    Raises:
        EyewallError: If the message is corrupt, or the file has changed.
    """
    with _open_handle(message, first_row) as handle:
        get_long = partial(eccodes.codes_get_long, handle)
        row_count, column_count = get_long("Nj"), get_long("Ni")
        gaussian_rows = _read_gaussian_rows(handle)
        if (
            not gaussian_rows
            and eccodes.codes_get_size(handle, "values") > row_count * column_count
        ):
            raise ValueError("its value count exceeds its grid's point count")
        try:
            values = eccodes.codes_get_float_array(handle, "values")
        except eccodes.FunctionNotImplementedError:  # a few packings decode to doubles only
            values = eccodes.codes_get_values(handle).astype(np.float32)
        if (
            get_long("numberOfMissing")
            if get_long("bitmapPresent")
            else _uses_missing_value_management(handle)
        ):
            values[values == eccodes.codes_get_double(handle, "missingValue")] = np.nan
        if gaussian_rows:
            return gaussian_rows.regrid_values(values, first_row), 1, 1
        if (
            not get_long("jScansPositively")
            and row_count - first_row <= len(values) // column_count < row_count
        ):
            row_count = len(values) // column_count
            values = values[: row_count * column_count]
        if get_long("jPointsAreConsecutive"):
            plane = values.reshape(column_count, row_count).T
        else:
            plane = values.reshape(row_count, column_count)
        return (
            plane,
            1 if get_long("jScansPositively") else -1,
            -1 if get_long("iScansNegatively") else 1,
        )


def _uses_missing_value_management(handle: Any) -> bool:
    key = "missingValueManagementUsed"
    return bool(eccodes.codes_is_defined(handle, key) and eccodes.codes_get_long(handle, key))
