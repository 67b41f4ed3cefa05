from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import engine
from engine.core.fields import PlaneKey
from engine.exceptions import EyewallError
from tests.support.storms import (
    CYCLE,
    make_run,
    make_straight_storm,
)

STORM = make_straight_storm(hours=24)
INCREMENTS_MM = np.array([0, 40, 10, 30, 20])


@pytest.fixture(scope="module")
def run():
    return make_run(STORM, hours=24)


@pytest.fixture(scope="module")
def track(module_home, run):
    return engine.forecast(run, STORM).first


@pytest.mark.parametrize(
    ("variable", "units", "values"),
    [
        ("tp", "m", INCREMENTS_MM.cumsum() / 1000),
        ("tp", "kg m**-2", INCREMENTS_MM.cumsum()),
        ("tp", "mm", INCREMENTS_MM),
        ("total_precipitation_6hr", "m", INCREMENTS_MM / 1000),
    ],
)
def test_swath_is_independent_of_accumulation_convention(tmp_path, run, variable, units, values):
    pressure = np.array([run.read_plane(PlaneKey("msl", time)) for time in run.times])
    dims = ("step", "lat", "lon")
    xr.Dataset(
        {
            "msl": (dims, pressure),
            variable: (dims, values[:, None, None] + 0 * pressure, {"units": units}),
        },
        {
            "time": CYCLE,
            "step": pd.to_timedelta(range(0, 25, 6), "h"),
            "lat": run.grid.lat,
            "lon": run.grid.lon,
        },
    ).to_netcdf(tmp_path / "run.nc")
    (fields,) = engine.read_runs(tmp_path / "run.nc")
    swath = engine.rain_swath(fields, engine.forecast(fields, STORM).first)
    assert (np.nanmin(swath.mm), np.nanmax(swath.mm)) == pytest.approx((100, 100))
    assert swath.until == run.times[-1]
    assert np.isnan(swath.mm[0, 0])


def test_swath_requires_precipitation(run, track):
    with pytest.raises(EyewallError, match="no rainfall"):
        engine.rain_swath(run, track)


def test_accumulation_stops_at_missing_step(run, track):
    rain_m = np.full((run.grid.rows, run.grid.cols), 0.01, "float32")
    planes = run.planes | {PlaneKey("tp6", run.times[index]): rain_m for index in (1, 2, 4)}
    swath = engine.rain_swath(replace(run, planes=planes), track)
    assert (np.nanmax(swath.mm), swath.until) == (pytest.approx(20), run.times[2])
