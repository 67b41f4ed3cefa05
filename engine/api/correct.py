"""The `correct` function: calibration of track guidance that has no gridded fields."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from engine.config import Settings, load_settings
from engine.core.activity import is_current
from engine.core.forecast import Forecast
from engine.core.storm import find_storms_by_name
from engine.core.units import TimeLike, format_cycle, to_utc
from engine.exceptions import EyewallError
from engine.forecasting.guidance import (
    GuidanceInput,
    StormsInput,
    check_aid_names,
    fetch_guidance,
    find_consensus_groups,
    get_forecast_names,
    match_guidance,
)
from engine.forecasting.request import ForecastRequest
from engine.formats.tracks.aids import MatchedForecast
from engine.model_registry import CLIPER, get_model_info

if TYPE_CHECKING:
    from engine.forecasting.pipeline import Weights


def correct(
    guidance: GuidanceInput,
    tracks: StormsInput = None,
    *,
    storm: str | None = None,
    cycle: TimeLike | None = None,
    models: Sequence[str] = (),
    early_h: float = 0,
    consensus_of: Sequence[str] = (),
    device: str = "auto",
    weights: Weights = None,
) -> list[Forecast]:
    """Calibrate each forecast in some track guidance, using only the fixes up to its cycle.

    A forecast that Eyewall made is recalibrated from its last stage before the calibrator.

    Args:
        guidance: Paths of a-decks, Weather Lab files, BUFR or saved forecasts; forecasts; or
            tracks from `read_guidance`.
        tracks: Paths of best tracks or fixes, or storms from `read_storms`.
        storm: Correct only the storm with this name or id.
        cycle: Correct only this cycle, in UTC.
        models: Correct only these aids. `"CLIPER"` adds the baseline.
        early_h: Shift each run this many hours later, onto the fix, as an early aid.
        consensus_of: Also return the mean of these aids.
        device: `"auto"`, `"cpu"`, `"cuda"`, `"cuda:1"` or `"mps"`.
        weights: A directory of weights, in place of the shipped ones.

    Returns:
        The calibrated forecasts, ordered by storm, cycle and model.

    Raises:
        EyewallError: If an input cannot be read, a model is not in `guidance`, or no selected
            forecast has an observed fix in the 12 h up to its cycle.
    """
    from engine.forecasting.runner import ForecastRunner

    pairs = deduplicate_forecasts(match_guidance(guidance, tracks))
    available_models = {name for forecast, _ in pairs for name in get_forecast_names(forecast)} | {
        CLIPER
    }
    check_aid_names(models, available_models, (forecast.model for forecast, _ in pairs))
    age, requested_models = pd.Timedelta(hours=early_h), {name.upper() for name in models}
    storms = (
        set(find_storms_by_name({matched_storm for _, matched_storm in pairs}, storm))
        if storm
        else None
    )
    pairs = [
        (forecast, matched_storm)
        for forecast, matched_storm in pairs
        if (storms is None or matched_storm in storms)
        and (cycle is None or forecast.cycle + age == to_utc(cycle))
        and matched_storm.has_fix_for(forecast.cycle + age)
    ]
    all_requests = [
        ForecastRequest(matched_storm, forecast, target_cycle=forecast.cycle + age)
        for forecast, matched_storm in pairs
    ]
    requests = [
        request
        for request, (forecast, _) in zip(all_requests, pairs)
        if not requested_models or requested_models & get_forecast_names(forecast)
    ]
    if CLIPER in requested_models - {
        name for forecast, _ in pairs for name in get_forecast_names(forecast)
    }:
        starts = dict.fromkeys((request.storm, request.cycle) for request in all_requests)
        requests += [ForecastRequest.from_cliper(*start) for start in starts]
    for indices in find_consensus_groups(pairs, consensus_of) if consensus_of and pairs else ():
        requests.append(
            ForecastRequest.from_consensus_members([all_requests[index] for index in indices])
        )
    if not requests:
        raise EyewallError(
            "No forecast of that storm and cycle has an observed fix in the 12 h up to its cycle."
        )
    results = ForecastRunner(load_settings(), math.inf, device, weights).compute_forecasts(requests)
    if not (forecasts := [result for result in results if isinstance(result, Forecast)]):
        raise next(result for result in results if isinstance(result, EyewallError))
    return sorted(
        forecasts, key=lambda forecast: (forecast.storm.id, forecast.cycle, forecast.model)
    )


def fetch_and_correct(
    settings: Settings,
    storm: str,
    cycle: TimeLike | None,
    tracks: StormsInput,
    early_h: float,
    **options: Any,
) -> list[Forecast]:
    """Fetch `storm`'s guidance for `cycle`, or for its latest cycle, and `correct` it.

    For an active storm, the latest cycle is shifted to start at the last fix.
    """
    guidance, fetched_storm, _ = fetch_guidance(settings, storm, cycle, tracks)
    model_tracks = [track for track in guidance if get_model_info(track.model).role != "official"]
    start = to_utc(cycle) if cycle else max(track.base_time for track in model_tracks or guidance)
    if not (cycle or early_h) and is_current(fetched_storm):
        early_h = max((fetched_storm.track.stop - start) / pd.Timedelta(hours=1), 0)
    runs = [track for track in guidance if track.base_time == start]
    if not runs:
        raise EyewallError(
            f"There is no guidance for {fetched_storm.title} at {format_cycle(start)}."
        )
    return correct(runs, [fetched_storm], early_h=early_h, **options)


def deduplicate_forecasts(pairs: Sequence[MatchedForecast]) -> list[MatchedForecast]:
    """Keep one copy of each forecast, preferring one that has an uncorrected stage."""

    def get_priority(pair: MatchedForecast) -> tuple:
        return pair[0].uncorrected_stage != "final", pair[0].precedence, len(pair[0].members)

    return list(
        {
            (storm.id, forecast.cycle, forecast.model, forecast.origin.kind): (forecast, storm)
            for forecast, storm in sorted(pairs, key=get_priority)
        }.values()
    )
