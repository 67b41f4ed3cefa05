"""The storms and available forecasts that all of a server's sessions share."""

import logging
import time
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd

from engine.blending.selection import REFERENCE_ROLES
from engine.catalog.availability import (
    AvailableForecasts,
    list_available_forecasts,
    select_local_runs,
)
from engine.catalog.cache import Catalog
from engine.catalog.feeds import create_feed_client
from engine.catalog.file_contents import ParsedFileCache
from engine.catalog.monitor import CatalogMonitor
from engine.config import Settings
from engine.core.activity import is_current
from engine.core.catalog_entry import CatalogEntry
from engine.core.forecast import Forecast
from engine.core.geodesy import compute_distance_km
from engine.core.storm import MAX_FIX_AGE, Storm, find_storm, find_storms_by_name
from engine.core.track import TROPICAL_STATUSES, Track
from engine.exceptions import EyewallError
from engine.forecasting import publishing
from engine.forecasting.request import ForecastRequest
from engine.forecasting.selection import ForecastSelection, select_best_available
from engine.forecasting.storm_ranking import rank_storms
from engine.remote.cache import DownloadCache
from engine.remote.feeds import StormFeedClient
from engine.remote.http_client import HttpClient
from engine.remote.storm_names import load_named_archive
from engine.storage.forecast_index import IndexRow
from engine.storage.forecasts import ForecastStore
from engine.utils.caching import ResultCache
from engine.utils.progress import ProgressCallback

logger = logging.getLogger("eyewall")

MAX_NEIGHBOUR_DISTANCE_KM = 3000
MAX_CURRENT_STORMS = 60  # current storms rank first, so only this many are tested
AVAILABILITY_CACHE_SIZE = 32
RANKING_TTL_S = 600  # the ranking expires, because storms become inactive with time


class CatalogService:
    """Lists storms and their forecasts, and opens stored tracks. It computes no forecast."""

    def __init__(
        self,
        settings: Settings,
        monitor: CatalogMonitor,
        file_cache: ParsedFileCache,
        forecast_store: ForecastStore,
        download_cache: DownloadCache,
    ) -> None:
        self._settings = settings
        self._monitor = monitor
        self._file_cache = file_cache
        self._forecast_store = forecast_store
        self._download_cache = download_cache
        self._availability_cache = ResultCache(AVAILABILITY_CACHE_SIZE)
        self._ranking_cache = ResultCache(1)

    @property
    def directories(self) -> tuple[Path, ...]:
        """The data directories that are scanned."""
        return self._monitor.directories

    @property
    def catalog(self) -> Catalog:
        """The latest catalog of the data directories and the feeds."""
        return self._monitor.get_catalog()

    def wait_for_catalog(self, progress: ProgressCallback) -> None:
        """Block until the first scan has finished, reporting to `progress`."""
        self._monitor.get_catalog(progress)

    def rescan_directories(self) -> None:
        """Block until the catalog is up to date with the data directories and the feeds."""
        self._monitor.rescan_directories()

    def create_feed_client(self, http_client: HttpClient | None = None) -> StormFeedClient:
        """Return a client whose tracks enter the catalog at the next `merge_feed_tracks`."""
        return create_feed_client(self._settings, http_client, self._monitor.feed_tracks)

    def merge_feed_tracks(self) -> None:
        """Add the tracks that this service's feed clients have fetched to the catalog."""
        self._monitor.merge_feed_tracks()

    @property
    def storms(self) -> dict[str, Storm]:
        """All storms by ID, in display order.

        The order is active storms by intensity, storms with runs, storms with guidance, case
        studies, and then the rest by recency.
        """
        catalog = self.catalog
        catalog_ids = {
            storm_id for storm in catalog.storms for storm_id in (storm.id, *storm.aliases)
        }
        saved_only_ids = tuple(
            storm_id
            for storm_id in self._forecast_store.list_storm_ids()
            if storm_id not in catalog_ids
        )
        removed_inputs = self._monitor.removed_inputs
        key = catalog.identity, saved_only_ids, removed_inputs, time.time() // RANKING_TTL_S
        return self._ranking_cache.get_or_compute(
            key, partial(rank_storms, self._forecast_store, catalog, saved_only_ids, removed_inputs)
        )

    @property
    def current_storms(self) -> list[Storm]:
        """The active storms, followed by invests and post-tropical storms."""
        return list(filter(is_current, islice(self.storms.values(), MAX_CURRENT_STORMS)))

    def get_storm(self, query: str, cycles: Sequence[pd.Timestamp] = ()) -> Storm:
        """Return the storm whose ID or name is `query`, or raise `EyewallError`.

        Of several with that name, return the one that is active at one of `cycles` or, if `cycles`
        is empty, the first in `storms`. The bundled archive is the fallback.
        """
        if exact_match := self.storms.get(query):
            return exact_match
        matches = find_storms_by_name(self.storms.values(), query)
        if matches and not cycles:
            return matches[0]
        if not any(match.is_active_at(cycle) for match in matches for cycle in cycles):
            matches = find_storms_by_name(load_named_archive(self._settings), query) or matches
        return find_storm(matches, query, cycles)

    def find_neighbours(self, storm: Storm, cycle: pd.Timestamp) -> list[Storm]:
        """Return the other storms that are tropical and within 3,000 km of `storm` at `cycle`."""
        position = storm.known_at(cycle).extrapolate_position(cycle)
        cycle_time, stale_time = cycle.to_datetime64(), (cycle - MAX_FIX_AGE).to_datetime64()
        neighbours = []
        for other in self.storms.values():
            # A cheap test first, since an archive has thousands of storms.
            if other.track.time[0] > cycle_time or other.track.time[-1] < stale_time:
                continue
            if other.id == storm.id or not other.has_fix_for(cycle):
                continue
            other_at_cycle = other.known_at(cycle)
            distance_km = compute_distance_km(
                *position, *other_at_cycle.extrapolate_position(cycle)
            )
            is_tropical = other_at_cycle.track.status[-1] in (*TROPICAL_STATUSES, "")
            if is_tropical and distance_km < MAX_NEIGHBOUR_DISTANCE_KM:
                neighbours.append(other)
        return neighbours

    def list_forecasts(self, storm: Storm) -> AvailableForecasts:
        """Return the entries for `storm` by display name and cycle."""
        return list_available_forecasts(
            self.catalog,
            storm,
            self._forecast_store,
            self._download_cache,
            self._monitor.removed_inputs,
            self._availability_cache,
        )

    def select_best_forecast(
        self, storm: Storm, cycle: pd.Timestamp | None = None
    ) -> ForecastSelection:
        """Select the best forecast of `storm` for `cycle`, by default the time of its last fix."""
        return select_best_available(self.list_forecasts(storm), storm, cycle or storm.track.stop)

    def open_tracks(self, request: ForecastRequest) -> Forecast:
        """Open the guidance or saved forecast of `request`, without correcting it."""
        return request.open_tracks(self.read_guidance)

    def read_guidance(self, path: Path) -> Sequence[Track]:
        """Return all guidance tracks in one of the catalog's files."""
        return self._file_cache.read_guidance(path)

    def load_reference_forecasts(self, storm: Storm, cycle: pd.Timestamp) -> list[Forecast]:
        """Return the latest official forecasts and consensus aids, uncorrected."""
        forecasts = []
        runs = select_local_runs(self.list_forecasts(storm), REFERENCE_ROLES)
        for entry in runs.select_references(storm, cycle):
            try:
                forecasts.append(self.open_tracks(ForecastRequest(storm, entry)))
            except EyewallError as error:  # the next scan reports or drops the file
                logger.debug("Cannot open the %s forecast: %s", entry.name, error)
        return forecasts

    def list_saved_forecasts(self) -> list[IndexRow]:
        """Return every saved forecast, in the order in which they were saved."""
        return self._forecast_store.list_rows()

    def list_publications(self, storm: Storm, cycle: pd.Timestamp) -> list[CatalogEntry]:
        """Return the publications for `cycle`, oldest first."""
        return publishing.list_publications(self._forecast_store, storm, cycle)

    def find_previous_publication(self, storm: Storm, cycle: pd.Timestamp) -> CatalogEntry | None:
        """Return the last publication of the latest cycle before `cycle`, or None."""
        return publishing.find_previous_publication(self._forecast_store, storm, cycle)
