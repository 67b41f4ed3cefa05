"""The result of a directory scan, and its copy in the download cache for faster start-up."""

import io
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from engine.algorithm_version import ALGORITHM_VERSION
from engine.catalog.run_entries import LocalRunEntry
from engine.catalog.track_entries import GuidanceEntry
from engine.core.catalog_entry import CatalogEntry
from engine.core.grid import Grid
from engine.core.storm import Storm
from engine.core.track import Track
from engine.exceptions import EyewallError
from engine.formats.saved_forecast import deserialize_origin, deserialize_record, to_jsonable
from engine.remote.cache import DownloadCache
from engine.storage.forecast_index import SavedForecastEntry
from engine.utils.hashing import compute_digest
from engine.utils.package_version import get_package_version

logger = logging.getLogger("eyewall")

CACHE_FORMAT_VERSION = 2  # increment when `save_catalog` or a type that it writes changes
_TRACK_ARRAY_NAMES = ("time", "lat", "lon", "wind_ms", "pressure_hpa", "status", "radii_km")


class UnmatchedGuidance(NamedTuple):
    """Guidance that matches no known storm, with the lead and position of its first point."""

    entry: CatalogEntry
    lead_h: float
    lat: float
    lon: float


@dataclass(frozen=True)
class Catalog:
    """The storms, runs and guidance in some directories. `identity` changes with any file."""

    storms: list[Storm]
    runs: list[LocalRunEntry]
    aids: dict[str, list[CatalogEntry]]  # by storm ID
    unmatched_guidance: list[UnmatchedGuidance]
    errors: list[str]
    source_ranks: dict[str, int]  # the SourceRank of each source of fixes
    identity: str

    @cached_property
    def disturbance_ids(self) -> set[str]:
        """IDs of the systems that have guidance but no observed fix."""
        return {storm.id for storm in self.storms if storm.fix == "none"}


def _get_cache_key(directories: Sequence[Path]) -> str:
    """Return the key of a scan of `directories`.

    A scan also holds names and error messages, which a release can change without changing
    `ALGORITHM_VERSION`, so the key includes the package version.
    """
    versions = CACHE_FORMAT_VERSION, ALGORITHM_VERSION, get_package_version()
    return f"catalogues/{compute_digest(directories, versions)}.npz"


def save_catalog(
    download_cache: DownloadCache, directories: Sequence[Path], catalog: Catalog
) -> None:
    """Write `catalog` to the download cache. A failure only slows the next start, so is logged."""
    metadata = {
        "storms": [_serialize_storm(storm) for storm in catalog.storms],
        "runs": [_serialize_run(run) for run in catalog.runs],
        "aids": {
            storm_id: [_serialize_entry(entry) for entry in entries]
            for storm_id, entries in catalog.aids.items()
        },
        "unmatched_guidance": [
            (_serialize_entry(entry), *first_point)
            for entry, *first_point in catalog.unmatched_guidance
        ],
        "errors": catalog.errors,
        "source_ranks": catalog.source_ranks,
        "identity": catalog.identity,
    }
    tracks = [storm.track for storm in catalog.storms]
    arrays = {
        name: np.concatenate([getattr(track, name) for track in tracks])
        for name in _TRACK_ARRAY_NAMES
    }
    arrays["offsets"] = np.cumsum([0, *map(len, tracks)])
    arrays["metadata"] = np.frombuffer(json.dumps(metadata, default=to_jsonable).encode(), np.uint8)
    np.savez(buffer := io.BytesIO(), allow_pickle=False, **arrays)
    try:
        download_cache.store_entry(_get_cache_key(directories), buffer.getvalue())
    except EyewallError as error:
        logger.debug("The catalog was not cached: %s", error)


def load_catalog(download_cache: DownloadCache, directories: Sequence[Path]) -> Catalog | None:
    """Return the cached catalog of `directories`, which may be stale, or None."""
    if (path := download_cache.find_entry(_get_cache_key(directories))) is None:
        return None
    with np.load(path) as file:
        arrays = dict(file)
    metadata = json.loads(arrays["metadata"].tobytes())
    storms = [
        _deserialize_storm(values, {name: arrays[name][start:stop] for name in _TRACK_ARRAY_NAMES})
        for values, (start, stop) in zip(metadata["storms"], pairwise(arrays["offsets"]))
    ]
    deserialize_entry = partial(_deserialize_entry, parse_time=cache(pd.Timestamp))
    return Catalog(
        storms,
        runs=[_deserialize_run(values) for values in metadata["runs"]],
        aids={
            storm_id: [deserialize_entry(values) for values in rows]
            for storm_id, rows in metadata["aids"].items()
        },
        unmatched_guidance=[
            UnmatchedGuidance(deserialize_entry(values), *first_point)
            for values, *first_point in metadata["unmatched_guidance"]
        ],
        errors=metadata["errors"],
        source_ranks=metadata["source_ranks"],
        identity=metadata["identity"],
    )


def _serialize_storm(storm: Storm) -> tuple:
    period_min = storm.track.wind_period_min
    return (
        storm.id,
        storm.name,
        storm.aliases,
        storm.source,
        storm.fix,
        storm.later_sources,
        period_min,
    )


def _deserialize_storm(values: list[Any], track_arrays: dict[str, Any]) -> Storm:
    storm_id, name, aliases, source, fix, later_sources, period_min = values
    track = Track(**track_arrays, wind_period_min=period_min)
    return Storm(
        storm_id, name, track, tuple(aliases), source, fix, tuple(map(tuple, later_sources))
    )


def _serialize_run(run: LocalRunEntry) -> tuple:
    return run.origin, run.cycle, run.hours, run.step_count, run.files, run.grid, run.start_times


def _deserialize_run(values: list[Any]) -> LocalRunEntry:
    origin, cycle, hours, step_count, files, grid, start_times = values
    return LocalRunEntry(
        deserialize_origin(origin),
        pd.Timestamp(cycle),
        hours=hours,
        step_count=step_count,
        files=tuple(files),
        grid=Grid(**grid),
        start_times=tuple(map(pd.Timestamp, start_times)),
    )


def _serialize_entry(entry: CatalogEntry) -> tuple:
    """Serialize a `GuidanceEntry` or a `SavedForecastEntry`."""
    record = to_jsonable(entry.record)
    return (
        entry.is_saved,
        entry.origin,
        entry.cycle,
        entry.hours,
        entry.files,
        entry.storm,
        entry.stages,
        record,
    )


def _deserialize_entry(
    values: list[Any], parse_time: Callable[[str], pd.Timestamp]
) -> CatalogEntry:
    is_saved, origin, cycle, hours, files, storm_id, stages, record = values
    entry_type = SavedForecastEntry if is_saved else GuidanceEntry
    return entry_type(
        deserialize_origin(origin),
        parse_time(cycle),
        hours=hours,
        files=tuple(files),
        storm=storm_id,
        stages=tuple(stages),
        record=deserialize_record(record),
    )
