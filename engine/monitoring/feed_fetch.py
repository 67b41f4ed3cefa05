"""One fetch of the live feeds: storms and primary guidance first, then the slower products."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial

from engine.config import Settings
from engine.core.basins import BASINS
from engine.core.units import get_utc_now
from engine.exceptions import EyewallError
from engine.forecasting.service import ForecastService
from engine.monitoring.poll_status import PollStatus, PollStatusStore
from engine.remote import model_tracks, nhc_products
from engine.remote.feed_client import run_concurrently
from engine.remote.housekeeping import clean_up_storage

logger = logging.getLogger("eyewall")

# The secondary feeds wait this long for the primary tracks, which then have all the bandwidth.
PRIMARY_TIMEOUT_S = 3.0
UNEXPECTED_ERROR_NOTE = "The last poll of the feeds failed; the log has the details."


class FeedFetch:
    """Fetches the feeds into the cache and `service`. Other threads may read it while it runs.

    Attributes:
        status: The status of the previous fetch on this data directory, and then of this one.
            It is None if offline.
        pending_description: What is being fetched, or "" after the fetch.
    """

    def __init__(self, settings: Settings, service: ForecastService) -> None:
        self._settings = settings
        self._service = service
        self._store = PollStatusStore(settings.data_directory)
        self.feeds = service.create_feed_client()
        self._model_feeds = service.create_feed_client(self.feeds.http_client)
        self.status = None if settings.offline else self._store.load_status()
        self.pending_description = "the storms"
        self.storms_fetched = threading.Event()
        self.guidance_fetched = threading.Event()

    def run(self, force: bool) -> None:
        """Fetch, unless offline or another poll has fetched within `POLL_INTERVAL_S`.

        `force` accepts only a fetch that finished after this object was created.
        """
        try:
            if self._settings.offline:
                clean_up_storage(self._settings)
                return
            with self._store.acquire_lock():
                stored = self._store.load_status()
                if stored and not stored.is_expired() and not (force and stored == self.status):
                    self.status = stored
                    self._service.rescan_directories()
                else:
                    self._fetch_and_save_status(stored or PollStatus(get_utc_now()))
        finally:
            self.pending_description = ""
            self.storms_fetched.set()
            self.guidance_fetched.set()

    def _fetch_and_save_status(self, previous: PollStatus) -> None:
        start_time = get_utc_now()
        try:
            self._fetch_feeds(previous)
        except EyewallError as error:
            self.feeds.notes.append(str(error))
        except Exception:
            logger.exception("Fetching the feeds failed.")
            self.feeds.notes.append(UNEXPECTED_ERROR_NOTE)
        self.status = replace(self._build_status(previous), time=start_time)
        self._store.save_status(self.status)

    def _build_status(self, previous: PollStatus) -> PollStatus:
        """Return the outcome so far. Missing model tracks count only if there is a storm."""
        clients = [self.feeds, self._model_feeds] if self.feeds.current_storms else [self.feeds]
        success_times = {feed.name: feed.last_success for feed in previous.feeds}
        feeds = tuple(
            replace(feed, last_success=feed.last_success or success_times.get(feed.name))
            for client in clients
            for feed in client.list_statuses()
        )
        notes = dict.fromkeys(note for client in clients for note in client.notes)
        return PollStatus(previous.time, feeds, tuple(notes), dict(self.feeds.unavailable_basins))

    def _update_status(self, previous: PollStatus) -> None:
        """Overlay the outcome so far on `previous`, so that an outage stays reported meanwhile."""
        current = self._build_status(previous)
        feeds = {feed.name: feed for feed in (*previous.feeds, *current.feeds)}
        self.status = replace(
            current, feeds=tuple(feeds.values()), notes=current.notes or previous.notes
        )

    def _fetch_feeds(self, previous: PollStatus) -> None:
        clean_up_storage(self._settings)
        with ThreadPoolExecutor(1) as pool:
            primary_future = pool.submit(
                model_tracks.fetch_tracks,
                self._model_feeds,
                model_tracks.PRIMARY_FEEDS,
                get_utc_now(),
            )
            self._fetch_storms()
            self._update_status(previous)
            self.pending_description = "the models' tracks"
            self.storms_fetched.set()
            wait([primary_future], PRIMARY_TIMEOUT_S)
            self._service.merge_feed_tracks()
            self._update_status(previous)
            self.pending_description = "more members and aids"
            self.guidance_fetched.set()
            self._fetch_secondary_feeds()
            primary_future.result()

    def _fetch_storms(self) -> None:
        try:
            self.feeds.fetch_current_storms()
        except EyewallError as error:
            self.feeds.notes[:] = [str(error)]
            self.feeds.unavailable_basins = self.feeds.unavailable_basins or dict.fromkeys(
                BASINS, str(error)
            )
        self._service.merge_feed_tracks()

    def _fetch_secondary_feeds(self) -> None:
        """Fetch the slower products. A missing a-deck or SHIPS file is normal, so is not noted."""
        storms = self._service.current_storms
        secondary_feeds = (
            model_tracks.list_secondary_feeds(self._settings, storms) if storms else ()
        )
        tasks: list[Callable[[], object]] = [
            partial(nhc_products.fetch_outlook, self.feeds),
            partial(model_tracks.fetch_tracks, self._model_feeds, secondary_feeds, get_utc_now()),
            *(partial(self.feeds.fetch_recent_aids, storm) for storm in storms),
            *(
                partial(nhc_products.fetch_ships, self.feeds, storm, get_utc_now())
                for storm in storms
            ),
        ]
        if isinstance(outlook := run_concurrently(tasks)[0], EyewallError):
            self.feeds.notes.append(f"NHC's outlook is missing: {outlook}")
