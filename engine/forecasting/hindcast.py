"""Forecasting every storm and cycle of a period.

Each run is one task, so it is decoded once for all of its storms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd

from engine.catalog.run_entries import LocalRunEntry, filter_storms_by_period
from engine.core.forecast import Forecast
from engine.core.storm import Storm
from engine.core.units import TimeRange, format_cycle
from engine.exceptions import EyewallError, StormNotInRunError
from engine.forecasting.request import ForecastRequest
from engine.forecasting.runner import ForecastResult, ForecastRunner
from engine.formats.fields.catalog_entries import RunEntry
from engine.remote.registry import get_service
from engine.utils.cluster import Cluster
from engine.utils.progress import TaskProgressCallback
from engine.utils.worker import BackgroundWorker

ALL_TIME: TimeRange = (pd.Timestamp("1800"), pd.Timestamp("2200"))
type HindcastPlan = dict[str, list[ForecastRequest]]  # by run title


@dataclass
class HindcastResult:
    """The results of a hindcast, including those stored by earlier attempts."""

    forecasts: list[Forecast] = field(default_factory=list)
    resumed_count: int = 0  # runs whose results were all stored already
    failures: dict[str, str] = field(default_factory=dict)  # error message by run title
    misses: list[str] = field(default_factory=list)  # a message for each storm that a run lacks


def plan_from_runs(
    runs: Sequence[LocalRunEntry], storms: Sequence[Storm], period: TimeRange = ALL_TIME
) -> HindcastPlan:
    """Plan a forecast for each storm on each run's grid, and from each start time of analyses."""
    plan: HindcastPlan = {}
    for run in runs:
        title = f"{format_cycle(run.cycle)} ({Path(run.files[0]).name})"
        if title in plan:
            title = f"{title} in {Path(run.files[0]).parent}, {run.name}"
        for start in map(run.with_start_time, run.start_times) if run.start_times else [run]:
            if period[0] <= start.cycle <= period[1] and (
                requests := _build_requests(start, storms)
            ):
                plan.setdefault(title, []).extend(requests)
    return plan


def plan_from_service(
    model: str, storms: Sequence[Storm], period: TimeRange, interval_h: int = 12
) -> HindcastPlan:
    """Plan a forecast for each storm at each cycle of service `model`, every `interval_h` hours."""
    service = get_service(model)
    cycles = (cycle for cycle in service.list_cycles(*period) if cycle.hour % interval_h == 0)
    plan = {
        f"{service.title} {format_cycle(run_cycle)}": _build_requests(
            service.build_catalog_entry(run_cycle), storms
        )
        for run_cycle in cycles
    }
    return {title: requests for title, requests in plan.items() if requests}


def _build_requests(run: RunEntry, storms: Sequence[Storm]) -> list[ForecastRequest]:
    requests = []
    for storm in filter_storms_by_period((run.cycle, run.cycle), storms):
        if storm.has_fix_for(run.cycle):
            position = storm.known_at(run.cycle).extrapolate_position(run.cycle)
            if run.contains_point(*position):
                requests.append(ForecastRequest(storm, run))
    return requests


def run_hindcast(
    plan: HindcastPlan,
    runner: ForecastRunner,
    workers: Cluster | BackgroundWorker,
    progress: TaskProgressCallback,
) -> HindcastResult:
    """Compute and save the forecasts in `plan` that are not stored yet.

    Only the calling process saves, so a cluster needs no shared file system. Raise `EyewallError`
    if `plan` is empty.
    """
    if not plan:
        raise EyewallError("No run of that period has a storm of the tracks given.")
    runner.store.refresh_index()
    summary = HindcastResult()
    pending: HindcastPlan = {}

    def record_result(title: str, request: ForecastRequest, result: ForecastResult) -> None:
        runner.save_result(request, result)
        match result:
            case Forecast():
                summary.forecasts.append(result)
            case StormNotInRunError():
                summary.misses.append(str(result))
            case _:
                summary.failures[title] = str(result)

    for title, requests in plan.items():
        for request in requests:
            if result := runner.find_stored_result(request):
                record_result(title, request, result)
            else:
                pending.setdefault(title, []).append(request)
    summary.resumed_count = len(plan) - len(pending)
    worker_runner = replace(runner, settings=runner.settings.without_secrets())
    tasks = {
        title: partial(worker_runner.compute_forecasts, requests)
        for title, requests in pending.items()
    }
    for completed_count, (title, results) in enumerate(
        workers.run_tasks(tasks), summary.resumed_count + 1
    ):
        for index, request in enumerate(pending[title]):
            record_result(
                title, request, results if isinstance(results, EyewallError) else results[index]
            )
        progress("hindcast", completed_count, len(plan))
    summary.forecasts.sort(key=lambda forecast: (forecast.storm.id, forecast.cycle, forecast.model))
    return summary
