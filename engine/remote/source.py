"""The interface to sources of model runs. A provider subclasses `RunService`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import pandas as pd

from engine.config import Settings
from engine.core.fields import STEERING_WINDS, Fields
from engine.core.forecast import FULL_LENGTH_H
from engine.core.units import format_age, format_cycle, get_utc_now, to_utc
from engine.exceptions import EyewallError
from engine.formats.fields.catalog_entries import ReadOptions, RunEntry
from engine.formats.fields.runs import read_runs, select_run
from engine.model_registry import get_model_info, make_origin
from engine.remote.cache import DownloadCache
from engine.remote.completeness import MAX_COMPLETION_WAIT, drop_incomplete_runs, is_run_complete
from engine.remote.http_client import (
    MAX_CONNECTIONS_PER_HOST,
    HttpClient,
    NotPublishedError,
    ServiceBusyError,
    ServiceError,
)
from engine.utils.hashing import compute_digest
from engine.utils.progress import ProgressCallback

ONLINE_SUFFIX = " (online)"
STEP_H = 6
MAX_CYCLES_TRIED = 8
CYCLE_SEARCH_WINDOW = pd.Timedelta(days=5)
MAX_GAP_H = 18  # a cached run ends where this many hours of steps are missing
CYCLE_DIRECTORY_GLOB = "[0-9]" * 10  # YYYYMMDDHH
_TRACKER_VARIABLES = frozenset(("msl", "u10", "v10", *STEERING_WINDS))


class NotDownloadedError(EyewallError):
    """A run is not in the cache, and the caller has not allowed a download."""


class StepDownload(NamedTuple):
    """One lead time of a run: its download size, and a function that downloads it."""

    size_bytes: int
    fetch: Callable[[], bytes]


# Maps a lead in hours to its download, or raises `NotPublishedError`.
type StepLocator = Callable[[int], StepDownload]


@dataclass(frozen=True)
class DownloadPlan:
    """The local files and pending downloads that make up one run.

    Attributes:
        cache: The cache into which to download.
        cycle: The run's initial time.
        cached_paths: Files that are already on disk.
        pending_steps: Downloads by cache entry name, in order of lead.
        notes: Messages about the run itself, such as that it is only partly published.
        identity: Overrides `Fields.identity`, which would change when a file is downloaded again.
        warnings: Messages that the service failed, so that a newer run may exist.
    """

    cache: DownloadCache
    cycle: pd.Timestamp
    cached_paths: list[Path]
    pending_steps: dict[str, StepDownload] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    identity: str = ""
    warnings: tuple[str, ...] = ()

    @property
    def size_bytes(self) -> int:
        """The total size of the pending downloads."""
        return sum(step.size_bytes for step in self.pending_steps.values())

    def fetch_fields(self, progress: ProgressCallback | None = None) -> Fields:
        """Download the pending steps and open the run. Each step is cached, so a retry resumes."""
        paths = list(self.cached_paths)
        downloaded_bytes = 0
        if self.pending_steps:
            self.cache.prune_entries(self.cache.limit_bytes - self.size_bytes)
        pool = ThreadPoolExecutor(MAX_CONNECTIONS_PER_HOST)
        try:
            sizes = {
                pool.submit(self.cache.get_or_create_entry, name, step.fetch): step.size_bytes
                for name, step in self.pending_steps.items()
            }
            for future in as_completed(sizes):
                paths.append(future.result())
                downloaded_bytes += sizes[future]
                if progress:
                    progress(downloaded_bytes / max(self.size_bytes, 1))
        finally:
            pool.shutdown(cancel_futures=True)
        run = select_run(read_runs(sorted(paths)), self.cycle)
        return replace(
            run,
            notes=(*self.warnings, *run.notes, *self.notes),
            identity=self.identity or run.identity,
        )


class RunSource(ABC):
    """A source of model runs."""

    name: str  # the value of --model
    title: str
    credit: str

    @abstractmethod
    def plan_download(
        self, settings: Settings, cycle: pd.Timestamp | None, hours: float, variables: Sequence[str]
    ) -> DownloadPlan:
        """Plan `hours` of `variables` from `cycle`, or from the latest run if it is None."""

    @abstractmethod
    def check_health(self, settings: Settings) -> str:
        """Probe the source and return a summary, or raise `EyewallError`."""


class RunService(RunSource):
    """A remote source of model runs, whose steps are downloaded into the cache."""

    model: str
    first_cycle: pd.Timestamp
    last_cycle = to_utc("2200-01-01")
    cycle_interval_h = 6
    delay_h = 3.0  # the minimum time from a cycle to its publication
    suffix = ".grib2"
    # False if the steering winds, which only assist the tracker, cost too much to download.
    fetches_steering_winds = True

    @abstractmethod
    def build_step_locator(
        self, client: HttpClient, cycle: pd.Timestamp, variables: Sequence[str]
    ) -> StepLocator:
        """Return a function that locates `variables` at each lead of `cycle`."""

    def list_cycles(self, start: pd.Timestamp, stop: pd.Timestamp) -> list[pd.Timestamp]:
        """Return the cycles from `start` to `stop` that the service could have published."""
        frequency = f"{self.cycle_interval_h}h"
        start = max(start, self.first_cycle).ceil(frequency)
        stop = min(stop, self._get_latest_possible_time())
        return list(pd.date_range(start, stop, freq=frequency, unit="s"))

    def get_latest_due_time(self) -> pd.Timestamp:
        """Return the current hour minus the model's typical publication delay."""
        return (get_utc_now() - pd.Timedelta(hours=get_model_info(self.model).delay_h)).floor("h")

    def list_cached_runs(self, cache: DownloadCache) -> dict[pd.Timestamp, RemoteRunEntry]:
        """Return the runs with any cached step, oldest first, each with its cached length."""
        runs = {}
        for directory in sorted((cache.directory / "runs" / self.name).glob(CYCLE_DIRECTORY_GLOB)):
            names = (path.name for path in directory.glob(f"*{self.suffix}"))
            if leads := {int(lead) for name in names for lead in re.findall(r"-(\d{3})h\.", name)}:
                cycle = to_utc(directory.name)
                entry = self.build_catalog_entry(cycle)
                runs[cycle] = replace(entry, hours=max(leads), step_count=len(leads))
        return runs

    def find_latest_cycle(
        self, client: HttpClient, hours: float = FULL_LENGTH_H
    ) -> tuple[pd.Timestamp, list[str]]:
        """Return the latest cycle that is published to `hours`, or else the latest partial one.

        The second item holds a warning if the service was too busy to report on a newer cycle.

        Raises:
            ServiceError: If no recent cycle is found.
        """
        search_start = self._get_latest_possible_time() - CYCLE_SEARCH_WINDOW
        recent_cycles = self.list_cycles(search_start, get_utc_now())[-MAX_CYCLES_TRIED:]
        last_lead = int(min(hours, FULL_LENGTH_H)) // STEP_H * STEP_H
        best_cycle: pd.Timestamp | None = None
        busy_error: ServiceBusyError | None = None
        for cycle in reversed(recent_cycles):
            if best_cycle is not None and best_cycle - cycle > MAX_COMPLETION_WAIT:
                break
            try:
                locate_step = self.build_step_locator(client, cycle, ("msl",))
                locate_step(STEP_H)
                if best_cycle is None:
                    best_cycle = cycle
                locate_step(last_lead)
            except NotPublishedError:
                continue
            except ServiceBusyError as error:
                if busy_error:
                    raise
                busy_error = error
                continue
            best_cycle = cycle
            break
        if best_cycle is None:
            raise busy_error or NotPublishedError(
                f"{self.title} has published none of its last {MAX_CYCLES_TRIED} cycles."
            )
        if busy_error:
            return best_cycle, [f"A newer {self.title} run may be out, but {busy_error}"]
        return best_cycle, []

    def check_health(self, settings: Settings) -> str:
        """Look up the latest cycle, without retries."""
        cycle, _ = self.find_latest_cycle(HttpClient(settings, retry_delays_s=()), STEP_H)
        return f"newest run {format_cycle(cycle)}"

    def plan_download(
        self, settings: Settings, cycle: pd.Timestamp | None, hours: float, variables: Sequence[str]
    ) -> DownloadPlan:
        """Plan the download. If the service fails, fall back to a cached run, with a warning.

        Raises:
            EyewallError: If `cycle` is not on the service's schedule.
            ServiceError: If the service fails and no cached run can replace it.
        """
        client, cache = HttpClient(settings), DownloadCache.from_settings(settings)
        try:
            start, warnings = (cycle, []) if cycle else self.find_latest_cycle(client, hours)
            plan = self._plan_cycle(client, cache, start, hours, variables)
            return replace(plan, warnings=tuple(warnings))
        except ServiceError as error:
            cached_runs = drop_incomplete_runs(self.list_cached_runs(cache).values())
            for candidate in [cycle] if cycle else [run.cycle for run in reversed(cached_runs)]:
                if fallback := self.plan_from_cache(cache, candidate, hours, variables):
                    warning = (
                        f"{error} This is the cached {self.title} run of {format_cycle(candidate)},"
                        f" {format_age(get_utc_now() - candidate)} old."
                    )
                    return replace(fallback, warnings=(warning,))
            raise

    def plan_from_cache(
        self, cache: DownloadCache, cycle: pd.Timestamp, hours: float, variables: Sequence[str]
    ) -> DownloadPlan | None:
        """Plan a run from cached steps only, or return None if there are too few of them."""
        paths = {}
        last_lead = 0
        for lead, name in self._build_entry_names(cycle, hours, variables).items():
            if path := cache.find_entry(name):
                paths[name], last_lead = path, lead
            elif lead - last_lead >= MAX_GAP_H:
                break
        min_step_count = 2 if hours >= STEP_H else 1
        if len(paths) < min_step_count:
            return None
        return DownloadPlan(cache, cycle, list(paths.values()), identity=compute_digest(*paths))

    def compute_run_identity(
        self, cycle: pd.Timestamp, hours: float, variables: Sequence[str]
    ) -> str:
        """Return the `Fields.identity` that the run has when no step is missing."""
        return compute_digest(*self._build_entry_names(cycle, hours, variables).values())

    def build_catalog_entry(self, cycle: pd.Timestamp) -> RemoteRunEntry:
        """Return the catalog entry for `cycle`, whether or not it has been downloaded."""
        origin = make_origin(self.model, cycle, "run")
        return RemoteRunEntry(origin, cycle, hours=FULL_LENGTH_H, service=self)

    def _get_latest_possible_time(self) -> pd.Timestamp:
        return min(get_utc_now() - pd.Timedelta(hours=self.delay_h), self.last_cycle)

    def _build_entry_names(
        self, cycle: pd.Timestamp, hours: float, variables: Sequence[str]
    ) -> dict[int, str]:
        """Return the cache entry name of each lead."""
        variables_checksum = f"{crc32(' '.join(sorted(variables)).encode()):08x}"
        directory = f"runs/{self.name}/{cycle:%Y%m%d%H}"
        return {
            lead: f"{directory}/{self.name}-{variables_checksum}-{lead:03d}h{self.suffix}"
            for lead in range(0, int(hours) + 1, STEP_H)
        }

    def _validate_cycle(self, cycle: pd.Timestamp) -> None:
        is_on_schedule = cycle == cycle.floor(f"{self.cycle_interval_h}h")
        if not (is_on_schedule and self.first_cycle <= cycle <= self.last_cycle):
            raise EyewallError(
                f"{self.title} has no run of {format_cycle(cycle)}; its runs are every"
                f" {self.cycle_interval_h} h from {format_cycle(self.first_cycle)}."
            )

    def _select_variables(self, variables: Sequence[str]) -> Sequence[str]:
        """Drop costly steering winds, unless `variables` goes beyond the tracker's inputs."""
        if self.fetches_steering_winds or not _TRACKER_VARIABLES.issuperset(variables):
            return variables
        return [variable for variable in variables if variable not in STEERING_WINDS]

    def _plan_cycle(
        self,
        client: HttpClient,
        cache: DownloadCache,
        cycle: pd.Timestamp,
        hours: float,
        variables: Sequence[str],
    ) -> DownloadPlan:
        self._validate_cycle(cycle)
        names = self._build_entry_names(cycle, hours, variables)
        steps: dict[int, Path | StepDownload | NotPublishedError | None] = {
            lead: cache.find_entry(name) for lead, name in names.items()
        }
        if uncached_leads := [lead for lead, path in steps.items() if path is None]:
            locate_step = self.build_step_locator(client, cycle, self._select_variables(variables))
            with ThreadPoolExecutor(MAX_CONNECTIONS_PER_HOST) as pool:
                results = pool.map(partial(_try_locate_step, locate_step), uncached_leads)
                steps |= zip(uncached_leads, results)
        published = {
            lead: step for lead, step in steps.items() if not isinstance(step, NotPublishedError)
        }
        if not published:
            raise NotPublishedError(
                f"The {self.title} run of {format_cycle(cycle)} is not published: {steps[0]}"
            )
        notes = []
        if (last_lead := max(published)) < max(steps):
            notes.append(
                f"The run is published only as far as {last_lead} h, and is used that far."
            )
        return DownloadPlan(
            cache,
            cycle,
            cached_paths=[step for step in published.values() if isinstance(step, Path)],
            pending_steps={
                names[lead]: step
                for lead, step in published.items()
                if isinstance(step, StepDownload)
            },
            notes=tuple(notes),
            identity=compute_digest(*(names[lead] for lead in published)),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class RemoteRunEntry(RunEntry):
    """A run that `service` provides. `step_count` is the number of steps in the download cache."""

    service: RunService

    @property
    def service_label(self) -> str:
        """The name to list it under."""
        return self.service.title + ONLINE_SUFFIX

    @property
    def is_local(self) -> bool:
        """Whether it can be opened without a download."""
        return self.is_downloaded

    @property
    def is_downloaded(self) -> bool:
        """Whether at least one step is in the download cache."""
        return self.step_count > 0

    @property
    def is_download_pending(self) -> bool:
        """Whether the download cache lacks part of the run's first `FULL_LENGTH_H`."""
        full_run = replace(self, hours=FULL_LENGTH_H, step_count=int(FULL_LENGTH_H // STEP_H) + 1)
        return not (self.is_downloaded and is_run_complete(self, full_run))

    def open_fields(self, options: ReadOptions) -> Fields:
        """Open the run. Raise `NotDownloadedError` if it needs a download that is not allowed."""
        if options.allow_download:
            return self.service.plan_download(
                options.settings, self.cycle, options.hours, options.variables
            ).fetch_fields()
        if (plan := self._plan_from_cache(options)) is None:
            raise NotDownloadedError(
                f"The {self.service.title} run of {format_cycle(self.cycle)} is not downloaded."
            )
        return plan.fetch_fields()

    def compute_identity(self, options: ReadOptions) -> str:
        """Return the identity of the cached steps or, if a download is allowed, of all steps."""
        if not options.allow_download and (plan := self._plan_from_cache(options)):
            return plan.identity
        return self.service.compute_run_identity(self.cycle, options.hours, options.variables)

    def _plan_from_cache(self, options: ReadOptions) -> DownloadPlan | None:
        cache = DownloadCache.from_settings(options.settings)
        return self.service.plan_from_cache(cache, self.cycle, options.hours, options.variables)


def _try_locate_step(locate_step: StepLocator, lead: int) -> StepDownload | NotPublishedError:
    try:
        return locate_step(lead)
    except NotPublishedError as error:
        return error
