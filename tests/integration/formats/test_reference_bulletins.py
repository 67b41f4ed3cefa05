"""The bulletin readers, on real bulletins."""

import pandas as pd
import pytest

from engine.core.units import KNOT_MS, to_utc
from engine.formats.outlook import read_outlook
from engine.formats.ships import read_ships
from engine.formats.tracks.read import read_tracks

JTWC_DIRECTORIES = ("alert-text", "copied", "quiet-copied", "south-abridged", "warning-text")


@pytest.fixture(scope="module")
def jtwc_tracks(reference_path):
    directories = [reference_path(f"services/jtwc/{name}") for name in JTWC_DIRECTORIES]
    return read_tracks(sorted(path for root in directories for path in root.rglob("*.tcw")))


def test_jtwc_latest_fixes(jtwc_tracks):
    storms, _, _ = jtwc_tracks
    actual = {
        storm.id: (storm.name, storm.track.status[-1], storm.track.pressure_hpa[-1])
        for storm in storms
    }
    assert actual == {
        "WP252026": ("Surigae", "", 998),
        "WP922026": ("", "DS", 1003),
        "WP932026": ("", "DB", 1005),
        "SH042027": ("Xavier", "", 995),
    }


def test_jtwc_forecast_peak_winds(jtwc_tracks):
    _, guidance, _ = jtwc_tracks
    assert sorted(round(track.wind_ms.max() / KNOT_MS) for track in guidance) == [45, 85]


def test_outlook_with_disturbances(reference_path):
    areas = read_outlook(reference_path("services/nhc/outlook/gtwo_pac.kmz"))
    assert [(area.in_2_days, area.in_7_days) for area in areas][:2] == [(0, 0.8), (0.5, 0.8)]
    assert areas[1].name == "Central Pacific"
    assert areas[1].issued == pd.Timestamp("2026-08-19 05:25:08")


def test_outlook_without_disturbances(reference_path):
    assert read_outlook(reference_path("services/nhc/outlook/gtwo_atl.kmz")) == []


def test_ships_text(reference_path):
    environment = read_ships(reference_path("services/nhc/ships/26081506AL9426_ships.txt"))
    assert environment.cycle == to_utc("2026-08-15T06")
    assert (environment.lead_h[-1], environment.sst_c[-1]) == (168, 30.1)
