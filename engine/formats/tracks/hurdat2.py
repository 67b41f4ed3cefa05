"""Reader for NHC's HURDAT2 best tracks."""

import re
from functools import lru_cache

from engine.core.storm import Storm
from engine.core.units import KNOT_MS, NAUTICAL_MILE_KM
from engine.formats.tracks import fixes
from engine.formats.tracks.fixes import (
    Fix,
    SourceRank,
    TrackFileContents,
    parse_degrees,
    parse_quantity,
)

SIGNATURE = re.compile(
    r"^[ \"]*[A-Za-z]{2}\d{6}[ \"]*,.*\s+[ \"]*\d{8}[ \"]*,[ \"]*\d{1,4}[ \"]*,", re.MULTILINE
)
# A time step outside this range means that the next storm's header is missing.
_MIN_STEP_S, _MAX_STEP_S = -10 * 86400, 20 * 86400
_HEADER = re.compile(r" *([A-Za-z]{2}\d{6}) *(?:,([^,]*)|$)")


def read_hurdat2(text: str, file: str) -> TrackFileContents:
    """Parse the storms in a HURDAT2 file, skipping and reporting invalid rows."""
    contents = TrackFileContents()
    storms: dict[tuple[str, str], list[Fix]] = {}
    track: list[Fix] | None = None
    for line_number, line in enumerate(text.replace('"', "").split("\n"), 1):
        if not line[:1].isdigit():
            if header := _HEADER.match(line):
                track = storms.setdefault(
                    (header[1].upper(), fixes.parse_storm_name(header[2] or "")), []
                )
                continue
            if line.startswith("#") or not line.strip(", \t"):
                continue
        try:
            fix = _parse_fix(line.split(",", 8))
            if track and not _MIN_STEP_S < fix.epoch_s - track[-1].epoch_s < _MAX_STEP_S:
                raise ValueError(
                    "it is weeks from the row before, so its storm's header may be missing"
                )
            if track is None:
                raise ValueError("no storm's header comes before it")
        except (ValueError, IndexError) as reason:
            contents.skip_row(file, line_number, reason)
            continue
        if fix.lat or fix.lon:
            track.append(fix)
    for (storm_id, name), track in storms.items():
        if track:
            contents.storms.append(
                (
                    SourceRank.HURDAT,
                    Storm(storm_id, name, fixes.build_track(track), source="HURDAT2"),
                )
            )
    contents.warn_conflicts(
        file,
        [
            time
            for storm_fixes in storms.values()
            for time in fixes.find_conflict_times(storm_fixes)
        ],
    )
    return contents


def _parse_fix(row: list[str]) -> Fix:
    epoch_s = fixes.parse_epoch_s(row[0].strip() + row[1].strip().zfill(4))
    lat, lon = parse_degrees(row[4], "NS"), parse_degrees(row[5], "EW")
    row += [""] * (9 - len(row))
    return Fix(
        epoch_s,
        lat,
        lon,
        parse_quantity(row[6], KNOT_MS),
        fixes.parse_pressure_hpa(row[7]),
        fixes.parse_status(row[3]),
        _parse_radii(row[8]),
    )


@lru_cache(4096)
def _parse_radii(radii_text: str) -> tuple[float, ...]:
    return tuple(
        parse_quantity(text, NAUTICAL_MILE_KM, 0, fixes.MAX_RADIUS_NM)
        for text in (radii_text.split(",") + [""] * 12)[:12]
    )
