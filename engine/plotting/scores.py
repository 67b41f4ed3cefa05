"""Verification charts, each from a table of `Verification` that is grouped by lead."""

import pandas as pd

from engine.core.basins import BASINS
from engine.core.forecast import FULL_LENGTH_H
from engine.plotting.backends.plotly_map import Figure
from engine.plotting.charts import Trace, build_panel_figure, make_band_trace, make_line_trace
from engine.plotting.style import AID_COLOURS, SERIES_COLOURS, Palette
from engine.products.formatting.score_tables import convert_column
from engine.products.formatting.units import Units

MIN_LEAD_CASE_FRACTION = 0.02  # leads with fewer cases, relative to the largest, would be noise
NOMINAL_COVERAGE_PCT = {"cone_coverage": 200 / 3, "band_coverage": 80.0}
_LEAD_AXIS = {"dtick": 24, "ticksuffix": " h", "rangemode": "tozero"}
_ZERO_BASED_AXIS = {"rangemode": "tozero"}
_COLOURS = (*SERIES_COLOURS, *AID_COLOURS)


def _filter_leads(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of forecast leads with enough cases to plot, or else all rows."""
    case_counts = table.groupby("lead_h").n.transform("sum")
    filtered = table[
        table.lead_h.between(1, FULL_LENGTH_H)
        & (case_counts >= MIN_LEAD_CASE_FRACTION * case_counts.max())
    ]
    return table if filtered.empty else filtered


def _build_model_traces(
    table: pd.DataFrame,
    column: str,
    units: Units,
    interval: str = "",
    models: pd.Series | None = None,
) -> list[Trace]:
    """Return a line of `column` for each model.

    `interval` is a template for the names of the confidence bounds, as "track_{}_km".
    """
    traces, names = [], sorted(set(table.model if models is None else models))
    for model, rows in table.dropna(subset=column).groupby("model"):
        colour = _COLOURS[names.index(model) % len(_COLOURS)]
        if interval:
            low, high = (
                convert_column(rows[interval.format(end)], units) for end in ("low", "high")
            )
            traces.append(make_band_trace(rows.lead_h, low, high, colour, opacity=0.13))
        values = convert_column(rows[column], units) * (
            100 if column in NOMINAL_COVERAGE_PCT else 1
        )
        traces.append(
            make_line_trace(
                rows.lead_h, values, str(model), colour, markers=True, precise=True, meta=model
            )
        )
    return traces


def _format_sample_size(table: pd.DataFrame, count_column: str) -> str:
    counts = table.groupby("lead_h")[count_column].max()
    if counts.iloc[-1] < counts.max():
        return f"n {counts.max()}, falling to {counts.iloc[-1]}"
    return f"n {counts.max()}"


def build_score_figure(table: pd.DataFrame, palette: Palette, units: Units) -> Figure:
    """Plot mean errors or paired differences, with 95% intervals and sample sizes."""
    table = _filter_leads(table)
    if "against" in table:
        models, metric = pd.concat([table.model, table.against]), f"less {table.against.iloc[0]}'s"
        track_column, wind_column = "track_difference_km", "wind_difference_ms"
    else:
        models, metric = table.model, "error"
        track_column, wind_column = "track_km", "wind_mae_ms"
    track_title = f"Track {metric}, {units.distance_unit} ({_format_sample_size(table, 'n')})"
    wind_title = f"Wind {metric}, {units.wind_unit} ({_format_sample_size(table, 'n_wind')})"
    traces_by_title = {
        track_title: _build_model_traces(table, track_column, units, "track_{}_km", models),
        wind_title: _build_model_traces(table, wind_column, units, "wind_{}_ms", models),
    }
    return build_panel_figure(traces_by_title, palette, 2, _LEAD_AXIS, _ZERO_BASED_AXIS)


def build_basin_figure(table: pd.DataFrame, palette: Palette, units: Units, wind: bool) -> Figure:
    """Plot a panel for each basin from scores by basin and lead, as in the paper's figure 3."""
    column, interval, count_column, unit = (
        ("wind_mae_ms", "wind_{}_ms", "n_wind", units.wind_unit)
        if wind
        else ("track_km", "track_{}_km", "n", units.distance_unit)
    )
    traces_by_title = {
        f"{BASINS[str(basin)]}, {unit} ({_format_sample_size(rows, count_column)})": (
            _build_model_traces(rows, column, units, interval, table.model)
        )
        for basin, rows in _filter_leads(table).groupby("basin")
    }
    return build_panel_figure(
        traces_by_title, palette, min(len(traces_by_title), 3), _LEAD_AXIS, _ZERO_BASED_AXIS
    )


def build_metric_figure(
    table: pd.DataFrame, titles: dict[str, str], palette: Palette, units: Units
) -> Figure:
    """Plot a panel for each column that is a key of `titles`."""
    table = _filter_leads(table)
    traces_by_title = {
        title: _build_model_traces(table, name, units) for name, title in titles.items()
    }
    for name in NOMINAL_COVERAGE_PCT.keys() & titles.keys():
        lead_range = [0, table.lead_h.max()]
        traces_by_title[titles[name]].append(
            make_line_trace(
                lead_range, [NOMINAL_COVERAGE_PCT[name]] * 2, "Promised", palette.muted, 1.2, "dash"
            )
        )
    return build_panel_figure(
        traces_by_title, palette, len(traces_by_title), _LEAD_AXIS, _ZERO_BASED_AXIS
    )
