"""Traces and panel layouts that all line charts share, in plotly's schema."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.plotting.backends.plotly_map import Figure, make_figure
from engine.plotting.style import Palette, escape_html, to_rgba_css

type Trace = dict[str, Any]


def _to_json_list(values: Any) -> list:
    values = np.asarray(values)
    if values.dtype.kind == "f":
        return [None if np.isnan(value) else value for value in values.round(3).tolist()]
    return values.astype(str).tolist() if values.dtype.kind == "M" else values.tolist()


def make_line_trace(
    x: Any,
    y: Any,
    name: str,
    colour: str,
    width: float = 2,
    dash: str = "solid",
    markers: bool = False,
    precise: bool = False,
    **overrides: Any,
) -> Trace:
    """Return a line trace. `precise` shows decimals on hover; `overrides` are plotly keys."""
    return {
        **{
            "type": "scatter",
            "x": _to_json_list(x),
            "y": _to_json_list(y),
            "name": escape_html(name),
            "legendgroup": escape_html(name),
        },
        "mode": "lines+markers" if markers or len(x) == 1 else "lines",
        "line": {"color": colour, "width": width, "dash": dash},
        "marker": {"size": 5},
        "hovertemplate": "%{y:.3~f}" if precise else "%{y:.0f}",
    } | overrides


def make_band_trace(
    x: Any, low: Any, high: Any, colour: str, name: str = "", opacity: float = 0.16
) -> Trace:
    """Return a trace that fills the area between `low` and `high`."""
    is_finite = np.isfinite(np.asarray(low, float) + np.asarray(high, float))
    x, low, high = (np.asarray(values)[is_finite] for values in (x, low, high))
    edge = make_line_trace(
        np.r_[x, x[::-1]], np.r_[low, high[::-1]], name, colour, 0, showlegend=bool(name)
    )
    return edge | {
        "mode": "lines",
        "fill": "toself",
        "fillcolor": to_rgba_css(colour, opacity),
        "hoverinfo": "skip",
        "hovertemplate": None,
    }


def _compute_domain(index: int, count: int, gap: float) -> list[float]:
    size = (1 - gap * (count - 1)) / count
    return [index * (size + gap), min(index * (size + gap) + size, 1)]


def build_panel_figure(
    traces_by_title: dict[str, list[Trace]],
    palette: Palette,
    columns: int = 1,
    x_axis: dict | None = None,
    y_axis: dict | None = None,
    shapes: Sequence[dict] = (),
) -> Figure:
    """Return a grid of panels with one shared legend.

    Each of `shapes` is drawn on every panel, at full height between its `x0` and `x1`.
    """
    rows, data, legend_names = -(-len(traces_by_title) // columns), [], set()
    layout: dict[str, Any] = {
        "annotations": [],
        "shapes": [],
        "hovermode": "x unified",
        "dragmode": False,
    }
    axis = {
        "gridcolor": to_rgba_css(palette.coast, 0.22),
        "zerolinecolor": palette.coast,
        "fixedrange": True,
        "automargin": True,
    }
    for index, (title, traces) in enumerate(traces_by_title.items()):
        (row, column), suffix = divmod(index, columns), str(index + 1) if index else ""
        x_domain, y_domain = (
            _compute_domain(column, columns, 0.045),
            _compute_domain(rows - 1 - row, rows, 0.3 / rows),
        )
        layout[f"xaxis{suffix}"] = (
            axis | {"domain": x_domain, "anchor": f"y{suffix}"} | (x_axis or {})
        )
        layout[f"yaxis{suffix}"] = (
            axis | {"domain": y_domain, "anchor": f"x{suffix}"} | (y_axis or {})
        )
        heading = {
            "text": escape_html(title),
            "xref": f"x{suffix} domain",
            "yref": f"y{suffix} domain",
            "x": 0,
            "y": 1,
            "showarrow": False,
        }
        layout["annotations"].append(
            heading
            | {
                "xanchor": "left",
                "yanchor": "bottom",
                "font": {"color": palette.foreground, "size": 13.5, "weight": 600},
            }
        )
        layout["shapes"] += [
            {"xref": f"x{suffix}", "yref": f"y{suffix} domain", "y0": 0, "y1": 1, "layer": "below"}
            | shape
            for shape in shapes
        ]
        for trace in traces:
            in_legend = trace.get("showlegend", True) and trace["name"] not in legend_names
            legend_names |= {trace["name"]} if in_legend else set()
            data.append(
                trace | {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}", "showlegend": in_legend}
            )
    layout["legend"] = {
        "orientation": "h",
        "yref": "container",
        "y": 0,
        "yanchor": "bottom",
        "x": 0,
        "itemwidth": 30,
        "tracegroupgap": 0,
    }
    return make_figure(
        data, layout | {"margin": {"l": 36, "r": 8, "t": 24, "b": 30}, "showlegend": True}, palette
    )
