"""The `blend` function: one consensus forecast from every model's latest run."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from engine.blending.early import MAX_RUN_AGE_H
from engine.blending.selection import REFERENCE_ROLES, RunSelector
from engine.config import Settings, load_settings
from engine.core.forecast import Forecast
from engine.core.storm import Storm, find_storms_by_name
from engine.core.units import TimeLike, to_utc
from engine.exceptions import EyewallError
from engine.forecasting.guidance import (
    GuidanceInput,
    StormsInput,
    check_aid_names,
    fetch_guidance,
    get_forecast_names,
    match_guidance,
)
from engine.forecasting.request import ForecastRequest
from engine.formats.tracks.aids import MatchedForecast

if TYPE_CHECKING:
    from engine.forecasting.pipeline import Weights

BLEND_BATCH_SIZE = 64


def blend(
    guidance: GuidanceInput | None = None,
    tracks: StormsInput = None,
    *,
    storm: str | None = None,
    cycle: TimeLike | None = None,
    lag_h: float = 0,
    models: Sequence[str] = (),
    device: str = "auto",
    weights: Weights = None,
) -> list[Forecast]:
    """Return one blended forecast for each storm and cycle, from every model's latest run.

    Each run is corrected, and then weighted by its model's past errors.

    Args:
        guidance: Paths of guidance or saved forecasts, forecasts, or tracks from `read_guidance`.
            With None, the guidance for `storm` is fetched and the blend at its latest fix is saved.
        tracks: Paths of best tracks or fixes, or storms from `read_storms`.
        storm: Blend only the storm with this name or id.
        cycle: Blend only this cycle, in UTC.
        lag_h: Use only runs initialised at least this many hours before the cycle, as in real
            time. From 0 to 18.
        models: Blend only these models.
        device: `"auto"`, `"cpu"`, `"cuda"`, `"cuda:1"` or `"mps"`.
        weights: A directory of weights, in place of the shipped ones.

    Returns:
        The blends, ordered by storm and cycle. Each has its components in `origin.parents` and
        their weights in `shares`.

    Raises:
        EyewallError: If an input cannot be read, `storm` or a model is not in `guidance`, or no
            cycle has both a fix and a run.
    """
    return list(
        blend_with_references(
            load_settings(), guidance, tracks, storm, cycle, lag_h, models, device, weights
        )
    )


def blend_with_references(
    settings: Settings,
    guidance: GuidanceInput | None,
    tracks: StormsInput,
    storm: str | None,
    cycle: TimeLike | None,
    lag_h: float,
    models: Sequence[str],
    device: str,
    weights: Weights,
) -> dict[Forecast, list[Forecast]]:
    """Map each result of `blend` to the official forecasts and consensus aids of its cycle."""
    from engine.forecasting.runner import ForecastRunner, save_forecast

    if not 0 <= lag_h <= MAX_RUN_AGE_H:
        raise EyewallError(
            f"lag_h (--lag) must be from 0 to {MAX_RUN_AGE_H} hours, the maximum age of a run, not"
            f" {lag_h:g}."
        )
    start, should_fetch = None if cycle is None else to_utc(cycle), not guidance
    if not guidance:
        if not storm:
            raise EyewallError(
                "Give the guidance to blend, or a storm (--storm) whose guidance to fetch."
            )
        guidance, fetched_storm, start = fetch_guidance(settings, storm, start, tracks)
        tracks = [fetched_storm]
    pairs = match_guidance(guidance, tracks)
    check_aid_names(
        models,
        {name for forecast, _ in pairs for name in get_forecast_names(forecast)},
        (forecast.model for forecast, _ in pairs),
    )
    if storm:
        storm_ids = {match.id for match in find_storms_by_name({pair[1] for pair in pairs}, storm)}
        if not (pairs := [pair for pair in pairs if pair[1].id in storm_ids]):
            raise EyewallError(f"The guidance has no forecast of a storm called '{storm}'.")
    requested_models = {name.upper() for name in models}
    selected_pairs = [
        pair for pair in pairs if not models or requested_models & get_forecast_names(pair[0])
    ]
    if not (requests := build_blend_requests(selected_pairs, lag_h, start)):
        raise EyewallError(
            f"There is nothing to blend: no model has a run from {lag_h:g} to {MAX_RUN_AGE_H} h"
            " before a cycle that has a fix. Official forecasts, consensus aids and climatology"
            " are not components."
        )
    runner, results = ForecastRunner(settings, math.inf, device, weights), []
    for offset in range(0, len(requests), BLEND_BATCH_SIZE):
        results += runner.compute_forecasts(requests[offset : offset + BLEND_BATCH_SIZE])
    if not (blends := [result for result in results if isinstance(result, Forecast)]):
        raise next(result for result in results if isinstance(result, EyewallError))
    selectors = {
        matched_storm.id: (RunSelector(forecasts, REFERENCE_ROLES), matched_storm)
        for matched_storm, forecasts in _group_by_storm(pairs).items()
    }
    references = {}
    for forecast in blends:
        selector, matched_storm = selectors[forecast.storm.id]
        key = save_forecast(runner.store, forecast) if should_fetch else forecast
        references[key] = selector.select_references(matched_storm, forecast.cycle)
    return references


def build_blend_requests(
    pairs: Sequence[MatchedForecast], lag_h: float, only_cycle: pd.Timestamp | None = None
) -> list[ForecastRequest]:
    """Return a request for each storm and each cycle with a fix and a run, or for `only_cycle`."""
    requests = []
    for storm, forecasts in _group_by_storm(pairs).items():
        runs = RunSelector(forecasts)
        for cycle in [only_cycle] if only_cycle else runs.list_cycles(storm, lag_h):
            if storm.has_fix_for(cycle) and (selected_runs := runs.select_latest(cycle, lag_h)):
                requests.append(ForecastRequest.from_blend_runs(storm, cycle, selected_runs))
    return requests


def _group_by_storm(pairs: Sequence[MatchedForecast]) -> dict[Storm, list[Forecast]]:
    """Group forecasts by storm id, under the record of that storm whose track ends latest.

    One storm may have several records, since each saved forecast contains its own.
    """
    storms = {
        matched_storm.id: matched_storm
        for _, matched_storm in sorted(pairs, key=lambda pair: (pair[1].id, pair[1].track.stop))
    }
    forecasts = defaultdict(list)
    for forecast, matched_storm in pairs:
        forecasts[matched_storm.id].append(forecast)
    return {storm: forecasts[storm_id] for storm_id, storm in storms.items()}
