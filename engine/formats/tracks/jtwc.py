"""Reader for JTWC's .tcw files: warnings and tropical cyclone formation alerts."""

import re
from math import nan

from engine.core.basins import ATCF_CODE_BY_BASIN, identify_basin
from engine.core.storm import Storm
from engine.core.units import KNOT_MS, NAUTICAL_MILE_KM, WIND_THRESHOLDS_KT, to_utc
from engine.exceptions import EyewallError
from engine.formats.tracks import fixes
from engine.formats.tracks.fixes import (
    Fix,
    SourceRank,
    TrackFileContents,
    parse_degrees,
    parse_quantity,
)
from engine.formats.tracks.tcvitals import BASINS

SIGNATURE = re.compile(r"^(WARNING|ALERT) +ATC[FG] MIL (\d\d)", re.MULTILINE)
_HEADING = re.compile(r"^(\d{10}) +\d\d([A-Z]) +(\S+)", re.MULTILINE)
_FORECAST = re.compile(r"^T(\d{3}) +(\d+[NS]) +(\d+[EW]) +(\d+)(.*)", re.MULTILINE)
_RADII = re.compile(r"R0(\d\d) +(\d+) NE QD +(\d+) SE QD +(\d+) SW QD +(\d+) NW QD")
_PAST_FIX = re.compile(r"^\d\d(\d{8}) +(\d+[NS]) *(\d+[EW]) +(\d+)", re.MULTILINE)
_PRESSURE = re.compile(r"MINIMUM (?:CENTRAL|SEA LEVEL) PRESSURE [^.]*?(\d{3,4}) MB")


def read_jtwc(text: str, file: str) -> TrackFileContents:
    """Parse the storm's past fixes and, in a warning, the forecast as the aid JTWC.

    Raises:
        EyewallError: If the bulletin is corrupt or truncated.
    """
    try:
        return _parse_bulletin(text)
    except (ValueError, LookupError) as error:
        raise EyewallError(f"{file} is a JTWC bulletin that is damaged or cut short.") from error


def _parse_bulletin(text: str) -> TrackFileContents:
    kind, number = SIGNATURE.findall(text)[0]
    flattened_text = " ".join(text.split())
    if "NNNN" not in flattened_text and "//" not in flattened_text:
        raise ValueError("the bulletin has no terminator")
    rows = [
        _parse_fix(fixes.parse_epoch_s(f"20{time}"), *rest)
        for time, *rest in _PAST_FIX.findall(text)
    ]
    forecast_fixes, name = [], ""
    if kind == "WARNING":
        cycle, letter, name = _HEADING.findall(text)[0]
        start = fixes.parse_epoch_s(cycle)
        forecast_fixes = [
            _parse_fix(start + 3600 * int(lead), *rest) for lead, *rest in _FORECAST.findall(text)
        ]
        basin = BASINS[letter]
        rows = [*(row for row in rows if row.epoch_s < start), forecast_fixes[0]]
    else:
        basin = ATCF_CODE_BY_BASIN[identify_basin(rows[0].lat, rows[0].lon)]
    last = rows[-1] = rows[-1]._replace(
        pressure_hpa=fixes.parse_pressure_hpa("".join(_PRESSURE.findall(flattened_text)[:1])),
        status="" if forecast_fixes else "DS" if "CANCELLATION" in flattened_text else "DB",
    )
    storm_id = fixes.make_atcf_id(basin, int(number), last.epoch_s, last.lat)
    storm = Storm(
        storm_id, fixes.parse_storm_name(name), fixes.build_track(rows), source="JTWC advisory"
    )
    contents = TrackFileContents([(SourceRank.WORKING, storm)])
    if forecast_fixes:
        contents.guidance = [
            fixes.build_track(forecast_fixes, storm=storm_id, model="JTWC", cycle=to_utc(cycle))
        ]
    return contents


def _parse_fix(epoch_s: int, lat: str, lon: str, wind_kt: str, radii: str = "") -> Fix:
    radii_nm = {int(kt): quadrants for kt, *quadrants in _RADII.findall(radii)}
    radii_km = [
        float(radius_nm) * NAUTICAL_MILE_KM
        for kt in WIND_THRESHOLDS_KT
        for radius_nm in radii_nm.get(kt, [nan] * 4)
    ]
    position = parse_degrees(lat, "NS", 10), parse_degrees(lon, "EW", 10)
    return Fix(epoch_s, *position, parse_quantity(wind_kt, KNOT_MS), nan, "", radii_km)
