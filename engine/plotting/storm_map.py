"""The forecast map: the shapes that each layer adds to the scene."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np

from engine.core.geodesy import compute_distance_km, unwrap_lon
from engine.core.satellite import InfraredImage
from engine.core.track import Track
from engine.core.units import format_cycle
from engine.geography.scales import get_category_colour
from engine.plotting import basemap, lead_frames, place_labels
from engine.plotting.map_data import MapData
from engine.plotting.scene import Label, Scene, Shape, Window
from engine.plotting.shading import add_shading
from engine.plotting.style import OFFICIAL_COLOURS, Palette, composite_colour
from engine.plotting.track_renderer import TrackRenderer
from engine.products.formatting import phrases
from engine.products.formatting.units import Units

LAYERS = {
    "observed": "Observed",
    "cone": "Cone",
    "radii": "Wind radii",
    "raw": "Raw track",
    "fields": "Pressure and wind",
    "members": "Members",
    "official": "Official forecast",
    "aids": "Other aids",
    "earlier": "Earlier cycles",
    "neighbours": "Other storms",
    "satellite": "Infrared satellite",
}
DEFAULT_LAYERS = ("observed", "cone", "radii", "members", "official", "neighbours")
HISTORY_IN_VIEW_H = 24
NEIGHBOUR_FIXES = 12
MAX_OBSTACLE_AIDS = 14  # with more aids, labels may cover their lines, or none would fit
CONE_FILL, RADII_FILL = 0.13, 0.16  # opacities; 0 over a shading, whose colours must not change
NEARBY_STORM_KM = 2000  # the window includes any storm within this distance


def compute_window(
    map_data: MapData,
    aspect: float,
    nearby_km: float = NEARBY_STORM_KM,
    extra_tracks: Sequence[Track] = (),
) -> Window:
    """Return the window around the cone, the last day's fixes, nearby storms and any truth."""
    track, (cone_lat, cone_lon) = map_data.hazards.track, map_data.hazards.cone
    observed_track, neighbour_fixes = (
        map_data.hazards.forecast.storm.track,
        [item.track[-1:] for item, _ in map_data.neighbours],
    )
    visible_tracks = [
        observed_track[
            observed_track.time >= observed_track.time[-1] - np.timedelta64(HISTORY_IN_VIEW_H, "h")
        ],
        *(
            fix
            for fix in neighbour_fixes
            if compute_distance_km(fix.lat, fix.lon, track.lat[0], track.lon[0]) < nearby_km
        ),
        *filter(None, [map_data.truth and map_data.truth.truncate_at(track.stop)]),
        *extra_tracks,
    ]
    lons = (unwrap_lon(np.r_[track.lon[0], item.lon])[1:] for item in visible_tracks)
    lats = np.concatenate([cone_lat, *(item.lat for item in visible_tracks)])
    return Window.from_points(lats, np.concatenate([cone_lon, *lons]), aspect)


def build_storm_scene(
    map_data: MapData,
    palette: Palette,
    units: Units,
    window: Window,
    layers: Collection[str] = DEFAULT_LAYERS,
    shading: str = "none",
    animated: bool = False,
    label_threats: bool = True,
) -> Scene:
    """Return the map of `map_data`'s forecast, with `layers` and `shading`.

    Shadings are opaque, so that their colours match the legend. All lines are drawn above them.
    """
    hazards = map_data.hazards
    forecast, track = hazards.forecast, hazards.track
    renderer, scale = (
        TrackRenderer(float(track.lon[0]), palette, units, forecast.storm),
        units.get_scale(forecast.storm),
    )
    land, *borders = basemap.build_land_shapes(window, palette)
    scene = Scene(
        window,
        palette,
        [land],
        show_towns=True,
        banner="SIMULATED RUN" if forecast.simulated else "",
    )
    scene.legends[scale.name] = [
        (name, get_category_colour(min_kt)) for min_kt, name in scale.categories
    ]
    scene.label_obstacles.append((track.lat, renderer.unwrap_track_lon(track)))
    if map_data.infrared:
        _add_infrared_underlay(scene, map_data.infrared)
    if shading not in ("none", "density"):
        add_shading(scene, hazards, map_data.rain, shading, units)
    scene.frame_insert_index = len(scene.shapes)
    fields = map_data.fields if "fields" in layers else None
    is_shaded = shading != "none" or fields is not None
    if is_shaded:
        scene.shapes += _add_casing(
            Shape("line", land.lat, land.lon, palette.foreground, 0.7, 0.75), palette
        )
    scene.shapes += borders
    if "cone" in layers:
        cone = Shape(
            "area",
            *hazards.cone,
            palette.accent,
            1.4,
            0 if is_shaded else CONE_FILL,
            palette.accent,
            legend="Cone: centre, 2 times in 3",
        )
        scene.shapes += _add_casing(cone, palette) if is_shaded else [cone]
    scene.labels = _build_time_labels(track, renderer)
    _add_context_tracks(scene, map_data, renderer, layers)
    scene.shapes += renderer.draw_forecast_track(track)
    place_labels.add_places(scene, map_data, renderer, label_threats)
    radii_fill = (0.0 if is_shaded else RADII_FILL) if "radii" in layers else None
    lead_frames.add_frames(
        scene, map_data, fields, shading == "density", radii_fill, units, animated
    )
    return scene


def add_drag_handles(scene: Scene, points: Track) -> None:
    """Add a draggable ring at each of a draft's `points` after the initial fix."""
    lon, leads = unwrap_lon(points.lon)[1:], [f"{lead:g}" for lead in points.lead_h[1:]]
    hints = [f"Drag to move the point at {lead} h" for lead in leads]
    scene.shapes.append(
        Shape(
            "dots",
            points.lat[1:],
            lon,
            scene.palette.accent,
            22.0,
            symbol="circle-open",
            text=hints,
            links=leads,
            name="handles",
        )
    )


def _add_casing(shape: Shape, palette: Palette) -> list[Shape]:
    """Return `shape` above a wider line in the background colour, for contrast on any fill."""
    return [
        Shape(
            "line", shape.lat, shape.lon, palette.background, 2.6 * float(np.max(shape.size)), 0.55
        ),
        shape,
    ]


def _add_infrared_underlay(scene: Scene, infrared: InfraredImage) -> None:
    """Add `infrared` below the map, and make the land transparent so that the image is visible."""
    scene.shapes[0] = replace(scene.shapes[0], opacity=0.0, edge=scene.palette.foreground)
    scene.infrared = infrared
    scene.banner += f"{infrared.satellite} infrared, {format_cycle(infrared.time)}"


def _build_time_labels(track: Track, renderer: TrackRenderer) -> list[Label]:
    """Return a label of the time and wind at every 24 h of `track`."""
    hourly = track.resample_every(1)
    return [
        Label(
            float(hourly.lat[index]),
            float(renderer.unwrap_track_lon(hourly)[index]),
            f"{phrases.format_time(hourly.time[index]) if index else 'Now'} ·"
            f" {renderer.units.format_wind(hourly.wind_ms[index])}",
            renderer.palette.foreground,
        )
        for index in np.flatnonzero(hourly.lead_h % 24 == 0).tolist()
    ]


def _add_context_tracks(
    scene: Scene, map_data: MapData, renderer: TrackRenderer, layers: Collection[str]
) -> None:
    """Add the tracks that are drawn below the forecast: members, aids, other storms and so on."""
    forecast, palette, shapes = map_data.hazards.forecast, renderer.palette, scene.shapes
    obstacles = []
    if "members" in layers and forecast.members:
        legend = f"{len(forecast.members)} members"
        shapes.append(
            renderer.draw_line(forecast.members, palette.muted, 0.7, legend=legend, opacity=0.45)
        )
    for storm, forecast_track in map_data.neighbours if "neighbours" in layers else ():
        observed_track, name = storm.track[-NEIGHBOUR_FIXES:], storm.name or storm.id
        shapes += [
            renderer.draw_line([observed_track], palette.muted, 1.0, opacity=0.6),
            renderer.draw_markers(observed_track[-1:], name, 0.95),
        ]
        if forecast_track:
            shapes.append(
                renderer.draw_line(
                    [observed_track[-1:].concatenate_with(forecast_track)],
                    palette.muted,
                    1.4,
                    "dash",
                )
            )
            shapes.append(renderer.draw_markers(forecast_track, f"{name}, forecast", 0.6))
        scene.labels.append(renderer.make_end_label(observed_track, name, palette.foreground, 13.0))
        obstacles.append(observed_track[-1:])
    aids = map_data.aids if "aids" in layers else ()
    shapes += [
        renderer.draw_line(aid.members, aid.colour, 0.7, opacity=0.4, name=aid.name)
        for aid in aids
        if aid.members
    ]
    for aid in aids:
        shapes += renderer.draw_secondary_track(
            aid.track, aid.colour, aid.name, aid.dash, legend=aid.name
        )
        scene.labels.append(renderer.make_end_label(aid.track, aid.name, aid.colour))
    obstacles += [aid.track for aid in aids if len(aids) <= MAX_OBSTACLE_AIDS]
    for index, older in enumerate(map_data.earlier_forecasts if "earlier" in layers else ()):
        colour, legend = (
            composite_colour(palette.accent, 0.8 - 0.2 * index, palette.sea),
            "" if index else "Earlier cycles",
        )
        shapes += renderer.draw_secondary_track(
            older.best, colour, f"From {phrases.format_time(older.cycle)}", "dash", legend=legend
        )
    for official, colour in zip(
        map_data.official if "official" in layers else (), cycle(OFFICIAL_COLOURS)
    ):
        shapes += renderer.draw_secondary_track(
            official, colour, official.model, width=2.2, legend=f"{official.model}, official"
        )
        obstacles.append(official)
    if "raw" in layers and (raw := forecast.tracks.get("raw")):
        shapes += renderer.draw_secondary_track(
            raw, palette.raw, f"{raw.model}, raw", "dash", 1.8, "Raw track"
        )
    if "observed" in layers:
        observed_track = forecast.storm.track
        shapes += [
            renderer.draw_line([observed_track], palette.muted, 1.6, legend="Observed"),
            renderer.draw_markers(observed_track, "Observed", 0.6),
        ]
        obstacles.append(observed_track)
    if truth := map_data.truth:
        shapes.append(renderer.draw_line([truth], palette.foreground, 1.5, "dot", "What happened"))
        shapes.append(renderer.draw_markers(truth, "What happened", 0.7, "diamond"))
        obstacles.append(truth)
    scene.label_obstacles += [(track.lat, renderer.unwrap_track_lon(track)) for track in obstacles]
