"""Catalog entries for runs in files and Zarr stores. Any process can open such an entry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd

from engine.config import Settings
from engine.core.catalog_entry import CatalogEntry
from engine.core.fields import Fields
from engine.core.grid import Grid
from engine.core.storm import Storm
from engine.core.units import TimeRange
from engine.exceptions import FileChangedError
from engine.formats.fields.catalog_entries import ReadOptions, RunEntry
from engine.formats.fields.runs import compute_run_identity, read_dataset_runs, read_runs
from engine.formats.files import detect_container, list_files, resolve_paths
from engine.model_registry import make_origin, strip_run_suffix
from engine.remote.http_client import HttpClient
from engine.utils.paths import compute_fingerprint

STORE_READ_WINDOW = pd.Timedelta(days=10)  # a Zarr store may span decades, so is read in windows


@dataclass(frozen=True, slots=True, kw_only=True)
class LocalRunEntry(RunEntry):
    """A run in files or a Zarr store, or a series of analyses.

    Attributes:
        grid: The run's grid.
        start_times: For a series of analyses, the times from which a replay can start.
    """

    grid: Grid
    start_times: tuple[pd.Timestamp, ...] = ()

    @classmethod
    def from_fields(cls, run: Fields) -> Self:
        """Return the entry for `run`. A series of analyses can start at any synoptic time."""
        synoptic_times = [time for time in run.times if time == time.floor("6h")] or run.times
        return cls(
            make_origin(run.model, run.cycle, "analysis" if run.analysis else "run"),
            run.cycle,
            hours=(run.times[-1] - run.cycle) / pd.Timedelta(hours=1),
            step_count=len(run.times),
            files=run.files,
            grid=run.grid,
            start_times=tuple(synoptic_times) if run.analysis else (),
        )

    def with_start_time(self, cycle: pd.Timestamp) -> Self:
        """Return the entry for the analyses from `cycle`, which is one of `start_times`."""
        hours = (self.last_valid_time - cycle) / pd.Timedelta(hours=1)
        origin = replace(self.origin, cycle=cycle)
        return replace(self, origin=origin, cycle=cycle, hours=hours, start_times=(cycle,))

    def contains_point(self, lat: float, lon: float) -> bool:
        """Return whether the point is on `grid`."""
        return bool(self.grid.contains_point(lat, lon))

    def _should_replace_saved(self, saved: CatalogEntry) -> bool:
        return True  # the fields give everything that a forecast saved from them does

    def compute_identity(self, options: ReadOptions | None = None) -> str:
        """Return the run's `Fields.identity`, which is independent of `options`."""
        cycle = None if self.start_times else self.cycle
        fingerprints = compute_entry_fingerprints(self)
        return compute_run_identity(self.origin.model, cycle, self.grid, fingerprints)

    def open_fields(self, options: ReadOptions) -> Fields:
        """Open the run. From a store of analyses, only `options.hours` are read."""
        return self.open_run(options.settings, options.hours)

    def open_run(self, settings: Settings, hours: float | None = None) -> Fields:
        """Open the run, or raise `FileChangedError` if `files` no longer contain it.

        From a store of analyses, read `hours` from the cycle, or by default to `last_valid_time`.
        """
        end_time = self.last_valid_time if hours is None else self.cycle + pd.Timedelta(hours=hours)
        period = self.cycle, end_time if self.start_times else self.cycle
        key = strip_run_suffix(self.origin.model), self.grid, bool(self.start_times)
        for run in _read_runs_in_period(settings, self.files, period):
            has_cycle = self.cycle in run.times if run.analysis else self.cycle == run.cycle
            if has_cycle and (strip_run_suffix(run.model), run.grid, run.analysis) == key:
                if run.model != self.origin.model:  # the scan added a suffix to a duplicate
                    run = replace(run, model=self.origin.model, identity=self.compute_identity())
                return run.with_start_time(self.cycle)
        raise FileChangedError(f"{self.files[0]} no longer contains that {self.name} run.")


def compute_entry_fingerprints(entry: CatalogEntry) -> list[str]:
    """Return the fingerprint of each of `entry.files`, or raise `FileChangedError`."""
    try:
        return [
            file if _is_remote(file) else compute_fingerprint(Path(file)) for file in entry.files
        ]
    except OSError as error:
        raise FileChangedError(f"{error.filename} no longer exists.") from error


def list_runs(
    settings: Settings, locations: Sequence[str], storms: Sequence[Storm]
) -> list[LocalRunEntry]:
    """Return the runs in `locations` (paths or store URLs) that overlap a storm in time."""
    stores = list(filter(_is_remote, locations))
    paths = resolve_paths([location for location in locations if location not in stores])
    stores += [str(file) for path in paths for file in list_files(path) if file.is_dir()]
    runs = [run for store in stores for run in _iter_store_entries(settings, store, storms)]
    if paths := [path for path in paths if _contains_field_files(path)]:
        runs += map(LocalRunEntry.from_fields, read_runs(paths, stores=False))
    return [
        run for run in runs if filter_storms_by_period((run.cycle, run.last_valid_time), storms)
    ]


def filter_storms_by_period(period: TimeRange, storms: Sequence[Storm]) -> list[Storm]:
    """Return the `storms` whose tracks overlap `period`."""
    start, end = (time.to_datetime64() for time in period)
    return [
        storm for storm in storms if storm.track.time[0] <= end and storm.track.time[-1] >= start
    ]


def _is_remote(location: str) -> bool:
    return "://" in location


def _contains_field_files(path: Path) -> bool:
    return any(detect_container(file) not in ("zarr", "text") for file in list_files(path))


def _read_runs_in_period(
    settings: Settings, files: Sequence[str], period: TimeRange
) -> list[Fields]:
    if not _is_remote(files[0]):
        return read_runs(files, period if Path(files[0]).is_dir() else None)
    from engine.remote.remote_files import open_zarr_store

    dataset = open_zarr_store(files[0], HttpClient(settings))
    return read_dataset_runs(dataset, files[0], period)


def _iter_store_entries(
    settings: Settings, store: str, storms: Sequence[Storm]
) -> Iterator[LocalRunEntry]:
    from engine.remote.remote_files import get_store_times, open_zarr_store

    dataset = open_zarr_store(store, HttpClient(settings))
    times = get_store_times(dataset)
    for start in pd.date_range(times[0].floor("D"), times[-1], freq=STORE_READ_WINDOW):
        period = start, start + STORE_READ_WINDOW - pd.Timedelta(seconds=1)
        if filter_storms_by_period(period, storms):
            yield from map(LocalRunEntry.from_fields, read_dataset_runs(dataset, store, period))
