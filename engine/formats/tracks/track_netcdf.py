"""Reader for NetCDF tracks: IBTrACS, and Eyewall's own exports."""

from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import xarray as xr

from engine.core import limits
from engine.core.units import NAUTICAL_MILE_KM, WIND_THRESHOLDS_KT
from engine.exceptions import EyewallError, UnknownFormatError
from engine.formats.netcdf import open_netcdf
from engine.formats.tracks import table
from engine.formats.tracks.fixes import TrackFileContents
from engine.formats.unit_parsing import get_conversion_factor

_IBTRACS_REQUIRED_VARIABLES = {"sid", "lat", "lon", "time"}
_IBTRACS_TIME_UNITS = "days since 1858-11-17"  # the default, for a subset without a units attribute
_IBTRACS_NUMERIC_VARIABLES = {
    "lat": "lat",
    "lon": "lon",
    "wind": "usa_wind",
    "pressure": "usa_pres",
    "wmo_wind": "wmo_wind",
    "wmo_pressure": "wmo_pres",
}
_IBTRACS_STRING_VARIABLES = {
    "id": "sid",
    "name": "name",
    "track_type": "track_type",
    "atcf": "usa_atcf_id",
    "status": "usa_status",
    "nature": "nature",
    "agency": "wmo_agency",
}


def read_track_netcdf(path: Path) -> TrackFileContents:
    """Read the storms in an IBTrACS file, or the tracks in an Eyewall export.

    Raises:
        UnknownFormatError: If the file is neither.
        EyewallError: If it is corrupt, or its units are invalid.
    """
    with open_netcdf(path) as file:
        if file.variable_names >= _IBTRACS_REQUIRED_VARIABLES:
            return _read_ibtracs(file.file, path)
        if {"storm", "stage", "lead_h"} <= file.variable_names:
            return TrackFileContents(
                guidance=table.build_guidance(
                    table.normalize_exported_table(file.dataset.to_dataframe().reset_index())
                )
            )
    raise UnknownFormatError(
        f"{path} is NetCDF, but holds neither IBTrACS nor Eyewall's forecasts."
    )


def _read_ibtracs(file: netCDF4.Dataset, path: Path) -> TrackFileContents:
    file.set_auto_chartostring(False)
    limits.check_size_limit(file["time"].size, limits.MAX_GRID_POINTS, f"time entries in {path}")
    is_valid = np.isfinite(np.ma.filled(file["lat"][:].astype(float), np.nan))
    is_valid &= ~np.ma.getmaskarray(file["time"][:])
    encoded_times = xr.Variable(
        "fix",
        np.ma.getdata(file["time"][:])[is_valid],
        {"units": getattr(file["time"], "units", _IBTRACS_TIME_UNITS)},
    )
    times = xr.coders.CFDatetimeCoder().decode(encoded_times).values
    if times.dtype.kind != "M":
        raise EyewallError(
            f"The times in {path} are in '{encoded_times.attrs['units']}', not in a date unit."
        )

    def read_numbers(name: str, *extra_shape: int) -> np.ndarray:
        if name not in file.variables:
            return np.full((is_valid.sum(), *extra_shape), np.nan)
        return np.ma.filled(file[name][:][is_valid].astype(float), np.nan).round(4)

    def read_strings(name: str) -> pd.Categorical | str:
        if name not in file.variables:
            return ""
        characters = np.ma.filled(file[name][:], b"")
        text = (
            characters.view(f"S{characters.shape[-1]}")[..., 0]
            if characters.dtype == "S1"
            else characters.astype("S")
        )
        uniques, codes = np.unique(
            np.broadcast_to(text.reshape(len(is_valid), -1), is_valid.shape)[is_valid],
            return_inverse=True,
        )
        return pd.Categorical.from_codes(
            codes, pd.Index([value.decode("latin-1") for value in uniques], dtype=object)
        )

    rows = pd.DataFrame(
        {"time": pd.DatetimeIndex(times).round("min")}
        | {role: read_numbers(name) for role, name in _IBTRACS_NUMERIC_VARIABLES.items()}
        | {role: read_strings(name) for role, name in _IBTRACS_STRING_VARIABLES.items()}
    )
    for role in ("wind", "wmo_wind"):
        units = getattr(file.variables.get(_IBTRACS_NUMERIC_VARIABLES[role]), "units", "kt")
        if (factor := get_conversion_factor("m/s", units)) is None:
            raise EyewallError(f"The wind in {path} is in '{units}', which is not a unit of speed.")
        rows[role] *= factor
    radii = (
        np.hstack([read_numbers(f"usa_r{threshold}", 4) for threshold in WIND_THRESHOLDS_KT])
        * NAUTICAL_MILE_KM
    )
    contents, has_time = TrackFileContents(), rows.time.notna().to_numpy()
    table.add_storms(
        contents, str(path), rows[has_time], radii[has_time], from_ibtracs=True, period_min=1
    )
    return contents
