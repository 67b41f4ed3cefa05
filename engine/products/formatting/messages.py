"""Key messages: short sentences for reading aloud, with the threat first."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from engine.core.forecast import Forecast
from engine.core.geodesy import compute_distance_km
from engine.core.units import KNOT_MS
from engine.geography.land import is_land
from engine.geography.towns import Place
from engine.products.formatting.headline import (
    describe_cycle_change,
    format_motion,
    get_current_intensity,
)
from engine.products.formatting.phrases import (
    WIND_NAMES,
    format_landfall_location,
    format_local_time,
    format_probability,
    format_time,
    select_reported_landfalls,
)
from engine.products.formatting.units import Units

if TYPE_CHECKING:
    from engine.hazards.hazards import Hazards
    from engine.hazards.landfall import Landfall
    from engine.hazards.places import Outlook

RAPID_INTENSIFICATION_BASE_RATE = 0.07  # climatological probability of +30 kt in 24 h
NOTABLE_GAIN_MS, NOTABLE_LOSS_MS = 5 * KNOT_MS, 10 * KNOT_MS
MAX_TOWNS_COMPARED = 5
LANDFALL_RADIUS_KM = 150.0  # a town within this distance is reported with the landfall
MIN_REPORTED_PROBABILITY = 0.1  # at or above this, a stronger wind is reported in place of gales
NEAR_TERM_H = 24


def build_key_messages(
    hazards: Hazards, units: Units, previous: Forecast | None = None
) -> list[str]:
    """Return the key messages, in reading order.

    They cover the current state, each landfall with its exposed towns, the later intensity, other
    exposed towns, rapid intensification, and the change since `previous`.
    """
    forecast, track = hazards.forecast, hazards.track
    messages = [_describe_current_state(hazards, units)]
    if track.lead_h[-1] == 0:
        return [*messages, "The track ends at hour 0, so it says nothing of what is to come."]
    landfalls = select_reported_landfalls(hazards.landfalls)
    towns_by_landfall = _group_towns_by_landfall(hazards)
    start, wind_ms = track.start, get_current_intensity(hazards, units).wind_ms
    for landfall in landfalls:
        baseline_ms, gain_ms = max(wind_ms, landfall.wind_ms), landfall.wind_ms - wind_ms
        peak_text = _describe_peak(hazards, start, landfall.time, baseline_ms, units)
        sentences = (
            peak_text,
            _describe_landfall(
                forecast, landfall, gain_ms, bool(peak_text), start > track.start, units
            ),
            _describe_exposure("Most exposed there", towns_by_landfall[landfall], track.start),
        )
        messages.append(" ".join(filter(None, sentences)))
        start, wind_ms = landfall.time, landfall.wind_ms
    if peak_text := _describe_peak(hazards, start, track.stop, wind_ms, units):
        messages.append(peak_text)
    elif not landfalls:
        messages.append(_describe_weakening(hazards, wind_ms, units))
    if not landfalls:
        messages.append(
            f"The track makes no new landfall; the chance of one by {format_time(track.stop)} is"
            f" {format_probability(hazards.landfall_chance)}."
        )
    if towns := towns_by_landfall[None]:
        prefix = "Also exposed" if landfalls else "Most exposed"
        messages.append(_describe_exposure(prefix, towns, track.start))
    if hazards.rapid_chance >= 2 * RAPID_INTENSIFICATION_BASE_RATE:
        messages.append(
            "The chance of rapid strengthening in the next day is"
            f" {format_probability(hazards.rapid_chance)}, well above usual."
        )
    if previous and (change := describe_cycle_change(forecast, previous, units)):
        messages.append(f"Since the last cycle: {change[0].lower()}, {change[1]}.")
    return messages


def _group_towns_by_landfall(hazards: Hazards) -> dict[Landfall | None, list[Outlook]]:
    """Group the exposed towns by nearest reported landfall; None holds those near no landfall."""
    landfalls = select_reported_landfalls(hazards.landfalls)
    groups: dict[Landfall | None, list[Outlook]] = {landfall: [] for landfall in (*landfalls, None)}
    for town in hazards.towns:
        distances_km = [
            float(compute_distance_km(town.place.lat, town.place.lon, landfall.lat, landfall.lon))
            for landfall in landfalls
        ]
        is_near = min(distances_km, default=np.inf) < LANDFALL_RADIUS_KM
        groups[landfalls[int(np.argmin(distances_km))] if is_near else None].append(town)
    return groups


def _add_article(name: str) -> str:
    """Return a category's `name` as a noun phrase with its indefinite article."""
    if name.startswith("Category"):
        return f"a {name} storm"
    if name == "Post-tropical":
        return "a post-tropical storm"
    return f"{'an' if name[0] in 'AEIOU' else 'a'} {name.lower()}"


def _describe_current_state(hazards: Hazards, units: Units) -> str:
    wind_ms, _, name, _, is_observed = get_current_intensity(hazards, units)
    title, motion = (
        hazards.forecast.storm.name or "The storm",
        format_motion(hazards.forecast, units),
    )
    wind = f"{'' if is_observed else 'about '}{units.format_wind(wind_ms)}"
    return (
        f"{title} is {_add_article(name)} with winds of {', '.join(filter(None, [wind, motion]))}."
    )


def _describe_peak(
    hazards: Hazards, start: pd.Timestamp, end: pd.Timestamp, baseline_ms: float, units: Units
) -> str:
    """Describe the peak in (`start`, `end`], or return "" unless it is well above `baseline_ms`."""
    track = hazards.track
    in_period = (track.time > start.to_datetime64()) & (track.time <= end.to_datetime64())
    index = int(np.argmax(track.wind_ms * in_period))
    if not in_period[index] or track.wind_ms[index] < baseline_ms + NOTABLE_GAIN_MS:
        return ""
    category = _add_article(units.get_category(hazards.forecast.storm, track.wind_ms[index])[0])
    return (
        f"It should {'then ' if start > track.start else ''}strengthen to about"
        f" {units.format_wind(track.wind_ms[index])}, {category}, by"
        f" {format_time(track.time[index])}, and could reach"
        f" {units.format_wind(track.required_spread.wind_at(0.9)[index])}."
    )


def _describe_landfall(
    forecast: Forecast,
    landfall: Landfall,
    gain_ms: float,
    has_peaked: bool,
    is_later: bool,
    units: Units,
) -> str:
    trend = "strengthen and " if gain_ms >= NOTABLE_GAIN_MS and not has_peaked else ""
    action = "cross or brush the islands" if landfall.on_island else "reach the coast"
    category = _add_article(units.get_category(forecast.storm, landfall.wind_ms)[0])
    wind_range = units.format_wind_range(*landfall.wind_range_ms)
    start, end = map(format_time, landfall.window)
    window = f"around {start}" if start == end else f"between {start} and {end}"
    return (
        f"It should {'then ' if is_later or has_peaked else ''}{trend}{action}"
        f" {format_landfall_location(landfall, units)} as {category} of about"
        f" {units.format_wind(landfall.wind_ms)} (likely {wind_range}), {window}. The chance of"
        f" landfall in that area is {format_probability(landfall.chance)}."
    )


def _describe_weakening(hazards: Hazards, wind_ms: float, units: Units) -> str:
    """Describe how long the storm stays near `wind_ms`.

    Only the near term is described, since a low wind days later would understate the threat.
    """
    track, wind = hazards.realisations.track, units.format_wind(wind_ms)
    is_weaker = track.wind_ms < wind_ms - NOTABLE_LOSS_MS
    if not is_weaker.any():
        return f"It should stay near {wind} until at least {format_time(track.stop)}."
    index = int(is_weaker.argmax())
    if track.lead_h[index] >= NEAR_TERM_H / 2:
        end = format_time(track.time[index - 1])
        return f"It should stay near {wind} until about {end}, and then weaken."
    index = int(abs(track.lead_h - NEAR_TERM_H / 2).argmin())
    inland = " over land" if is_land(track.lat[index], track.lon[index]) else ""
    return (
        f"It should weaken{inland}, and have winds of about"
        f" {units.format_wind(track.wind_ms[index])} at {format_time(track.time[index])}."
    )


def _select_reported_outlooks(outlooks: Sequence[Outlook]) -> list[Outlook]:
    """Return the most exposed town and the most populous of the next few."""
    others = sorted(outlooks[1:MAX_TOWNS_COMPARED], key=lambda outlook: -outlook.place.population)
    return [*outlooks[:1], *others[:1]]


def list_reported_towns(hazards: Hazards) -> list[Place]:
    """Return the towns that the key messages name as exposed."""
    return [
        outlook.place
        for outlooks in _group_towns_by_landfall(hazards).values()
        for outlook in _select_reported_outlooks(outlooks)
    ]


def _describe_exposure(prefix: str, outlooks: Sequence[Outlook], cycle: pd.Timestamp) -> str:
    reported = _select_reported_outlooks(outlooks)
    return (
        f"{prefix}: {'; '.join(format_town_outlook(outlook, cycle) for outlook in reported)}."
        if reported
        else ""
    )


def format_town_outlook(outlook: Outlook, cycle: pd.Timestamp) -> str:
    """Format the strongest wind that reaches `MIN_REPORTED_PROBABILITY`, and the gale onset."""
    gales = outlook.winds[0]
    strongest = next(
        (wind for wind in outlook.winds[::-1] if wind.chance >= MIN_REPORTED_PROBABILITY), gales
    )
    force = WIND_NAMES[strongest.threshold_kt].lower()
    text = f"{format_probability(strongest.chance)} chance of {force}-force winds"
    if gales.likeliest == cycle:
        text += ", gales likely already"
    elif gales.earliest:
        text += f", gales from as early as {format_local_time(outlook, gales.earliest)}"
    return f"{outlook.place.name} ({text})"
