"""The editable table of a draft's points, in display units."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from engine.core.track import Track
from engine.core.units import DISTANCE_UNITS, WIND_THRESHOLDS_KT
from engine.exceptions import EyewallError
from engine.products.formatting.phrases import format_time
from engine.products.formatting.units import Units

LEAD_COLUMN, VALID_TIME_COLUMN, LAT_COLUMN, LON_COLUMN = "Lead h", "Valid", "Lat °N", "Lon °E"
QUADRANTS = ("NE", "SE", "SW", "NW")


def get_wind_column(units: Units) -> str:
    """Return the heading of the wind column."""
    return f"Wind {units.wind_unit}"


def build_draft_table(track: Track, threshold_kt: int, units: Units) -> pd.DataFrame:
    """Return a row for each point after the initial fix, with the radii for `threshold_kt`."""
    track = track[1:]
    radii = units.convert_distance(
        track.radii_km[:, WIND_THRESHOLDS_KT.index(threshold_kt)]
    ).round()
    return pd.DataFrame(
        {LEAD_COLUMN: track.lead_h, VALID_TIME_COLUMN: list(map(format_time, track.time))}
        | {
            LAT_COLUMN: track.lat.round(1),
            LON_COLUMN: track.lon.round(1),
            get_wind_column(units): units.convert_wind(track.wind_ms).round(),
        }
        | dict(zip(QUADRANTS, radii.T))
    )


def parse_row_edits(cells: Mapping[str, Any], threshold_kt: int, units: Units) -> dict[str, Any]:
    """Convert one row's edited `cells` to the changes that `engine.edit` takes for its point.

    A cleared radius becomes 0. A cleared position or wind raises `EyewallError`.
    """
    if any(cells.get(name, 0) is None for name in (LAT_COLUMN, LON_COLUMN, get_wind_column(units))):
        raise EyewallError("Every point needs a position and a wind.")
    radii = np.full((len(WIND_THRESHOLDS_KT), len(QUADRANTS)), np.nan)
    radii[WIND_THRESHOLDS_KT.index(threshold_kt)] = [
        cells.get(name, np.nan) or 0 for name in QUADRANTS
    ]
    wind = cells.get(get_wind_column(units))
    return {
        "lat": cells.get(LAT_COLUMN),
        "lon": cells.get(LON_COLUMN),
        "wind_ms": None if wind is None else units.to_wind_ms(wind),
        "radii_km": radii * DISTANCE_UNITS[units.distance_unit],
    }
