"""The tracker on real IFS runs."""

import numpy as np
import pytest

import engine
from engine.evaluation.errors import compute_case_errors
from tests.support.storms import compute_track_error_km

AURORA_ERROR_ON_IAN_KM = 76.4


@pytest.fixture(scope="module")
def forecast_storm(reference_path, storms):
    def run_forecast(cycle, storm_id):
        storm = engine.find_storm(storms, storm_id)
        return engine.forecast(reference_path(f"fields/ifs/{cycle}"), storm), storm

    return run_forecast


@pytest.fixture(scope="module")
def ian_tracks(forecast_storm):
    pairs = (forecast_storm(f"202209{day}00", "AL092022") for day in (25, 26, 27, 28))
    return [(forecast.tracks["raw"], storm) for forecast, storm in pairs]


def test_ian_is_tracked_at_every_step(ian_tracks):
    for track, _ in ian_tracks:
        assert track[:12].lead_h.tolist() == list(range(6, 73, 6))
        assert set(track[:12].status) == {"tracked"}


def test_ian_track_error_matches_aurora(ian_tracks):
    errors = compute_case_errors(ian_tracks).query("lead_h <= 72")
    assert errors.track_km.mean() < 1.05 * AURORA_ERROR_ON_IAN_KM


def test_nigel_is_tracked_through_acceleration(forecast_storm):
    forecast, nigel = forecast_storm("2023091800", "AL152023")
    raw = forecast.tracks["raw"]
    errors_km = compute_track_error_km(raw[np.isin(raw.lead_h, (84, 96))], nigel)
    assert errors_km == pytest.approx([284, 366], abs=30)


@pytest.mark.parametrize("storm_id", ["WP092023", "WP102023"], ids=["Saola", "Haikui"])
def test_adjacent_storms_are_distinguished_in_pressure_only_run(forecast_storm, storm_id):
    forecast, storm = forecast_storm("2023090100", storm_id)
    assert compute_track_error_km(forecast.best[:5], storm).max() < 160
    assert forecast.best.wind_ms[2] > 35


def test_jose_is_absorbed_by_franklin(forecast_storm):
    forecast, _ = forecast_storm("2023090100", "AL112023")
    assert (forecast.best.end, forecast.hours) == ("absorbed", 12)
