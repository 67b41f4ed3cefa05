"""Time series of one storm: forecast intensity with its bands, guidance, and errors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from engine.core.storm import Storm
from engine.core.track import Track
from engine.evaluation.errors import compute_case_errors
from engine.evaluation.scores import select_homogeneous_sample
from engine.geography.land import is_land
from engine.plotting.backends.plotly_map import Figure
from engine.plotting.charts import Trace, build_panel_figure, make_band_trace, make_line_trace
from engine.plotting.map_data import TrackLine
from engine.plotting.style import AID_COLOURS, OFFICIAL_COLOURS, Palette, escape_html, to_rgba_css
from engine.products.formatting.units import Units

if TYPE_CHECKING:
    from engine.hazards.hazards import Hazards

HISTORY_WINDOW = np.timedelta64(48, "h")
DAY_MS = 86_400_000
_DATE_AXIS = {
    "tickformat": "%a %-d",
    "hoverformat": "%a %-d %b %HZ",
    "tickangle": 0,
}


def _build_land_spans(track: Track, x_attribute: str, palette: Palette) -> list[dict]:
    """Return a rectangle for each period over land. `x_attribute` is "time" or "lead_h"."""
    hourly = track.resample_every(1)
    edges = np.flatnonzero(np.diff(is_land(hourly.lat, hourly.lon), prepend=False, append=False))
    bounds = (
        getattr(hourly, x_attribute)[np.minimum(edges, len(hourly) - 1)]
        .astype(str if x_attribute == "time" else float)
        .tolist()
    )
    style = {
        "type": "rect",
        "fillcolor": to_rgba_css(palette.raw, 0.16),
        "line": {"width": 0},
        "name": "Over land",
    }
    return [style | {"x0": start, "x1": end} for start, end in zip(bounds[::2], bounds[1::2])]


def _build_land_legend(spans: list[dict], palette: Palette) -> list[Trace]:
    square = {"symbol": "square", "size": 12, "color": to_rgba_css(palette.raw, 0.3)}
    return (
        [
            make_line_trace([None], [None], "Over land", palette.raw)
            | {"mode": "markers", "marker": square}
        ]
        if spans
        else []
    )


def build_intensity_figure(
    hazards: Hazards,
    truth: Track | None,
    palette: Palette,
    units: Units,
    official: Sequence[Track] = (),
    aids: Sequence[TrackLine] = (),
) -> Figure:
    """Plot observed, raw, official and forecast wind and pressure, with the forecast's bands."""
    forecast, track, spread = hazards.forecast, hazards.track, hazards.track.required_spread
    observed_track = forecast.storm.track.to_one_minute_wind()
    others = [
        (item.to_one_minute_wind(), item.model, colour)
        for item, colour in zip(official, OFFICIAL_COLOURS)
    ]
    others += [(aid.track, aid.name, aid.colour) for aid in aids]
    if raw := forecast.tracks.get("raw"):
        others.append((raw.to_one_minute_wind(), "Raw", palette.raw))
    observed_track = observed_track[observed_track.time >= observed_track.time[-1] - HISTORY_WINDOW]
    land_spans, traces_by_title = _build_land_spans(track, "time", palette), {}
    for title, get_values, get_quantile in (
        (
            f"Wind, {units.wind_unit}",
            units.convert_track_winds,
            lambda level: units.convert_wind(spread.wind_at(level)),
        ),
        ("Pressure, hPa", lambda item: item.pressure_hpa, spread.pressure_at),
    ):
        traces = [
            make_band_trace(
                track.time, get_quantile(0.1), get_quantile(0.9), palette.accent, "10–90%"
            ),
            make_band_trace(track.time, get_quantile(0.25), get_quantile(0.75), palette.accent),
            *(
                make_line_trace(item.time, get_values(item), label, colour, 1.6, "dash", meta=label)
                for item, label, colour in others
                if np.isfinite(get_values(item)).any()
            ),
            make_line_trace(
                observed_track.time, get_values(observed_track), "Observed", palette.foreground
            ),
            make_line_trace(track.time, get_values(track), "Forecast", palette.accent, 2.6),
        ]
        if truth:
            traces.append(
                make_line_trace(
                    truth.time,
                    get_values(truth),
                    "What happened",
                    palette.foreground,
                    1.6,
                    "dot",
                )
            )
        traces_by_title[title] = traces + _build_land_legend(land_spans, palette)
    return _build_time_panels(
        traces_by_title, palette, observed_track.start, forecast.cycle, track.stop, land_spans
    )


def build_guidance_figure(
    track_lines: Sequence[TrackLine],
    storm: Storm,
    cycle: pd.Timestamp,
    truth: Track | None,
    palette: Palette,
    units: Units,
) -> Figure:
    """Plot the wind of each of `track_lines`, with its members. `storm` is as known at `cycle`."""
    observed_track = storm.track[storm.track.time >= storm.track.time[-1] - HISTORY_WINDOW]
    traces = [
        _make_plume_trace(track_line, units) for track_line in track_lines if track_line.members
    ]
    for name, colour, dash, track, _ in track_lines:
        has_wind = np.isfinite(track.wind_ms)
        if (track.lead_h[has_wind] > 0).any():
            width = 3.2 if colour == palette.foreground else 1.8
            hover = f"{escape_html(name)}<br>%{{x}}: %{{y:.0f}} {units.wind_unit}<extra></extra>"
            winds = units.convert_track_winds(track)[has_wind]
            traces.append(
                make_line_trace(
                    track.time[has_wind],
                    winds,
                    name,
                    colour,
                    width,
                    dash,
                    meta=name,
                    hovertemplate=hover,
                )
            )
    traces.append(
        make_line_trace(
            observed_track.time,
            units.convert_track_winds(observed_track),
            "Observed",
            palette.muted,
            2.4,
        )
    )
    if truth:
        traces.append(
            make_line_trace(
                truth.time,
                units.convert_track_winds(truth),
                "What happened",
                palette.foreground,
                2,
                "dot",
            )
        )
    end = max([cycle, *(track_line.track.stop for track_line in track_lines)])
    figure = _build_time_panels(
        {f"Wind, {units.wind_unit}": traces}, palette, observed_track.start, cycle, end
    )
    figure["layout"]["hovermode"] = "closest"
    return figure


def _make_plume_trace(track_line: TrackLine, units: Units) -> Trace:
    """Return the members' winds as one NaN-separated trace."""
    times = np.concatenate([np.r_[member.time, member.time[-1]] for member in track_line.members])
    winds = np.concatenate(
        [np.r_[units.convert_track_winds(member), np.nan] for member in track_line.members]
    )
    return make_line_trace(
        times,
        winds,
        track_line.name,
        to_rgba_css(track_line.colour, 0.3),
        0.8,
        meta=track_line.name,
        showlegend=False,
        hoverinfo="skip",
        hovertemplate=None,
    )


def _build_time_panels(
    traces_by_title: dict[str, list[Trace]],
    palette: Palette,
    start: pd.Timestamp,
    cycle: pd.Timestamp,
    end: pd.Timestamp,
    shapes: Sequence[dict] = (),
) -> Figure:
    """Return panels on a date axis from `start` to `end`, with a vertical line at `cycle`."""
    cycle_line = {
        "type": "line",
        "x0": str(cycle),
        "x1": str(cycle),
        "line": {"color": palette.coast, "width": 1},
    }
    tick_days = 2 if end - cycle > pd.Timedelta(days=3) else 1
    x_axis = {
        "type": "date",
        "range": [str(start), str(end + pd.Timedelta(hours=3))],
        "dtick": tick_days * DAY_MS,
    }
    return build_panel_figure(
        traces_by_title, palette, x_axis=_DATE_AXIS | x_axis, shapes=[*shapes, cycle_line]
    )


def build_error_figure(
    tracks: Sequence[Track], storm: Storm, palette: Palette, units: Units
) -> tuple[Figure, pd.DataFrame] | None:
    """Return error panels as in the paper's figures 4 to 7, and the table of those errors.

    Only the leads that all `tracks` share are used; with none, return None. The first track's mean
    errors are drawn as dashed lines.
    """
    errors = compute_case_errors([(track, storm) for track in tracks], any_status=True)
    errors = select_homogeneous_sample(errors[errors.lead_h > 0])
    truth = storm.track.to_one_minute_wind().interpolate_to(
        pd.date_range(tracks[0].base_time, max(track.stop for track in tracks), freq="6h")
    )
    if errors.empty or truth is None:
        return None
    truth = replace(truth, cycle=tracks[0].base_time)
    land_spans = _build_land_spans(truth, "lead_h", palette)
    error_traces: dict[str, list[Trace]] = {
        f"Track error, {units.distance_unit}": [],
        f"Wind error, {units.wind_unit}": [],
    }
    wind_traces = [
        make_line_trace(
            truth.lead_h, units.convert_wind(truth.wind_ms), "Observed", palette.foreground, 2.6
        ),
        *_build_land_legend(land_spans, palette),
    ]
    for index, track in reversed(list(enumerate(tracks))):
        rows, colour, width = (
            errors[errors.model == track.label],
            AID_COLOURS[(index - 1) % len(AID_COLOURS)] if index else palette.accent,
            1.6 if index else 2.6,
        )
        for traces, values in zip(
            error_traces.values(),
            (units.convert_distance(rows.track_km), units.convert_wind(rows.wind_ms.abs())),
        ):
            traces.append(
                make_line_trace(rows.lead_h, values, track.label, colour, width, markers=not index)
            )
            if not index and values.notna().any():
                traces.append(
                    make_line_trace(
                        [0, rows.lead_h.max()], [values.mean()] * 2, "Its mean", colour, 1.2, "dash"
                    )
                )
        wind_traces.append(
            make_line_trace(
                track.lead_h, units.convert_track_winds(track), track.label, colour, width
            )
        )
    traces_by_title = error_traces | {f"Observed and forecast wind, {units.wind_unit}": wind_traces}
    return build_panel_figure(
        traces_by_title,
        palette,
        3,
        {"dtick": 24, "ticksuffix": " h", "rangemode": "tozero"},
        {"rangemode": "tozero"},
        land_spans,
    ), errors
