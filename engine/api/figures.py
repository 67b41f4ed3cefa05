"""The `plot_` functions: the main maps and charts as matplotlib figures."""

from collections.abc import Collection, Sequence

import pandas as pd
from matplotlib.figure import Figure

from engine.api.brief import build_map_data
from engine.config import load_settings
from engine.core.forecast import Forecast
from engine.core.storm import Storm
from engine.exceptions import EyewallError
from engine.forecasting.selection import get_truth_after
from engine.formats.files import Paths
from engine.geography.towns import Place
from engine.hazards.hazards import Hazards
from engine.plotting import scores, time_series
from engine.plotting.backends.matplotlib_chart import render_chart
from engine.plotting.backends.matplotlib_map import (
    create_map_axes,
    draw_labels,
    draw_legend,
    draw_shapes,
)
from engine.plotting.briefing import MapStyle
from engine.plotting.style import LIGHT, get_line_style
from engine.products.formatting.units import Units
from engine.views.guidance import make_track_line

MAP_SIZE_INCHES, MAP_BOX, LEGEND_BOX = (10, 8), (0.06, 0.19, 0.92, 0.79), (0.02, 0.01, 0.96, 0.14)


def plot_map(
    forecast: Forecast,
    *,
    layers: Collection[str] = MapStyle.layers,
    shading: str = "none",
    extent: Sequence[float] | None = None,
    units: str = "",
    truth: Storm | bool = False,
    places: Sequence[Place | str] = (),
    data: Paths = (),
    device: str = "auto",
) -> Figure:
    """Plot a forecast's map with its legend.

    Args:
        forecast: A calibrated forecast.
        layers: The layers to draw, as for `brief`.
        shading: The filled contours, as for `brief`.
        extent: West, east, south and north, in degrees. By default the map fits the forecast.
        units: Display units, as for `--units`: `"mph,nmi"`.
        truth: The complete storm, to draw its verifying track, or True to find it in `data`.
        places: Town names, `"LAT,LON"` strings or `Place` objects to mark.
        data: Paths from which to draw other aids, cycles and storms, and the run's fields.
        device: `"auto"`, `"cpu"`, `"cuda"`, `"cuda:1"` or `"mps"`.

    Returns:
        A matplotlib figure.

    Raises:
        EyewallError: If an option is invalid, or `data` has nothing for a requested layer.
    """
    style = MapStyle(layers, shading, extent)
    settings = load_settings()
    map_data = build_map_data(settings, forecast, style, truth, places, data, device)
    aspect = MAP_SIZE_INCHES[0] * MAP_BOX[2] / (MAP_SIZE_INCHES[1] * MAP_BOX[3])
    scene = style.build_scene(map_data, LIGHT, Units.from_spec(settings.units, units), aspect)
    figure = Figure(MAP_SIZE_INCHES)
    axes = create_map_axes(figure, scene, MAP_BOX)
    draw_shapes(axes, scene, scene.stack_shapes(0)[0])
    draw_labels(axes, scene)
    draw_legend(figure, scene, LEGEND_BOX)
    return figure


def plot_strength(forecast: Forecast, truth: Storm | None = None, units: str = "") -> Figure:
    """Plot a forecast's wind and pressure against time, with their uncertainty bands.

    Args:
        forecast: A calibrated forecast.
        truth: The complete storm, to draw its verifying intensity.
        units: Display units, as for `--units`.

    Returns:
        A matplotlib figure.

    Raises:
        EyewallError: If `forecast` is not calibrated, or `units` is invalid.
    """
    verifying_track = get_truth_after(truth, forecast.cycle) if truth else None
    return _render_with_simulation_notice(
        time_series.build_intensity_figure(
            Hazards(forecast), verifying_track, LIGHT, Units.from_spec(load_settings().units, units)
        ),
        [forecast],
    )


def plot_guidance(
    forecasts: Sequence[Forecast],
    truth: Storm | None = None,
    corrected: bool = True,
    members: bool = False,
    units: str = "",
) -> Figure:
    """Plot the wind of several forecasts of one storm against time.

    Args:
        forecasts: Forecasts of one storm, from any models and cycles.
        truth: The complete storm, to draw its verifying wind.
        corrected: Draw the calibrated tracks, not the raw ones.
        members: Draw each ensemble's members as a plume.
        units: Display units, as for `--units`.

    Returns:
        A matplotlib figure.

    Raises:
        EyewallError: If `forecasts` is empty or has several storms, or `units` is invalid.
    """
    _check_single_storm(forecasts)
    newest, cycles = (
        max(forecasts, key=lambda forecast: forecast.cycle),
        {forecast.cycle for forecast in forecasts},
    )
    track_lines = [
        make_track_line(
            forecast,
            f"{forecast.model} {forecast.cycle:%d %HZ}" if len(cycles) > 1 else forecast.model,
            *get_line_style(index),
            corrected,
            members,
        )
        for index, forecast in enumerate(forecasts)
    ]
    verifying_track = get_truth_after(truth, newest.cycle) if truth else None
    return _render_with_simulation_notice(
        time_series.build_guidance_figure(
            track_lines,
            newest.storm,
            newest.cycle,
            verifying_track,
            LIGHT,
            Units.from_spec(load_settings().units, units),
        ),
        forecasts,
    )


def plot_errors(forecasts: Forecast | Sequence[Forecast], truth: Storm, units: str = "") -> Figure:
    """Plot track and wind errors against lead, for one storm and cycle.

    Args:
        forecasts: Several forecasts to compare, or one forecast, whose stages are compared.
        truth: The complete storm.
        units: Display units, as for `--units`.

    Returns:
        A matplotlib figure.

    Raises:
        EyewallError: If `forecasts` has several storms or cycles, or `truth` has no fix at a
            forecast time.
    """
    forecast_list = [forecasts] if isinstance(forecasts, Forecast) else forecasts
    _check_single_storm(forecast_list)
    if len({forecast.cycle for forecast in forecast_list}) > 1:
        raise EyewallError("forecasts must all have one cycle; plot_scores draws means over many.")
    tracks = (
        [forecast.best for forecast in forecast_list]
        if len(forecast_list) > 1
        else [*forecast_list[0].tracks.values()][::-1]
    )
    if (
        error_chart := time_series.build_error_figure(
            tracks, truth, LIGHT, Units.from_spec(load_settings().units, units)
        )
    ) is None:
        raise EyewallError(f"The track of {truth.title} has no fix at any forecast time.")
    return _render_with_simulation_notice(error_chart[0], forecast_list)


def plot_scores(table: pd.DataFrame, units: str = "") -> Figure:
    """Plot mean errors or paired differences against lead, with 95% intervals.

    Args:
        table: A table from `score`, grouped by lead or by basin and lead; or one from
            `Verification.differences`, grouped by lead.
        units: Display units, as for `--units`. Winds are in m/s by default.

    Returns:
        A matplotlib figure.

    Raises:
        EyewallError: If `table` has any other grouping.
    """
    has_scores = len(table) > 0 and {"model", "lead_h", "n", "n_wind"} <= set(table)
    if not has_scores or {"storm", "strength"} & set(table):
        raise EyewallError("table must hold scores grouped by lead, or by basin and lead.")
    display_units = Units.from_spec("m/s", load_settings().units, units)
    if "basin" in table and "against" not in table:
        return render_chart(scores.build_basin_figure(table, LIGHT, display_units, wind=False))
    return render_chart(scores.build_score_figure(table, LIGHT, display_units))


def _check_single_storm(forecasts: Sequence[Forecast]) -> None:
    if len({forecast.storm.id for forecast in forecasts}) != 1:
        raise EyewallError("forecasts must hold one or more forecasts, all of one storm.")


def _render_with_simulation_notice(chart: dict, forecasts: Sequence[Forecast]) -> Figure:
    figure = render_chart(chart)
    if any(forecast.simulated for forecast in forecasts):
        figure.suptitle("Simulated run: a demonstration, not a forecast")
    return figure
