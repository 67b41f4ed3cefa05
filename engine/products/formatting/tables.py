"""Display tables that the dashboard and the command line share."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from engine.core.forecast import Forecast
from engine.core.geodesy import format_position
from engine.core.units import PROBABILITY_PERIOD_H
from engine.products.formatting.phrases import (
    WIND_NAMES,
    format_landfall_location,
    format_local_time,
    format_probability,
    format_time,
)
from engine.products.formatting.units import Units

if TYPE_CHECKING:
    from engine.hazards.landfall import Landfall
    from engine.hazards.places import Outlook


def build_wind_table(outlook: Outlook, units: Units) -> pd.DataFrame:
    """Return a row for each wind threshold, with its probability, onset and end."""

    def format_cell(time: pd.Timestamp | None) -> str:
        return f"{format_time(time)} · {format_local_time(outlook, time)}" if time else "-"

    return pd.DataFrame(
        {
            "Wind": _format_wind_name(wind.threshold_kt, units),
            "Chance": format_probability(wind.chance),
            "Earliest arrival": format_cell(wind.earliest),
            "Likeliest arrival": format_cell(wind.likeliest),
            "Likeliest end": "after the forecast"
            if wind.likeliest and not wind.ends
            else format_cell(wind.ends),
        }
        for wind in outlook.winds
    )


def _format_wind_name(threshold_kt: int, units: Units) -> str:
    return f"{WIND_NAMES[threshold_kt]} force, {units.format_threshold(threshold_kt)}"


def build_period_table(outlook: Outlook, cycle: pd.Timestamp, units: Units) -> pd.DataFrame:
    """Return a row for each threshold and a column for each 12 h period with a risk of gales."""
    periods = [
        index for index, probability in enumerate(outlook.winds[0].by_period) if probability >= 0.01
    ]
    return pd.DataFrame(
        {"In the 12 h from": _format_wind_name(wind.threshold_kt, units)}
        | {
            format_time(
                cycle + pd.Timedelta(hours=PROBABILITY_PERIOD_H * index)
            ): format_probability(wind.by_period[index])
            for index in periods
        }
        for wind in outlook.winds
        if periods
    )


def build_forecast_table(forecast: Forecast, units: Units) -> pd.DataFrame:
    """Return a row for each fix of the final track, with the raw intensity if there is one."""
    track, spread = forecast.best, forecast.best.required_spread

    def format_integers(values: np.ndarray) -> list[str]:
        return [f"{value:.0f}" if np.isfinite(value) else "-" for value in values]

    columns = {
        "Lead h": [f"{lead:g}" for lead in track.lead_h],
        "Valid": [format_time(time, with_month=True) for time in track.time],
        "Position": list(map(format_position, track.lat, track.lon)),
        f"Wind {units.wind_unit}": format_integers(units.convert_wind(track.wind_ms)),
        "10–90%": list(map(units.format_wind_range, spread.wind_at(0.1), spread.wind_at(0.9))),
        "Category": [units.get_category(forecast.storm, wind)[0] for wind in track.wind_ms],
        "hPa": format_integers(track.pressure_hpa),
        f"Cone {units.distance_unit}": format_integers(units.convert_distance(spread.cone_km)),
        f"Gales {units.distance_unit}: NE SE SW NW": [
            " ".join(format_integers(radii)) if (radii > 0).any() else "-"
            for radii in units.convert_distance(track.radii_km[:, 0])
        ],
    }
    if raw := forecast.tracks.get("raw"):
        columns |= {
            f"Raw {units.wind_unit}": format_integers(units.convert_track_winds(raw)),
            "Raw hPa": format_integers(raw.pressure_hpa),
        }
    return pd.DataFrame(columns | {"Status": [status or "-" for status in track.status]})


def build_landfall_table(landfalls: list[Landfall], units: Units) -> pd.DataFrame:
    """Return a row for each landfall."""
    rows = [
        (
            format_landfall_location(landfall, units).removeprefix("near ")
            + (" (island)" if landfall.on_island else ""),
            format_time(landfall.time),
            " to ".join(map(format_time, landfall.window)),
            units.format_wind(landfall.wind_ms),
            units.format_wind_range(*landfall.wind_range_ms),
            format_probability(landfall.chance),
        )
        for landfall in landfalls
    ]
    return pd.DataFrame(
        rows,
        columns=["Near", "Time", "Window, 10–90%", "Wind", "Range, 10–90%", "Chance on that coast"],
    )


def build_town_table(outlooks: list[Outlook], units: Units) -> pd.DataFrame:
    """Return a row for each town, with its closest approach and wind probabilities."""
    return pd.DataFrame(
        {
            "Town": outlook.place.name,
            "Closest": (
                f"{units.format_distance(outlook.closest_km)}, {format_time(outlook.closest_time)}"
            ),
        }
        | {
            f"Chance of {units.format_threshold(wind.threshold_kt)}": format_probability(
                wind.chance
            )
            for wind in outlook.winds
        }
        | {"Earliest gales": build_wind_table(outlook, units)["Earliest arrival"][0]}
        for outlook in outlooks
    )


def build_score_table(scores: list) -> pd.DataFrame:
    """Return a row for each training score, naming each task only in its first row."""
    rows = []
    for index, score in enumerate(scores):
        digits = 2 if score["unit"] == "m/s" else 1
        interval = (
            ""
            if score["low"] is None
            else f"{score['low']:.{digits}f} to {score['high']:.{digits}f}"
        )
        task = "" if index and scores[index - 1]["task"] == score["task"] else score["task"]
        rows.append(
            [
                task,
                score["method"],
                f"{score['value']:.{digits}f} {score['unit']}",
                interval,
                score["n"],
                score["storms"],
            ]
        )
    return pd.DataFrame(rows, columns=["Task", "Method", "Score", "95% interval", "n", "Storms"])
