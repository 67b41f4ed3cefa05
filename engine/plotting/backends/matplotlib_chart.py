"""Matplotlib rendering of the plotly figures that `charts.build_panel_figure` returns."""

import html
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator

from engine.plotting.backends.matplotlib_map import DASHES
from engine.plotting.backends.plotly_map import Figure as Chart

PANEL_IN = (4.4, 3.2)
MIN_WIDTH_IN = 7.5
POINTS_PER_PIXEL = 0.75


def render_chart(chart: Chart) -> Figure:
    """Return a matplotlib figure with `chart`'s panels, lines, bands and legend."""
    layout = chart["layout"]
    suffixes = [name.removeprefix("xaxis") for name in layout if name.startswith("xaxis")]
    columns = len({layout[f"xaxis{suffix}"]["domain"][0] for suffix in suffixes})
    rows = -(-len(suffixes) // columns)
    size_in = max(PANEL_IN[0] * columns, MIN_WIDTH_IN), PANEL_IN[1] * rows + 0.6
    figure = Figure(size_in, layout="constrained")
    legend_artists: dict[str, Any] = {}
    for index, (suffix, heading) in enumerate(zip(suffixes, layout["annotations"])):
        axes, x_axis = figure.add_subplot(rows, columns, index + 1), layout[f"xaxis{suffix}"]
        convert_x = pd.DatetimeIndex if x_axis.get("type") == "date" else _to_float_array
        for shape in (item for item in layout["shapes"] if item["xref"] == f"x{suffix}"):
            colour = _parse_colour(shape.get("fillcolor") or shape["line"]["color"])
            axes.axvspan(
                *convert_x([shape["x0"], shape["x1"]]),
                color=colour,
                linewidth=shape["line"]["width"],
            )
        for trace in (item for item in chart["data"] if item["xaxis"] == f"x{suffix}"):
            artist = _draw_trace(axes, trace, convert_x(trace["x"]), _to_float_array(trace["y"]))
            legend_artists |= {html.unescape(trace["name"]): artist} if trace["showlegend"] else {}
        _format_axes(axes, html.unescape(heading["text"]), x_axis, layout[f"yaxis{suffix}"])
    if legend_artists:
        legend = figure.legend(
            list(legend_artists.values()),
            list(legend_artists),
            loc="outside lower center",
            ncols=min(len(legend_artists), 2 * columns + 3),
            frameon=False,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


def _to_float_array(values: list) -> np.ndarray:
    return np.array(values, float)


def _parse_colour(colour: str) -> Any:
    """Convert plotly's "rgba(r,g,b,a)" or "#rrggbb" to a matplotlib colour."""
    return (
        colour
        if colour[0] == "#"
        else tuple(_to_float_array(colour[5:-1].split(",")) / [255, 255, 255, 1])
    )


def _draw_trace(axes: Any, trace: dict[str, Any], x: Any, y: np.ndarray) -> Any:
    if trace.get("fill"):
        return (
            axes.fill(x, y, color=_parse_colour(trace["fillcolor"]), linewidth=0)[0]
            if len(y)
            else None
        )
    if trace["mode"] == "markers":
        return axes.plot([], [], "s", color=_parse_colour(trace["marker"]["color"]), markersize=9)[
            0
        ]
    line = trace["line"]
    return axes.plot(
        x,
        y,
        color=_parse_colour(line["color"]),
        linewidth=POINTS_PER_PIXEL * line["width"],
        linestyle=DASHES[line["dash"]],
        marker="o" if "markers" in trace["mode"] else "",
        markersize=3,
    )[0]


def _format_axes(axes: Any, title: str, x_axis: dict[str, Any], y_axis: dict[str, Any]) -> None:
    axes.set_title(title, loc="left", size=11, weight="bold", parse_math=False)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    if x_axis.get("type") == "date":
        axes.xaxis.set_major_locator(locator := AutoDateLocator())
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        axes.set_xlim(*pd.DatetimeIndex(x_axis["range"]))
    else:
        axes.xaxis.set_major_locator(MultipleLocator(x_axis["dtick"]))
        axes.set(xlabel="Lead, h", xlim=(0, None))
    if y_axis.get("rangemode") == "tozero":
        axes.set_ylim(min(axes.dataLim.ymin * 1.1, 0), max(axes.get_ylim()[1], 0))
