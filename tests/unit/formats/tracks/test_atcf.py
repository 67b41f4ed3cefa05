"""ATCF a-decks, and the formats derived from ATCF."""

import numpy as np
import pandas as pd
import pytest

from engine.core.units import to_utc
from engine.formats.tracks.read import read_guidance, read_storms, read_tracks
from tests.support.storms import CYCLE, format_deck, make_aid, make_straight_storm, write_file


@pytest.mark.parametrize("dates_advance", [True, False])
def test_fort_22_leads_are_applied_once(tmp_path, dates_advance):
    rows = (
        f"AL, 09, 20240901{hour if dates_advance else 0:02d},   , BEST, {hour:3d}, {180 + hour}N,"
        "  500W,  80,  970, HU\n"
        for hour in (0, 6, 12)
    )
    (storm,) = read_storms(write_file(tmp_path, "fort.22", "".join(rows)))
    assert list(storm.track.time) == list(pd.date_range(CYCLE, periods=3, freq="6h"))


def test_genesis_rows_become_guidance(tmp_path):
    rows = (
        f"TG, 0002, 2024090100_F012_150N_1300E_FOF, 2024090100, 03,  CMC, {lead:03d}, 150N,"
        f" {1300 - lead}E,  25, 1004, XX\n"
        for lead in (12, 18)
    )
    (track,) = read_guidance(write_file(tmp_path, "storms.atcf_gen", "".join(rows)))
    assert (track.model, track.cycle, track.lead_h.tolist()) == ("CMC", CYCLE, [12, 18])
    assert track.lon == pytest.approx([128.8, 128.2])


def test_io_number_south_of_equator_is_separate_storm(tmp_path):
    cycle = to_utc("2025-11-01")
    aids = [
        format_deck(
            make_aid(make_straight_storm(lat, 85, cycle=cycle), cycle=cycle), "IO032025", "FNV3"
        )
        for lat in (12, -12)
    ]
    assert [
        track.storm for track in read_guidance(write_file(tmp_path, "a.txt", "".join(aids)))
    ] == [
        "IO032025",
        "SH032026",
    ]


@pytest.mark.parametrize(("last_kt", "expected_pressure_count"), [(35, 1), (80, 3)])
def test_repeated_initial_pressure_is_masked_if_wind_changes(
    tmp_path, last_kt, expected_pressure_count
):
    rows = [
        f"AL, 05, 2004090100, 03, OFCL, {lead}, {200 + lead}N, 700W, {kt}, 980, HU\n"
        for lead, kt in ((0, 80), (24, 85), (48, last_kt))
    ]
    (path := tmp_path / "aal052004.dat").write_text("".join(rows))
    _, (track,), _ = read_tracks(path)
    assert (
        track.pressure_hpa[0] == 980
        and np.isfinite(track.pressure_hpa).sum() == expected_pressure_count
    )


WEATHER_LAB_CSV = (
    "# terms\n"
    "init_time,track_id,sample,valid_time,lead_time,lat,lon,minimum_sea_level_pressure_hpa,"
    "maximum_sustained_wind_speed_knots,radius_34_knot_winds_ne_km\n"
    "2031-09-01 00:00:00,AL052031,0.0,2031-09-01 06:00:00,0 days 06:00:00,10,-40,990,60,120\n"
    "2031-09-01 00:00:00,AL052031,1.0,2031-09-01 06:00:00,0 days 06:00:00,11,-40,990,60,120\n"
)
WEATHER_LAB_DECK = (
    "AL, 05, 2031090100, 03, F000,   6, 100N,  400W,  60,  990, XX,\n"
    "AL, 05, 2031090100, 03, F001,   6, 110N,  400W,  60,  990, XX,\n"
)


@pytest.mark.parametrize(
    ("name", "text"),
    [("FNV3_2031_09_01T00_00_paired.csv", WEATHER_LAB_CSV), ("deck.txt", WEATHER_LAB_DECK)],
    ids=["csv", "atcf"],
)
def test_weather_lab_file_gives_ensemble_members(tmp_path, name, text):
    tracks = read_guidance(write_file(tmp_path, name, text))
    actual = [(track.model, track.member, track.lat[0], track.lead_h[0]) for track in tracks]
    assert actual == [("FNV3 ENS", 0, 10, 6), ("FNV3 ENS", 1, 11, 6)]
