"""Headline tiles: the current intensity, the peak, landfall and the change since the last cycle."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from engine.core.forecast import Forecast
from engine.core.geodesy import compute_bearing_deg, compute_distance_km
from engine.core.track import TROPICAL_STATUSES, Track
from engine.core.units import SPEED_UNITS
from engine.hazards.central_track import build_hazard_track
from engine.products.formatting.phrases import (
    format_compass_point,
    format_landfall_location,
    format_probability,
    format_time,
    is_partial,
    select_reported_landfalls,
)
from engine.products.formatting.units import Units

if TYPE_CHECKING:
    from engine.hazards.hazards import Hazards

_NON_TROPICAL_STATUS_NAMES = {
    "EX": "Post-tropical",
    "LO": "Low",
    "DB": "Disturbance",
    "WV": "Wave",
    "SS": "Subtropical storm",
}
COMPARED_LEAD_H, SAME_TRACK_KM = 48, 25.0
STATIONARY_SPEED_MS = 1.0
RAPID_INTENSIFICATION_KT = 30


class Tile(NamedTuple):
    """One headline figure at the top of a page."""

    label: str
    value: str
    detail: str
    colour: str = ""


class Intensity(NamedTuple):
    """A storm's wind and pressure, with its category's name and colour."""

    wind_ms: float
    pressure_hpa: float
    category: str
    colour: str
    is_observed: bool


def get_current_intensity(hazards: Hazards, units: Units) -> Intensity:
    """Return the intensity at the last fix, or the forecast's estimate if the fix has none."""
    observed_track = hazards.forecast.storm.track.to_one_minute_wind()
    is_observed = bool(np.isfinite(observed_track.wind_ms[-1]))
    if is_observed:
        wind_ms, pressure_hpa = observed_track.wind_ms[-1], observed_track.pressure_hpa[-1]
    else:
        wind_ms, pressure_hpa = hazards.track.wind_ms[0], np.nan
    category, colour = units.get_category(hazards.forecast.storm, wind_ms)
    if (status := observed_track.status[-1]) not in TROPICAL_STATUSES:
        category = _NON_TROPICAL_STATUS_NAMES.get(status, category)
    return Intensity(wind_ms, pressure_hpa, category, colour, is_observed)


def format_motion(forecast: Forecast, units: Units) -> str:
    """Format the storm's motion, as "moving north at 12 kt". Return "" if it is unknown."""
    if (motion := forecast.storm.estimate_motion_kmh()) is None:
        return ""
    if (speed_ms := float(np.hypot(*motion)) * SPEED_UNITS["km/h"]) < STATIONARY_SPEED_MS:
        return "almost still"
    direction = format_compass_point(np.degrees(np.arctan2(*motion)))
    return f"moving {direction} at {units.convert_speed(speed_ms):.0f} {units.wind_unit}"


def _find_peak_index(track: Track) -> int:
    return int(np.nanargmax(track.wind_ms))


def describe_cycle_change(
    forecast: Forecast, previous: Forecast, units: Units
) -> tuple[str, str] | None:
    """Describe the changes in peak wind and in track from `previous` to `forecast`.

    Return None if the two overlap by fewer than two fixes.
    """
    new, old = build_hazard_track(forecast), build_hazard_track(previous)
    times = np.union1d(new.time, old.time)
    times = times[(times >= new.time[0]) & (times <= min(new.time[-1], old.time[-1]))]
    if len(times) < 2:
        return None
    peak, previous_peak = (
        round(units.convert_wind(track.wind_ms[_find_peak_index(track)])) for track in (new, old)
    )
    if peak == previous_peak:
        peak_text = "Peak unchanged"
    else:
        trend = "higher" if peak > previous_peak else "lower"
        peak_text = f"Peak {abs(peak - previous_peak)} {units.wind_unit} {trend}"
    new, old = new.interpolate_to(times) or new, old.interpolate_to(times) or old
    index = int(abs(new.lead_h - COMPARED_LEAD_H).argmin())
    endpoints = old.lat[index], old.lon[index], new.lat[index], new.lon[index]
    if (shift_km := float(compute_distance_km(*endpoints))) < SAME_TRACK_KM:
        return peak_text, "track much the same"
    distance = units.format_distance(shift_km, -1)
    direction = format_compass_point(compute_bearing_deg(*endpoints))
    return peak_text, f"{distance} further {direction} at {new.lead_h[index]:g} h"


def build_headline_tiles(hazards: Hazards, previous: Forecast | None, units: Units) -> list[Tile]:
    """Return tiles for now, the peak, landfall, rapid intensification and the latest change."""
    current_tile = _build_current_tile(hazards, units)
    if hazards.track.lead_h[-1] == 0:
        return [current_tile, Tile("Peak and landfall", "Unknown", "the track ends at hour 0")]
    rapid_tile = Tile(
        "Rapid intensification",
        format_probability(hazards.rapid_chance),
        f"chance of being {units.format_threshold(RAPID_INTENSIFICATION_KT)} stronger in 24 h",
    )
    if previous and (change := describe_cycle_change(hazards.forecast, previous, units)):
        change_tile = Tile(f"Since {format_time(previous.cycle)}", *change)
    else:
        change_tile = Tile("Since the last cycle", "—", "no earlier forecast to compare")
    return [
        current_tile,
        _build_peak_tile(hazards, units),
        _build_landfall_tile(hazards, units),
        rapid_tile,
        change_tile,
    ]


def _build_current_tile(hazards: Hazards, units: Units) -> Tile:
    current, details = get_current_intensity(hazards, units), []
    if current.pressure_hpa > 0:
        details.append(f"{current.pressure_hpa:.0f} hPa")
    elif not current.is_observed:
        details.append("estimated")
    if motion := format_motion(hazards.forecast, units):
        details.append(motion)
    wind = units.format_wind(current.wind_ms)
    return Tile(f"Now · {current.category}", wind, ", ".join(details), current.colour)


def _build_peak_tile(hazards: Hazards, units: Units) -> Tile:
    track, spread = hazards.track, hazards.track.required_spread
    if index := _find_peak_index(track):
        band = units.format_wind_range(spread.wind_at(0.1)[index], spread.wind_at(0.9)[index])
        detail = f"{format_time(track.time[index])}, likely {band} {units.wind_unit}"
    else:
        detail = f"now; no stronger by {track.lead_h[-1]:g} h"
    category, colour = units.get_category(hazards.forecast.storm, track.wind_ms[index])
    return Tile(f"Peak · {category}", units.format_wind(track.wind_ms[index]), detail, colour)


def _build_landfall_tile(hazards: Hazards, units: Units) -> Tile:
    forecast = hazards.forecast
    if not hazards.landfalls:
        probability = format_probability(hazards.landfall_chance)
        return Tile(
            "Landfall",
            f"Unknown after {forecast.hours:g} h" if is_partial(forecast) else "None on the track",
            f"chance of one by {hazards.track.lead_h[-1]:g} h: {probability}",
        )
    landfall, *later_landfalls = select_reported_landfalls(hazards.landfalls)
    label = "Landfall"
    if later_landfalls:
        strongest = max(later_landfalls, key=lambda event: event.wind_ms)
        label += f", then {strongest.place.split(',')[0]}"
    detail = (
        f"{format_time(landfall.time)} at {units.format_wind(landfall.wind_ms)}"
        f" ({units.format_wind_range(*landfall.wind_range_ms)}), chance"
        f" {format_probability(landfall.chance)}"
    )
    location = format_landfall_location(landfall, units).removeprefix("near ")
    return Tile(label, location, detail, units.get_category(forecast.storm, landfall.wind_ms)[1])
