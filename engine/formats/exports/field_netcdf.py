"""Conversion of `Fields` to xarray and NetCDF, in a layout that Eyewall can read back."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from engine.core.fields import Fields, PlaneKey


def _build_dataset(
    run: Fields, times: list[pd.Timestamp], variables: dict[str, tuple]
) -> xr.Dataset:
    attributes = {"model": run.model} | (
        {} if run.analysis else {"initialization_time": run.cycle.isoformat()}
    )
    return xr.Dataset(
        variables, {"time": times, "latitude": run.grid.lat, "longitude": run.grid.lon}, attributes
    )


def convert_to_dataset(run: Fields) -> xr.Dataset:
    """Decode every plane of `run` into a Dataset with one variable per field and level.

    The dimensions are (time, member, latitude, longitude), without `member` if there is only one.
    """
    planes = {
        name: np.array(
            [
                [run.read_plane(PlaneKey(name, time, member)) for member in run.members]
                for time in run.times
            ]
        )
        for name in sorted(run.variables)
    }
    dims = ("time", "member", "latitude", "longitude")
    dataset = _build_dataset(
        run, list(run.times), {name: (dims, values) for name, values in planes.items()}
    )
    return (
        dataset.assign_coords(member=list(run.members))
        if len(run.members) > 1
        else dataset.squeeze("member")
    )


def encode_step_netcdf(run: Fields, time: pd.Timestamp, planes: Mapping[str, np.ndarray]) -> bytes:
    """Return a NetCDF file containing `planes`, by variable name, at the valid time `time`."""
    variables = {
        name: (("time", "latitude", "longitude"), plane[None]) for name, plane in planes.items()
    }
    return bytes(_build_dataset(run, [time], variables).to_netcdf(engine="scipy"))
