"""Load the data that a map's layers need, and prefetch the next cycle."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from engine.core.activity import is_current
from engine.core.forecast import Forecast
from engine.core.storm import Storm
from engine.core.track import Track
from engine.forecasting.request import ForecastRequest
from engine.forecasting.selection import ForecastSelection
from engine.forecasting.service import ForecastService
from engine.model_registry import BLEND, DUTY_FORECAST
from engine.plotting.map_data import MapData
from engine.tracking.rain import RainSwath, has_rain, rain_swath
from engine.views.error_logging import log_and_skip
from engine.views.guidance import list_aids, load_track_lines

PREVIOUS_CYCLE_COUNT = 3
MAX_PREVIOUS_RUN_AGE = pd.Timedelta(days=3)


def load_map_data(
    service: ForecastService,
    selection: ForecastSelection,
    forecast: Forecast,
    layers: Collection[str],
    **overrides: Any,
) -> MapData:
    """Return `collect_map_data`'s result, and prefetch the next cycle in the background.

    `overrides` sets fields of `MapData`, such as `truth` and `places`.
    """
    map_data = replace(collect_map_data(service, selection, forecast, layers), **overrides)
    service.schedule_prefetch(partial(_prefetch_next_cycle, service, selection, layers))
    return map_data


def collect_map_data(
    service: ForecastService,
    selection: ForecastSelection,
    forecast: Forecast,
    layers: Collection[str],
) -> MapData:
    """Return the hazards of `forecast`, with the other data that `layers` need."""
    aids = list_aids(service, selection.storm, selection.cycle) if "aids" in layers else []
    nearby_storms = (
        service.find_neighbours(selection.storm, selection.cycle) if "neighbours" in layers else []
    )
    return MapData(
        service.get_hazards(forecast),
        None,
        service.get_fields(selection.request) if "fields" in layers else None,
        load_track_lines(
            service, [aid for aid in aids if aid.is_default and aid.name != selection.name]
        ),
        load_previous_forecasts(
            service, selection, PREVIOUS_CYCLE_COUNT if "earlier" in layers else 1
        ),
        [_load_nearby_storm(service, other, selection) for other in nearby_storms],
        rain=_compute_rain(service, selection, forecast) if "rain" in layers else None,
        references=service.load_reference_forecasts(selection.storm, selection.cycle)
        if forecast.origin.kind in ("blend", "edited")
        else (),
    )


def has_rainfall(service: ForecastService, selection: ForecastSelection) -> bool:
    """Return whether `selection` is a local run that has a rainfall field."""
    with log_and_skip(f"the rainfall of {selection.name}"):
        if selection.remote_run or not selection.request.reads_fields:
            return False
        fields = service.get_fields(selection.request)
        return fields is not None and has_rain(fields)
    return False


def _compute_rain(
    service: ForecastService, selection: ForecastSelection, forecast: Forecast
) -> RainSwath | None:
    fields = service.get_fields(selection.request)
    if fields is None:
        return None
    return service.get_or_compute(("rain", forecast), partial(rain_swath, fields, forecast.first))


def _prefetch_next_cycle(
    service: ForecastService, selection: ForecastSelection, layers: Collection[str]
) -> None:
    cycles = service.list_forecasts(selection.storm).get(selection.name, {})
    if later_entries := [entry for cycle, entry in cycles.items() if cycle > selection.cycle]:
        next_selection = ForecastSelection(
            selection.name, ForecastRequest(selection.storm, later_entries[0])
        )
        map_data = collect_map_data(
            service, next_selection, service.get_forecast(next_selection.request), layers
        )
        map_data.hazards.precompute_map_data()


def load_previous_forecasts(
    service: ForecastService, selection: ForecastSelection, count: int
) -> list[Forecast]:
    """Load up to `count` earlier forecasts of the same model, the latest first.

    Runs older than `MAX_PREVIOUS_RUN_AGE`, and those that need a download, are omitted.
    """
    forecasts: list[Forecast] = []
    entries = service.list_forecasts(selection.storm).get(selection.name, {})
    earliest_cycle = selection.cycle - MAX_PREVIOUS_RUN_AGE
    for cycle, entry in reversed(entries.items()):
        if len(forecasts) < count and earliest_cycle <= cycle < selection.cycle:
            with log_and_skip(f"{selection.name} of {cycle}"):
                forecasts.append(service.get_forecast(ForecastRequest(selection.storm, entry)))
    return forecasts


def _load_nearby_storm(
    service: ForecastService, storm: Storm, selection: ForecastSelection
) -> tuple[Storm, Track | None]:
    """Return `storm` as known at the cycle, and its forecast track if one is available.

    The track is the best forecast for a live selection, and otherwise the same model's.
    """
    forecast_track = None
    name = BLEND if selection.name == DUTY_FORECAST else selection.name
    with log_and_skip(f"the forecast of {storm.id}"):
        if is_current(storm) and selection.is_live:
            forecast_track = service.get_forecast(service.select_best_forecast(storm).request).best
        elif entry := service.list_forecasts(storm).get(name, {}).get(selection.cycle):
            forecast_track = service.get_forecast(ForecastRequest(storm, entry)).best
    return storm.known_at(selection.cycle), forecast_track
