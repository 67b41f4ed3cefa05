"""CF NetCDF writer for gridded hazards."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from engine.formats.netcdf import LOCK

# Latitudes, ascending longitudes, and values of shape (lat, lon).
type GriddedValues = tuple[np.ndarray, np.ndarray, np.ndarray]


def encode_grids_netcdf(
    grids: Mapping[str, tuple[GriddedValues, dict[str, str]]], attributes: Mapping[str, str]
) -> bytes:
    """Return a NetCDF file with one variable per item of `grids`, and global `attributes`.

    Each item holds the gridded values and the variable's attributes. The first grid's dimensions
    are lat and lon; grids with other coordinates get lat1 and lon1, and so on.
    """
    dataset = xr.Dataset(attrs={"Conventions": "CF-1.10", "source": "Eyewall", **attributes})
    axes: dict[tuple[bytes, bytes], int] = {}
    for name, ((lat, lon, values), variable_attributes) in grids.items():
        axis_index = axes.setdefault((lat.tobytes(), lon.tobytes()), len(axes))
        dims = [f"{axis}{axis_index or ''}" for axis in ("lat", "lon")]
        dataset.coords[dims[0]] = (
            dims[0],
            lat,
            {"standard_name": "latitude", "units": "degrees_north"},
        )
        dataset.coords[dims[1]] = (
            dims[1],
            lon,
            {"standard_name": "longitude", "units": "degrees_east"},
        )
        dataset[name] = dims, values.astype(np.float32), variable_attributes
    encoding: dict = {name: {"_FillValue": None} for name in dataset.coords} | {
        name: {"zlib": True} for name in grids
    }
    with LOCK:
        return bytes(dataset.to_netcdf(engine="h5netcdf", encoding=encoding))
