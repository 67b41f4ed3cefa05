"""CLIPER as the baseline of skill, on seasons after those that it was fitted to."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import engine
from engine.climatology.best_tracks import load_archived_storms
from engine.climatology.cliper import forecast_cliper
from engine.core.geodesy import compute_distance_km
from tests.support.storms import CYCLE, make_straight_storm


def test_cliper_outperforms_persistence():
    cliper_km, persistence_km = [], []
    for storm in load_archived_storms():
        if storm.season != 2023 or len(storm.track) <= 30:
            continue
        cycle = pd.Timestamp(storm.track.time[12])
        if truth := storm.track.interpolate_to(cycle + pd.Timedelta(hours=72)):
            forecast = forecast_cliper(storm, cycle).interpolate_to(truth.time)
            extrapolated = storm.known_at(cycle).extrapolate_position(truth.start)
            cliper_km.append(compute_distance_km(forecast.lat, forecast.lon, truth.lat, truth.lon))
            persistence_km.append(compute_distance_km(*extrapolated, truth.lat, truth.lon))
    assert len(cliper_km) > 30
    assert np.mean(cliper_km) < 0.9 * np.mean(persistence_km)


@pytest.mark.slow
def test_cliper_spread_has_nominal_coverage():
    storms = [storm for storm in load_archived_storms() if storm.season >= 2023]
    aids = [
        forecast_cliper(storm, pd.Timestamp(time))
        for storm in storms
        for time in storm.track.time[2::8]
    ]
    forecasts = engine.correct(aids, storms)
    table = engine.score(forecasts, storms, models=["CLIPER final"]).set_index("lead_h")
    for leads_h in ([12, 24, 48], [72, 96, 120]):
        assert 0.62 < table.cone_coverage[leads_h].mean() < 0.72
        assert 0.75 < table.band_coverage[leads_h].mean() < 0.9


def test_cliper_requires_only_one_fix():
    storm = make_straight_storm(north=0, hours=24)
    track = forecast_cliper(replace(storm, track=storm.track[2:3]), CYCLE)
    assert (track.lead_h[-1], track.lat[0], track.wind_ms[0]) == (120, pytest.approx(18), 45)
