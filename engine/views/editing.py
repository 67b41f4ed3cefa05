"""The published forecasts that the editor lists, and compares a draft with."""

from collections.abc import Sequence

import pandas as pd

from engine.core.forecast import Forecast
from engine.core.storm import Storm
from engine.forecasting.request import ForecastRequest
from engine.forecasting.service import ForecastService
from engine.plotting.map_data import TrackLine
from engine.plotting.style import AID_COLOURS
from engine.products.formatting.phrases import format_time
from engine.views.guidance import make_track_line

COMPARISON_COLOURS = AID_COLOURS[4:]


def load_publications(
    service: ForecastService, storm: Storm, cycle: pd.Timestamp
) -> list[Forecast]:
    """Load the forecasts published for `storm` at `cycle`, the oldest first."""
    return [
        service.get_forecast(ForecastRequest(storm, entry))
        for entry in service.list_publications(storm, cycle)
    ]


def load_latest_publication(
    service: ForecastService, storm: Storm, cycle: pd.Timestamp
) -> Forecast | None:
    """Load the last forecast published for `cycle`, or else for an earlier cycle."""
    entries = service.list_publications(storm, cycle)
    entry = entries[-1] if entries else service.find_previous_publication(storm, cycle)
    return service.get_forecast(ForecastRequest(storm, entry)) if entry else None


def make_comparison_lines(forecasts: Sequence[Forecast | None]) -> list[TrackLine]:
    """Return a dashed line for each distinct model and cycle in `forecasts`, ignoring None."""
    forecast_by_label = {
        f"{forecast.model}, {format_time(forecast.cycle)}": forecast
        for forecast in forecasts
        if forecast
    }
    return [
        make_track_line(forecast, label, colour, "dash", corrected=True)
        for (label, forecast), colour in zip(forecast_by_label.items(), COMPARISON_COLOURS)
    ]
