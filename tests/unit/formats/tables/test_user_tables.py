"""Users' and agencies' tables: each column is interpreted, or is reported as unused.

In the row formatters, t, y, x, w and p are the time, latitude, longitude, wind and pressure.
"""

import logging
from datetime import time

import numpy as np
import openpyxl
import pandas as pd
import pytest

from engine.core.units import KNOT_MS
from engine.exceptions import EyewallError
from engine.formats.tracks.read import read_guidance, read_storms
from tests.support.storms import write_file

TIMES = pd.date_range("2031-07-04", periods=6, freq="6h")
LAT, WEST = 15.5 + 0.4 * np.arange(6), 80.1 + 0.7 * np.arange(6)
KT, HPA = 40 + 10 * np.arange(6), 1002 - 7 * np.arange(6)
EIGHT_HOURS = pd.Timedelta(hours=8)


def format_table(header, format_row):
    fixes = zip(TIMES, LAT.round(1), WEST.round(1), KT, HPA)
    return header + "\n" + "".join(format_row(*fix) + "\n" for fix in fixes)


def format_with_times(headings, format_cells):
    return format_table(
        f"{headings},lat,lon,wind_kt,pressure",
        lambda t, y, x, w, p: f"{format_cells(t)},{y},-{x},{w},{p}",
    )


def format_with_positions(headings, format_cells, units=""):
    return format_table(
        f"time,{headings},wind_kt,pressure{units}",
        lambda t, y, x, w, p: f"{t},{format_cells(y, x)},{w},{p}",
    )


def format_with_intensities(headings, format_cells):
    return format_table(
        f"time,lat,lon,{headings}", lambda t, y, x, w, p: f"{t},{y},-{x},{format_cells(w, p)}"
    )


def read_track(directory, text):
    (storm,) = read_storms(write_file(directory, "own.csv", text))
    return storm.track


def assert_matches_fixes(track, lat_sign=1):
    assert list(track.time) == list(TIMES)
    np.testing.assert_allclose([track.lat, track.lon], [lat_sign * LAT, -WEST], atol=0.01)
    np.testing.assert_allclose([track.wind_ms / KNOT_MS, track.pressure_hpa], [KT, HPA], atol=0.1)


CANONICAL_CSV = format_with_times("time", str)
CSV_VARIANTS = {
    "a column headed UTC": format_with_times("Date,UTC", lambda t: f"{t:%Y-%m-%d,%H%M}"),
    "hours without leading zeros": format_with_times(
        "Date,Time (UTC)", lambda t: f"{t:%Y-%m-%d},{t.hour * 100}"
    ),
    "a merged date": format_with_times(
        "Date,Hour", lambda t: f"{'' if t.hour else t.date()},{t.hour}"
    ),
    "date parts": format_with_times("year,month,day,hour", lambda t: f"{t:%Y,%m,%d,%H}"),
    "a zone in the heading": format_with_times("Time (UTC+8)", lambda t: t + EIGHT_HOURS),
    "a zone in the cells": format_with_times(
        "time", lambda t: f"{t + EIGHT_HOURS:%Y-%m-%d %H:%M} UTC+8"
    ),
    "a zone in both": format_with_times("Time (HKT)", lambda t: f"{t + EIGHT_HOURS}+08:00"),
    "a column of zones": format_with_times("time,zone", lambda t: f"{t + EIGHT_HOURS},PHT"),
    "west in the heading": format_with_positions("Lat (°N),Lon (°W)", lambda y, x: f"{y},{x}"),
    "west by heading and letter": format_with_positions(
        "Lat (°N),Lon (°W)", lambda y, x: f"{y}N,{x}W"
    ),
    "west by heading and sign": format_with_positions(
        "Lat (°N),Lon (°W)", lambda y, x: f"{y},-{x}"
    ),
    "west by sign and letter": format_with_positions("lat,lon", lambda y, x: f"{y},-{x}W"),
    "west in a row of units": format_with_positions(
        "lat,lon", lambda y, x: f"{y},{x}", "\n,degrees_north,degrees_west,kt,hPa"
    ),
    "columns of hemispheres": format_with_positions("lat,NS,lon,EW", lambda y, x: f"{y},N,{x},W"),
    "minutes of arc": format_with_positions(
        "lat,lon", lambda y, x: f"{y:.1f},{int(x)}°{x % 1 * 60:.0f}'W"
    ),
    "long headings": format_with_intensities(
        "Est. Peak Sustained Wind (kt),Est. Lowest Pressure (hPa)", lambda w, p: f"{w},{p}"
    ),
    "CF's unit": format_with_intensities("wind (m s-1),mslp", lambda w, p: f"{w * KNOT_MS},{p}"),
    "mph": format_with_intensities("Wind mph,mslp", lambda w, p: f"{w * 1.15078},{p}"),
    "a gust column": format_with_intensities(
        "Wind gust (kt),Wind (kt),pressure", lambda w, p: f"{w + 20},{w},{p}"
    ),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variant_gives_same_storm(tmp_path, variant):
    assert_matches_fixes(read_track(tmp_path, CSV_VARIANTS[variant]))


@pytest.mark.parametrize("cell_format", ["{}", "{}S", "-{}"])
def test_southern_hemisphere_is_applied_once(tmp_path, cell_format):
    text = format_with_positions("Lat (°S),lon", lambda y, x: f"{cell_format.format(y)},-{x}")
    assert_matches_fixes(read_track(tmp_path, text), lat_sign=-1)


CSV_BY_ERROR_PATTERN = {
    "conflicting hemispheres .west": format_with_positions(
        "lat,Lon (°W)", lambda y, x: f"{y},{x}E"
    ),
    "two zones": format_with_times("Time (UTC)", lambda t: f"{t}+08:00"),
    "'CST'.*is ambiguous": format_with_times("Time (CST)", str),
    "no time of day.*'Obs'": format_with_times("Date,Obs", lambda t: f"{t:%Y-%m-%d,%H}"),
    "unit of 'wind .bft.'": format_with_intensities("wind (bft),pressure", lambda w, p: f"9,{p}"),
    "not UTF-8": format_with_times("name,time", lambda t: f"Noémie,{t}").encode("cp1252"),
    "not UTF-8 text": format_with_positions("Lat (°N),Lon (°W)", lambda y, x: f"{y},{x}").encode(
        "cp1252"
    ),
}


@pytest.mark.parametrize("pattern", CSV_BY_ERROR_PATTERN)
def test_ambiguous_table_error_names_cause(tmp_path, pattern):
    with pytest.raises(EyewallError, match=pattern):
        read_track(tmp_path, CSV_BY_ERROR_PATTERN[pattern])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (format_with_intensities("wind10,slp", lambda w, p: f"{w},{p}"), "left out: 'wind10'"),
        (
            CANONICAL_CSV + f"{TIMES[2]},16.4,-81.6,65,990\n",
            "rows differ from another of the same time",
        ),
        (CANONICAL_CSV.replace(",995", ",9950"), "line 3: 9950 cannot be a pressure"),
    ],
)
def test_ignored_data_logs_warning(tmp_path, caplog, text, expected):
    assert len(read_track(tmp_path, text)) == 6
    assert any(
        expected in record.message for record in caplog.records if record.levelno == logging.WARNING
    )


def test_bom_table_has_10_minute_winds_in_ms(tmp_path):
    text = "Generated on: 5 July 2031\n\n" + format_table(
        "NAME,DISTURBANCE_ID,TM,TYPE,LAT,LON,CENTRAL_PRES,ENV_PRES,MAX_WIND_SPD,MAX_WIND_GUST",
        lambda t, y, x, w, p: f"Molly,AU203031_09U,{t},T,-{y},-{x},{p},1008,{w * KNOT_MS},70",
    )
    assert_matches_fixes(track := read_track(tmp_path, text), lat_sign=-1)
    assert track.wind_period_min == 10 and not any(track.status)


def test_read_imd_table_with_3_minute_winds(tmp_path):
    text = format_table(
        "Serial Number of system during year,Name,Date(DD-MM-YYYY),Time (UTC),Latitude (lat),"
        "Longitude (Long),Estimated Central Pressure (hPa) [or 'E.C.P'],"
        "Maximum Sustained Surface Wind (kt),Pressure Drop (hPa)[or 'delta P'],Grade (text)",
        lambda t, y, x, w, p: f"1,Molly,{t:%d-%m-%Y},{t.hour * 100},{y},-{x},{p},{w},8,SCS",
    )
    assert_matches_fixes(track := read_track(tmp_path, text))
    assert track.wind_period_min == 3 and set(track.status) == {"TS"}


@pytest.fixture
def workbook_path(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.title = "Read me"
    workbook.active.append(["From the duty log"])
    sheet = workbook.create_sheet("Fixes")
    sheet.append(["Name", "Date", "UTC", "Lat", "Lon (°W)", "Wind (kt)", "Pressure"])
    for fix_time, *values in zip(TIMES, LAT, WEST, KT.tolist(), HPA.tolist()):
        sheet.append(["山竹", fix_time.date(), time(fix_time.hour), *values])
    workbook.save(tmp_path / "log.xlsx")
    return tmp_path / "log.xlsx"


def test_read_workbook_with_native_date_cells(workbook_path):
    (storm,) = read_storms(workbook_path)
    assert_matches_fixes(storm.track)
    assert storm.name == "山竹"


def test_workbook_report_names_unused_sheet(workbook_path, caplog):
    caplog.set_level(logging.INFO)
    read_storms(workbook_path)
    assert "It leaves out the sheet 'Read me'" in caplog.text


def test_guidance_table_text_is_normalized(tmp_path):
    """The heading has full-width brackets, and the model's name varies in case."""
    rows = (
        f"{name},AL092022,2022-09-25 00:00,{6 * index},15,-{77 + index},50\n"
        for index, name in enumerate(("Mine", "MINE", "mine"))
    )
    text = "model,storm,cycle,lead_h,lat,lon,wind\uff08kt\uff09\n" + "".join(rows)
    (track,) = read_guidance(write_file(tmp_path, "mine.csv", text))
    assert (track.model, track.wind_ms.tolist()) == ("Mine", [50 * KNOT_MS] * 3)
