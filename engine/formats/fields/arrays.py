"""Indexing and reading of the planes in an xarray Dataset."""

import re
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from engine.core import limits
from engine.core.fields import UNNAMED_MODEL
from engine.core.grid import Grid
from engine.core.units import TimeRange, to_utc
from engine.exceptions import EyewallError, UnknownFormatError
from engine.formats.fields.axes import Axes, find_axes
from engine.formats.fields.planes import FileIndex, PlaneEntry
from engine.formats.fields.variables import (
    COORDINATE_ALIASES,
    MODEL_PATTERNS,
    get_unit_factor,
    identify_variable,
    match_model_name,
)
from engine.formats.unit_parsing import get_conversion_factor

# Indexers, cycle (None if the file has none) and valid time.
type Step = tuple[dict[str, int], pd.Timestamp | None, pd.Timestamp]
# Indexers and coordinate value.
type AxisPosition = tuple[dict[str, int], float | None]
_WGRIB2_SINGLE_CYCLE = 3  # wgrib2's reference_time_type for forecasts from one cycle
_MAX_LEVEL_HPA = 1100  # larger levels are in Pa
_MAX_SPACING_ERROR = 0.05  # of a regular grid's coordinates, as a fraction of the spacing
_MIN_EPOCH_S = 1e8  # smaller numbers on a time axis are durations
_MIN_EPOCH_NS = 1e15
_MIN_LEAD_NS = 1e9  # smaller leads without units are in hours
_CYCLE_ATTRIBUTES = ("initialization_time", "forecast_reference_time", "init_time")


class Selection(NamedTuple):
    """The location of a plane in a dataset. `rows` and `cols` reorder it to match its `Grid`."""

    variable: str
    indexers: dict[str, int]
    plane_dims: tuple
    rows: slice
    cols: slice | np.ndarray


def index_dataset(
    dataset: xr.Dataset,
    name: str,
    period: TimeRange | None,
    read: Callable[[Selection], np.ndarray],
) -> FileIndex:
    """Index every plane of `dataset` that is a supported variable, without reading its values.

    Args:
        dataset: The dataset to index.
        name: The dataset's path or description, for messages and model inference.
        period: If given, only the runs or analyses that start within it are indexed.
        read: Loads the plane at a `Selection`.

    Raises:
        UnknownFormatError: If no variable has latitude and longitude coordinates.
        EyewallError: If the grid, times or units are unsupported, or a size limit is exceeded.
    """
    arrays = {str(key): array for key, array in dataset.data_vars.items() if array.ndim >= 2}
    array_by_signature = {(array.dims, tuple(array.coords)): array for array in arrays.values()}
    axes_by_signature = {
        signature: find_axes(dataset, array) for signature, array in array_by_signature.items()
    }
    if not any({"lat", "lon"} <= axes.keys() for axes in axes_by_signature.values()):
        raise UnknownFormatError(f"{name} holds no fields on latitudes and longitudes.")
    model, entries = _infer_model(dataset, name), list[PlaneEntry]()
    get_grid = cache(lambda lat, lon: _infer_grid(dataset[lat], dataset[lon], name))
    get_steps = cache(lambda axes: _list_steps(dataset, dict(axes), name, period))
    for key, array in arrays.items():
        axes = axes_by_signature[array.dims, tuple(array.coords)]
        if not {"lat", "lon"} <= axes.keys():
            continue
        if not (variables := _find_variables(dataset, array, axes)):
            continue
        grid, rows, cols = get_grid(axes["lat"], axes["lon"])
        plane_dims = dataset[axes["lat"]].dims[0], dataset[axes["lon"]].dims[0]
        steps = get_steps(
            tuple((role, axes[role]) for role in ("time", "cycle", "lead") if role in axes)
        )
        members = _list_axis_positions(dataset, axes.get("member")) or [({}, 0)]
        limits.check_size_limit(len(members), limits.MAX_MEMBERS, f"members in {name}")
        for level_indexer, (variable, rank) in variables:
            units = str(array.attrs.get("units", ""))
            factor = get_unit_factor(variable, key, units, name)
            source_name = f"{key} ({units or 'no unit stated'})"
            plane_count = len(entries) + len(steps) * len(members)
            limits.check_size_limit(plane_count, limits.MAX_PLANES, f"or more planes in {name}")
            for (step_indexer, cycle, time), (member_indexer, member) in product(steps, members):
                load_plane = partial(
                    read,
                    Selection(
                        key, step_indexer | level_indexer | member_indexer, plane_dims, rows, cols
                    ),
                )
                entries.append(
                    PlaneEntry(
                        model,
                        cycle,
                        time,
                        int(member or 0),
                        variable,
                        rank,
                        grid,
                        name,
                        load_plane,
                        factor,
                        source_name,
                    )
                )
    used_names = {entry.source_name.rpartition(" (")[0] for entry in entries}
    return FileIndex(
        entries, unused_variables=tuple(key for key in arrays if key not in used_names)
    )


def _find_variables(
    dataset: xr.Dataset, array: xr.DataArray, axes: Axes
) -> list[tuple[dict[str, int], tuple[str, int]]]:
    """Return the indexers, variable name and alias rank of each supported level of `array`.

    The array's name is tried first, then its CF standard name.
    """
    name, standard_name = str(array.name), str(array.attrs.get("standard_name", ""))
    variables = []
    for (level_indexer, level), (height_indexer, height_m) in product(
        *(
            _list_axis_positions(dataset, axes.get(role)) or [({}, None)]
            for role in ("level", "height")
        )
    ):
        level_hpa = level and (level / 100 if level > _MAX_LEVEL_HPA else level)
        variable_and_rank = identify_variable(name, level_hpa, height_m)
        variable_and_rank = variable_and_rank or identify_variable(
            standard_name, level_hpa, height_m
        )
        if variable_and_rank:
            variables.append((level_indexer | height_indexer, variable_and_rank))
    return variables


def _infer_grid(
    lat: xr.DataArray, lon: xr.DataArray, name: str
) -> tuple[Grid, slice, slice | np.ndarray]:
    """Return the `Grid`, and the row and column indexers that order a plane to match it."""
    irregular_grid_error = EyewallError(
        f"{name} is not on a regular latitude-longitude grid; regrid it first."
    )
    if lat.ndim != 1 or lon.ndim != 1 or lat.dims == lon.dims or min(lat.size, lon.size) < 3:
        raise irregular_grid_error
    limits.check_size_limit(lat.size * lon.size, limits.MAX_GRID_POINTS, f"grid points in {name}")
    lats, lons = lat.values.astype(float), np.unwrap(lon.values.astype(float), period=360)
    rows = slice(None, None, 1 if lats[-1] > lats[0] else -1)
    cols: slice | np.ndarray = slice(None, None, 1 if lons[-1] > lons[0] else -1)
    if np.ptp(np.diff(lons)) > 1:  # a region across 0 or 180 degrees, stored in two parts
        sorted_lons = np.sort(lons := lons % 360)
        cols = np.roll(
            np.argsort(lons), -1 - int(np.argmax(np.diff(sorted_lons, append=sorted_lons[0] + 360)))
        )
    lats, lons = lats[rows], np.unwrap(lons[cols], period=360)
    for axis in (lats, lons):
        max_error = abs(axis - np.linspace(axis[0], axis[-1], len(axis))).max()
        if not max_error < _MAX_SPACING_ERROR * (axis[1] - axis[0]):
            raise irregular_grid_error
    return Grid.from_bounds(lats[0], lats[-1], lons[0], lons[-1], len(lats), len(lons)), rows, cols


def _list_axis_positions(dataset: xr.Dataset, axis: str | None) -> list[AxisPosition]:
    """Return the indexers and coordinate value of each position on a level or member axis."""
    if axis is None or (labels := dataset[axis]).ndim > 1:
        return []
    is_numeric = labels.dtype.kind in "iuf"
    if labels.ndim == 0:
        return [({}, float(labels))] if is_numeric else []
    values = labels.values if is_numeric else range(labels.size)
    return [({str(labels.dims[0]): index}, float(label)) for index, label in enumerate(values)]


def _list_steps(dataset: xr.Dataset, axes: Axes, name: str, period: TimeRange | None) -> list[Step]:
    """Return the steps whose cycle, or else valid time, is within `period`."""
    cycle, valid = _read_cycle_and_valid_times(dataset, axes, name, period)
    times = valid.values
    starts = (
        times if cycle is None else cycle.set_dims(dict(valid.sizes)).transpose(*valid.dims).values
    )
    mask = ~np.isnat(times)
    if period:
        mask &= (starts >= period[0].to_datetime64()) & (starts <= period[1].to_datetime64())
    limits.check_size_limit(int(mask.sum()), limits.MAX_PLANES, f"steps (give a cycle) in {name}")
    return [
        (
            dict(zip(map(str, valid.dims), index)),
            None if cycle is None else to_utc(starts[index]),
            to_utc(times[index]),
        )
        for index in map(tuple, np.argwhere(mask).tolist())
    ]


def _read_cycle_and_valid_times(
    dataset: xr.Dataset, axes: Axes, name: str, period: TimeRange | None
) -> tuple[xr.Variable | None, xr.Variable]:
    """Return the cycles (None if the dataset specifies none) and the valid times."""
    if "time" in axes and _is_duration(dataset[axes["time"]]):  # GraphCast's time is a lead
        axes = {role: axis for role, axis in axes.items() if role != "time"} | {
            "lead": axes["time"]
        }
        axes |= {"time": "datetime"} if "datetime" in dataset.variables else {}
    cycle = _decode_times(dataset[axes["cycle"]], name) if "cycle" in axes else None
    if "time" not in axes:
        fallback_cycle = _find_cycle_in_metadata(dataset, None, name) or (period and period[0])
        if cycle is None and fallback_cycle:
            cycle = xr.Variable((), to_utc(fallback_cycle).to_datetime64())
        if "lead" not in axes or cycle is None:
            problem = (
                "leads but no date; give its cycle" if "lead" in axes else "no time coordinate"
            )
            raise EyewallError(f"{name} has {problem}.")
        return cycle, cycle + _decode_leads(dataset[axes["lead"]], name)
    time = _decode_times(dataset[axes["time"]], name)
    if "lead" in axes:
        leads = _decode_leads(dataset[axes["lead"]], name)
        if cycle is None and axes["time"] in ("valid_time", "datetime"):
            return time - leads, time
        cycle = time if cycle is None else cycle
        return cycle, cycle + leads
    if cycle is None and (start := _find_cycle_in_metadata(dataset, axes["time"], name)):
        cycle = xr.Variable((), start.to_datetime64())
    if "valid_time" in dataset.variables:
        return cycle, _decode_times(dataset["valid_time"], name)
    return cycle, time


def _is_duration(axis: xr.DataArray) -> bool:
    return axis.dtype.kind == "m" or bool(
        get_conversion_factor("s", str(axis.attrs.get("units", "")))
        and axis.values.max() < _MIN_EPOCH_S
    )


def _decode_times(axis: xr.DataArray, name: str) -> xr.Variable:
    values = axis.values
    # Numbers without units are Unix seconds or nanoseconds.
    if values.dtype.kind in "iuf" and values.size and values.min() > _MIN_EPOCH_S:
        values = values.astype("int64").astype(
            "datetime64[ns]" if values.min() > _MIN_EPOCH_NS else "datetime64[s]"
        )
    if values.dtype.kind != "M":
        raise EyewallError(f"The times in {name} are not dates in the Gregorian calendar.")
    return xr.Variable(axis.dims, (values + np.timedelta64(500, "ms")).astype("datetime64[s]"))


def _decode_leads(axis: xr.DataArray, name: str) -> xr.Variable:
    values = axis.values
    if values.dtype.kind != "m":
        unit = str(axis.attrs.get("units", "ns" if values.max() > _MIN_LEAD_NS else "hour"))
        if (seconds := get_conversion_factor("s", unit)) is None:
            raise EyewallError(f"The leads in {name} are in '{unit}', which is not a unit of time.")
        values = np.rint(values.astype(float) * seconds).astype("int64")
    return xr.Variable(axis.dims, np.asarray(values).astype("timedelta64[s]"))


def _find_cycle_in_metadata(
    dataset: xr.Dataset, time_axis: str | None, name: str
) -> pd.Timestamp | None:
    """Find the cycle in a global attribute, wgrib2's time attributes or an AIWP file name."""
    if attribute := next(filter(None, map(dataset.attrs.get, _CYCLE_ATTRIBUTES)), None):
        return to_utc(str(attribute))
    if time_axis and "reference_time" in (attributes := dataset[time_axis].attrs):
        is_single_cycle = (
            attributes.get("reference_time_type") == _WGRIB2_SINGLE_CYCLE
            or dataset[time_axis].size == 1
        )
        if not is_single_cycle:
            return None
        return to_utc(pd.Timestamp(float(attributes["reference_time"]), unit="s"))
    name_match = re.search(r"_(\d{10})_f\d{3}_f\d{3}", name)
    return to_utc(name_match[1]) if name_match else None


def _infer_model(dataset: xr.Dataset, name: str) -> str:
    """Infer the model from attributes, the file name, the GRIB centre or the directory name."""
    attribute_values = [
        str(dataset.attrs[key]) for key in ("model", "model_name") if key in dataset.attrs
    ]
    if attribute_values:
        return match_model_name(attribute_values[0]) or attribute_values[0][:40]
    history = str(dataset.attrs.get("history"))
    from_cds = "expver" in dataset.variables or "grib_to_netcdf" in history
    is_forecast = any(lead in dataset.variables for lead in COORDINATE_ALIASES["lead"])
    if from_cds and not is_forecast:
        return "ERA5"
    descriptions = [str(dataset.attrs.get(key, "")) for key in ("title", "source")]
    centre = {"ecmf": "IFS" if is_forecast else "ERA5", "kwbc": "GFS"}.get(
        str(dataset.attrs.get("GRIB_centre"))
    )
    directory_name = Path(name).parent.name.lower()
    directory_model = next(
        (model for model in MODEL_PATTERNS if model.lower() == directory_name), None
    )
    return (
        match_model_name(*descriptions, Path(name).name)
        or centre
        or directory_model
        or UNNAMED_MODEL
    )


def read_plane(dataset: xr.Dataset, name: str, selection: Selection) -> np.ndarray:
    """Load the plane at `selection` as float32 of shape (row, column), in the file's units.

    Raises:
        EyewallError: If the variable has an unrecognised dimension.
    """
    variable, indexers, plane_dims, rows, cols = selection
    subset = dataset.variables[variable].isel(indexers, missing_dims="ignore")
    for dim, size in subset.sizes.items():
        if size > 1 and dim not in (*plane_dims, "expver"):
            raise EyewallError(
                f"{name} has a dimension '{dim}' that is not a time, a level or a member."
            )
    values = subset.load().transpose(..., *plane_dims).values.astype(np.float32, copy=False)
    # The old CDS stores ERA5 and ERA5T along `expver`, each NaN where the other has data.
    versions = values.reshape(-1, *values.shape[-2:])
    return (versions[0] if len(versions) == 1 else np.fmax.reduce(versions))[rows, cols]
