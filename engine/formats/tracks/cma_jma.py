"""Reader for CMA and JMA best tracks.

Both formats start a storm's header with 66666. CMA's times have ten digits, and JMA's eight.
"""

import re

from engine.core.storm import Storm
from engine.core.units import KNOT_MS
from engine.formats.tracks import fixes
from engine.formats.tracks.fixes import (
    Fix,
    SourceRank,
    TrackFileContents,
    parse_degrees,
    parse_quantity,
)

SIGNATURE = re.compile(r"^ *66666\s+\d{4}\s", re.MULTILINE)
_CMA_STATUSES = {
    "0": "DB",
    "1": "TD",
    "2": "TS",
    "3": "TS",
    "4": "TY",
    "5": "TY",
    "6": "ST",
    "9": "EX",
}
_JMA_STATUSES = {"2": "TD", "3": "TS", "4": "TS", "5": "TY", "6": "EX", "7": "TS", "9": "TS"}
_NAME = re.compile(r"[A-Za-z(][^\t]*?(?= {2,}|\s+\d{8}|\s*$)")


def read_cma_jma(text: str, file: str) -> TrackFileContents:
    """Parse the storms in a CMA or JMA best-track file, skipping and reporting invalid rows."""
    contents = TrackFileContents()
    storms: list[tuple[str, list[Fix]]] = []
    from_jma = bool(re.search(r"^ *\d{8} +002 ", text, re.MULTILINE))
    for line_number, line in enumerate(text.split("\n"), 1):
        row = line.split()
        if not row or line.startswith("#"):
            continue
        if row[0] == "66666" and len(row) > 3:
            storms.append((line, []))
            continue
        try:
            if not storms:
                raise ValueError("no storm's header comes before it")
            storms[-1][1].append(_parse_jma_fix(row) if from_jma else _parse_cma_fix(row))
        except (ValueError, IndexError) as reason:
            contents.skip_row(file, line_number, reason)
    agency, wind_period_min = ("JMA", 10) if from_jma else ("CMA", 2)
    for header, rows in storms:
        if rows and "(-)" not in header:  # (-) marks a secondary centre
            track = fixes.build_track(rows, wind_period_min=wind_period_min)
            _, international, _, serial, *_ = header.split()
            name = (
                fixes.parse_storm_name(name_match[0])
                if (name_match := _NAME.search(header))
                else ""
            )
            is_numbered = international != "0000"
            storm_id = agency + (international if is_numbered else f"{track.start.year}-{serial}")
            storm = Storm(storm_id, name, track, (international,) if is_numbered else (), agency)
            contents.storms.append((SourceRank.AGENCY, storm))
    return contents


def _parse_cma_fix(row: list[str]) -> Fix:
    position = parse_degrees(row[2], "NS", 10), parse_degrees(row[3], "EW", 10)
    return Fix(
        fixes.parse_epoch_s(row[0]),
        *position,
        parse_quantity(row[5]),
        fixes.parse_pressure_hpa(row[4]),
        _CMA_STATUSES.get(row[1], ""),
    )


def _parse_jma_fix(row: list[str]) -> Fix:
    epoch_s = fixes.parse_epoch_s(("19" if row[0] >= "51" else "20") + row[0])
    position = parse_degrees(row[3], "NS", 10), parse_degrees(row[4], "EW", 10)
    wind = parse_quantity(row[6].strip("#") if len(row) > 6 else "", KNOT_MS)
    return Fix(
        epoch_s, *position, wind, fixes.parse_pressure_hpa(row[5]), _JMA_STATUSES.get(row[2], "")
    )
