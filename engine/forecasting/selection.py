"""Selecting one of a storm's available forecasts."""

from typing import NamedTuple

import pandas as pd

from engine.catalog.availability import (
    AvailableForecasts,
    EntriesByCycle,
    select_default_cycle,
    select_local_runs,
)
from engine.catalog.track_entries import GeneratedEntry
from engine.core.activity import is_current
from engine.core.catalog_entry import CatalogEntry
from engine.core.forecast import FULL_LENGTH_H
from engine.core.storm import Storm
from engine.core.track import Track
from engine.forecasting.request import ForecastRequest
from engine.model_registry import BLEND, CLIPER, DUTY_FORECAST
from engine.remote.source import RemoteRunEntry


class ForecastSelection(NamedTuple):
    """A request, with its display name among the storm's available forecasts."""

    name: str
    request: ForecastRequest

    @property
    def storm(self) -> Storm:
        """The storm, including any fixes after the cycle."""
        return self.request.storm

    @property
    def entry(self) -> CatalogEntry:
        """The selected catalog entry."""
        assert isinstance(self.request.source, CatalogEntry)
        return self.request.source

    @property
    def remote_run(self) -> RemoteRunEntry | None:
        """The selected entry if it is a remote service's run, or else None."""
        return self.entry if isinstance(self.entry, RemoteRunEntry) else None

    @property
    def cycle(self) -> pd.Timestamp:
        """The forecast's cycle."""
        return self.request.cycle

    @property
    def is_live(self) -> bool:
        """Whether the forecast starts from the latest fix of a current storm."""
        return is_current(self.storm) and self.cycle >= self.storm.track.stop

    def get_truth(self) -> Track | None:
        """Return the observed track after the cycle, or None if there is none."""
        return get_truth_after(self.storm, self.cycle)


def get_truth_after(storm: Storm, cycle: pd.Timestamp) -> Track | None:
    """Return the observed fixes in the five days from `cycle`, or None if none is later."""
    track = storm.track
    if storm.fix != "observed" or track.stop <= cycle:
        return None
    end_time = cycle + pd.Timedelta(hours=FULL_LENGTH_H)
    in_window = (track.time >= cycle.to_datetime64()) & (track.time <= end_time.to_datetime64())
    return track[in_window] if in_window.any() else None


def select_forecast(
    storm: Storm, name: str, cycles: EntriesByCycle, cycle: pd.Timestamp
) -> ForecastSelection:
    """Select `cycles[cycle]`. A current storm's latest run is shifted to its latest fix."""
    request = ForecastRequest(storm, cycles[cycle])
    is_latest = is_current(storm) and cycle >= select_default_cycle(storm, cycles)
    return ForecastSelection(name, request.shift_to_latest_fix() if is_latest else request)


def select_best_available(
    available: AvailableForecasts, storm: Storm, cycle: pd.Timestamp
) -> ForecastSelection:
    """Select the best forecast of `storm` for `cycle`.

    The order of preference is a published forecast, the blend, the only model, the official
    forecast, and CLIPER.
    """
    duty_entry = available.get(DUTY_FORECAST, {}).get(cycle)
    if duty_entry and duty_entry.origin.kind == "edited":
        return ForecastSelection(DUTY_FORECAST, ForecastRequest(storm, duty_entry))
    runs = select_local_runs(available).select_latest(cycle)
    if len(runs) > 1:
        return ForecastSelection(
            BLEND, ForecastRequest(storm, GeneratedEntry.from_blend(BLEND, cycle))
        )
    if saved_blend := available.get(BLEND, {}).get(cycle):
        return ForecastSelection(BLEND, ForecastRequest(storm, saved_blend))
    if runs := runs or select_local_runs(available, ("official",)).select_latest(cycle):
        run = runs[0]
        name = next(
            name
            for name, cycles in available.items()
            if name != DUTY_FORECAST and cycles.get(run.cycle) == run
        )
        return ForecastSelection(name, ForecastRequest(storm, run, target_cycle=cycle))
    return ForecastSelection(CLIPER, ForecastRequest.from_cliper(storm, cycle))
