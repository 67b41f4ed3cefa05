"""The tracker's behaviour as seen through `engine.forecast`."""

from dataclasses import replace

import pandas as pd
import pytest

import engine
from engine.core.fields import STEERING_WINDS
from engine.core.grid import Grid
from engine.exceptions import EyewallError
from tests.support.storms import (
    CYCLE,
    SURFACE_VARIABLES,
    compute_track_error_km,
    make_run,
    make_straight_storm,
)


def test_forecast_is_symmetric_about_equator():
    storm = make_straight_storm(15, -135, hours=24)  # open ocean on both sides of the equator
    grid = Grid(3, -151, 0.25, 0.25, 97, 113)
    run = make_run(storm, hours=24, grid=grid, variables=SURFACE_VARIABLES + STEERING_WINDS)
    planes = {
        key: run.read_plane(key)[::-1] * (-1 if key.variable[0] == "v" else 1) for key in run.planes
    }
    mirrored_run = replace(run, grid=replace(grid, south=-27), planes=planes, identity="mirror")
    mirrored_storm = replace(storm, track=replace(storm.track, lat=-storm.track.lat))
    northern, southern = engine.forecast(run, storm), engine.forecast(mirrored_run, mirrored_storm)
    for stage, expected in northern.tracks.items():
        actual = southern.tracks[stage]
        assert -actual.lat == pytest.approx(expected.lat, abs=0.002)
        assert actual.lon == pytest.approx(expected.lon, abs=0.002)
        assert actual.wind_ms == pytest.approx(expected.wind_ms, abs=0.05)


def test_storms_400_km_apart_are_tracked_separately():
    weak = make_straight_storm(18, -50, wind_ms=24)
    strong = make_straight_storm(18, -46.2, wind_ms=60, id="AL102024")
    forecasts = [engine.forecast(make_run(weak, strong), storm) for storm in (weak, strong)]
    for forecast, storm in zip(forecasts, (weak, strong)):
        assert len(forecast.best) == 9
        assert compute_track_error_km(forecast.tracks["refined"], storm).max() < 90
    weak_ms, strong_ms = (forecast.tracks["refined"].wind_ms for forecast in forecasts)
    assert (weak_ms + 10 < strong_ms).all()


def test_low_without_cyclonic_vorticity_is_rejected():
    storm = make_straight_storm(hours=6)
    run = make_run(storm, hours=6, variables=("msl", "u850", "v850"))
    planes = {
        key: plane if key.variable == "msl" else 0 * run.read_plane(key)
        for key, plane in run.planes.items()
    }
    with pytest.raises(EyewallError, match="no low near Test"):
        engine.forecast(replace(run, planes=planes), storm)


def test_long_gap_in_run_ends_track():
    storm = make_straight_storm(hours=96)
    run = make_run(storm, hours=96, step_h=24)
    gap = pd.to_timedelta([48, 72], "h")
    planes = {key: plane for key, plane in run.planes.items() if key.time - CYCLE not in gap}
    forecast = engine.forecast(replace(run, planes=planes), storm)
    assert forecast.best.lead_h.tolist() == [0, 24]
    assert "skips from 24 h to 96 h" in forecast.notes[0]
