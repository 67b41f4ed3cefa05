"""The base class of track feeds, which finds and caches a model's latest run."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

import pandas as pd

from engine.core.units import format_cycle, get_utc_now
from engine.formats.tracks.fixes import TrackFileContents
from engine.model_registry import get_model_info
from engine.remote.feed_client import (
    Feed,
    FeedClient,
    Validator,
)
from engine.remote.http_client import NotPublishedError, OfflineError, ServiceError

HOUR = pd.Timedelta(hours=1)
MAX_CYCLES_TRIED = 4
MAX_FAILURES = 2  # after this many, older cycles are used only if they are cached
EARLY_MARGIN_H = 1.5  # a run may be published this much before its typical delay
LIVE_RETENTION = pd.Timedelta(days=3)


@dataclass(frozen=True)
class TrackFeed(ABC):
    """One model's tracks, published as one file for each cycle."""

    model: str
    cycle_interval_h: ClassVar[int] = 6
    is_always_run: ClassVar[bool] = True  # if False, the lack of any recent run is not reported
    is_append_only: ClassVar[bool] = False  # whether the provider writes its file in place

    @property
    def title(self) -> str:
        """The feed's name in reports."""
        return f"{self.model} tracks"

    @property
    @abstractmethod
    def first_cycle(self) -> pd.Timestamp:
        """The earliest cycle that the provider serves."""

    @property
    @abstractmethod
    def filename(self) -> str:
        """The filename in the cache."""

    @abstractmethod
    def build_urls(self, client: FeedClient, cycle: pd.Timestamp) -> list[str]:
        """Return the candidate URLs of `cycle`, in order of preference."""

    def download_cycle(self, client: FeedClient, cycle: pd.Timestamp, validate: Validator) -> bytes:
        """Download the file of `cycle`, and pass it through `validate`."""
        return client.download_from_mirrors(self.build_urls(client, cycle), validate)

    def list_cycles(self, client: FeedClient, until: pd.Timestamp) -> list[pd.Timestamp]:
        """Return the recent cycles up to `until` that may have been published, newest first."""
        min_delay = (get_model_info(self.model).delay_h - EARLY_MARGIN_H) * HOUR
        latest_cycle = min(until, get_utc_now() - min_delay).floor("6h")
        cycles = (latest_cycle - 6 * step * HOUR for step in range(MAX_CYCLES_TRIED))
        return [
            cycle
            for cycle in cycles
            if cycle.hour % self.cycle_interval_h == 0 and self._is_retained(client, cycle)
        ]

    def fetch_latest(
        self, client: FeedClient, until: pd.Timestamp
    ) -> tuple[pd.Timestamp, TrackFileContents]:
        """Return the latest available cycle up to `until`, and its tracks.

        If a request for a newer cycle failed, a note is added to `client`.

        Raises:
            ServiceError: If no recent cycle is available.
        """
        failures: list[ServiceError] = []
        for cycle in self.list_cycles(client, until):
            directory = "live" if get_utc_now() - cycle < LIVE_RETENTION else "archive"
            entry_name = f"{directory}/{cycle:%Y%m%d%H}/{self.filename}"
            cached_path = client.find_cached_tracks(entry_name)
            if len(failures) >= MAX_FAILURES and not cached_path:
                continue
            try:
                contents = client.fetch_tracks_with(
                    Feed(self.title, is_optional=True, is_append_only=self.is_append_only),
                    entry_name,
                    partial(self.download_cycle, client, cycle),
                    self._get_max_age_s(cycle, cached_path) if cached_path else math.inf,
                )
            except NotPublishedError:
                continue
            except ServiceError as error:
                failures.append(error)
                continue
            if failures and not isinstance(failures[0], OfflineError):
                client.notes.append(
                    f"{self.title} are from the older run of {format_cycle(cycle)}: {failures[0]}"
                )
            return cycle, contents
        raise failures[0] if failures else NotPublishedError("no recent run is published.")

    def _is_retained(self, client: FeedClient, cycle: pd.Timestamp) -> bool:
        return cycle >= self.first_cycle

    def _get_max_age_s(self, cycle: pd.Timestamp, cached_path: Path) -> float:
        return math.inf
