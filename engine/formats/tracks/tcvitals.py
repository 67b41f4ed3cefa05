"""Reader for NCEP's TCVitals: the warning centres' operational fixes that initialize models."""

import re
from collections import defaultdict
from math import nan

from engine.formats.tracks import fixes
from engine.formats.tracks.fixes import (
    Fix,
    SourceRank,
    TrackFileContents,
    parse_degrees,
    parse_quantity,
)

SIGNATURE = re.compile(r"^ *\w{3,4} +\d\d[A-Z] .{1,10} +(\d\d)?\d{6} +\d{4} +\d+[NS]", re.MULTILINE)
_ROW = re.compile(
    r" *\w{3,4} +(\d\d)([A-Z]) +(.*?) +(\d{8}|\d{6}) +(\d{4}) +(\d+[NS]) +(\d+[EW])(.*)"
)
BASINS = dict(zip("LECWABSPUQ", ("AL", "EP", "CP", "WP", "IO", "IO", "SH", "SH", "SH", "SL")))
_TEST_STORMS = range(80, 90)


def read_tcvitals(text: str, file: str) -> TrackFileContents:
    """Parse the storms in a TCVitals file, ignoring test storms and reporting invalid rows."""
    contents = TrackFileContents()
    tracks: dict[str, list[Fix]] = defaultdict(list)
    names: dict[str, str] = {}
    for line_number, line in enumerate(text.split("\n"), 1):
        if line.startswith("#") or not line.strip():
            continue
        try:
            row = _ROW.match(line)
            if not row or row[2] not in BASINS:
                raise ValueError("it is not a TCVitals record")
            fix = _parse_fix(row)
        except (ValueError, IndexError) as reason:
            contents.skip_row(file, line_number, reason)
            continue
        if int(row[1]) not in _TEST_STORMS and (fix.lat or fix.lon):
            storm = fixes.make_atcf_id(BASINS[row[2]], int(row[1]), fix.epoch_s, fix.lat)
            tracks[storm].append(fix)
            names[storm] = fixes.parse_storm_name(row[3]) or names.get(storm, "")
    for storm, track in tracks.items():
        name = "" if fixes.is_reused_id(storm) else names[storm]
        contents.storms += [
            (SourceRank.WORKING, system)
            for system in fixes.build_numbered_storms(storm, name, track, "TCVitals")
        ]
    numbered_tracks = (track for storm, track in tracks.items() if not fixes.is_reused_id(storm))
    contents.warn_conflicts(
        file, [time for track in numbered_tracks for time in fixes.find_conflict_times(track)]
    )
    return contents


def _parse_fix(row: re.Match[str]) -> Fix:
    fields = row[8].split()
    gale_km = [parse_quantity(text, 1.0, 0, 2000) for text in fields[7:11]]
    century = "" if len(row[4]) == 8 else "19" if row[4] >= "50" else "20"
    return Fix(
        fixes.parse_epoch_s(century + row[4] + row[5]),
        parse_degrees(row[6], "NS", 10),
        parse_degrees(row[7], "EW", 10),
        parse_quantity(fields[5]),
        fixes.parse_pressure_hpa(fields[2]),
        fixes.parse_status(fields[23]) if len(fields) > 23 else "",
        gale_km + [nan] * (12 - len(gale_km)),
    )
