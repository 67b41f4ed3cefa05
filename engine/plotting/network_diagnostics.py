"""The outputs of the centre and intensity networks at one lead, as in the paper's figure 2."""

from typing import Any

import numpy as np

from engine.core.geodesy import compute_distance_km, format_position, unwrap_lon
from engine.core.track import Track
from engine.geography.scales import get_category_colour
from engine.models.diagnostics import NetworkDiagnostics
from engine.plotting import basemap, contours
from engine.plotting.backends.plotly_map import Figure, build_map_figure, with_underlay
from engine.plotting.scene import Scene, Shape, Symbol, Window, to_mercator_y
from engine.plotting.style import Palette, to_rgba_css
from engine.products.formatting.headline import Tile
from engine.products.formatting.units import Units

DENSITY_VIEW_DEG = 2.1


def build_stage_tiles(
    diagnostics: NetworkDiagnostics,
    final: Track | None,
    truth: Track | None,
    palette: Palette,
    units: Units,
) -> list[Tile]:
    """Return a tile for each of the four stages at one lead, and one for `truth`.

    `final` is the calibrated fix that the forecast page shows.
    """

    def format_intensity(fix: Track) -> str:
        parts = []
        if fix.wind_ms[0] > 0:
            parts.append(f"{units.convert_track_winds(fix)[0]:.0f} {units.wind_unit}")
        if fix.pressure_hpa[0] > 0:
            parts.append(f"{fix.pressure_hpa[0]:.0f} hPa")
        return ", ".join(parts) or "No low"

    def format_separation(fix: Track, other: Track) -> str:
        return units.format_distance(compute_distance_km(fix.lat, fix.lon, other.lat, other.lon)[0])

    def format_location(fix: Track) -> str:
        error_text = (
            f", {format_separation(fix, truth)} from the truth"
            if truth and fix is not truth
            else ""
        )
        return format_position(fix.lat[0], fix.lon[0]) + error_text

    raw, centred, refined = diagnostics.raw, diagnostics.centred, diagnostics.refined
    shift_text = (
        f"{format_separation(centred, raw)} from raw; steadying along the track then moves it"
        f" {format_separation(refined, centred)}"
    )
    tiles = [
        Tile("○ 1. Raw: the model's own", format_intensity(raw), format_location(raw), palette.raw),
        Tile(
            "● 2. Refined centre",
            format_position(centred.lat[0], centred.lon[0]),
            shift_text,
            palette.accent,
        ),
        Tile(
            "□ 3. Refined strength",
            format_intensity(refined),
            "that of the region which holds it",
            palette.accent,
        ),
    ]
    if final:
        detail = f"{format_location(final)}; corrected from the fix and past errors"
        tiles.append(
            Tile("4. Final, as on the desk", format_intensity(final), detail, palette.foreground)
        )
    return tiles + (
        [Tile("✖ True", format_intensity(truth), format_location(truth), palette.foreground)]
        if truth
        else []
    )


def build_diagnostic_scenes(
    diagnostics: NetworkDiagnostics, truth: Track | None, palette: Palette
) -> tuple[Scene, Scene]:
    """Return a close scene for the two densities and a wide one for the intensity regions."""
    lat, lon, scenes = diagnostics.lat, diagnostics.lon, []
    markers: list[tuple[Track, str, Symbol, str]] = [
        (diagnostics.raw, "Raw centre", "circle-open", palette.raw),
        (diagnostics.centred, "Refined centre", "circle", palette.accent),
    ]
    markers += [(truth, "True centre", "x", palette.foreground)] if truth else []
    centre = np.array([lon[len(lon) // 2], float(to_mercator_y(lat[len(lat) // 2]))])
    for half_width in (DENSITY_VIEW_DEG, np.ptp(lon) / 2):
        window = Window(
            centre[0] - half_width,
            centre[0] + half_width,
            centre[1] - half_width,
            centre[1] + half_width,
        )
        coast = basemap.build_land_shapes(
            window._replace(west=centre[0] - 6, east=centre[0] + 6), palette
        )[0]
        order = np.argsort(lat)
        isobars = contours.compute_isolines(
            lat[order], lon, diagnostics.pressure_hpa[order], np.arange(880, 1040, 4)
        )
        shapes = [
            Shape("line", coast.lat, coast.lon, palette.muted, 1.3),
            Shape("line", *isobars, palette.coast, 0.6),
        ]
        shapes += [
            Shape(
                "dots",
                fix.lat,
                unwrap_lon(fix.lon, centre[0]),
                colour,
                15.0 if "open" in symbol else 10.0,
                edge="" if "open" in symbol else palette.background,
                symbol=symbol,
                text=[name],
            )
            for fix, name, symbol, colour in markers
        ]
        scenes.append(Scene(window, palette, shapes))
    return scenes[0], scenes[1]


def _make_heatmap_trace(
    lat: np.ndarray,
    lon: np.ndarray,
    values: np.ndarray,
    colours: list,
    hover: str,
    max_value: float,
) -> dict[str, Any]:
    grid = {
        "x": lon.tolist(),
        "y": to_mercator_y(lat).tolist(),
        "z": values.astype(float).round(3).tolist(),
    }
    return grid | {
        "type": "heatmap",
        "colorscale": colours,
        "zmin": 0,
        "zmax": max_value,
        "showscale": False,
        "hovertemplate": f"{hover}<extra></extra>",
    }


def build_diagnostic_figures(
    diagnostics: NetworkDiagnostics, truth: Track | None, palette: Palette, units: Units
) -> list[Figure]:
    """Return figures of the prior, the centre density, and the winds of the intensity regions."""
    close_scene, wide_scene = build_diagnostic_scenes(diagnostics, truth, palette)
    teal = [[0, "rgba(23,134,111,0)"], [0.3, "rgba(76,181,159,0.6)"], [1, "rgba(5,110,90,0.95)"]]
    figures = [
        with_underlay(
            build_map_figure(close_scene),
            _make_heatmap_trace(
                diagnostics.lat,
                diagnostics.lon,
                100 * values,
                teal,
                "%{z:.1f}% in this cell",
                float(100 * values.max()),
            ),
        )
        for values in (diagnostics.prior, diagnostics.centre_density)
    ]
    count = len(diagnostics.region_wind_ms)
    lat, lon = (axis.reshape(count, -1).mean(axis=1) for axis in (diagnostics.lat, diagnostics.lon))
    (row, col), half_width = diagnostics.selected_region, abs(lon[1] - lon[0]) / 2
    outline = (
        lat[row] + half_width * np.array([-1, -1, 1, 1, -1]),
        lon[col] + half_width * np.array([-1, 1, 1, -1, -1]),
    )
    winds = units.convert_wind(diagnostics.region_wind_ms)
    wide_scene.shapes = [
        wide_scene.shapes[0],
        Shape("line", *outline, palette.foreground, 2.5),
        *wide_scene.shapes[2:],
    ]
    ramp = [
        [kt / 140, to_rgba_css(get_category_colour(kt), 0.7 if kt else 0.1)]
        for kt in (0, 34, 64, 83, 96, 113, 140)
    ]
    regions = _make_heatmap_trace(
        lat, lon, winds, ramp, f"%{{z:.0f}} {units.wind_unit}", units.convert_wind(72.0)
    )
    cell_labels = {
        "texttemplate": "%{z:.0f}",
        "textfont": {"color": palette.foreground, "size": 11},
    }
    return [*figures, with_underlay(build_map_figure(wide_scene), regions | cell_labels)]
