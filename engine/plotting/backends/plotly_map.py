"""Rendering of a scene as a plotly figure.

It uses Cartesian axes in Mercator coordinates, which work offline and across 180°, unlike plotly's
geo maps.
"""

import base64
from typing import Any

import numpy as np

from engine.core.geodesy import wrap_lon
from engine.plotting.backends import plotly_animation
from engine.plotting.labels import SIDES, Callout, build_town_shapes, place_labels
from engine.plotting.scene import Scene, Shape, compute_graticule, from_mercator_y, to_mercator_y
from engine.plotting.style import (
    FONT,
    WARNING_BACKGROUND,
    WARNING_FOREGROUND,
    Palette,
    escape_html,
    to_rgba_css,
)

# A figure in plotly's schema. Graph objects would take longer to validate than this takes to build.
type Figure = dict[str, Any]
_CONFIG = {
    "doubleClick": "autosize",
    "scrollZoom": True,
    "displaylogo": False,
    "showSendToCloud": False,
    "modeBarButtons": [["zoomIn2d", "zoomOut2d", "autoScale2d"]],
}
SATELLITE_OPACITY = 0.7
TICK_LABEL_MARGIN_PX = (28, 16)  # left and bottom, to keep tick labels clear of town names
# Labels are placed for each of these map widths, and the browser selects the nearest that fits.
LABEL_BREAKPOINTS_PX = (480, 640, 800, 1000, 1350, 2000, 3200, 5200)


def make_figure(data: list[dict], layout: dict, palette: Palette, **overrides: Any) -> Figure:
    """Return a figure of `data` and `layout`, themed with `palette`."""
    theme = {
        "paper_bgcolor": palette.background,
        "plot_bgcolor": palette.background,
        "font": {"family": FONT, "color": palette.muted, "size": 12.5},
        "hoverlabel": {
            "bgcolor": palette.background,
            "bordercolor": palette.coast,
            "font": {"color": palette.foreground, "size": 13},
        },
        "modebar": {
            "bgcolor": "rgba(0,0,0,0)",
            "color": palette.muted,
            "activecolor": palette.foreground,
        },
    }
    return {"data": data, "layout": theme | layout, "config": {"displayModeBar": False}} | overrides


def encode_array(values: np.ndarray) -> dict[str, str] | list:
    """Encode `values` as a base64 float32 typed array, which plotly.js parses fastest."""
    data = np.ascontiguousarray(values, dtype="<f4")
    return {"dtype": "f4", "bdata": base64.b64encode(data.tobytes()).decode()} if data.size else []


def _to_trace(shape: Shape) -> dict[str, Any]:
    trace: dict[str, Any] = {
        "type": "scatter",
        "x": encode_array(shape.lon),
        "y": encode_array(to_mercator_y(shape.lat)),
        "hoverinfo": "skip",
    }
    trace |= {"name": escape_html(shape.legend), "showlegend": False, "mode": "lines"}
    trace |= {"meta": shape.name} if shape.name else {}
    size, text = shape.size, [escape_html(text).replace("\n", "<br>") for text in shape.text]
    if shape.kind == "area":
        line = {"color": shape.edge or "rgba(0,0,0,0)", "width": size}
        return trace | {
            "fill": "toself",
            "fillcolor": to_rgba_css(str(shape.colour), shape.opacity),
            "line": line,
        }
    if shape.kind == "line":
        return trace | {
            "line": {
                "color": to_rgba_css(str(shape.colour), shape.opacity),
                "width": size,
                "dash": shape.dash,
            }
        }
    if shape.kind == "text":
        font = {"color": to_rgba_css(str(shape.colour), shape.opacity), "size": size} | (
            {"weight": 600} if shape.edge else {}
        )
        trace |= {"mode": "markers+text", "marker": {"size": 10 if shape.edge else 3, "opacity": 0}}
        return trace | {
            "text": text,
            "textposition": shape.sides or "top center",
            "textfont": font,
        }
    outline = (
        {"color": shape.edge, "width": 1.0}
        if shape.edge
        else {"width": 2 * (shape.symbol == "circle-open")}
    )
    marker = {
        "color": shape.colour,
        "size": size,
        "opacity": shape.opacity,
        "symbol": shape.symbol,
        "line": outline,
    }
    trace |= {"mode": "markers", "marker": marker}
    return trace | (
        {"hovertext": text, "hoverinfo": "text", "customdata": shape.links} if text else {}
    )


def parse_clicked_place(point: dict[str, Any]) -> str:
    """Return the link of the clicked marker, or else the clicked position as "LAT,LON"."""
    link = point.get("link")
    return link if isinstance(link, str) else "{:.2f},{:.2f}".format(*parse_clicked_point(point))


def _make_axis_range(low: float, high: float) -> dict[str, Any]:
    """Return axis options that refit the range from `low` to `high` at every resize.

    A fixed `range` would only ever widen while the page's layout changes.
    """
    return {"autorange": True, "autorangeoptions": {"minallowed": low, "maxallowed": high}}


def _build_axes_layout(scene: Scene) -> dict[str, Any]:
    window, palette = scene.window, scene.palette
    lons, lon_labels, lats, lat_labels = compute_graticule(window)
    common = {
        "gridcolor": palette.grid,
        "zeroline": False,
        "ticklabelposition": "outside" if scene.show_towns else "inside",
        "ticks": "",
        "automargin": False,
    }
    common |= {"tickfont": {"size": 10.5, "color": to_rgba_css(palette.muted, 0.85)}}
    return {
        "xaxis": common
        | _make_axis_range(window.west, window.east)
        | {"tickvals": lons.tolist(), "ticktext": lon_labels},
        "yaxis": common
        | {
            **_make_axis_range(window.bottom, window.top),
            "tickvals": to_mercator_y(lats).tolist(),
            "ticktext": lat_labels,
            "scaleanchor": "x",
        },
    }


def _to_annotation(callout: Callout) -> dict[str, Any]:
    """Return `callout` as an annotation, without the defaults of the layout's template."""
    label = callout.label
    return {
        **{"x": round(float(label.lon), 3), "y": round(float(to_mercator_y(label.lat)), 3)},
        **{
            "ax": callout.right,
            "ay": -callout.up,
            "text": escape_html(label.text),
            "name": label.name,
        },
        "font": {"color": label.colour, "size": label.size},
    }


def _build_banner_annotations(scene: Scene) -> list[dict[str, Any]]:
    position = {"xref": "paper", "yref": "paper", "x": 0.5, "y": 0.985, "yanchor": "top"}
    style = {
        "font": {"color": WARNING_FOREGROUND, "size": 13, "weight": 700},
        "bgcolor": WARNING_BACKGROUND,
    }
    banner = (
        position | style | {"text": escape_html(scene.banner), "showarrow": False, "borderpad": 4}
    )
    return [banner] if scene.banner else []


def _build_labels_by_scale(scene: Scene) -> dict[str, Any]:
    """Return, for `assets/chart.js`, all labelled towns and the placement at each breakpoint."""
    scales = [width_px / scene.window.width for width_px in LABEL_BREAKPOINTS_PX]
    placements = [place_labels(scene, px_per_deg) for px_per_deg in scales]
    all_towns = {row: side for placement in placements for row, side in placement.towns.items()}
    (dots, names), town_indices = (
        build_town_shapes(scene, all_towns),
        {row: position for position, row in enumerate(all_towns)},
    )
    return {
        "towns": {
            **{"x": dots.lon.round(3).tolist(), "y": to_mercator_y(dots.lat).round(3).tolist()},
            **{"name": list(map(escape_html, names.text)), "title": dots.links},
        },
        "sides": list(SIDES),
        "scales": [
            {
                "pixelsPerDegree": px_per_deg,
                "towns": [town_indices[row] for row in placement.towns],
                "sides": [list(SIDES).index(side) for side in placement.towns.values()],
                "annotations": [_to_annotation(callout) for callout in placement.callouts]
                + _build_banner_annotations(scene),
            }
            for px_per_deg, placement in zip(scales, placements)
        ],
    }


def _build_infrared_images(scene: Scene) -> list[dict[str, Any]]:
    return [
        {"source": f"data:image/png;base64,{base64.b64encode(tile.png).decode()}"}
        | {"xref": "x", "yref": "y", "x": tile.west, "y": tile.top}
        | {"sizex": tile.east - tile.west, "sizey": tile.top - tile.bottom, "sizing": "stretch"}
        | {"layer": "below", "opacity": SATELLITE_OPACITY}
        for tile in (scene.infrared.tiles if scene.infrared else ())
    ]


def build_map_figure(scene: Scene, view_key: str = "") -> Figure:
    """Return `scene` as a figure. The viewer's pan and zoom persist until `view_key` changes."""
    palette, (shapes, frame_trace_indices) = scene.palette, scene.stack_shapes(scene.initial_frame)
    is_animated = len(scene.frames) > 1
    left, bottom = TICK_LABEL_MARGIN_PX if scene.show_towns else (0, 0)
    callout = {"arrowhead": 0, "arrowwidth": 1, "arrowcolor": palette.muted, "standoff": 3}
    callout |= {"borderpad": 1, "borderwidth": 0, "bgcolor": to_rgba_css(palette.background, 0.86)}
    layout = _build_axes_layout(scene) | (
        plotly_animation.build_animation_layout(scene) if is_animated else {}
    )
    layout |= {
        "plot_bgcolor": palette.sea,
        "showlegend": False,
        "images": _build_infrared_images(scene),
    }
    layout |= {
        "annotations": _build_banner_annotations(scene),
        "template": {"layout": {"annotationdefaults": callout}},
    }
    layout |= {
        "margin": {
            "l": left,
            "r": 0,
            "t": 0,
            "b": bottom + (plotly_animation.HEIGHT_PX if is_animated else 0),
            "autoexpand": False,
        }
    }
    layout |= {
        "dragmode": "pan",
        "hovermode": "closest",
        "hoverdistance": 12,
        "uirevision": view_key,
    }
    frames = [
        {
            "name": str(index),
            "data": list(map(_to_trace, frame.shapes)),
            "traces": frame_trace_indices,
        }
        for index, frame in enumerate(scene.frames if is_animated else ())
    ]
    map_spec = make_figure(
        list(map(_to_trace, shapes)), layout, palette, frames=frames, config=_CONFIG
    )
    if scene.show_towns:
        map_spec["data"] += [
            _to_trace(shape) | {"hoverinfo": hover}
            for shape, hover in zip(build_town_shapes(scene, {}), ("text", "skip"))
        ]
        map_spec["labels"] = _build_labels_by_scale(scene)
    return map_spec


def parse_clicked_point(point: dict[str, Any]) -> tuple[float, float]:
    """Return the latitude and longitude of a `point` that `assets/chart.js` reports."""
    return float(from_mercator_y(point["y"])), float(wrap_lon(point["x"]))


def with_underlay(chart: Figure, trace: dict[str, Any]) -> Figure:
    """Return `chart` with `trace` inserted below its other traces."""
    return chart | {"data": [trace, *chart["data"]]}
