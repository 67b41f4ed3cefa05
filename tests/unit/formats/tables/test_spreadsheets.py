"""CSV as spreadsheets export it: delimiters, date formats, number formats and title rows.

In the row formatters, t, y, x, w and p are the time, latitude, longitude, wind and pressure.
"""

import re

import pandas as pd
import pytest

from engine.core.units import KNOT_MS
from engine.exceptions import EyewallError
from engine.formats.tracks.read import read_storms
from tests.support.storms import write_file

TIMES = pd.date_range("2031-07-04 12:00", periods=4, freq="6h")
FIXES = list(
    zip(
        TIMES,
        (15.5, 15.9, 16.4, 17.0),
        (-40.5, -41.5, -42.6, -43.8),
        (35, 45, 50, 65),
        (1004, 1000, 995, 987),
    )
)


def format_table(header, format_row):
    return header + "\n" + "".join(format_row(*fix) + "\n" for fix in FIXES)


def format_with_time(time_format):
    return format_table(
        "name,time,lat,lon,wind_kt,pressure",
        lambda t, y, x, w, p: f"Molly,{t:{time_format}},{y},{x},{w},{p}",
    )


CANONICAL_CSV = format_with_time("%Y-%m-%d %H:%M:%S")
CSV_VARIANTS = {
    "other names": format_table(
        "Storm Name,Date/Time (UTC),LATITUDE,Longitude,Max Wind (knots),MSLP [hPa]",
        lambda t, y, x, w, p: f"MOLLY,{t},{y},{x},{w},{p}",
    ),
    "semicolons": CANONICAL_CSV.replace(",", ";").replace(".", ","),
    "tabs": CANONICAL_CSV.replace(",", "\t"),
    "title": "Hurricane Molly, 2031\nFrom the archive,,,,,\n\n" + CANONICAL_CSV,
    "empty rows": CANONICAL_CSV.replace("\n", "\n,,,,,\n\n"),
    "trailing commas": CANONICAL_CSV.replace("\n", ",\n").replace("pressure,", "pressure"),
    "quoted": "\n".join(
        '"' + line.replace(",", '","') + '"' for line in CANONICAL_CSV.splitlines()
    ),
    "reversed": "\n".join([CANONICAL_CSV.splitlines()[0], *CANONICAL_CSV.splitlines()[:0:-1]]),
    "day first": format_with_time("%d/%m/%Y %H:%M"),
    "month first": format_with_time("%m/%d/%Y %I:%M %p"),
    "dotted": format_with_time("%d.%m.%y %H:%M"),
    "month names": format_with_time("%d %b %Y %HZ"),
    "date-time group": format_with_time("%Y%m%d%H"),
    "zulu": format_with_time("%Y-%m-%dT%H:%M:%SZ"),
    "local time": format_table(
        "name,time,lat,lon,wind_kt,pressure",
        lambda t, y, x, w, p: f"Molly,{t + pd.Timedelta(hours=8)}+08:00,{y},{x},{w},{p}",
    ),
    "serial dates": format_table(
        "name,time,lat,lon,wind_kt,pressure",
        lambda t, y, x, w, p: f"Molly,{t.to_julian_date() - 2415018.5},{y},{x},{w},{p}",
    ),
    "date and hour": format_table(
        "name,date,time,lat,lon,wind_kt,pressure",
        lambda t, y, x, w, p: f"Molly,{t:%Y-%m-%d},{t.hour * 100},{y},{x},{w},{p}",
    ),
    "date parts": format_table(
        "name,year,month,day,hour,lat,lon,wind_kt,pressure",
        lambda t, y, x, w, p: f"Molly,{t.year},{t.month},{t.day},{t.hour},{y},{x},{w},{p}",
    ),
    "hemispheres": format_table(
        "name,time,lat,lon,wind (km/h),pressure (Pa)",
        lambda t, y, x, w, p: f"Molly,{t},{y}°N,{-x} W,{w * 1.852},{p * 100}",
    ),
    "degrees west": format_table(
        "name,time,lat (°N),lon (°W),wind_kt,pressure",
        lambda t, y, x, w, p: f'Molly,{t},{y},{-x},{w},"{p:,}"',
    ),
    "accounting": re.sub(r"-(4\d\.\d)", r"(\1)", CANONICAL_CSV),
    "one name spelled two ways": CANONICAL_CSV.replace("Molly", "MOLLY.", 1),
    "units row": CANONICAL_CSV.replace("wind_kt,pressure\n", "wind,pressure\n,,deg,deg,kts,mb\n"),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variant_gives_same_storm(tmp_path, caplog, variant):
    (storm,) = read_storms(write_file(tmp_path, "sheet.csv", CSV_VARIANTS[variant]))
    track, (_, lat, lon, wind, pressure) = storm.track, zip(*FIXES)
    assert (storm.name, list(track.time)) == ("Molly", list(TIMES))
    assert [*track.lat, *track.lon, *track.wind_ms / KNOT_MS, *track.pressure_hpa] == pytest.approx(
        lat + lon + wind + pressure
    )
    assert not caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CANONICAL_CSV.replace("wind_kt", "wind"), "unit of 'wind'.*ambiguous"),
        (
            "\n".join(format_with_time("%d/%m/%Y %H:%M").splitlines()[:3]),
            "04/07/2031 12:00.*day or month",
        ),
        (CANONICAL_CSV.encode("utf-16"), "save it as CSV UTF-8"),
        (CANONICAL_CSV.replace("time", "when"), "no column of times"),
        (CANONICAL_CSV.replace("lat", "y"), "latitude and longitude"),
        ("", "is empty"),
    ],
)
def test_unreadable_table_error_names_cause(tmp_path, text, message):
    with pytest.raises(EyewallError, match=message):
        read_storms(write_file(tmp_path, "sheet.csv", text))


def test_invalid_cell_skips_only_its_row(tmp_path, caplog):
    (storm,) = read_storms(
        write_file(tmp_path, "sheet.csv", "A title\n" + CANONICAL_CSV.replace("16.4", "sixteen"))
    )
    assert len(storm.track) == 3
    assert "sheet.csv, line 5: skipped, as its lat cannot be read" in caplog.text


def test_unlabelled_storms_are_split_by_position(tmp_path):
    text = format_table("time,lat,lon", lambda t, y, x, w, p: f"{t},{y},{x}\n{t},{y},{x + 170}")
    assert sorted(
        storm.basin for storm in read_storms(write_file(tmp_path, "sheet.csv", text))
    ) == [
        "NA",
        "WP",
    ]
