"""Computing forecasts from requests, for the API, the commands, the dashboard and hindcasts."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from engine.algorithm_version import ALGORITHM_VERSION
from engine.blending.blend import blend_forecasts
from engine.blending.consensus import compute_consensus
from engine.blending.early import make_early_aid
from engine.blending.selection import has_track_forecast
from engine.catalog.file_contents import ParsedFileCache
from engine.catalog.run_entries import compute_entry_fingerprints
from engine.catalog.saved_entries import has_fix_changed
from engine.config import Settings
from engine.core.catalog_entry import CatalogEntry
from engine.core.fields import Fields
from engine.core.forecast import FULL_LENGTH_H, Forecast, StorageRecord
from engine.exceptions import EyewallError, StormNotInRunError
from engine.forecasting import pipeline
from engine.forecasting.request import ForecastRequest
from engine.formats.fields.catalog_entries import ReadOptions, RunEntry
from engine.hazards.central_track import prepend_initial_fix
from engine.model_registry import BLEND, get_registry_digest
from engine.models.weights import Models
from engine.storage.forecasts import ForecastStore
from engine.utils.hashing import compute_digest
from engine.utils.progress import ProgressCallback

type ForecastResult = Forecast | EyewallError
logger = logging.getLogger("eyewall")


@dataclass(frozen=True)
class ForecastRunner:
    """Computes and stores forecasts. With `allow_download`, it downloads uncached runs."""

    settings: Settings
    hours: float = FULL_LENGTH_H  # math.inf leaves guidance at its own length
    device: str = "auto"
    weights: pipeline.Weights = None  # defaults to `settings.weights`
    allow_download: bool = False
    file_cache: ParsedFileCache = field(default_factory=ParsedFileCache, compare=False, repr=False)

    @property
    def store(self) -> ForecastStore:
        """The store in which results are saved."""
        return ForecastStore(self.settings.data_directory, self.settings.cache_directory)

    @property
    def _resolved_weights(self) -> pipeline.Weights:
        return self.weights or self.settings.weights

    @property
    def models(self) -> Models:
        """The networks, loaded on `device`."""
        return pipeline.resolve_models(self._resolved_weights, self.device)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The variables that the pipeline reads. No others are downloaded."""
        return pipeline.get_required_variables(self._resolved_weights)

    @property
    def read_options(self) -> ReadOptions:
        """The options with which runs are opened."""
        return ReadOptions(self.settings, self.hours, self.variables, self.allow_download)

    def compute_key(self, request: ForecastRequest) -> str:
        """Return the storage key of `request`.

        It is a digest of the origin, source, fixes, length, weights, model registry and algorithm
        version.
        """
        storms = (request.get_storm_at_source(), request.get_storm_at_cycle())
        fixes = [
            (storm.id, storm.name, storm.source, storm.fix, storm.track.signature)
            for storm in storms
        ]
        component_keys = [
            self.compute_key(component) for component in request.get_component_requests()
        ]
        versions = (
            pipeline.resolve_models(self._resolved_weights, "cpu").description,
            get_registry_digest(),
            ALGORITHM_VERSION,
        )
        inputs = (
            self._get_source_identity(request.source),
            fixes,
            component_keys,
            request.is_blend_component,
        )
        return compute_digest(
            request.origin.model,
            request.origin.kind,
            str(request.cycle),
            inputs,
            float(self.hours),
            versions,
        )

    def _get_source_identity(self, source: CatalogEntry | Fields | Forecast) -> object:
        match source:
            case Fields():
                return source.identity
            case Forecast():
                return [track.signature for track in source.all_tracks]
            case RunEntry():
                return source.compute_identity(self.read_options)
        return compute_digest(source.storm, compute_entry_fingerprints(source))

    def compute_forecasts(
        self, requests: Sequence[ForecastRequest], progress: ProgressCallback | None = None
    ) -> list[ForecastResult]:
        """Return a forecast or an error for each of `requests`.

        Each run is decoded once for all of its storms. The forecast store is not accessed, so this
        can run on any machine.
        """
        results: dict[int, ForecastResult] = {}
        requests_by_run: dict[object, dict[int, ForecastRequest]] = defaultdict(dict)
        components = [
            component for request in requests for component in request.get_component_requests()
        ]
        component_results = iter(self.compute_forecasts(components, progress) if components else ())
        for index, request in enumerate(requests):
            if request.components:
                results[index] = self._combine_components(
                    request, [next(component_results) for _ in request.components]
                )
            elif request.reads_fields:
                requests_by_run[request.source][index] = request
            else:
                results[index] = self._load_from_tracks(request)
        for run_requests in requests_by_run.values():
            results |= zip(
                run_requests, self._compute_from_run(list(run_requests.values()), progress)
            )
        final_results = self._calibrate_results(
            requests, [results[index] for index in range(len(requests))]
        )
        return [
            result if request.is_blend_component else _include_corrected_fix(result)
            for result, request in zip(final_results, requests)
        ]

    def _compute_from_run(
        self, requests: list[ForecastRequest], progress: ProgressCallback | None
    ) -> list[ForecastResult]:
        """Run stages 1 to 3 on one run. Each storage key identifies the run as it was read."""
        try:
            run = requests[0].open_fields(self.read_options)
            storms = [request.get_storm_at_source() for request in requests]
            refined = pipeline.refine_run(run, storms, self.hours, self.models, progress)
        except EyewallError as error:
            return [error] * len(requests)
        run_length_h = (run.times[-1] - run.cycle) / pd.Timedelta(hours=1)
        return [
            self._attach_record(result, request._replace(source=run), run_length_h)
            if isinstance(result, Forecast)
            else result
            for result, request in zip(refined, requests)
        ]

    def _combine_components(
        self, request: ForecastRequest, results: list[ForecastResult]
    ) -> ForecastResult:
        """Return the blend or consensus of `results`.

        A consensus fails if any component fails. The blend omits failed components, and adds a
        note.
        """
        forecasts = [result for result in results if isinstance(result, Forecast)]
        try:
            if request.origin.model != BLEND or not any(map(has_track_forecast, forecasts)):
                return compute_consensus([unwrap_result(result) for result in results])
        except EyewallError as error:
            return error
        blended = blend_forecasts(forecasts, self.models.blend).truncate_to_lead(
            min(self.hours, FULL_LENGTH_H)
        )
        failed = (
            (component, result)
            for component, result in zip(request.components, results)
            if isinstance(result, EyewallError)
        )
        notes = (f"{component.origin.model} is left out. {error}" for component, error in failed)
        return replace(blended, source_notes=(*blended.source_notes, *notes))

    def _load_from_tracks(self, request: ForecastRequest) -> ForecastResult:
        try:
            forecast = request.open_tracks(self.file_cache.read_guidance)
            if (
                request.entry
                and request.entry.has_stored_tracks
                and not _is_final(forecast, request)
            ):
                return self._attach_record(forecast, request, forecast.hours)
        except EyewallError as error:
            return error
        return forecast

    def _attach_record(
        self, forecast: Forecast, request: ForecastRequest, source_length_h: float
    ) -> ForecastResult:
        try:
            return replace(
                forecast,
                record=StorageRecord(
                    self.compute_key(request), None, min(self.hours, source_length_h)
                ),
            )
        except EyewallError as error:
            return error

    def _calibrate_results(
        self, requests: Sequence[ForecastRequest], results: list[ForecastResult]
    ) -> list[ForecastResult]:
        """Run stage 4 on `results` in one batch, each from its request's fix."""
        pending: dict[int, Forecast] = {}
        for index, (request, result) in enumerate(zip(requests, results)):
            if isinstance(result, Forecast) and not _is_final(result, request):
                try:
                    pending[index] = self._align_to_cycle(result, request)
                except EyewallError as error:
                    results[index] = error
        calibrated = (
            pipeline.calibrate_forecasts(list(pending.values()), self.models) if pending else []
        )
        for (index, result), final in zip(pending.items(), calibrated):
            results[index] = replace(final, record=result.record) if result.record else final
        return results

    def _align_to_cycle(self, forecast: Forecast, request: ForecastRequest) -> Forecast:
        if request.cycle != forecast.cycle:
            forecast = make_early_aid(
                forecast,
                request.get_storm_at_cycle(),
                request.cycle,
                for_correction=True,
                shift_position=not request.is_blend_component,
            )
        if (storm := request.get_storm_at_cycle()) is not forecast.storm:
            forecast = replace(forecast, storm=storm)
        hours = min(self.hours, FULL_LENGTH_H) if request.is_blend_component else self.hours
        return forecast.truncate_to_lead(hours) if math.isfinite(hours) else forecast

    def find_stored_result(self, request: ForecastRequest) -> ForecastResult | None:
        """Return the stored result of an identical request, or None."""
        return self.store.find_forecast(self.compute_key(request))

    def get_or_compute(
        self, request: ForecastRequest, progress: ProgressCallback | None = None
    ) -> Forecast:
        """Return the stored forecast for `request`, or compute it and cache it as unscored."""
        try:
            stored_result = self.find_stored_result(request)
        except EyewallError as error:
            # A problem with the source recurs below. A problem with the store is not fatal.
            logger.debug("The lookup of a stored forecast failed: %s", error)
            stored_result = None
        if stored_result:
            return unwrap_result(stored_result)
        (result,) = self.compute_forecasts([request], progress)
        forecast = unwrap_result(result)
        is_new = forecast.record is not None and not _is_final(forecast, request)
        return save_forecast(self.store, forecast, scored=False) if is_new else forecast

    def compute_and_save(self, requests: Sequence[ForecastRequest]) -> list[ForecastResult]:
        """Compute `requests`, and save the forecasts for scoring."""
        return [
            save_forecast(self.store, result) if isinstance(result, Forecast) else result
            for result in self.compute_forecasts(requests)
        ]

    def save_result(self, request: ForecastRequest, result: ForecastResult) -> None:
        """Store a hindcast result: a forecast, or a record that the run lacks the storm."""
        if isinstance(result, Forecast):
            self.store.save_forecast(_set_saved_time(result, scored=True))
        elif isinstance(result, StormNotInRunError):
            self.store.record_miss(self.compute_key(request), result)


def _include_corrected_fix(result: ForecastResult) -> ForecastResult:
    """Prepend an overridden fix as hour 0, since none of the user's files contains it."""
    if not (isinstance(result, Forecast) and result.origin.is_what_if and result.best.spread):
        return result
    return replace(result, tracks={**result.tracks, "final": prepend_initial_fix(result)})


def _is_final(forecast: Forecast, request: ForecastRequest) -> bool:
    """Return whether `forecast` needs no calibration.

    That is so if it was saved from the same fix, or has no uncorrected stage to calibrate again.
    """
    if forecast.best.spread is None or forecast.cycle != request.cycle:
        return False
    is_saved = request.entry is not None and request.entry.is_saved
    same_fix = (
        is_saved
        and request.get_storm_at_cycle().fix == request.storm.fix
        and not has_fix_changed(forecast.storm, request.storm)
    )
    return same_fix or forecast.uncorrected_stage == "final"


def unwrap_result(result: ForecastResult) -> Forecast:
    """Return `result` if it is a forecast, and raise it if it is an error."""
    if isinstance(result, EyewallError):
        raise result
    return result


def _set_saved_time(forecast: Forecast, scored: bool) -> Forecast:
    record = forecast.record or StorageRecord("", None, forecast.hours)
    current_time = pd.Timestamp.now("UTC").tz_convert(None)
    is_real_time = record.is_real_time(forecast.cycle)
    return replace(
        forecast,
        record=record._replace(saved=record.saved if is_real_time else current_time, scored=scored),
    )


def save_forecast(store: ForecastStore, forecast: Forecast, scored: bool = True) -> Forecast:
    """Save `forecast` unless it is simulated, and return it with its storage record.

    A failure to save is logged and added to the notes, so the caller still gets the forecast.
    """
    if forecast.simulated:
        return forecast
    forecast = _set_saved_time(forecast, scored)
    try:
        store.save_forecast(forecast)
    except EyewallError as error:
        logger.warning("%s", note := f"The forecast was not saved. {error}")
        return replace(forecast, correction_notes=(*forecast.correction_notes, note))
    return forecast
