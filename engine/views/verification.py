"""Verify the guidance in the dashboard's data directories, and the saved forecasts."""

import logging
from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from engine.core.catalog_entry import CatalogEntry
from engine.core.track import STAGES
from engine.evaluation.eligibility import ScoringCandidate, select_scoring_candidates
from engine.evaluation.report import Verification
from engine.evaluation.selection import CaseFilter
from engine.exceptions import EyewallError
from engine.forecasting.request import ForecastRequest
from engine.forecasting.service import ForecastService
from engine.formats.tracks.identity import StormIndex
from engine.model_registry import DUTY_FORECAST
from engine.remote.cache import DownloadCache
from engine.utils.hashing import compute_digest
from engine.utils.progress import ProgressCallback
from engine.views.error_logging import log_and_skip

if TYPE_CHECKING:
    from engine.forecasting.hindcast import HindcastResult

MIN_SAMPLE_SIZE = 20  # forecasts
LOAD_PROGRESS_FRACTION = 0.7  # fraction of a verification's time that loading tracks takes

type CandidatesByLabel = dict[str, list[ScoringCandidate[CatalogEntry]]]


class VerificationReport(NamedTuple):
    """The errors of a sample, with its scores by lead and by basin and lead."""

    sample: Verification
    by_lead: pd.DataFrame
    by_basin: pd.DataFrame


def list_verifiable_forecasts(service: ForecastService) -> CandidatesByLabel:
    """Return the forecasts that have later observed fixes, by label, largest group first."""
    catalog = service.catalog
    observed_storms = [storm for storm in catalog.storms if storm.fix == "observed"]
    pairs = [(aid, storm) for storm in observed_storms for aid in catalog.aids.get(storm.id, ())]
    saved = [
        row
        for row in service.list_saved_forecasts()
        if row.entry.record and row.entry.record.scored
    ]
    index = StormIndex(observed_storms if saved else ())
    for entry, lat, lon in saved:
        cycle = entry.cycle.to_datetime64()
        if storm := index.find_storm(entry.storm, cycle, cycle, lat, lon):
            pairs.append((entry, storm))
    by_label = select_scoring_candidates(
        (entry, storm)
        for entry, storm in pairs
        if entry.cycle.to_datetime64() < storm.track.time[-1]
    )[0]
    return dict(sorted(by_label.items(), key=lambda item: -len(item[1])))


def select_default_models(available: CandidatesByLabel) -> list[str]:
    """Return the labels of every stage of the model with the most final forecasts.

    If there is none, or it has fewer than `MIN_SAMPLE_SIZE` and an uncorrected aid has more, return
    only the label with the most forecasts.
    """
    largest = next(iter(available))
    final = next(
        (candidates for candidates in available.values() if candidates[0].stage == "final"), None
    )
    if final and (len(final) >= MIN_SAMPLE_SIZE or available[largest][0].stage):
        labels = (f"{final[0].name} {stage}" for stage in STAGES)
        return [label for label in labels if label in available]
    return [largest]


def find_desk_model_name(
    service: ForecastService,
    candidates: Sequence[ScoringCandidate[CatalogEntry]],
    storm_id: str,
    cycle: pd.Timestamp,
) -> str | None:
    """Return the desk's model name for the candidate of `storm_id` and `cycle`, or None."""
    scored = next(
        candidate
        for candidate in candidates
        if (candidate.storm.id, candidate.source.cycle) == (storm_id, cycle)
    )

    def get_origin_key(entry: CatalogEntry) -> tuple:
        return entry.origin.model, entry.origin.kind, entry.origin.cycle

    for name, entries in service.list_forecasts(scored.storm).items():
        entry = entries.get(cycle)
        if (
            entry
            and name != DUTY_FORECAST
            and get_origin_key(entry) == get_origin_key(scored.source)
        ):
            return name
    return None


def compute_report(
    service: ForecastService,
    download_cache: DownloadCache,
    available: CandidatesByLabel,
    models: Sequence[str],
    case_filter: CaseFilter,
    same_cases: bool,
    progress: ProgressCallback,
) -> VerificationReport:
    """Score the labels in `models` as `eyewall verify` does.

    `same_cases` restricts the sample to the cases that all of them share.
    """
    keys = {
        model: compute_digest(
            model,
            service.catalog.identity,
            [candidate.source.files for candidate in available[model]],
        )
        for model in models
    }

    def verify_model(index: int, model: str) -> Verification:
        def report_progress(fraction: float) -> None:
            progress((index + fraction) / len(models))

        return service.get_or_compute(
            keys[model],
            partial(
                _load_or_compute_verification,
                service,
                download_cache,
                keys[model],
                available[model],
                report_progress,
            ),
        )

    def build_report() -> VerificationReport:
        parts = [verify_model(index, model) for index, model in enumerate(models)]
        errors, baseline = (pd.concat(frames, ignore_index=True) for frames in zip(*parts))
        cases = [
            (candidate.storm, candidate.source.cycle)
            for model in models
            for candidate in available[model]
        ]
        selected_cases = [
            (storm.id, cycle) for storm, cycle in compress(cases, case_filter.match_cases(cases))
        ]
        is_selected = pd.MultiIndex.from_frame(errors[["storm", "cycle"]]).isin(selected_cases)
        sample = Verification(errors[is_selected], baseline).select_models(homogeneous=same_cases)
        return VerificationReport(sample, sample.scores(), sample.scores(("basin", "lead")))

    return service.get_or_compute(
        ("report", tuple(keys.values()), case_filter, same_cases), build_report
    )


def _load_or_compute_verification(
    service: ForecastService,
    cache: DownloadCache,
    key: str,
    candidates: list[ScoringCandidate[CatalogEntry]],
    progress: ProgressCallback,
) -> Verification:
    """Return the errors of `candidates`, using the disk cache under `key`."""
    names = [f"verification/{key}-{part}.parquet" for part in Verification._fields]
    if len(cached_paths := list(filter(None, map(cache.find_entry, names)))) == len(names):
        return Verification(*map(pd.read_parquet, cached_paths))
    verification = _compute_verification(service, candidates, progress)
    with log_and_skip("caching the verification", logging.WARNING):
        for name, errors in zip(names, verification):
            cache.store_entry(name, errors.to_parquet())
    return verification


def _compute_verification(
    service: ForecastService,
    candidates: list[ScoringCandidate[CatalogEntry]],
    progress: ProgressCallback,
) -> Verification:
    pairs = []
    for index, candidate in enumerate(candidates):
        storm, entry = candidate.storm, candidate.source
        with log_and_skip(f"{entry.name} of {storm.id} at {entry.cycle}", logging.WARNING):
            forecast = service.open_tracks(ForecastRequest(storm, entry))
            pairs.append((candidate.get_track(forecast), storm))
        progress(LOAD_PROGRESS_FRACTION * index / len(candidates))
    return Verification.from_tracks(pairs)


def hindcast_data_directories(
    service: ForecastService, progress: ProgressCallback
) -> HindcastResult:
    """Forecast every run in the data directories, and save the forecasts for scoring.

    Raises `EyewallError` if the directories have only analyses.
    """
    from engine.forecasting.hindcast import plan_from_runs

    catalog = service.catalog
    if not (runs := [run for run in catalog.runs if run.origin.kind != "analysis"]):
        raise EyewallError("Your data directories hold analyses only, which are not forecasts.")
    plan = plan_from_runs(runs, [storm for storm in catalog.storms if storm.fix == "observed"])
    return service.run_hindcast(plan, lambda _, done, total: progress(done / total))
