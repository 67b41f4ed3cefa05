"""Formatters for the parts of forecast text: times, probabilities, sources, caveats and places."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from engine.blending.components import has_intensity_forecast
from engine.climatology.winds import is_consistent_intensity
from engine.core.activity import is_invest
from engine.core.forecast import FULL_LENGTH_H, Forecast
from engine.core.geodesy import compute_bearing_deg
from engine.core.storm import ATCF_ID, Storm
from engine.core.units import (
    KNOT_MS,
    STRIKE_RADIUS_KM,
    format_age,
    format_averaging_period,
    format_cycle,
    get_utc_now,
)
from engine.geography.towns import Place
from engine.model_registry import get_model_info
from engine.products.formatting.units import Units
from engine.utils.text import format_count

if TYPE_CHECKING:
    from engine.hazards.landfall import Landfall
    from engine.hazards.places import Outlook

_COMPASS_POINTS = [
    "north",
    "north-east",
    "east",
    "south-east",
    "south",
    "south-west",
    "west",
    "north-west",
]
# Time zone abbreviations that are printed, with their UTC offsets in hours. The offset is checked
# because an abbreviation may be shared: Cuba's CDT is not Chicago's.
_UNAMBIGUOUS_ZONES = {"EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "HST": -10}
_UNAMBIGUOUS_ZONES |= {"JST": 9, "KST": 9, "HKT": 8, "AEST": 10, "AWST": 8, "UTC": 0}
NEAR_TOWN_KM, MAX_REPORTED_LANDFALLS = 45.0, 3
GALE_MS = 33.5 * KNOT_MS
CHANGED_FIX_KEY = "changed fix"  # in `Forecast.provenance`, with the time of that fix
SURGE_DISCLAIMER = "Storm surge and flooding are not forecast here, and can be the greater danger."
WIND_NAMES = {34: "Gale", 50: "Storm", 64: "Hurricane"}


def format_time(time: pd.Timestamp | np.datetime64, with_month: bool = False) -> str:
    """Format `time` to the hour, as "Wed 28th 18Z" or, `with_month`, as "Wed 28 Sep 18Z"."""
    timestamp = pd.Timestamp(time).round("h")
    day = timestamp.day
    ordinal = {1: "st", 2: "nd", 3: "rd"}.get(day if day < 20 else day % 10, "th")
    suffix = f" {timestamp:%b}" if with_month else ordinal
    return f"{timestamp:%a} {day}{suffix} {timestamp:%H}Z"


def format_probability(probability: float) -> str:
    """Format `probability` as a percentage; never 0% or 100%, which sampling cannot establish."""
    if probability != probability:
        return "unknown"
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def format_source_line(forecast: Forecast, units: Units) -> str:
    """Format the source, cycle, age, fix source and averaging period that every view shows."""
    origin = forecast.origin
    source = format_publication(forecast) if origin.kind == "edited" else forecast.model
    if forecast.shares:
        source += f" blend of {format_count(len(origin.parents), 'model')}"
    age = format_age(get_utc_now() - forecast.cycle)
    cycle = f"cycle {format_cycle(forecast.cycle)}, {age} old"
    if origin.cycle != forecast.cycle:
        cycle += f", from the run of {format_cycle(origin.cycle)}"
    fixes = f"fixes: {forecast.storm.source or 'observed'}"
    return " · ".join([source, cycle, fixes, format_averaging_period(units.period_min)])


def format_publication(forecast: Forecast) -> str:
    """Format an edited forecast's name, with its publication time if that is known."""
    if forecast.record and forecast.record.scored and forecast.record.saved:
        return f"{forecast.model}, published {format_cycle(forecast.record.saved.floor('min'))}"
    return forecast.model


def format_short_name(storm: Storm) -> str:
    """Return the storm's name or else its number, as "Ian", "AL09" or "Invest WP93"."""
    number = storm.id[:4] if ATCF_ID.match(storm.id) else storm.id
    return storm.name or (f"Invest {number}" if is_invest(storm) else number)


def format_model_with_age(forecast: Forecast, cycle: pd.Timestamp) -> str:
    """Return the model's name, with the forecast's age if it is older than `cycle`."""
    age = f" of {format_age(cycle - forecast.cycle)} before" if forecast.cycle < cycle else ""
    return forecast.model + age


def is_partial(forecast: Forecast) -> bool:
    """Return whether the run ends before `FULL_LENGTH_H` while it still has the storm."""
    run_h = (forecast.best.stop - forecast.origin.cycle) / pd.Timedelta(hours=1)
    is_model_run = forecast.origin.kind in ("run", "blend")
    return is_model_run and forecast.best.end == "run ended" and run_h < FULL_LENGTH_H


def list_caveats(forecast: Forecast, units: Units) -> list[str]:
    """Return the caveats about how `forecast` was made, which every view must display."""
    origin, observed_track, caveats = forecast.origin, forecast.storm.track, []
    if forecast.simulated:
        caveats.append(
            "Simulated run: a demonstration, not a forecast. For the real run, choose AIFS."
        )
    if origin.kind == "analysis":
        caveats.append(
            "These fields are analyses: they show what happened, and are not a forecast."
        )
    if is_partial(forecast):
        caveats.append(
            f"Partial forecast: the run ends at {forecast.hours:g} h, with the storm still alive."
        )
    if fix_time := forecast.provenance.get(CHANGED_FIX_KEY):
        caveats.append(
            f"History: its starting fix, of {fix_time}, has since been changed or removed."
        )
    if origin.fix == "corrected":
        caveats.append("The starting fix was corrected by the forecaster.")
    pressure_hpa = observed_track.pressure_hpa[-1]
    if observed_track.status[-1] != "EX" and not is_consistent_intensity(
        observed_track.wind_ms[-1], pressure_hpa
    ):
        wind = units.format_wind(observed_track.to_one_minute_wind().wind_ms[-1])
        caveats.append(f"Check the fix: {wind} and {pressure_hpa:.0f} hPa do not go together.")
    is_published = (
        origin.kind == "edited" and forecast.record is not None and forecast.record.scored
    )
    if is_published and not forecast.precedence.real_time:
        caveats.append("Published over a day after its cycle.")
    has_intensity = has_intensity_forecast(forecast) and any(
        get_model_info(parent.model).intensity != "none" for parent in origin.parents or [origin]
    )
    if get_model_info(origin.model).role == "climatology":
        caveats.append("This is only climatology: no weather model went into it.")
    elif not has_intensity and origin.kind != "edited":
        caveats.append("The strength is only climatology's: the guidance has just a track.")
    return caveats


def select_reported_landfalls(landfalls: Sequence[Landfall]) -> list[Landfall]:
    """Return up to `MAX_REPORTED_LANDFALLS` of the most significant landfalls, in time order.

    The strongest mainland landfall is always included. An island with no nearby town is included
    only if there is no other landfall.
    """
    by_intensity = sorted(landfalls, key=lambda landfall: -landfall.wind_ms)
    mainland = [landfall for landfall in by_intensity if not landfall.on_island]
    populated = [
        landfall
        for landfall in by_intensity
        if landfall in mainland or landfall.town_km < NEAR_TOWN_KM
    ] or by_intensity
    with_gales = [landfall for landfall in (*mainland, *populated) if landfall.wind_ms >= GALE_MS]
    reported = list(dict.fromkeys([*populated[:1], *mainland[:1], *with_gales]))[
        :MAX_REPORTED_LANDFALLS
    ]
    return sorted(reported, key=lambda landfall: landfall.time)


def format_landfall_location(landfall: Landfall, units: Units) -> str:
    """Format as "near Perry, Florida" or, with no town close, "110 km west of Key West, ..."."""
    if (town := landfall.town) is None or landfall.town_km < NEAR_TOWN_KM:
        return f"near {landfall.place}"
    direction = format_compass_point(
        compute_bearing_deg(town.lat, town.lon, landfall.lat, landfall.lon)
    )
    return f"{units.format_distance(landfall.town_km, -1)} {direction} of {town.name}"


def format_compass_point(bearing: float | np.ndarray) -> str:
    """Return the name of the nearest of the eight compass points to `bearing`, in degrees."""
    return _COMPASS_POINTS[round(float(bearing) / 45) % 8]


def format_local_time(outlook: Outlook, time: pd.Timestamp) -> str:
    """Format `time` in the place's time zone, with its abbreviation or else its UTC offset."""
    local = outlook.place.to_local_time(time.round("h"))
    zone, hours, minutes = f"{local:%Z}", int(f"{local:%z}"[:3]), f"{local:%z}"[3:]
    if _UNAMBIGUOUS_ZONES.get(zone) != hours:
        zone = f"UTC{hours:+d}:{minutes}".removesuffix(":00")
    return f"{local:%a %H:%M} {zone}"


def format_place_name(place: Place) -> str:
    """Return the place's name, with the number of matches if the query was ambiguous."""
    return (
        f"{place.name} (one of {place.other_match_count + 1} so named)"
        if place.other_match_count
        else place.name
    )


def format_closest_approach(outlook: Outlook, units: Units) -> str:
    """Format the distance and time of the closest approach, and the strike probability."""
    time = outlook.closest_time
    return (
        f"the forecast track passes {units.format_distance(outlook.closest_km)} away at"
        f" {format_time(time)} ({format_local_time(outlook, time)}). The chance that the centre"
        f" comes within {units.format_distance(STRIKE_RADIUS_KM)} is"
        f" {format_probability(outlook.strike_chance)}."
    )


def format_wind_probabilities(outlook: Outlook, units: Units) -> str:
    """Format the probability of each wind threshold at a place, and the earliest gale onset."""
    text = "chance " + ", ".join(
        f"{format_probability(wind.chance)} of {units.format_threshold(wind.threshold_kt)}"
        for wind in outlook.winds
    )
    if onset := outlook.winds[0].earliest:
        text += (
            f"; gales from as early as {format_time(onset)} ({format_local_time(outlook, onset)})"
        )
    return f"{text}."
