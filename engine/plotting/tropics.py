"""The global map of active storms, their forecasts, invests and genesis areas."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from engine.core.activity import is_invest
from engine.core.environment import OutlookArea
from engine.core.forecast import Forecast
from engine.core.geodesy import compute_destination, unwrap_lon
from engine.core.storm import Storm
from engine.core.track import Track
from engine.hazards.formation import AREA_RADIUS_KM, FormationArea
from engine.plotting import basemap
from engine.plotting.scene import Scene, Shape, join_paths
from engine.plotting.style import Palette
from engine.plotting.world import GLOBE_WEST_LON, GLOBE_WINDOW
from engine.products.formatting import phrases
from engine.products.formatting.units import Units

# NHC's colours and names, each with its minimum 7-day formation probability.
OUTLOOK_COLOURS = ((0.0, "#e3c000", "low"), (0.4, "#f28c00", "medium"), (0.7, "#d92b1c", "high"))
FORMATION_COLOUR = "#8371cd"
PAST_FIXES = 12


class FormationOutlook(NamedTuple):
    """The genesis areas in one cycle's ensembles."""

    models: tuple[str, ...]
    cycle: pd.Timestamp
    members: int
    areas: list[FormationArea]


class TropicsData(NamedTuple):
    """The data that the map of the tropics draws."""

    storms: Sequence[Storm]
    forecasts: Mapping[str, Forecast]  # by storm id
    outlook: Sequence[OutlookArea]
    formation: FormationOutlook | None


def build_tropics_scene(tropics: TropicsData, palette: Palette, units: Units) -> Scene:
    """Return the global map. A click on a storm's marker returns its id."""
    scene = Scene(GLOBE_WINDOW, palette, basemap.build_land_shapes(GLOBE_WINDOW, palette))
    for index, area in enumerate(tropics.formation.areas if tropics.formation else ()):
        scene.shapes += _build_formation_shapes(
            area, palette, "" if index else "Members that form a storm in 7 days"
        )
    for outlook in tropics.outlook:
        scene.shapes += _build_outlook_shapes(outlook)
    for storm in tropics.storms:
        scene.shapes += _build_storm_shapes(storm, tropics.forecasts.get(storm.id), palette, units)
    if tropics.outlook:
        scene.legends["NHC's chance in 7 days"] = [
            (name, colour) for _, colour, name in OUTLOOK_COLOURS
        ]
    if tropics.storms:
        scene.shapes += [
            Shape("line", *join_paths([]), palette.muted, legend="Observed"),
            Shape(
                "line", *join_paths([]), palette.foreground, legend="Forecast, with a dot each day"
            ),
        ]
    return scene


def _unwrap_global_lon(lon: np.ndarray) -> np.ndarray:
    return unwrap_lon(np.atleast_1d(lon), GLOBE_WEST_LON + 180)


def _build_formation_shapes(area: FormationArea, palette: Palette, legend: str) -> list[Shape]:
    angles = np.linspace(0, 2 * np.pi, 49)
    lat, lon = compute_destination(
        area.lat, area.lon, AREA_RADIUS_KM * np.sin(angles), AREA_RADIUS_KM * np.cos(angles)
    )
    centre, percent_text = (
        (np.array([area.lat]), _unwrap_global_lon(np.array(area.lon))),
        f"{area.in_7_days:.0%}",
    )
    hover = (
        f"A storm forms here in {area.in_2_days:.0%} of members in 2 days,\n"
        f"and in {percent_text} in 7"
    )
    return [
        Shape(
            "area",
            lat,
            _unwrap_global_lon(lon),
            FORMATION_COLOUR,
            0.8,
            0.12 + 0.3 * area.in_7_days,
            FORMATION_COLOUR,
            legend=legend,
        ),
        Shape("dots", *centre, FORMATION_COLOUR, 14.0, 0.0, text=[hover]),
        Shape("text", centre[0] - 3, centre[1], palette.foreground, 11.0, text=[percent_text]),
    ]


def _build_outlook_shapes(area: OutlookArea) -> list[Shape]:
    colour = [
        colour
        for min_probability, colour, _ in OUTLOOK_COLOURS
        if area.in_7_days >= min_probability
    ][-1]
    lon = _unwrap_global_lon(area.lon)
    hover = f"NHC: {area.name}\n{area.in_2_days:.0%} in 2 days, {area.in_7_days:.0%} in 7"
    centre = area.lat.mean(keepdims=True), lon.mean(keepdims=True)
    return [
        Shape("area", area.lat, lon, colour, 1.6, 0.25, colour),
        Shape("dots", *centre, colour, 7.0, symbol="diamond", text=[hover]),
    ]


def _build_storm_shapes(
    storm: Storm, forecast: Forecast | None, palette: Palette, units: Units
) -> list[Shape]:
    observed_track, name = (
        storm.track.to_one_minute_wind()[-PAST_FIXES:],
        phrases.format_short_name(storm),
    )
    lon = _unwrap_global_lon(observed_track.lon)
    shapes = [Shape("line", observed_track.lat, lon, palette.muted, 1.2)]

    def draw_markers(track: Track, track_lon: np.ndarray, size: float) -> Shape:
        categories = [units.get_category(storm, wind_ms) for wind_ms in track.wind_ms]
        hovers = [
            f"{name}\n{phrases.format_time(time, True)}\n{units.format_wind(wind_ms)}, {category}"
            for time, wind_ms, (category, _) in zip(track.time, track.wind_ms, categories)
        ]
        colours, links = [colour for _, colour in categories], [storm.id] * len(track)
        return Shape(
            "dots",
            track.lat,
            track_lon,
            colours,
            size,
            edge=palette.foreground,
            text=hovers,
            links=links,
        )

    if forecast:
        forecast_track = forecast.best
        track_lon, is_daily = (
            unwrap_lon(forecast_track.lon, lon[-1]),
            forecast_track.lead_h % 24 == 0,
        )
        shapes.append(
            Shape(
                "line",
                forecast_track.lat,
                track_lon,
                palette.foreground,
                1.5,
                dash="dot" if is_invest(storm) else "solid",
            )
        )
        shapes += (
            [draw_markers(forecast_track[is_daily], track_lon[is_daily], 7.0)]
            if is_daily.any()
            else []
        )
    current_marker = draw_markers(observed_track[-1:], lon[-1:], 11.0 if is_invest(storm) else 15.0)
    label = Shape(
        "text",
        observed_track.lat[-1:],
        lon[-1:],
        palette.foreground,
        12.5,
        edge=palette.sea,
        text=[name],
    )
    return [*shapes, replace(current_marker, symbol="x" if is_invest(storm) else "circle"), label]
