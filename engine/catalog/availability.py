"""The forecasts that are available for a storm, by display name and cycle, in display order."""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum, auto
from functools import cache, lru_cache, partial

import numpy as np
import pandas as pd

from engine.blending.selection import COMPONENT_ROLES, RunSelector
from engine.catalog.cache import Catalog
from engine.catalog.case_studies import load_case_studies
from engine.catalog.run_entries import LocalRunEntry
from engine.catalog.saved_entries import is_withdrawn
from engine.catalog.track_entries import GeneratedEntry
from engine.core.activity import is_current
from engine.core.catalog_entry import CatalogEntry
from engine.core.origin import make_unique_names
from engine.core.storm import MAX_FIX_AGE, Storm
from engine.core.track import TROPICAL_STATUSES
from engine.core.units import KNOT_MS
from engine.model_registry import BLEND, CLIPER, DUTY_FORECAST, SIMULATED, ModelRole, get_model_info
from engine.remote.cache import DownloadCache
from engine.remote.completeness import drop_incomplete_runs
from engine.remote.registry import DEFAULT_LIVE_SOURCE, SERVICES
from engine.remote.source import RunService
from engine.storage.forecasts import ForecastStore
from engine.storage.uploads import RemovedInputs
from engine.utils.caching import ResultCache

MIN_REPLAY_STEPS = 3  # a shorter series of analyses is ranked below the baseline
GRID_MARGIN_CELLS = 2  # the tracker cannot follow a storm that is closer to the grid's edge
GALE_MS = 33.5 * KNOT_MS
SYNOPTIC_INTERVAL = pd.Timedelta(hours=6)
DEFAULT_CYCLE_OFFSET = pd.Timedelta(hours=24)  # after the first gale-force fix

type EntriesByCycle = dict[pd.Timestamp, CatalogEntry]
type AvailableForecasts = dict[str, EntriesByCycle]  # by display name
type RankedEntry = tuple[EntryPriority, CatalogEntry]


class EntryPriority(IntEnum):
    """Display order of entries. Of two with the same name and cycle, the lower value wins."""

    RUN = auto()
    DOWNLOADED_RUN = auto()
    GUIDANCE = auto()
    SAVED = auto()
    DEMONSTRATION = auto()
    SAVED_ANALYSIS = auto()
    ANALYSIS_SERIES = auto()
    BASELINE = auto()
    PUBLISHED = auto()
    SHORT_ANALYSIS_SERIES = auto()
    ONLINE = auto()


def find_runs_covering(catalog: Catalog, storm: Storm) -> list[LocalRunEntry]:
    """Return the local runs and analysis start times whose grid contains `storm` at the cycle."""
    track = storm.track
    entries = []
    first_time, last_time = track.start, track.stop + MAX_FIX_AGE
    for run in catalog.runs:
        if run.cycle > last_time or run.last_valid_time < first_time:
            continue
        for cycle in run.start_times or [run.cycle]:
            past = track.truncate_at(cycle) if storm.has_fix_for(cycle) else None
            if past and run.grid.contains_point(past.lat[-1], past.lon[-1], GRID_MARGIN_CELLS):
                entries.append(run.with_start_time(cycle) if run.start_times else run)
    return entries


def list_available_forecasts(
    catalog: Catalog,
    storm: Storm,
    forecast_store: ForecastStore,
    download_cache: DownloadCache,
    removed_inputs: RemovedInputs,
    result_cache: ResultCache,
) -> AvailableForecasts:
    """Return the entries for `storm` by display name and cycle.

    The first name is the default: the blend, if any cycle has two or more models. Once a forecast
    has been published, the default is the duty forecast, which is the previous default with the
    published entries in their cycles. Saved forecasts for which `is_withdrawn` holds are omitted.

    `result_cache` holds the results, since a page calls this many times and ranking a full a-deck
    is slow.
    """
    other_entries = tuple(
        _iter_non_guidance_entries(catalog, storm, forecast_store, download_cache)
    )
    key = catalog.identity, storm, is_current(storm), other_entries, removed_inputs
    build = partial(_build_available_forecasts, catalog, storm, other_entries, removed_inputs)
    return dict(result_cache.get_or_compute(key, build))


def _build_available_forecasts(
    catalog: Catalog,
    storm: Storm,
    other_entries: Sequence[RankedEntry],
    removed_inputs: RemovedInputs,
) -> AvailableForecasts:
    ranked = [
        (priority, entry)
        for priority, entry in _rank_entries(catalog, storm, other_entries)
        if not is_withdrawn(entry, storm, removed_inputs)
    ]
    available = _group_by_display_name([entry for _, entry in ranked])

    runs = select_local_runs(available)
    blend_cycles = filter(runs.has_multiple_models, runs.list_cycles(storm))
    if blend_entries := {cycle: GeneratedEntry.from_blend(BLEND, cycle) for cycle in blend_cycles}:
        available = {BLEND: available.pop(BLEND, {}) | blend_entries} | available

    if published := [entry for priority, entry in ranked if priority == EntryPriority.PUBLISHED]:
        published.sort(key=lambda entry: entry.precedence.saved)
        duty_entries = next(iter(available.values())) | {entry.cycle: entry for entry in published}
        available = {DUTY_FORECAST: duty_entries} | available
    return {name: dict(sorted(cycles.items())) for name, cycles in available.items()}


def _rank_entries(
    catalog: Catalog, storm: Storm, other_entries: Sequence[RankedEntry]
) -> list[RankedEntry]:
    """Sort the storm's guidance and `other_entries` by priority.

    Within a priority other than GUIDANCE, the run with the most steps comes first.
    """
    has_fix_for = cache(storm.has_fix_for)
    get_guidance_sort_key = cache(_get_guidance_sort_key)

    def get_sort_key(ranked_entry: RankedEntry) -> tuple:
        priority, entry = ranked_entry
        if priority == EntryPriority.GUIDANCE:
            return priority, get_guidance_sort_key(entry.origin.model, entry.name)
        return priority, -entry.step_count

    aids = (aid for aid in catalog.aids.get(storm.id, []) if has_fix_for(aid.cycle))
    return sorted((*_assign_track_priorities(aids), *other_entries), key=get_sort_key)


def _group_by_display_name(entries: Sequence[CatalogEntry]) -> AvailableForecasts:
    display_names = make_unique_names(
        (entry.name, entry.origin.kind) for entry in entries if not entry.service_label
    )
    available: AvailableForecasts = {}
    for entry in entries:
        name = entry.service_label or display_names[entry.name, entry.origin.kind]
        cycles = available.setdefault(name, {})
        if entry.cycle not in cycles or entry.should_replace(cycles[entry.cycle]):
            cycles[entry.cycle] = entry
    return available


def select_local_runs(
    available: AvailableForecasts, roles: Sequence[ModelRole] = COMPONENT_ROLES
) -> RunSelector[CatalogEntry]:
    """Return a selector over the complete runs in `available` that need no download."""
    entries: list[CatalogEntry] = []
    for cycles in (cycles for name, cycles in available.items() if name != DUTY_FORECAST):
        local_entries = drop_incomplete_runs(entry for entry in cycles.values() if entry.is_local)
        entries += [entry for entry in local_entries if not entry.is_download_pending]
    return RunSelector(entries, roles)


def _get_guidance_sort_key(model: str, name: str) -> tuple:
    """Return a key that sorts the official forecast first, then models by typical track error."""
    model_info = get_model_info(model)
    is_official = model_info.role == "official" and model_info.model == name
    return not is_official, model_info.role != "model", model_info.track_km, name


def _assign_track_priorities(
    entries: Iterable[CatalogEntry],
) -> Iterator[RankedEntry]:
    """Assign a priority to guidance and saved entries, dropping what-if forecasts."""
    for entry in entries:
        if entry.origin.kind == "analysis":
            yield EntryPriority.SAVED_ANALYSIS, entry
        elif entry.origin.kind == "edited":
            yield EntryPriority.PUBLISHED, entry
        elif not entry.origin.is_what_if:
            yield (EntryPriority.SAVED if entry.is_saved else EntryPriority.GUIDANCE), entry


def _iter_non_guidance_entries(
    catalog: Catalog, storm: Storm, forecast_store: ForecastStore, download_cache: DownloadCache
) -> Iterator[RankedEntry]:
    for run in find_runs_covering(catalog, storm):
        if not run.start_times:
            yield EntryPriority.RUN, run
        elif run.step_count >= MIN_REPLAY_STEPS:
            yield EntryPriority.ANALYSIS_SERIES, run
        else:
            yield EntryPriority.SHORT_ANALYSIS_SERIES, run
    saved_rows = forecast_store.list_rows(storm.id, *storm.aliases)
    yield from _assign_track_priorities(row.entry for row in saved_rows)
    yield from _iter_generated_entries(storm)
    yield from _iter_service_entries(storm, download_cache)


def _iter_generated_entries(storm: Storm) -> Iterator[RankedEntry]:
    fix_times = map(pd.Timestamp, storm.track.time)
    synoptic_times = [time for time in fix_times if time == time.floor(SYNOPTIC_INTERVAL)]
    baseline_cycles = list(synoptic_times)
    if is_current(storm) or not synoptic_times:
        baseline_cycles.append(storm.track.stop)
    for cycle in baseline_cycles:
        yield EntryPriority.BASELINE, GeneratedEntry.from_model(CLIPER, cycle)
    if _get_case_study_cycles(storm):
        for cycle in synoptic_times[:-1]:
            yield EntryPriority.DEMONSTRATION, GeneratedEntry.from_model(SIMULATED, cycle)


def _iter_service_entries(storm: Storm, download_cache: DownloadCache) -> Iterator[RankedEntry]:
    """Yield each service's runs. For a current storm, the default live source comes first."""
    first_cycle, last_cycle = storm.track.start, storm.track.stop + SYNOPTIC_INTERVAL
    preferred_name = DEFAULT_LIVE_SOURCE if is_current(storm) else None
    for service in sorted(SERVICES, key=lambda candidate: candidate.name != preferred_name):
        for cycle, run in service.list_cached_runs(download_cache).items():
            if not first_cycle <= cycle <= last_cycle:
                continue
            if run.origin.kind == "analysis":
                yield EntryPriority.ANALYSIS_SERIES, run
            else:
                yield EntryPriority.DOWNLOADED_RUN, run
        last_due_cycle = min(last_cycle, service.get_latest_due_time())
        yield from _list_online_entries(service, first_cycle, last_due_cycle)


@lru_cache(256)
def _list_online_entries(
    service: RunService, first_cycle: pd.Timestamp, last_cycle: pd.Timestamp
) -> list[RankedEntry]:
    return [
        (EntryPriority.ONLINE, service.build_catalog_entry(cycle))
        for cycle in service.list_cycles(first_cycle, last_cycle)
    ]


def _get_case_study_cycles(storm: Storm) -> list[pd.Timestamp]:
    cases = (
        case
        for case in load_case_studies().values()
        if any(case_storm["id"] == storm.id for case_storm in case.storms)
    )
    return [cycle for case in cases for cycle in case.cycles]


def find_saved_entry(available: AvailableForecasts, run: CatalogEntry) -> CatalogEntry | None:
    """Return the forecast that was saved from `run`, for use once the run has left the cache."""
    for cycles in available.values():
        entry = cycles.get(run.cycle)
        if entry and entry.is_saved and entry.origin == run.origin:
            return entry
    return None


def select_default_cycle(storm: Storm, cycles: EntriesByCycle) -> pd.Timestamp:
    """Return the cycle in `cycles` to display first.

    For a current storm this is the latest complete run. For a past storm it is the first that
    exists of: the last published forecast, a case study's key cycle, a downloaded run, the run with
    the most steps, and the cycle nearest to 24 h after the first gale-force fix.
    """
    cycles = {cycle: entry for cycle, entry in cycles.items() if entry.has_forecast_leads} or cycles
    if is_current(storm):
        complete_entries = drop_incomplete_runs(
            entry for entry in cycles.values() if entry.is_local
        )
        return complete_entries[-1].cycle if complete_entries else max(cycles)
    if published := [cycle for cycle, entry in cycles.items() if entry.origin.kind == "edited"]:
        return published[-1]
    cached_cycles = [cycle for cycle, entry in cycles.items() if entry.is_downloaded]
    for cycle in _get_case_study_cycles(storm):
        if cycle in (cached_cycles or cycles):
            return cycle
    if cached_cycles:
        return cached_cycles[0]
    if any(entry.step_count for entry in cycles.values()):
        return max(cycles, key=lambda cycle: cycles[cycle].step_count)
    track = storm.track
    is_tropical = np.isin(track.status, [*TROPICAL_STATUSES, ""])
    gale_times = track.time[is_tropical & (track.wind_ms > GALE_MS)]
    onset_time = gale_times[0] if len(gale_times) else track.time[0]
    target_time = pd.Timestamp(onset_time) + DEFAULT_CYCLE_OFFSET
    return min(cycles, key=lambda cycle: abs(cycle - target_time))
