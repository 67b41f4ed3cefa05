"""Stages 2 and 3, applied through `engine.forecast`."""

import numpy as np
import pytest

import engine
from engine.forecasting.pipeline import compute_forecast_diagnostics, resolve_models
from engine.models.centre import CentreConfig, CentreRefiner
from tests.support.storms import (
    SURFACE_VARIABLES,
    compute_track_error_km,
    make_run,
    make_straight_storm,
)

STORM = make_straight_storm(18.12, -50.13, 0.31, -0.97)


def test_untrained_refiner_improves_on_grid_minimum():
    models = resolve_models()._replace(centre=CentreRefiner(CentreConfig()))
    forecast = engine.forecast(make_run(STORM), STORM, weights=models)
    raw_km, refined_km = (
        compute_track_error_km(forecast.tracks[stage], STORM).mean() for stage in ("raw", "refined")
    )
    assert refined_km < raw_km


@pytest.mark.parametrize("variables", [SURFACE_VARIABLES, ("msl",)])
def test_shipped_networks_recover_intensity(variables):
    expected_ms, actual_ms = [30, 48, 66], []
    for wind_ms in expected_ms:
        storm = make_straight_storm(wind_ms=wind_ms, hours=0)
        forecast = engine.forecast(make_run(storm, hours=0, variables=variables), storm)
        actual_ms.append(forecast.tracks["refined"].wind_ms[0])
    assert actual_ms == pytest.approx(expected_ms, rel=0.35)
    assert actual_ms == pytest.approx(expected_ms, abs=15)
    assert (np.diff(actual_ms) > 4).all()


def test_diagnostics_match_forecast():
    run = make_run(STORM, hours=12)
    forecast = engine.forecast(run, STORM)
    diagnostics = compute_forecast_diagnostics(run, forecast)[1]
    assert diagnostics.centre_density.sum() == pytest.approx(1, abs=1e-4)
    assert 0 < diagnostics.entropy_nats < np.log(32 * 32)
    region_wind_ms = diagnostics.region_wind_ms[tuple(diagnostics.selected_region)]
    assert region_wind_ms == pytest.approx(forecast.tracks["refined"].wind_ms[1])


def test_refined_ensemble_track_is_mean_of_members():
    forecast = engine.forecast(make_run(STORM, hours=12, members=4, drift=1), STORM)
    members = forecast.ensemble["refined"]
    assert [track.member for track in members] == [0, 1, 2, 3]
    expected_ms = np.mean([track.wind_ms for track in members], axis=0)
    assert forecast.tracks["refined"].wind_ms == pytest.approx(expected_ms)
