"""Rendering of a scene and its legend with cartopy. It uses no pyplot and downloads nothing."""

from collections.abc import Sequence
from typing import Any

import cartopy.crs as ccrs
import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FixedLocator

from engine.core.geodesy import EARTH_RADIUS_KM, wrap_lon
from engine.plotting.fonts import measure_text_pt
from engine.plotting.labels import DOT_PX, SIDES, Callout, build_town_shapes, place_labels
from engine.plotting.scene import Scene, Shape, compute_graticule, to_mercator_y
from engine.plotting.style import WARNING_BACKGROUND, WARNING_FOREGROUND

POINTS_PER_PIXEL = 0.95
FONT_SCALE = 0.85  # matplotlib's font is wider than the screen's
LEGEND_SIZES_PT = (11, 10, 9, 8, 7, 6)  # the largest that fits is used
DASHES: dict[str, Any] = {
    "solid": "-",
    "dot": ":",
    "dash": "--",
    "dashdot": "-.",
    "longdash": (0, (8, 3)),
}
_METRES_PER_DEGREE = EARTH_RADIUS_KM * 1000 * np.pi / 180
_MARKERS = {"circle": "o", "circle-open": "o", "diamond": "D", "x": "X"}
# Left, bottom, width and height, as fractions of the figure.
type Box = tuple[float, float, float, float]


def create_map_axes(figure: Figure, scene: Scene, box: Box) -> Any:
    """Add empty Mercator axes with a graticule to `figure`, at `box`."""
    window, palette = scene.window, scene.palette
    radius_m = EARTH_RADIUS_KM * 1000
    sphere = ccrs.Globe(ellipse=None, semimajor_axis=radius_m, semiminor_axis=radius_m)
    projection = ccrs.Mercator(float(wrap_lon(window.centre_lon)), -84, 84, globe=sphere)
    axes: Any = figure.add_axes(box, projection=projection, facecolor=palette.sea)
    axes.set_xlim(np.array([-0.5, 0.5]) * window.width * _METRES_PER_DEGREE)
    axes.set_ylim(np.array([window.bottom, window.top]) * _METRES_PER_DEGREE)
    axes.spines["geo"].set_edgecolor(palette.coast)
    lons, lon_labels, lats, lat_labels = compute_graticule(window)
    for axis, positions, labels in (
        (axes.xaxis, lons - window.centre_lon, lon_labels),
        (axes.yaxis, to_mercator_y(lats), lat_labels),
    ):
        axis.set_visible(True)
        axis.set_major_locator(FixedLocator((positions * _METRES_PER_DEGREE).tolist()))
        axis.set_ticklabels(labels)
    axes.tick_params(length=0, pad=3, labelsize=9, labelcolor=palette.muted)
    axes.grid(color=palette.grid, linewidth=0.7)
    axes.set_axisbelow(True)
    return axes


def draw_shapes(axes: Any, scene: Scene, shapes: Sequence[Shape]) -> list[Any]:
    """Draw `shapes` and return their artists, which share a z-order and so stack in sequence."""
    return [
        artist for shape in shapes if len(shape.lat) for artist in _draw_shape(axes, shape, scene)
    ]


def draw_labels(axes: Any, scene: Scene) -> list[Any]:
    """Draw the towns, labels and banner, placed for the size of `axes`. Return the artists."""
    width_px = axes.get_position().width * axes.figure.get_figwidth() * 72 / POINTS_PER_PIXEL
    callouts, towns = place_labels(scene, width_px / scene.window.width)
    artists = draw_shapes(axes, scene, build_town_shapes(scene, towns))
    artists += [_draw_callout(axes, callout, scene) for callout in callouts]
    if scene.banner:
        text_style = {
            "size": 14,
            "weight": "bold",
            "color": WARNING_FOREGROUND,
            "ha": "center",
            "va": "top",
        }
        box_style = {"facecolor": WARNING_BACKGROUND, "edgecolor": "none"}
        artists.append(
            axes.text(
                0.5,
                0.97,
                scene.banner,
                transform=axes.transAxes,
                bbox=box_style,
                zorder=5,
                **text_style,
            )
        )
    return artists


def _draw_callout(axes: Any, callout: Callout, scene: Scene) -> Any:
    label, palette = callout.label, scene.palette
    return axes.annotate(
        label.text,
        _project_to_metres(label.lat, label.lon, scene),
        (POINTS_PER_PIXEL * callout.right, POINTS_PER_PIXEL * callout.up),
        textcoords="offset points",
        ha="center",
        va="center",
        size=FONT_SCALE * POINTS_PER_PIXEL * label.size,
        color=label.colour,
        bbox={"facecolor": to_rgba(palette.background, 0.88), "edgecolor": "none", "pad": 1.5},
        arrowprops={
            "arrowstyle": "-",
            "color": palette.muted,
            "shrinkA": 0,
            "shrinkB": 3,
            "linewidth": 0.8,
        },
        parse_math=False,
        zorder=4,
    )


def _project_to_metres(lat: Any, lon: Any, scene: Scene) -> tuple[Any, Any]:
    return (lon - scene.window.centre_lon) * _METRES_PER_DEGREE, to_mercator_y(
        lat
    ) * _METRES_PER_DEGREE


def _draw_shape(axes: Any, shape: Shape, scene: Scene) -> list[Any]:
    (x, y), size = (
        _project_to_metres(shape.lat, shape.lon, scene),
        np.multiply(shape.size, POINTS_PER_PIXEL),
    )
    if shape.kind == "dots":
        is_hollow = shape.symbol == "circle-open"
        face, edge = ("none", shape.colour) if is_hollow else (shape.colour, shape.edge or "none")
        marker_style = {"marker": _MARKERS[shape.symbol], "linewidths": 2 if is_hollow else 0.8}
        return [
            axes.scatter(x, y, size**2, facecolors=face, edgecolors=edge, zorder=2, **marker_style)
        ]
    colour = to_rgba(str(shape.colour), shape.opacity)
    if shape.kind == "area":
        is_finite = np.isfinite(x)
        codes = np.where(np.r_[True, ~is_finite[:-1]], Path.MOVETO, Path.LINETO)
        path = Path(np.column_stack([x, y])[is_finite], codes[is_finite])
        patch = PathPatch(
            path, facecolor=colour, edgecolor=shape.edge or "none", linewidth=float(size), zorder=2
        )
        return [axes.add_artist(patch)]
    if shape.kind == "line":
        line = Line2D(
            x,
            y,
            linewidth=float(size),
            linestyle=DASHES[shape.dash],
            color=colour,
            solid_capstyle="round",
            zorder=2,
        )
        return [axes.add_artist(line)]
    halo = [withStroke(linewidth=2, foreground=to_rgba(scene.palette.background, 0.7))]
    return [
        axes.annotate(
            text,
            position,
            (DOT_PX * right, DOT_PX * up),
            textcoords="offset points",
            ha=("right", "center", "left")[right + 1],
            va=("top", "center", "bottom")[up + 1],
            size=FONT_SCALE * size,
            color=colour,
            path_effects=halo,
            parse_math=False,
            clip_on=True,
            zorder=2,
        )
        for text, position, (right, up) in zip(
            shape.text, zip(x, y), map(SIDES.__getitem__, shape.sides)
        )
    ]


def draw_legend(figure: Figure, scene: Scene, box: Box) -> None:
    """Draw the colour legends and line entries in `box`, at the largest font size that fits."""
    left, bottom, width, height = box
    figure_width_pt, figure_height_pt = 72 * figure.get_size_inches()
    groups: list[list[tuple[str, dict | None]]] = [
        [(title, None), *((label, {"color": colour, "linewidth": 9}) for label, colour in swatches)]
        for title, swatches in scene.legends.items()
    ]
    legend_shapes = (shape for shape in scene.shapes if shape.legend)
    groups.append(
        [
            (entry.legend, {"color": entry.colour, "linestyle": DASHES[entry.dash]})
            for entry in legend_shapes
        ]
    )
    for size in LEGEND_SIZES_PT:
        entries, row = [], -1
        for group in groups:
            row, x_pt = row + 1, 0.0
            for label, line_style in group:
                entry_width_pt = (
                    measure_text_pt(label, size, line_style is None)
                    + (2.9 if line_style else 0.9) * size
                )
                if x_pt and x_pt + entry_width_pt - size > width * figure_width_pt:
                    row, x_pt = row + 1, 0.0
                entries.append((label, line_style, x_pt, row))
                x_pt += entry_width_pt
        if (row + 1) * 1.6 * size <= height * figure_height_pt:
            break
    for label, line_style, x_pt, row in entries:
        x, y = (
            left + x_pt / figure_width_pt,
            bottom + height - (row + 0.5) * 1.6 * size / figure_height_pt,
        )
        if line_style:
            figure.add_artist(
                Line2D(
                    [x, x + 1.6 * size / figure_width_pt],
                    [y, y],
                    solid_capstyle="butt",
                    **line_style,
                )
            )
        x += 2 * size / figure_width_pt if line_style else 0
        weight = "normal" if line_style else "bold"
        figure.text(
            x,
            y,
            label,
            size=size,
            va="center",
            color=scene.palette.foreground,
            weight=weight,
            parse_math=False,
        )
