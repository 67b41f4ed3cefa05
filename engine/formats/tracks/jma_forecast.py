"""Reader for JMA's specifications.json: a typhoon's analysis and forecast, in 10-minute winds."""

import json
from typing import Any

import numpy as np

from engine.core.storm import Storm
from engine.core.units import KNOT_MS, to_utc
from engine.exceptions import EyewallError
from engine.formats.tracks import fixes
from engine.formats.tracks.fixes import Fix, SourceRank, TrackFileContents

SIGNATURE = '"advancedHours"'
_BEARINGS = dict(zip(["北", "北東", "東", "南東", "南", "南西", "西", "北西"], range(0, 360, 45)))
_QUADRANTS_DEG = np.array([45, 135, 225, 315])
_STATUSES = {"STS": "TS", "LOW": "EX"}


def read_jma_forecast(text: str, file: str) -> TrackFileContents:
    """Parse the analysis as a storm with one fix, and the forecast as the aid JMA.

    Raises:
        EyewallError: If `text` is corrupt or has another structure.
    """
    try:
        header, *entries = json.loads(text)
        rows = [_parse_fix(entry) for entry in entries]
        number, name = header["typhoonNumber"], header.get("name", {}).get("en", "")
        cycle = to_utc(entries[0]["validtime"]["UTC"])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise EyewallError(f"{file} is not JMA's specifications.json, or is damaged.") from error
    storm = Storm(
        f"JMA{number}", name, fixes.build_track(rows[:1], wind_period_min=10), (number,), "JMA"
    )
    forecast = fixes.build_track(rows, wind_period_min=10, storm=storm.id, model="JMA", cycle=cycle)
    return TrackFileContents([(SourceRank.OTHER_CENTRE, storm)], [forecast])


def _parse_fix(entry: dict[str, Any]) -> Fix:
    """Parse one analysis or forecast entry.

    JMA's gale threshold, a 10-minute mean of 30 kt, approximates a 1-minute mean of 34 kt. A
    forecast's warning area includes the probability circle, whose radius is subtracted.
    """
    probability_circle_km = entry.get("probabilityCircleRadius", {}).get("km", 0)
    gale_km, storm_km = (
        _compute_radii_km(entry.get(name, [])) - probability_circle_km
        for name in ("galeWarning", "stormWarning")
    )
    category, (lat, lon) = entry["category"]["en"], entry["position"]["deg"]
    return Fix(
        int(to_utc(entry["validtime"]["UTC"]).timestamp()),
        lat,
        lon,
        fixes.parse_quantity(
            entry.get("maximumWind", {}).get("sustained", {}).get("kt", "").strip("-"), KNOT_MS
        ),
        fixes.parse_pressure_hpa(entry["pressure"]),
        _STATUSES.get(category, category),
        [*gale_km, *storm_km.clip(min=0), *fixes.NO_RADII[:4]],
    )


def _compute_radii_km(areas: list[dict[str, Any]]) -> np.ndarray:
    """Return the radius in each quadrant, from one range or from two in opposite directions."""
    if not areas:
        return np.full(4, np.nan)
    ranges_km = [area["range"]["km"] for area in areas]
    direction = areas[0]["area"]["jp"] if isinstance(areas[0]["area"], dict) else areas[0]["area"]
    asymmetry = (
        np.cos(np.radians(_QUADRANTS_DEG - _BEARINGS[direction])) if len(areas) > 1 else np.zeros(4)
    )
    return np.mean(ranges_km) + asymmetry * (ranges_km[0] - ranges_km[-1]) / 2
