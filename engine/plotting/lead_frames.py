"""Per-lead map frames: the position, wind radii, density, and the run's pressure and wind."""

import numpy as np
import pandas as pd

from engine.core.fields import SURFACE_WIND, Fields, PlaneKey
from engine.core.geodesy import compute_destination, unwrap_lon, wrap_lon
from engine.core.track import Track
from engine.core.units import HOUR, KNOT_MS, WIND_THRESHOLDS_KT
from engine.hazards.outlines import compute_radii_outline
from engine.plotting import contours
from engine.plotting.map_data import MapData
from engine.plotting.scene import Frame, Outline, Scene, Shape
from engine.plotting.style import Palette
from engine.products.formatting import phrases
from engine.products.formatting.units import Units
from engine.products.symbology import RADII_COLOURS
from engine.tracking.crops import CropReader

FIELD_RADIUS_DEG = 8.0
ISOBAR_HPA = 4
FIELD_WIND_COLOURS = {20: "#b5e2d6", 34: "#6cc4b1", 50: "#2f9a84", 64: "#146b5b"}  # by kt
# Enclosed probability: index in the palette's ramp.
DENSITY_LEVELS = {0.9: 1, 0.7: 3, 0.5: 4, 0.25: 6}
DENSITY_INITIAL_LEAD_H = 72
_ANGLES = np.linspace(0, 2 * np.pi, 49)
_EMPTY_OUTLINE: Outline = np.empty(0), np.empty(0)


def add_frames(
    scene: Scene,
    map_data: MapData,
    fields: Fields | None,
    show_density: bool,
    radii_fill: float | None,
    units: Units,
    animated: bool,
) -> None:
    """Add a frame to `scene` for every 6 h or, unless `animated`, only the initial frame.

    `radii_fill` is the opacity of the wind radii; None omits them.
    """
    hazards, track, palette = map_data.hazards, map_data.hazards.track, scene.palette
    lon, steps = unwrap_lon(track.lon), np.flatnonzero(track.lead_h % 6 == 0)
    initial_h = (
        DENSITY_INITIAL_LEAD_H
        if show_density
        else (fields.times[0] - track.base_time) / HOUR
        if fields
        else 0
    )
    initial_frame = int(abs(track.lead_h[steps] - initial_h).argmin())
    for index in steps.tolist() if animated else [int(steps[initial_frame])]:
        time, shapes = pd.Timestamp(track.time[index]), []
        if show_density:
            density = hazards.density(track.lead_h[index])
            for fraction, colour_index in DENSITY_LEVELS.items():
                area = contours.compute_band_outline(
                    *density, contours.find_enclosing_level(density.values, fraction)
                )
                shapes.append(Shape("area", *area, palette.probability_colours[colour_index], 0.0))
        if fields:
            shapes += _build_field_shapes(fields, time, track.lat[index], lon[index], palette.muted)
        if radii_fill is not None:
            shapes += _build_radii_shapes(track, index, radii_fill)
        if animated:
            shapes += _build_centre_shapes(track, index, map_data.truth, palette)
        wind = units.format_wind(track.wind_ms[index])
        caption = f"+{track.lead_h[index]:g} h · {phrases.format_time(time)} · {wind}"
        scene.frames.append(Frame(caption, time, shapes))
    scene.initial_frame, frame_lead_h = (
        initial_frame if animated else 0,
        track.lead_h[steps[initial_frame]],
    )
    time_text = (
        "at the lead shown" if animated else f"at {frame_lead_h:g} h" if frame_lead_h else "now"
    )
    if radii_fill is not None:
        scene.legends[f"Winds {time_text}"] = list(
            zip(map(units.format_threshold, WIND_THRESHOLDS_KT), RADII_COLOURS)
        )
    if show_density:
        scene.legends[f"Forecast density: chance that the centre is inside, {time_text}"] = [
            (f"{fraction:.0%}", palette.probability_colours[colour_index])
            for fraction, colour_index in DENSITY_LEVELS.items()
        ]
    if fields:
        has_wind = "u10" in fields.variables
        title = f"The run's isobars every {ISOBAR_HPA} hPa"
        if has_wind:
            title += ", and its 10 m wind"
        scene.legends[title] = [
            (f"{units.convert_speed(kt * KNOT_MS):.0f} {units.wind_unit}", colour)
            for kt, colour in FIELD_WIND_COLOURS.items()
            if has_wind
        ]


def _build_radii_shapes(track: Track, index: int, opacity: float) -> list[Shape]:
    """Return an area for each wind threshold's radii at fix `index`."""
    return [
        Shape(
            "area",
            *compute_radii_outline(track, index, threshold_index),
            colour,
            1.3,
            opacity,
            edge=colour,
        )
        for threshold_index, colour in enumerate(RADII_COLOURS)
    ]


def _build_centre_shapes(
    track: Track, index: int, truth: Track | None, palette: Palette
) -> list[Shape]:
    """Return the cone's circle and the centre at fix `index`, and the verifying position."""
    lat, lon, radius_km = (
        track.lat[index],
        unwrap_lon(track.lon)[index],
        track.required_spread.cone_km[index],
    )
    ring_lat, ring_lon = compute_destination(
        lat, lon, radius_km * np.sin(_ANGLES), radius_km * np.cos(_ANGLES)
    )
    shapes = [
        Shape("line", ring_lat, lon + wrap_lon(ring_lon - lon), palette.accent, 1.2, dash="dot"),
        Shape(
            "dots", np.array([lat]), np.array([lon]), palette.foreground, 24.0, symbol="circle-open"
        ),
    ]
    if truth:
        fix = truth.interpolate_to(track.time[index])
        position: Outline = (fix.lat, unwrap_lon(fix.lon, lon)) if fix else _EMPTY_OUTLINE
        shapes.append(
            Shape("dots", *position, palette.foreground, 11.0, edge=palette.background, symbol="x")
        )
    return shapes


def _build_field_shapes(
    fields: Fields, time: pd.Timestamp, lat: float, lon: float, line_colour: str
) -> list[Shape]:
    grid, member = fields.grid, fields.members[0]
    box = grid.make_box(lat, lon, FIELD_RADIUS_DEG, FIELD_RADIUS_DEG)
    rows, cols = box.row + np.arange(box.rows), box.col + np.arange(box.cols)
    lats, lons = grid.south + rows * grid.dlat, unwrap_lon(grid.west + cols * grid.dlon, lon)
    mask = np.hypot(lats[:, None] - lat, lons - lon) <= FIELD_RADIUS_DEG
    mask &= ((rows >= 0) & (rows < grid.rows))[:, None] & (
        bool(grid.period) | ((cols >= 0) & (cols < grid.cols))
    )
    with CropReader(fields) as cropper:
        keys = (PlaneKey(name, time, member) for name in ("msl", *SURFACE_WIND))
        planes = {
            key.variable: np.where(mask, cropper.read_boxes(key, [box])[0], np.nan)
            for key in keys
            if key in fields.planes
        }
    wind_kt = (
        np.hypot(planes["u10"], planes["v10"]) / KNOT_MS
        if set(SURFACE_WIND) <= planes.keys()
        else None
    )
    areas: dict[str, Outline] = {
        colour: _EMPTY_OUTLINE
        if wind_kt is None
        else contours.compute_band_outline(lats, lons, wind_kt, kt)
        for kt, colour in FIELD_WIND_COLOURS.items()
    }
    isobars: Outline = (
        contours.compute_isolines(lats, lons, planes["msl"] / 100, np.arange(880, 1045, ISOBAR_HPA))
        if "msl" in planes
        else _EMPTY_OUTLINE
    )
    return [
        *(Shape("area", *area, colour, 0.0) for colour, area in areas.items()),
        Shape("line", *isobars, line_colour, 0.8),
    ]
