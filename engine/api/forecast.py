"""The `forecast`, `forecast_active` and `fetch_run` functions: forecasts from gridded runs."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from engine.catalog.feeds import create_feed_client
from engine.catalog.storm_lookup import IBTRACS_LAG, resolve_storm
from engine.config import Settings, load_settings
from engine.core.activity import is_active
from engine.core.fields import Fields
from engine.core.forecast import Forecast
from engine.core.storm import Storm, find_storm, find_storms_by_name
from engine.core.units import TimeLike, format_cycle, get_utc_now, to_utc
from engine.exceptions import EyewallError
from engine.forecasting.request import ForecastRequest
from engine.formats.fields.runs import (
    describe_run,
    find_first_cycle,
    read_dataset_runs,
    read_runs,
    select_run,
)
from engine.formats.files import Paths
from engine.formats.tracks.read import read_storms
from engine.remote.completeness import find_latest_complete_cycle
from engine.remote.registry import DEFAULT_LIVE_SOURCE, DEFAULT_REPLAY_SOURCE, get_source
from engine.utils.progress import TaskProgressCallback

if TYPE_CHECKING:
    import xarray as xr

    from engine.forecasting.pipeline import Weights

log = logging.getLogger("eyewall")


def _ignore_progress(task: str, done: int, total: int) -> None:
    pass


def fetch_run(
    model: str | None = None,
    cycle: TimeLike | None = None,
    hours: float = 120,
    weights: Weights = None,
    progress: TaskProgressCallback = _ignore_progress,
) -> Fields:
    """Download a model run, or read it from the cache. The download's size is logged first.

    Args:
        model: A source that `eyewall sources` lists, such as `"aifs"`, or `"folder"` for the
            watched directory. The default depends on the age of `cycle`.
        cycle: The initialisation time, in UTC. By default, the latest.
        hours: The longest lead to download.
        weights: A directory of weights, which determines the variables to download.
        progress: Called with a task's name, its completed count and its total.

    Returns:
        The run's fields.

    Raises:
        EyewallError: If `model` is unknown, the run is unavailable, or Eyewall is offline.
    """
    return _download_run(load_settings(), model, cycle, hours, weights, progress)


def _download_run(
    settings: Settings,
    model: str | None,
    cycle: TimeLike | None,
    hours: float,
    weights: Weights,
    progress: TaskProgressCallback,
) -> Fields:
    from engine.forecasting.pipeline import get_required_variables

    start = None if cycle is None else to_utc(cycle)
    source = get_source(
        model
        or (
            DEFAULT_REPLAY_SOURCE
            if start and get_utc_now() - start > IBTRACS_LAG
            else DEFAULT_LIVE_SOURCE
        )
    )
    variables = get_required_variables(weights or settings.weights)
    plan = source.plan_download(settings, start, hours, variables)
    for warning in plan.warnings:
        log.warning("%s", warning)
    if plan.size_bytes:
        log.info(
            "Downloading %.1f MB of the %s run of %s.",
            plan.size_bytes / 1e6,
            source.title,
            format_cycle(plan.cycle),
        )
    return plan.fetch_fields(lambda fraction: progress("download", round(100 * fraction), 100))


def open_runs(fields: Any, cycle: pd.Timestamp | None, hours: float) -> list[Fields]:
    """Return the runs in `fields`: one or more paths, an xarray Dataset, or `Fields`."""
    if isinstance(fields, Fields):
        return [fields]
    is_dataset = hasattr(fields, "data_vars")
    period = cycle and (cycle, cycle + pd.Timedelta(hours=hours))
    # If the period is empty, read everything, so that the error can list the available cycles.
    for period_filter in dict.fromkeys([period, None]):
        try:
            if runs := (
                read_dataset_runs(fields, period=period_filter)
                if is_dataset
                else read_runs(fields, period_filter)
            ):
                return runs
        except EyewallError:
            if period_filter is None:
                raise
    raise EyewallError("There is no sea-level pressure field in the dataset.")


def forecast(
    fields: Paths | xr.Dataset | Fields | None = None,
    storm: str | Storm | None = None,
    tracks: Paths | None = None,
    *,
    fix: Sequence[float] | None = None,
    model: str | None = None,
    cycle: TimeLike | None = None,
    hours: float = 120,
    device: str = "auto",
    weights: Weights = None,
    save: bool = True,
    progress: TaskProgressCallback = _ignore_progress,
) -> Forecast:
    """Forecast one storm from a gridded run: track it, refine it and calibrate it.

    Args:
        fields: One or more paths of GRIB, NetCDF or Zarr data, an xarray `Dataset`, or `Fields`.
            Give either this or `model`.
        storm: A `Storm`, or a name or id to find in `tracks`, or online if there are none.
        tracks: Paths of best tracks or fixes.
        fix: `(lat, lon[, wind_kt[, pressure_hpa]])`. Without `storm` it defines the storm; with
            `storm` it replaces the initial fix.
        model: A run to fetch, as for `fetch_run`.
        cycle: The run's initialisation time, in UTC.
        hours: The length of the forecast.
        device: `"auto"`, `"cpu"`, `"cuda"`, `"cuda:1"` or `"mps"`.
        weights: A directory of weights, in place of the shipped ones.
        save: Add the forecast to the saved forecasts.
        progress: Called with a task's name, its completed count and its total.

    Returns:
        The forecast, whose `tracks` has the `"raw"`, `"refined"` and `"final"` stages.

    Raises:
        EyewallError: If an input cannot be read or fetched, or the storm is not found in the run.
    """
    from engine.forecasting import pipeline
    from engine.forecasting.runner import ForecastRunner, unwrap_result

    if (fields is None) == (model is None):
        raise EyewallError(
            "Give either the fields of a run (--fields) or a model to fetch (--model)."
        )
    if storm is None and fix is None:
        raise EyewallError("Say which storm: by name or id (--storm), or by position (--fix).")
    if fix is not None and not 2 <= len(fix) <= 4:
        raise EyewallError("A fix is LAT,LON[,KT[,HPA]], such as 14.6,-77.2,40,1003.")
    settings = load_settings()
    start = None if cycle is None else to_utc(cycle)
    models = pipeline.resolve_models(weights or settings.weights, device)
    pipeline.validate_hours(hours)
    runs = None if model else open_runs(fields, start, hours)
    cycles = (
        [start]
        if start
        else [time for run in runs or () for time in (run.times if run.analysis else [run.cycle])]
    )
    candidates = [storm] if isinstance(storm, Storm) else []
    if isinstance(storm, str) and tracks:
        storms = read_storms(tracks)
        candidates = find_storms_by_name(storms, storm) or [find_storm(storms, storm)]
    elif isinstance(storm, str):
        if model and not start and model.lower() == "folder":
            cycles = [get_source(model).plan_download(settings, None, hours, ()).cycle]
        feeds = create_feed_client(settings)
        candidates = [resolve_storm(settings, storm, cycles, feeds)]
        feeds.log_notes()
    run = (
        _download_run(settings, model, start, hours, models, progress)
        if runs is None
        else select_run(runs, start, candidates)
    )
    if runs is not None:
        log.info("%s", describe_run(run))
    candidates = [
        candidate for candidate in candidates if find_first_cycle(run, candidate)
    ] or candidates
    selected_storm = (
        find_storm(candidates, storm, [run.cycle])
        if isinstance(storm, str)
        else next(iter(candidates), None)
    )
    manual_storm = None if fix is None else Storm.from_fix(run.cycle, *fix)
    request = (
        ForecastRequest(selected_storm, run, manual_storm.track if manual_storm else None)
        if selected_storm
        else ForecastRequest(cast(Storm, manual_storm), run)
    )
    if start is None and fix is None:
        request = request.shift_to_latest_fix()
    runner = ForecastRunner(settings, hours, device, weights)
    return unwrap_result(
        (runner.compute_and_save if save else runner.compute_forecasts)([request])[0]
    )


def list_active_storms(settings: Settings, tracks: Paths | None = None) -> list[Storm]:
    """Return the active storms in `tracks`, or else in the live feeds.

    Raise `EyewallError` if the feeds list no storm while a basin's feed is unavailable.
    """
    if tracks:
        return list(filter(is_active, read_storms(tracks)))
    feeds = create_feed_client(settings)
    storms = feeds.fetch_active_storms()
    if feeds.unavailable_basins and not storms:
        raise EyewallError(" ".join(dict.fromkeys(feeds.unavailable_basins.values())))
    feeds.log_notes()
    return storms


def forecast_active(
    fields: Paths | xr.Dataset | Fields | None = None,
    tracks: Paths | None = None,
    *,
    model: str | None = None,
    cycle: TimeLike | None = None,
    hours: float = 120,
    device: str = "auto",
    weights: Weights = None,
    progress: TaskProgressCallback = _ignore_progress,
) -> dict[Storm, Forecast | EyewallError]:
    """Forecast every active storm from one run, and save the forecasts.

    If no storm is active, nothing is downloaded.

    Args:
        fields: The run, as for `forecast`. By default it is fetched.
        tracks: Paths of fixes in which to find the active storms. By default, the live feeds.
        model: A run to fetch, as for `fetch_run`.
        cycle: The run's initialisation time, in UTC. By default, the latest.
        hours: The length of the forecasts.
        device: `"auto"`, `"cpu"`, `"cuda"`, `"cuda:1"` or `"mps"`.
        weights: A directory of weights, in place of the shipped ones.
        progress: Called with a task's name, its completed count and its total.

    Returns:
        For each active storm, its forecast or the error that prevented it.

    Raises:
        EyewallError: If the storms or the run cannot be read or fetched.
    """
    settings = load_settings()
    if not (storms := list_active_storms(settings, tracks)):
        return {}
    from engine.forecasting.runner import ForecastRunner

    start = None if cycle is None else to_utc(cycle)
    if fields is None:
        run = _download_run(settings, model, start, hours, weights, progress)
    else:
        runs = open_runs(fields, start, hours)
        run = select_run(runs, start or find_latest_complete_cycle(runs))
    requests = [ForecastRequest(storm, run) for storm in storms]
    requests = requests if start else [request.shift_to_latest_fix() for request in requests]
    return dict(
        zip(storms, ForecastRunner(settings, hours, device, weights).compute_and_save(requests))
    )
