"""Forecasts of active storms from the live feeds."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest

import engine
from engine.exceptions import EyewallError
from engine.remote.cache import DownloadCache
from engine.storage.forecasts import ForecastStore, load_forecast
from tests.support import bulletins
from tests.support.command import run_cli
from tests.support.storms import CYCLE, format_deck, make_aid, make_straight_storm


@pytest.fixture
def store(home):
    return ForecastStore(home / "data")


@pytest.fixture
def blend_weather_lab(replica):
    """Publish only a Weather Lab run, and return a function that blends 12 h after its cycle."""
    storm = make_straight_storm()
    path = "/weatherlab/FNV3/ensemble/paired/atcf/FNV3_2024_09_01T00_00_atcf_a_deck.txt"
    replica.files[path] = format_deck(make_aid(storm), storm.id, "F000").encode()
    return lambda: engine.blend(tracks=[storm], storm="Test", cycle=CYCLE + pd.Timedelta(hours=12))


def test_active_storms_are_saved_from_one_download(store, replica, tmp_path, home):
    cycle, storms = replica.publish_live()
    result = run_cli("forecast", "--active", "--hours", 24, "--output", tmp_path / "all.csv")
    assert result.code == 0 and "Nadia" in result.out and "Kiko" in result.out
    assert len(replica.list_range_requests()) == 9 * 5
    assert set(pd.read_csv(tmp_path / "all.csv").storm) == {storm.id for storm in storms}
    DownloadCache(home / "cache").clear_entries()
    saved = [load_forecast(Path(row.entry.files[0])) for row in store.list_rows()]
    assert [forecast.origin.cycle for forecast in saved] == [cycle] * 2
    assert all(list(forecast.provenance) == ["run", "fix", "weights"] for forecast in saved)


def test_active_storm_is_found_by_name(replica):
    replica.publish_live()
    assert engine.forecast(model="ifs", storm="kiko", hours=24).best.lon[-1] > 170
    assert "Nadia" in run_cli("storms", "--active").out


def test_no_run_is_downloaded_without_active_storm(replica):
    replica.files["/nhc/CurrentStorms.json"] = json.dumps({"activeStorms": []}).encode()
    replica.files["/jtwc/rss/jtwc.rss"] = bulletins.make_rss_feed()
    result = run_cli("forecast", "--active")
    assert (result.code, result.out) == (0, "No storm is active.\n")
    assert not [path for _, path, _ in replica.requests if path.startswith("/ecmwf")]


def test_correct_fetches_adeck_of_active_storm(replica):
    cycle, (nadia, _) = replica.publish_live(hours=0)
    text = format_deck(make_aid(nadia, cycle=cycle), nadia.id, "AVNO")
    replica.files[f"/nhc_atcf/aid_public/a{nadia.id.lower()}.dat.gz"] = gzip.compress(text.encode())
    assert run_cli("correct", "--storm", "nadia", "--model", "AVNO").out.startswith(
        f"{nadia.title}: AVNO early · cycle {cycle + pd.Timedelta(hours=3):%Y-%m-%d %H}Z"
    )
    assert not [path for _, path, _ in replica.requests if "weatherlab" in path]


def test_past_storm_is_looked_up_in_ibtracs(replica):
    rows = "".join(f"2016A,OLDIE,2016-09-01 {hour}:00:00,18,-50,80\n" for hour in ("00", "06"))
    replica.files["/ibtracs/netcdf/IBTrACS.since1980.v04r01.nc"] = (
        f"SID,NAME,ISO_TIME,LAT,LON,USA_WIND\n{rows}".encode()
    )
    run = engine.simulate_run(
        [make_straight_storm(cycle=pd.Timestamp("2016-09-01")).track], pd.Timestamp("2016-09-01"), 6
    )
    assert engine.forecast(run, "Oldie").storm.source == "IBTrACS"


def test_weather_lab_is_not_requested_by_default(replica, blend_weather_lab):
    with pytest.raises(EyewallError, match="no guidance"):
        blend_weather_lab()
    assert not [path for _, path, _ in replica.requests if "weatherlab" in path]


def test_enabled_weather_lab_falls_back_to_earlier_cycle(blend_weather_lab, monkeypatch):
    monkeypatch.setenv("EYEWALL_WEATHERLAB", "1")
    (parent,) = blend_weather_lab()[0].origin.parents
    assert (parent.model, parent.cycle) == ("FNV3 ENS", CYCLE)
