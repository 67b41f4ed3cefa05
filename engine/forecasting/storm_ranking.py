"""The display order of storms, including those that exist only in saved forecasts."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from engine.catalog.availability import (
    find_runs_covering,
)
from engine.catalog.cache import Catalog
from engine.catalog.case_studies import load_case_storms
from engine.catalog.saved_entries import has_removed_source
from engine.core.activity import MAX_CURRENT_FIX_AGE, is_active, is_current
from engine.core.storm import Storm
from engine.core.units import get_utc_now
from engine.exceptions import EyewallError
from engine.storage.forecasts import ForecastStore, load_forecast
from engine.storage.uploads import RemovedInputs

logger = logging.getLogger("eyewall")


def _load_saved_storm(
    store: ForecastStore, storm_id: str, removed_inputs: RemovedInputs
) -> Storm | None:
    """Return the storm as recorded in its latest saved forecast that is not a what-if.

    Return None if the storm would count as current only because of a removed upload.
    """
    entries = [
        entry
        for entry, _, _ in store.list_rows(storm_id)
        if not (entry.origin.is_what_if or has_removed_source(entry, removed_inputs))
    ]
    if not entries:
        return None
    latest = max(entries, key=lambda entry: entry.cycle)
    try:
        storm = load_forecast(Path(latest.files[0])).storm
    except EyewallError as error:  # the next refresh of the index reports the file
        logger.debug("Cannot open the saved forecast of %s: %s", storm_id, error)
        return None
    return None if is_current(storm) and removed_inputs.contains_storm(storm) else storm


def rank_storms(
    store: ForecastStore,
    catalog: Catalog,
    saved_only_ids: Sequence[str],
    removed_inputs: RemovedInputs,
) -> dict[str, Storm]:
    """Return the storms of `catalog` and of `saved_only_ids` by ID, in display order."""
    saved_storms = (
        _load_saved_storm(store, storm_id, removed_inputs) for storm_id in saved_only_ids
    )
    storms = [*catalog.storms, *filter(None, saved_storms)]
    case_ids = [storm.id for storm in load_case_storms()]
    recent_cutoff = (get_utc_now() - MAX_CURRENT_FIX_AGE).to_datetime64()
    earliest_run_time = min(
        (run.cycle.to_datetime64() for run in catalog.runs if not run.start_times),
        default=recent_cutoff,
    )

    def get_sort_key(storm: Storm) -> tuple:
        last_fix_time = storm.track.time[-1]
        runs = find_runs_covering(catalog, storm) if last_fix_time >= earliest_run_time else []
        run_steps = sum(run.step_count for run in runs if not run.start_times)
        is_live = last_fix_time >= recent_cutoff and is_current(storm)
        urgency = (is_active(storm), np.nan_to_num(storm.track.wind_ms[-1])) if is_live else ()
        case_rank = -case_ids.index(storm.id) if storm.id in case_ids else -len(case_ids)
        return (
            urgency,
            run_steps * np.nansum(storm.track.wind_ms),
            storm.id in catalog.aids,
            case_rank,
            last_fix_time,
        )

    return {storm.id: storm for storm in sorted(storms, key=get_sort_key, reverse=True)}
