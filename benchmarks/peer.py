"""The baseline for tracking speed: cfgrib and xarray, with microsoft-aurora's tracker."""

import importlib
import importlib.util
import sys
import types
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import xarray as xr

from engine.geography.land import get_land_fraction

type Position = tuple[float, float]


@cache
def _import_aurora() -> tuple[Any, Any]:
    """Return Aurora's tracker and batch modules, without importing its model."""
    spec = importlib.util.find_spec("aurora")
    if spec is None or spec.submodule_search_locations is None:
        sys.exit("The peers are not installed; see benchmarks/requirements.txt.")
    package = sys.modules["aurora"] = types.ModuleType("aurora")
    package.__path__ = list(spec.submodule_search_locations)
    return importlib.import_module("aurora.tracker"), importlib.import_module("aurora.batch")


@cache
def _get_land_mask(lat: tuple[float, ...], lon: tuple[float, ...]) -> torch.Tensor:
    return torch.from_numpy(get_land_fraction(np.array(lat)[:, None], np.array(lon)))


def iter_batches(paths: Sequence[Path]) -> Iterator[Any]:
    """Yield an Aurora `Batch` for each step of the GRIB files in `paths`.

    Pressure substitutes for the 700 hPa height, so that both trackers decode the same three fields.
    """
    parts = [
        xr.open_dataset(path, engine="cfgrib", indexpath="", decode_timedelta=True)
        for path in paths
    ]
    fields = {
        str(name).replace("prmsl", "msl"): part[name] for part in parts for name in part.data_vars
    }
    first, module = fields["msl"], _import_aurora()[1]
    lat, lon = first.latitude.values, first.longitude.values % 360
    shift = -int(lon.argmin())
    lon = np.roll(lon, shift)
    land = _get_land_mask(tuple(lat), tuple(lon))
    for step, time in enumerate(first.valid_time.values):
        planes = {name: field[step].values for name, field in fields.items()}
        tensors = {
            name: torch.from_numpy(np.roll(plane, shift, 1) if shift else plane)[None, None]
            for name, plane in planes.items()
        }
        pressure = tensors["msl"]
        surface = {
            "msl": pressure,
            "10u": tensors.get("u10", pressure),
            "10v": tensors.get("v10", pressure),
        }
        metadata = module.Metadata(
            torch.tensor(lat), torch.tensor(lon), (pd.Timestamp(time).to_pydatetime(),), (700,)
        )
        yield module.Batch(surface, {"lsm": land}, {"z": pressure[:, :, None]}, metadata)


def track_storms(
    steps: Iterator[Any] | Sequence[Any], starts: Sequence[Position], cycle: pd.Timestamp
) -> list[pd.DataFrame]:
    """Return the track from each position in `starts`, by Aurora's tracker."""
    trackers = [
        _import_aurora()[0].Tracker(lat, lon % 360, cycle.to_pydatetime()) for lat, lon in starts
    ]
    for batch in steps:
        for tracker in trackers:
            tracker.step(batch)
        if batch.metadata.time[0] >= cycle + pd.Timedelta(hours=120):
            break
    return [tracker.results() for tracker in trackers]
