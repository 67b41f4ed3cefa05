"""The computed forecasts that all of a server's sessions share."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self
from weakref import WeakSet

import pandas as pd

from engine.catalog.availability import (
    select_local_runs,
)
from engine.catalog.file_contents import ParsedFileCache
from engine.catalog.monitor import CatalogMonitor
from engine.catalog.saved_entries import can_recalibrate, has_fix_changed, is_latest_cycle
from engine.catalog.track_entries import GeneratedEntry
from engine.config import Settings
from engine.core.fields import Fields
from engine.core.forecast import Forecast
from engine.core.storm import Storm
from engine.core.units import get_utc_now
from engine.exceptions import EyewallError, FileChangedError
from engine.forecasting.catalog_service import CatalogService
from engine.forecasting.changed_fix import mark_if_fix_changed
from engine.forecasting.request import ForecastRequest
from engine.model_registry import BLEND
from engine.products.formatting.phrases import CHANGED_FIX_KEY
from engine.remote.cache import DownloadCache
from engine.remote.source import DownloadPlan, RemoteRunEntry, RunSource
from engine.storage.forecasts import ForecastStore
from engine.storage.uploads import UploadStore
from engine.utils.caching import ResultCache
from engine.utils.process import release_free_memory
from engine.utils.progress import ProgressCallback, TaskProgressCallback
from engine.utils.worker import BackgroundWorker

if TYPE_CHECKING:
    from engine.forecasting.hindcast import HindcastPlan, HindcastResult
    from engine.forecasting.runner import ForecastRunner
    from engine.hazards.hazards import Hazards
    from engine.models.diagnostics import NetworkDiagnostics
    from engine.models.weights import Models

FORECAST_CACHE_SIZE = 256
DERIVED_CACHE_SIZE = 32
FIELDS_CACHE_SIZE = 8
HAZARDS_CACHE_SIZE = 48
MAX_ADVISORY_LEAD = pd.Timedelta(hours=1)  # an advisory is issued shortly before its nominal time


class ForecastService(CatalogService):
    """A `CatalogService` that also computes each forecast once, on a background worker.

    A server has one instance, from `from_settings`. Its collaborators are private: a caller that
    needs a store or the settings takes them as an argument.
    """

    def __init__(
        self,
        settings: Settings,
        monitor: CatalogMonitor,
        file_cache: ParsedFileCache,
        forecast_store: ForecastStore,
        download_cache: DownloadCache,
        worker: BackgroundWorker,
    ) -> None:
        super().__init__(settings, monitor, file_cache, forecast_store, download_cache)
        self._worker = worker
        self._derived_cache = ResultCache(DERIVED_CACHE_SIZE)
        self._fields_cache = ResultCache(FIELDS_CACHE_SIZE)
        self._hazards_cache = ResultCache(HAZARDS_CACHE_SIZE)
        self._scored_forecasts: WeakSet[Forecast] = WeakSet()

    @classmethod
    def from_settings(cls, settings: Settings, directories: Sequence[Path] = ()) -> Self:
        """Return a service for `directories`, the watched directories, uploads and feeds."""
        file_cache = ParsedFileCache()
        forecast_store = ForecastStore(settings.data_directory, settings.cache_directory)
        download_cache = DownloadCache.from_settings(settings)
        monitor = CatalogMonitor(
            (*directories, *settings.watch_directories),
            UploadStore(settings.data_directory),
            file_cache,
            download_cache,
            forecast_store,
        )
        worker = BackgroundWorker(FORECAST_CACHE_SIZE)
        return cls(settings, monitor, file_cache, forecast_store, download_cache, worker)

    @cached_property
    def _runner(self) -> ForecastRunner:
        """The runner, created on first use because it imports torch."""
        from engine.forecasting.runner import ForecastRunner

        return ForecastRunner(self._settings, file_cache=self._file_cache)

    def load_models(self) -> Models:
        """Load the networks, so that the first forecast does not wait for them."""
        return self._runner.models

    def get_forecast(
        self, request: ForecastRequest, progress: ProgressCallback | None = None
    ) -> Forecast:
        """Return the forecast for `request`, computed once for all sessions.

        A saved forecast whose fix has changed is recalibrated if it is a model's latest, and is
        otherwise marked as history. Raise `NotDownloadedError` if its run is not in the cache.
        """
        try:
            resolved = self._resolve_request(request)
            forecast = self._worker.get_or_compute(
                self._runner.compute_key(resolved),
                partial(self._runner.get_or_compute, resolved),
                progress,
            )
        except FileChangedError:
            self.rescan_directories()
            raise
        if resolved.storm is request.storm or not has_fix_changed(resolved.storm, request.storm):
            return forecast
        mark_forecast = partial(mark_if_fix_changed, forecast, request.storm)
        return self.get_or_compute(("history", forecast), mark_forecast)

    def _resolve_request(self, request: ForecastRequest) -> ForecastRequest:
        """Fill in a blend's components, a demonstration's run, or a saved forecast's fixes."""
        source = request.source
        if isinstance(source, GeneratedEntry) and source.origin.model == BLEND:
            runs = select_local_runs(self.list_forecasts(request.storm)).select_latest(
                request.cycle
            )
            return ForecastRequest.from_blend_runs(request.storm, request.cycle, runs)._replace(
                fix=request.fix
            )
        if request.origin.kind == "simulated":
            return request._replace(source=self.get_fields(request) or source)
        if (entry := request.entry) and entry.is_saved and request.cycle == source.cycle:
            try:
                saved_storm = self.open_tracks(request).storm
            except EyewallError:
                self._forecast_store.refresh_index()
                raise
            should_recalibrate = (
                is_latest_cycle(entry, request.storm)
                and can_recalibrate(entry, request.storm)
                and has_fix_changed(saved_storm, request.storm)
            )
            return request if should_recalibrate else request._replace(storm=saved_storm)
        return request

    def get_fields(self, request: ForecastRequest) -> Fields | None:
        """Return the run of `request`, or None if its source is not gridded."""
        storm, cycle = request.storm, request.source.cycle
        if request.origin.kind == "simulated" and not request.reads_fields:
            from engine.forecasting.demonstration import simulate_demonstration_run

            key = storm.id, cycle, storm.track.signature
            return self._fields_cache.get_or_compute(
                key,
                lambda: simulate_demonstration_run(
                    storm, self.find_neighbours(storm, cycle), cycle
                ),
            )
        if not request.reads_fields:
            return None
        load_fields = partial(request.open_fields, self._runner.read_options)
        return self._fields_cache.get_or_compute(self._runner.compute_key(request), load_fields)

    def get_blend(self, storm: Storm, cycle: pd.Timestamp) -> Forecast | None:
        """Return the Eyewall blend for `cycle`, or None if there is none."""
        entry = self.list_forecasts(storm).get(BLEND, {}).get(cycle)
        return self.get_forecast(ForecastRequest(storm, entry)) if entry else None

    def get_hazards(self, forecast: Forecast) -> Hazards:
        """Return the hazards of `forecast`, computed once for all sessions."""
        from engine.hazards.hazards import Hazards

        return self._hazards_cache.get_or_compute(forecast, lambda: Hazards(forecast))

    def get_diagnostics(self, fields: Fields, forecast: Forecast) -> list[NetworkDiagnostics]:
        """Return the networks' outputs at each lead, computed once for all sessions."""
        from engine.forecasting.pipeline import compute_forecast_diagnostics

        return self._worker.get_or_compute(
            ("diagnostics", forecast),
            lambda _: compute_forecast_diagnostics(fields, forecast, self._settings.weights),
        )

    def get_or_compute[Result](self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Return a value that is derived from forecasts, computed once for all sessions."""
        return self._derived_cache.get_or_compute(key, compute)

    def evict_idle_results(self, interval_count: int) -> None:
        """Free the results that went unused in the last `interval_count` intervals between calls.

        Each new fix or run supersedes a live forecast, so a process that polls calls this after
        each poll. Its memory then depends on the number of storms, and not on its uptime.
        """
        for cache in (
            self._worker,
            self._hazards_cache,
            self._fields_cache,
            self._derived_cache,
            self._availability_cache,
        ):
            cache.evict_idle_results(interval_count)
        release_free_memory()

    def schedule_prefetch(self, compute: Callable[[], object]) -> None:
        """Call `compute` in the background when no session is waiting for a forecast."""
        self._worker.schedule_prefetch(compute)

    def plan_download(self, source: RunSource, cycle: pd.Timestamp | None) -> DownloadPlan:
        """Plan the download of the fields that a forecast needs. `cycle` None is the latest run."""
        return source.plan_download(
            self._settings, cycle, self._runner.hours, self._runner.variables
        )

    def save_run_forecasts(self, run: RemoteRunEntry, storms: Sequence[Storm]) -> None:
        """Forecast `storms` from a downloaded `run`, and save the forecasts for scoring.

        A run that is still being published is skipped.
        """
        if run.is_download_pending:
            return
        requests = [ForecastRequest(storm, run) for storm in storms if storm.has_fix_for(run.cycle)]
        dict(self._worker.run_tasks({run.name: lambda: self._runner.compute_and_save(requests)}))

    def run_hindcast(self, plan: HindcastPlan, progress: TaskProgressCallback) -> HindcastResult:
        """Run `plan` on the background worker, interleaved with the sessions' requests."""
        from engine.forecasting.hindcast import run_hindcast

        return run_hindcast(plan, self._runner, self._worker, progress)

    def save_for_scoring(self, forecast: Forecast) -> None:
        """Save `forecast` to be scored, unless it is saved already or starts in the future."""
        from engine.forecasting.runner import save_forecast

        is_saved = forecast in self._scored_forecasts or CHANGED_FIX_KEY in forecast.provenance
        if not is_saved and forecast.cycle <= get_utc_now() + MAX_ADVISORY_LEAD:
            save_forecast(self._forecast_store, forecast)
            self._scored_forecasts.add(forecast)
