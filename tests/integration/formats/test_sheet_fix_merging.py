"""Merging a spreadsheet's fixes with operational ones."""

import pandas as pd

import engine
from engine.core.units import KNOT_MS, get_utc_now
from tests.support.replica import format_vitals
from tests.support.storms import format_best_deck, make_straight_storm, write_file

LATEST = get_utc_now().floor("6h") - pd.Timedelta(hours=6)
ACTIVE = make_straight_storm(15, 140, hours=0, cycle=LATEST, id=f"WP03{LATEST.year}", name="Kiko")


def make_sheet(*fixes):
    """Return a CSV of Kiko's `fixes`, each as (hours after `LATEST`, wind in knots)."""
    rows = (
        f"Kiko,{LATEST + pd.Timedelta(hours=hours)},{15 + hours / 20},{140 - hours / 6},{kt}\n"
        for hours, kt in fixes
    )
    return ("name,time,lat,lon,wind_kt\n" + "".join(rows)).encode()


def test_older_sheet_fixes_extend_active_storm_backwards(tmp_path):
    write_file(tmp_path, "vitals", format_vitals(ACTIVE))
    write_file(tmp_path, "old.csv", make_sheet((-24, 40), (-18, 45), (-12, 50)))
    (storm,) = engine.read_storms(tmp_path)
    assert (storm.track.start, storm.track.stop) == (LATEST - pd.Timedelta(hours=24), LATEST)
    assert storm.known_at(LATEST).source.startswith("TCVitals")


def test_newer_sheet_fix_extends_bdeck_with_attribution(tmp_path):
    write_file(tmp_path, "b.dat", format_best_deck(ACTIVE))
    write_file(tmp_path, "duty.csv", make_sheet((0, 30), (3, 115)))
    (storm,) = engine.read_storms(tmp_path)
    assert (storm.track.wind_ms[-2:] / KNOT_MS).round().tolist() == [87, 115]
    assert storm.known_at(LATEST).source == "b-deck"
    assert storm.known_at(storm.track.stop).source == "duty.csv, after b-deck"
