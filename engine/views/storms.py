"""Search, filter and tabulate storms."""

from collections.abc import Mapping, Sequence, Sized

import numpy as np
import pandas as pd

from engine.core.basins import BASINS
from engine.core.storm import Storm, find_storms_by_name, normalize_storm_name
from engine.core.units import format_averaging_period, format_cycle
from engine.products.formatting.units import Units

ALL = "all"  # the value of a filter that matches every storm


def search_storms(storms: Sequence[Storm], query: str) -> list[Storm]:
    """Return the storms that `query` names, or whose title or aliases contain it."""
    exact_matches = set(find_storms_by_name(storms, query))
    query_key = normalize_storm_name(query)
    return [
        storm
        for storm in storms
        if storm in exact_matches
        or query_key in normalize_storm_name(storm.title + "".join(storm.aliases))
    ]


def search_archive(archive: Sequence[Storm], loaded: Sequence[Storm], query: str) -> list[Storm]:
    """Return the storms of `archive` named `query` that share no id with a `loaded` storm."""
    loaded_ids = {storm_id for storm in loaded for storm_id in (storm.id, *storm.aliases)}
    return [
        storm
        for storm in find_storms_by_name(archive, query)
        if loaded_ids.isdisjoint((storm.id, *storm.aliases))
    ]


def filter_storms(storms: Sequence[Storm], season: str, basin: str) -> list[Storm]:
    """Return the storms of `season` and `basin`. Either may be `ALL`."""
    return [
        storm
        for storm in storms
        if season in (ALL, str(storm.season)) and basin in (ALL, storm.basin)
    ]


def build_storm_table(
    storms: Sequence[Storm], aids_by_storm: Mapping[str, Sized], units: Units
) -> pd.DataFrame:
    """Return a row for each of `storms`, with its peak intensity and its number of aids."""
    return pd.DataFrame(
        {
            "Storm": storm.name or "Unnamed",
            "Id": storm.id,
            "Basin": BASINS[storm.basin],
            "First fix": format_cycle(storm.track.start),
            f"Peak, {units.wind_unit}": np.round(
                np.fmax.reduce(units.convert_track_winds(storm.track))
            ),
            "Least hPa": np.round(np.fmin.reduce(storm.track.pressure_hpa)),
            "Guidance": len(aids_by_storm.get(storm.id, ())) or None,
            "Observed as": format_averaging_period(storm.track.wind_period_min),
            "Source": storm.describe_source_at(storm.track.stop),
        }
        for storm in storms
    )
