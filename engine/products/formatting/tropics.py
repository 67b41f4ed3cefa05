"""Tables of active storms and genesis areas."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from engine.core.basins import BASINS, identify_basin
from engine.core.environment import OutlookArea
from engine.core.forecast import Forecast
from engine.core.geodesy import format_position
from engine.core.storm import Storm
from engine.core.units import format_age, get_utc_now
from engine.hazards.central_track import build_hazard_track
from engine.hazards.formation import AREA_RADIUS_KM, FormationArea
from engine.products.formatting.phrases import format_short_name, format_time
from engine.products.formatting.units import Units


def format_formation_note(units: Units) -> str:
    """Return the caption that explains the ensembles' genesis fractions."""
    return (
        "Each is the share of members that bring a new low to gale force within"
        f" {units.format_distance(AREA_RADIUS_KM, -1)}, counted from their cycle. It is not a"
        " calibrated chance."
    )


def build_storm_table(
    storms: Sequence[Storm], forecasts: Mapping[str, Forecast], units: Units
) -> pd.DataFrame:
    """Return a row for each storm and invest. `forecasts` is keyed by storm id."""

    def format_forecast_cells(forecast: Forecast | None) -> dict[str, str]:
        if forecast is None:
            return {"Forecast peak": "-", "From": "-"}
        track, component_count = build_hazard_track(forecast), len(forecast.shares)
        peak_index = int(np.nanargmax(track.wind_ms))
        peak_time = format_time(track.time[peak_index]) if peak_index else "now"
        return {
            "Forecast peak": f"{units.format_wind(track.wind_ms[peak_index])}, {peak_time}",
            "From": f"blend of {component_count}" if component_count else forecast.origin.model,
        }

    return pd.DataFrame(
        {
            "Storm": (
                format_short_name(storm)
                + (", post-tropical" if storm.track.status[-1] == "EX" else "")
            ),
            "Basin": BASINS[storm.basin],
            "Now": units.format_wind(storm.track.to_one_minute_wind().wind_ms[-1]),
            "Fix": f"{format_age(get_utc_now() - storm.track.stop)} old",
        }
        | format_forecast_cells(forecasts.get(storm.id))
        for storm in storms
    )


def build_formation_table(
    outlook: Sequence[OutlookArea], areas: Sequence[FormationArea]
) -> pd.DataFrame:
    """Return a row for each NHC outlook area, then for each ensemble genesis area."""
    rows = [(area.name, "NHC's chance", area.in_2_days, area.in_7_days) for area in outlook]
    rows += [
        (
            (
                f"{BASINS[identify_basin(area.lat, area.lon)]}, near"
                f" {format_position(round(area.lat), round(area.lon)).replace('.0', '')}"
            ),
            "Share of members",
            area.in_2_days,
            area.in_7_days,
        )
        for area in areas
    ]
    return pd.DataFrame(
        [
            (location, source, f"{in_2_days:.0%}", f"{in_7_days:.0%}")
            for location, source, in_2_days, in_7_days in rows
        ],
        columns=["May form", "Figure", "2 days", "7 days"],
    )
