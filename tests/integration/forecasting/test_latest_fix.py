"""Every entry point starts a current storm's forecast from its latest fix."""

import pandas as pd
import pytest

import engine
from engine.config import load_settings
from engine.core.units import KNOT_MS, get_utc_now
from engine.forecasting.selection import select_forecast
from engine.forecasting.service import ForecastService
from tests.support import grib
from tests.support.command import run_cli
from tests.support.storms import (
    format_deck,
    make_aid,
    make_run,
    make_straight_storm,
    write_file,
)

FIX_OFFSET = pd.Timedelta(hours=9)


@pytest.fixture(scope="module")
def run_cycle():
    return (get_utc_now() - FIX_OFFSET).floor("6h")


@pytest.fixture(scope="module")
def directory(tmp_path_factory, run_cycle):
    """Write a storm of 80 kt at `run_cycle` and 115 kt at its last fix, with a run and an aid."""
    storm = make_straight_storm(
        cycle=run_cycle, hours=72, wind_ms=80 * KNOT_MS, id=f"AL02{run_cycle.year}"
    )
    track = storm.track.interpolate_to([*storm.track.time[:3], run_cycle + FIX_OFFSET])
    fixes = zip(track.time, track.lat, track.lon, (80, 80, 80, 115))
    rows = "".join(f"Test,{time},{lat},{lon},{wind_kt}\n" for time, lat, lon, wind_kt in fixes)
    path = tmp_path_factory.mktemp("data")
    write_file(path, "fixes.csv", f"name,time,lat,lon,wind_kt\n{rows}")
    write_file(path, "run.grib2", grib.encode_grib(make_run(storm, cycle=run_cycle, hours=72)))
    write_file(path, "a.dat", format_deck(make_aid(storm, cycle=run_cycle), storm.id, "UKM"))
    return path


def assert_starts_from_latest_fix(forecast, run_cycle):
    assert forecast.cycle == run_cycle + FIX_OFFSET
    assert forecast.best.lead_h[:5].tolist() == [0, 6, 12, 18, 24]
    assert forecast.best.wind_ms[0] / KNOT_MS == pytest.approx(115)
    assert forecast.best.wind_ms[1] / KNOT_MS > 100


def test_best_forecast_starts_from_latest_fix(directory, run_cycle):
    service = ForecastService.from_settings(load_settings(), [directory])
    selection = service.select_best_forecast(service.get_storm("Test"))
    assert_starts_from_latest_fix(service.get_forecast(selection.request), run_cycle)


@pytest.mark.parametrize("name", ["IFS", "UKM"])
def test_selected_model_starts_from_latest_fix(directory, run_cycle, name):
    service = ForecastService.from_settings(load_settings(), [directory])
    storm = service.get_storm("Test")
    selection = select_forecast(storm, name, service.list_forecasts(storm)[name], run_cycle)
    assert_starts_from_latest_fix(service.get_forecast(selection.request), run_cycle)


def test_forecast_starts_from_latest_fix(directory, run_cycle):
    assert_starts_from_latest_fix(engine.forecast(directory, "Test", directory), run_cycle)


def test_forecast_active_starts_from_latest_fix(directory, run_cycle):
    (forecast,) = engine.forecast_active(directory, directory).values()
    assert_starts_from_latest_fix(forecast, run_cycle)


def test_blend_starts_from_latest_fix(directory, run_cycle):
    assert_starts_from_latest_fix(engine.blend(directory / "a.dat", directory)[-1], run_cycle)


def test_forecast_command_starts_from_latest_fix(directory):
    assert (
        "115 kt"
        in run_cli("forecast", "--active", "--tracks", directory, "--fields", directory).out
    )


def test_explicit_cycle_ignores_later_fixes(directory, run_cycle):
    forecast = engine.forecast(directory, "Test", directory, cycle=run_cycle)
    assert forecast.best.wind_ms[0] == pytest.approx(80 * KNOT_MS)
