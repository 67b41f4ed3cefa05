"""Forecast export in each format, and reading the exports back."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine.exceptions import EyewallError
from engine.formats.exports import write
from engine.formats.exports.write import FORMATS
from engine.formats.saved_forecast import deserialize_forecast, serialize_forecast
from tests.support.storms import (
    make_aid,
    make_run,
    make_straight_storm,
    write_file,
)


def make_forecast(storm):
    return engine.correct([make_aid(storm)], [storm])[0]


@st.composite
def generate_storms(draw):
    lat = draw(st.floats(8, 45)) * draw(st.sampled_from([1, -1]))
    return make_straight_storm(lat, draw(st.floats(-180, 180)), wind_ms=draw(st.floats(15, 80)))


def assert_round_trip(storm, path):
    forecast = make_forecast(storm)
    engine.write(forecast, path)
    tracks = engine.read_guidance(path)
    assert [(track.storm, track.model, track.stage, track.cycle) for track in tracks] == [
        ("AL092024", "TEST", stage, forecast.cycle) for stage in ("raw", "final")
    ]
    actual, expected = tracks[1], forecast.best
    is_atcf = path.suffix == ".dat"  # which has tenths of a degree, whole knots and no spread
    assert actual.lat == pytest.approx(expected.lat, abs=0.051 if is_atcf else 0.001)
    assert abs((actual.lon - expected.lon + 180) % 360 - 180).max() < 0.051
    assert actual.wind_ms == pytest.approx(expected.wind_ms, abs=0.26 if is_atcf else 0.006)
    if not is_atcf:
        assert actual.spread.cone_km == pytest.approx(expected.spread.cone_km, abs=0.006)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("lat", "lon", "wind_ms"), [(8, 0, 15), (-45, 180, 80), (23.456, -177.7, 41.3)]
)
def test_export_round_trip(tmp_path, suffix, lat, lon, wind_ms):
    assert_round_trip(make_straight_storm(lat, lon, wind_ms=wind_ms), tmp_path / f"out{suffix}")


@pytest.mark.slow
@pytest.mark.parametrize("suffix", FORMATS)
@given(storm=generate_storms())
def test_export_round_trip_of_any_storm(tmp_path, suffix, storm):
    assert_round_trip(storm, tmp_path / f"out{suffix}")


@pytest.fixture(scope="module")
def pressure_only_csv(module_home, tmp_path_factory):
    """The exported forecast of a run that has no wind fields."""
    path = tmp_path_factory.mktemp("export") / "out.csv"
    storm = make_straight_storm(hours=12)
    engine.write(engine.forecast(make_run(storm, hours=12, variables=["msl"]), storm), path)
    return pd.read_csv(path, keep_default_na=False)


def test_csv_starts_with_documented_columns(pressure_only_csv):
    assert ",".join(pressure_only_csv.columns[:14]) == (
        "storm,model,stage,cycle,lead_h,valid_time,lat,lon,wind_ms,pressure_hpa,status,"
        "wind_q10_ms,wind_q90_ms,cone_km"
    )


def test_csv_has_one_row_per_lead_of_each_stage(pressure_only_csv):
    assert pressure_only_csv.stage.tolist() == ["raw"] * 3 + ["refined"] * 3 + ["final"] * 3
    assert (pressure_only_csv.lead_h[1], pressure_only_csv.model[0]) == (6, "Simulated")


def test_csv_missing_values_are_empty(pressure_only_csv):
    assert (pressure_only_csv.wind_ms[0], pressure_only_csv.cone_km[0]) == ("", "")


def test_geojson_line_is_split_at_antimeridian(tmp_path):
    engine.write(make_forecast(make_straight_storm(lon=-177.5)), tmp_path / "out.geojson")
    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    west, east = features[0]["geometry"]["coordinates"]
    assert (west[-1], east[0]) == ([-180, 18.75], [180, 18.75])


def test_csv_escapes_formula_in_storm_name(tmp_path):
    engine.write(make_forecast(make_straight_storm(name="=1+1,x")), tmp_path / "out.csv")
    assert set(pd.read_csv(tmp_path / "out.csv").name) == {"'=1+1,x"}


def test_adeck_strips_formula_from_storm_name(tmp_path):
    engine.write(make_forecast(make_straight_storm(name="=1+1,x")), tmp_path / "out.dat")
    assert "=" not in (tmp_path / "out.dat").read_text()


def test_failed_write_preserves_existing_file(tmp_path, monkeypatch):
    existing_path = write_file(tmp_path, "out.csv", "old")
    forecast = make_forecast(make_straight_storm())

    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(EyewallError, match="No space left"):
        engine.write(forecast, existing_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", [".csv", ".dat", ".geojson"])
def test_output_is_independent_of_chunk_size(monkeypatch, suffix):
    forecasts = [
        make_forecast(make_straight_storm(15 + number, -60, id=f"AL0{number}2024"))
        for number in (1, 2, 3)
    ]
    expected = write.encode_forecasts(forecasts, suffix)
    monkeypatch.setattr(write, "TRACKS_PER_CHUNK", 1)
    assert write.encode_forecasts(forecasts, suffix) == expected


def test_saved_forecast_round_trip():
    storm = make_straight_storm(hours=12)
    forecast = engine.forecast(
        make_run(storm, hours=12, members=2, drift=1), storm, fix=(18, -50, 60)
    )
    restored = deserialize_forecast(serialize_forecast(forecast), "file")
    assert serialize_forecast(restored) == serialize_forecast(forecast)
    assert (len(restored.all_tracks), restored.origin, restored.provenance) == (
        9,
        forecast.origin,
        forecast.provenance,
    )
    assert restored.origin.fix == "corrected"
    np.testing.assert_array_equal(restored.best.spread.wind_ms, forecast.best.spread.wind_ms)
