"""Best-track readers, and the merging of storms across files."""

import gzip

import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from engine.core import limits
from engine.core.storm import find_storm
from engine.core.units import KNOT_MS, to_utc
from engine.exceptions import EyewallError
from engine.formats.tracks.identity import merge_storms
from engine.formats.tracks.read import read_storms, read_track_text
from tests.support.storms import (
    format_best_deck,
    format_deck,
    make_straight_storm,
    write_file,
)

HURDAT = """AL052031,              MOLLY,      3,
20310901, 0000,  , TS, 15.0N,  40.5W,  45, 1000,   40,   30,    0,   20,    0,    0,    0,    0,    0,    0,    0,    0,   30
20310901, 0600,  , TS, 15.5N,  41.5W, -99, -999, -999, -999, -999, -999, -999, -999, -999, -999, -999, -999, -999, -999, -999
20310901, 1235, L, HU, 16.0N,  42.5W,  70,  985,
"""
ATCF = """WP, 07, 2031090100,   , BEST,   0, 150N, 1305E,  70,  975, TY,  34, NEQ,  100,   90,   80,   70, 1006, 200, 20, 0, 0, W, 0, , 0, 0, KONG-REY,
WP, 07, 2031090100,   , BEST,   0, 150N, 1305E,  70,  975, TY,  50, NEQ,   50,   40,   30,   20,
WP, 07, 2031090100,   , BEST,   0, 150N, 1305E,  70,  975, TY,  64, AAA,   15,    0,    0,    0,
WP, 07, 2031090106,   , BEST,   0,   0N,    0W,  70,  975, TY,
WP, 07, 2031090112,   , BEST,   0, 160N, 1285E,   0, -999, TY
WP, 07, 2031090112, 30, BEST,   0, 161N, 1284E
"""
VITALS = """JTWC 03S DORIS     20311120 0000 120S 0808E 250 040 0995 1008 0400 23 050 0148 0139 -999 0100 M
JTWC 03S DORIS     20311120 0000 120S 0808E 250 040 0995 1008 0400 23 050 0148 0139 -999 0100 M
JTWC 03S DORIS     20311120 0600 125S 0801E 250 040 -999 -999 -999 -9 -99 -999 -999 -999 -999
NHC  85L TEST      20311120 0600 225N 0801W 250 040 0990 1008 0400 25 050 -999 -999 -999 -999
"""
CMA = """66666 3109    2 0011 3109 0 6 YUN-YEUNG                          20320301
2031090100 2 150 1795  990      23
2031090106 4 155 1812  970      35
"""
JMA = """66666 3109  002 0011 3109 0 6                 MOLLY              20311201
31090100 002 3 150 1305  990     045     00000 0000 90150 0150
31090106 002 6 155 1295  994     000
"""
IBTRACS = """SID,SEASON,BASIN,NAME,ISO_TIME,NATURE,LAT,LON,WMO_WIND,WMO_PRES,WMO_AGENCY,TRACK_TYPE,USA_ATCF_ID,USA_STATUS,USA_WIND,USA_PRES
 ,Year, , , , ,degrees_north,degrees_east,kts,mb, , , , ,kts,mb
2031244N15320,2031,NA,MOLLY,2031-09-01 00:00:00,TS,15.1,-40.5, , , ,PROVISIONAL,AL052031,TS,40,1002
2031244N15320,2031,NA,MOLLY,2031-09-01 03:00:00,TS,15.3,-41.0, , , ,PROVISIONAL,AL052031,TS,42,1001
2031244N15320,2031,NA,MOLLY,2031-09-01 06:00:00,TS,15.5,-41.5, , , ,PROVISIONAL,AL052031,TS,45,1000
2031244N15321,2031,NA,MOLLY,2031-09-01 06:00:00,TS,19.5,-41.5, , , ,spur-split, ,TS,45,1000
2031244S15160,2032,SP,UNNAMED,2031-09-01 00:00:00,TS,-15,204.3,50,985,nadi,main, , , , 
"""


def read_only_storm(directory, text, name="track.txt"):
    (storm,) = read_storms(write_file(directory, name, text))
    return storm


def test_read_hurdat2(tmp_path):
    storm = read_only_storm(tmp_path, HURDAT)
    assert (storm.id, storm.name, storm.basin, storm.track.stop) == (
        "AL052031",
        "Molly",
        "NA",
        to_utc("2031-09-01T12:35"),
    )
    assert storm.track.wind_ms / KNOT_MS == pytest.approx([45, np.nan, 70], nan_ok=True)
    assert storm.track.radii_km[0, 0] == pytest.approx([74.08, 55.56, 0, 37.04])


def test_read_b_deck(tmp_path):
    storm = read_only_storm(tmp_path, ATCF)
    assert (storm.id, storm.name) == ("WP072031", "Kong-rey")
    assert storm.track.lat.tolist() == [15, 16, 16.1]
    assert storm.track.stop.minute == 30


def test_b_deck_merges_radii_rows(tmp_path):
    radii_nm = read_only_storm(tmp_path, ATCF).track.radii_km[0] / 1.852
    assert radii_nm == pytest.approx(np.array([[100, 90, 80, 70], [50, 40, 30, 20], [15] * 4]))


def test_b_deck_sentinels_become_nan(tmp_path):
    track = read_only_storm(tmp_path, ATCF).track
    assert np.isnan([*track.wind_ms[1:], *track.pressure_hpa[1:]]).all()


def test_tcvitals_keeps_only_distinct_operational_fixes(tmp_path):
    track = read_only_storm(tmp_path, VITALS).track
    assert track.lat.tolist() == [-12, -12.5]
    assert track.wind_ms == pytest.approx([23, np.nan], nan_ok=True)


def test_tcvitals_id_uses_southern_season(tmp_path):
    storm = read_only_storm(tmp_path, VITALS)
    assert (storm.id, storm.basin) == ("SH032032", "SI")


def test_tcvitals_accepts_two_digit_years(tmp_path):
    row = "NHC  04L MOLLY     960812 0600 151N 0405W 275 060 1000 1012 0300 20 060 0100 0100\n"
    storm = read_only_storm(tmp_path, row)
    assert (storm.id, storm.track.start) == ("AL041996", to_utc("1996-08-12T06"))


def test_read_cma_with_2_minute_winds(tmp_path):
    storm = read_only_storm(tmp_path, CMA)
    assert (storm.name, storm.track.wind_period_min, storm.track.wind_ms[1]) == ("Yun-yeung", 2, 35)
    assert storm.track.lon == pytest.approx([179.5, -178.8])


def test_read_jma_with_10_minute_winds(tmp_path):
    storm = read_only_storm(tmp_path, JMA)
    assert (storm.name, storm.track.wind_period_min, storm.track.status[1]) == ("Molly", 10, "EX")
    assert storm.track.to_one_minute_wind().wind_ms[0] == pytest.approx(45 * KNOT_MS / 0.93)


def test_ibtracs_csv_keeps_only_synoptic_rows_of_main_track(tmp_path):
    _, molly = read_storms(write_file(tmp_path, "ibtracs.csv", IBTRACS))
    assert (molly.id, molly.aliases, molly.basin) == ("AL052031", ("2031244N15320",), "NA")
    assert len(molly.track) == 2


def test_ibtracs_csv_falls_back_to_wmo_wind(tmp_path):
    unnamed, _ = read_storms(write_file(tmp_path, "ibtracs.csv", IBTRACS))
    assert (unnamed.name, unnamed.track.wind_period_min) == ("", 10)
    assert unnamed.track.lon[0] == pytest.approx(-155.7)


def test_read_ibtracs_netcdf(tmp_path):
    with netCDF4.Dataset(tmp_path / "ibtracs.nc", "w") as file:
        for name, size in (("storm", 1), ("date_time", 4), ("char", 13)):
            file.createDimension(name, size)
        file.createVariable("numobs", "i2", "storm")[:] = 3
        for name, text in (("sid", "2031244N15320"), ("name", "MOLLY")):
            file.createVariable(name, "S1", ("storm", "char"))[0, : len(text)] = list(text)
        for name, values in (
            ("time", [63110, 63110.125, 63110.2500001]),
            ("lat", [15, 16, 17]),
            ("lon", [320] * 3),
            ("usa_wind", [40] * 3),
        ):
            file.createVariable(name, "f8", ("storm", "date_time"), fill_value=-9999)[0, :3] = (
                values
            )
    (storm,) = read_storms(tmp_path / "ibtracs.nc")
    assert (storm.name, storm.track.stop, storm.track.lat.tolist(), storm.track.lon[0]) == (
        "Molly",
        to_utc("2031-09-01T06"),
        [15, 17],
        -40,
    )


@pytest.mark.parametrize("unit", ["days", "hours", "seconds"])
def test_ibtracs_subset_uses_its_time_units(tmp_path, unit):
    track, dims = make_straight_storm().track, ("storm", "date_time")
    subset = xr.Dataset(
        {"sid": ("storm", [b"2024244N18310"]), "name": ("storm", [b"TEST"])}
        | {name: (dims, [getattr(track, name)]) for name in ("time", "lat", "lon")}
        | {"usa_wind": (dims, [np.full(len(track), 80.0)])}
    )
    encoding = {"time": {"units": f"{unit} since 2020-01-01", "dtype": "f8"}}
    subset.to_netcdf(tmp_path / "subset.nc", encoding=encoding)
    (storm,) = read_storms(tmp_path / "subset.nc")
    assert list(storm.track.time) == list(track.time) and storm.name == "Test"


@pytest.mark.parametrize(
    ("text", "invalid_row"),
    [(HURDAT, "20310901, 1800,  , TS, abc"), (ATCF, "WP, 07, 20310902"), (ATCF, "?!")],
)
def test_invalid_row_is_skipped_with_its_line_number(tmp_path, caplog, text, invalid_row):
    assert len(read_only_storm(tmp_path, f"{text}{invalid_row}\n").track) == 3
    assert f"track.txt, line {text.count(chr(10)) + 1}: skipped" in caplog.text


@pytest.mark.parametrize(
    "text",
    [HURDAT, ATCF, VITALS, CMA, IBTRACS],
    ids=["HURDAT2", "ATCF", "TCVitals", "CMA", "IBTrACS"],
)
def test_gzipped_crlf_text_with_bom_gives_same_storms(tmp_path, text):
    def summarize_file(content):
        storms = read_storms(write_file(tmp_path, "track", content))
        return [(storm.id, storm.name, storm.track.lat.tolist()) for storm in storms]

    compressed = gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert summarize_file(compressed) == summarize_file(text)


@pytest.mark.parametrize(("storm_id", "lat"), [("WP342021", 10), ("SH042022", -15)])
def test_storm_spanning_new_year_is_not_split(tmp_path, storm_id, lat):
    expected = make_straight_storm(lat, 140, cycle=to_utc("2021-12-31T18"), id=storm_id)
    actual = read_only_storm(tmp_path, format_best_deck(expected))
    assert (actual.id, len(actual.track)) == (storm_id, 11)


def test_southern_storm_in_november_has_next_years_id(tmp_path):
    storm = make_straight_storm(-10, 90, cycle=to_utc("2021-11-17"), id="SH012022")
    assert read_only_storm(tmp_path, format_best_deck(storm)).id == "SH012022"


def test_reused_invest_number_gives_separate_storms(tmp_path):
    invests = [
        make_straight_storm(cycle=to_utc(cycle), id="AL902024", name="INVEST")
        for cycle in ("2024-06-10", "2024-08-20")
    ]
    storms = read_storms(write_file(tmp_path, "b.dat", "".join(map(format_best_deck, invests))))
    assert len({storm.id for storm in storms}) == 2
    assert find_storm(storms, "AL90", [to_utc("2024-08-20")]).track.start.month == 8


def test_merged_storm_uses_highest_ranked_source(tmp_path):
    write_file(tmp_path, "a.csv", IBTRACS)
    write_file(tmp_path, "b.txt", HURDAT)
    write_file(
        tmp_path,
        "c.csv",
        IBTRACS.replace("2031244N15320", "2031243N14322").replace("AL052031", " "),
    )
    molly = find_storm(read_storms(tmp_path), "Molly")
    assert (molly.source, molly.track.lat[0]) == ("HURDAT2", 15.0)
    assert set(molly.aliases) == {"2031244N15320", "2031243N14322"}


def test_newer_carq_fixes_extend_b_deck(tmp_path):
    storm = make_straight_storm()
    write_file(tmp_path, "b.dat", format_deck(storm.track[:4], storm.id))
    write_file(tmp_path, "a.dat", format_deck(storm.track[:5], storm.id, "CARQ"))
    assert [len(merged.track) for merged in read_storms(tmp_path)] == [5]


def test_gzip_bomb_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_COMPRESSED_TEXT_BYTES", 100_000)
    with pytest.raises(EyewallError, match="unpacked bytes"):
        read_storms(write_file(tmp_path, "bomb.gz", gzip.compress(b"AL, 01\n" * 100_000)))


@pytest.mark.parametrize("text", [HURDAT, ATCF, VITALS, CMA, JMA, IBTRACS])
@given(
    edits=st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 12), st.text(',;\n "-.0199NSEW:/é', max_size=6)),
        max_size=5,
    )
)
def test_mutated_text_raises_only_eyewall_error(text, edits):
    for fraction, length, inserted in edits:
        offset = int(fraction * len(text))
        text = text[:offset] + inserted + text[offset + length :]
    try:
        storms = merge_storms([read_track_text(text, "file").storms])
    except EyewallError as error:
        assert "file" in str(error)
    else:
        assert all(
            abs(storm.track.lat).max() <= 90 and not (storm.track.wind_ms <= 0).any()
            for storm in storms
        )
