"""NetCDF writer for forecast tracks."""

import pandas as pd
import xarray as xr

from engine.core.forecast import DISCLAIMER
from engine.formats.netcdf import LOCK

_UNITS_BY_SUFFIX = {
    "lat": "degrees_north",
    "lon": "degrees_east",
    "_ms": "m s-1",
    "_hpa": "hPa",
    "_km": "km",
}


def encode_track_netcdf(rows: pd.DataFrame, comment: str) -> bytes:
    """Return `rows`, a `forecast_table`, as CF point data with one variable per column."""
    dataset = xr.Dataset(
        attrs={"Conventions": "CF-1.10", "featureType": "point", "source": "Eyewall"}
    )
    dataset.attrs["comment"] = f"{DISCLAIMER} {comment}".strip()
    for name, column in rows.astype({"member": float, "wind_period_min": float}).items():
        units = next(
            (
                {"units": unit}
                for suffix, unit in _UNITS_BY_SUFFIX.items()
                if str(name).endswith(suffix)
            ),
            {},
        )
        dataset[name] = ("fix", column.to_numpy(), units)
    with LOCK:
        return bytes(dataset.set_coords(["valid_time", "lat", "lon"]).to_netcdf(engine="h5netcdf"))
