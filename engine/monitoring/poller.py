"""Polling: fetch the live feeds, evaluate the alerts, and save the best forecasts."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial

from engine.config import Settings
from engine.core.storm import Storm
from engine.exceptions import EyewallError
from engine.forecasting.service import ForecastService
from engine.model_registry import CLIPER
from engine.monitoring import alert_rules
from engine.monitoring.alert_monitor import AlertMonitor
from engine.monitoring.feed_fetch import UNEXPECTED_ERROR_NOTE, FeedFetch
from engine.monitoring.live_mode import LiveMode
from engine.monitoring.poll_status import POLL_INTERVAL_S, PollStatus, PollStatusStore
from engine.monitoring.site_tables import SiteTable, load_dashboard_table
from engine.products.formatting.phrases import is_partial
from engine.remote.registry import LIVE_SERVICE
from engine.storage.sites import SiteStore

logger = logging.getLogger("eyewall")

# While a fetch is unfinished, alerts are raised this often from the feeds that have responded.
INTERIM_INTERVAL_S = 8.0
LIVE_CHECK_INTERVAL_S = 5.0
MAX_IDLE_POLL_COUNT = 12  # a server frees the results that no viewer has used for this many polls


class PollCycle:
    """One poll. Other threads may read its attributes while it runs.

    Attributes:
        fetch: The fetch of the feeds.
        alert_notes: Messages about failures to evaluate or deliver the alerts.
        field_notes: Messages about the download of the fields.
        is_evaluated: Whether the alert rules were evaluated.
        is_delivered: Whether no alert is still pending.
    """

    def __init__(
        self,
        settings: Settings,
        service: ForecastService,
        load_table: Callable[[], SiteTable],
        alert_monitor: AlertMonitor,
    ) -> None:
        self._service = service
        self._load_table = load_table
        self._alert_monitor = alert_monitor
        self.start_monotonic_s = time.monotonic()
        self.sites_version = SiteStore(settings.data_directory).compute_version()
        self.fetch = FeedFetch(settings, service)
        self.finished = threading.Event()
        self.alert_notes: list[str] = []
        self.field_notes: list[str] = []
        self.is_evaluated = False
        self.is_delivered = True
        self.are_fields_requested = False
        self._is_fetching_fields = False

    @property
    def notes(self) -> list[str]:
        """All messages about failures."""
        feed_notes = self.fetch.status.notes if self.fetch.status else ()
        return list(dict.fromkeys([*feed_notes, *self.field_notes, *self.alert_notes]))

    @property
    def unavailable_basins(self) -> dict[str, str]:
        """The reason for each basin code whose storms are unknown."""
        return dict(self.fetch.status.unavailable_basins) if self.fetch.status else {}

    @property
    def pending_description(self) -> str:
        """What is being fetched, or "" if nothing is."""
        if self._is_fetching_fields:
            return f"the {LIVE_SERVICE.title} fields"
        return self.fetch.pending_description

    def run(self, force: bool = True) -> None:
        """Fetch the feeds, evaluate and deliver the alerts, and save the best forecasts.

        Unless `force`, a recent fetch by any process on this data directory is reused.
        """
        try:
            with _record_errors(self.alert_notes), ThreadPoolExecutor(1) as pool:
                fetch_future = pool.submit(self.fetch.run, force)
                while wait([fetch_future], INTERIM_INTERVAL_S).not_done:
                    with _record_errors(self.alert_notes):
                        self._service.rescan_directories()
                        self._evaluate_alerts(is_interim=True)
                fetch_future.result()
            with _record_errors(self.alert_notes):
                self._service.rescan_directories()
                self._evaluate_and_save()
                self.is_evaluated = True
        finally:
            self.finished.set()

    def _evaluate_alerts(self, is_interim: bool = False) -> None:
        table = self._load_table()
        if not (table.sites or table.problems or self._alert_monitor.store_fault):
            return
        try:
            if is_interim:
                self._alert_monitor.raise_interim_alerts(self._service, table)
            else:
                self._alert_monitor.evaluate_sites(self._service, table, self.unavailable_basins)
        finally:
            failures = self._alert_monitor.deliver_alerts()
            if not is_interim:  # an interim delivery is retried at the end of the poll
                self.alert_notes += failures
                self.is_delivered = not failures

    def _evaluate_and_save(self) -> None:
        """Evaluate and deliver the alerts, and then save the forecasts, which is less urgent."""
        self._evaluate_alerts()
        for storm in alert_rules.list_monitored_storms(self._service):
            try:
                _save_best_forecasts(self._service, storm)
            except EyewallError as error:  # the storm's page and its data alarm report this
                logger.debug("No forecast of %s was saved: %s", storm.title, error)

    def fetch_fields(self) -> None:
        """Wait for `run`, then download the latest IFS run and forecast from it."""
        self.finished.wait()
        with _record_errors(self.field_notes, f"The {LIVE_SERVICE.title} fields are missing: "):
            if storms := alert_rules.list_monitored_storms(self._service):
                self._is_fetching_fields = True
                plan = self._service.plan_download(LIVE_SERVICE, None)
                self.field_notes += plan.warnings
                plan.fetch_fields()
                run = LIVE_SERVICE.list_cached_runs(plan.cache)[plan.cycle]
                self._service.save_run_forecasts(run, storms)
                self._evaluate_and_save()
        self._is_fetching_fields = False


class Poller:
    """Starts a server's poll cycles, on request and while Live is on.

    Attributes:
        live_mode: The Live setting.
        latest_cycle: The running or last poll of this process.
        alert_notes: The `alert_notes` of the last poll that finished.
    """

    def __init__(self, settings: Settings, service: ForecastService) -> None:
        self._settings = settings
        self._service = service
        self._alert_monitor = AlertMonitor(settings)
        self._status_store = PollStatusStore(settings.data_directory)
        self._start_lock = threading.Lock()
        self._fields_thread: threading.Thread | None = None
        self.live_mode = LiveMode(settings.data_directory)
        self.latest_cycle: PollCycle | None = None
        self.alert_notes: list[str] = []

    def get_status(self) -> PollStatus | None:
        """Return the status of the latest fetch by any process, or None if offline or unpolled."""
        if self._settings.offline:
            return None
        poll_cycle = self.latest_cycle
        statuses = [
            poll_cycle.fetch.status if poll_cycle else None,
            self._status_store.load_status(),
        ]
        return max(filter(None, statuses), key=lambda status: status.time, default=None)

    def reset_status(self) -> None:
        """Discard the status of the latest fetch, whose files have been cleared from the cache."""
        with self._start_lock:
            self._status_store.delete_status()
            if self.latest_cycle and self.latest_cycle.finished.is_set():
                self.latest_cycle = None

    def poll_if_live(self) -> None:
        """Start a poll in the background if Live is on and one is due."""
        if self.live_mode.is_enabled():
            self.ensure_polling(include_fields=True)

    def ensure_polling(self, force: bool = False, include_fields: bool = False) -> PollCycle:
        """Return the running or a recent poll cycle, or start one in the background.

        `force` starts one even if the last is recent. `include_fields` also downloads the latest
        IFS run, once for each cycle.
        """
        with self._start_lock:
            poll_cycle = self.latest_cycle
            if not poll_cycle or (
                poll_cycle.finished.is_set() and (force or self._is_outdated(poll_cycle))
            ):
                monitor = self._alert_monitor
                load_table = partial(load_dashboard_table, self._settings, monitor.store)
                poll_cycle = PollCycle(self._settings, self._service, load_table, monitor)
                self.latest_cycle = poll_cycle
                threading.Thread(
                    target=self._run_cycle, args=(poll_cycle, force), name="poll", daemon=True
                ).start()
            if include_fields and not self._settings.offline:
                self._start_field_download(poll_cycle)
        return poll_cycle

    def _run_cycle(self, poll_cycle: PollCycle, force: bool) -> None:
        poll_cycle.run(force)
        self.alert_notes = poll_cycle.alert_notes
        self._service.evict_idle_results(MAX_IDLE_POLL_COUNT)

    def _is_outdated(self, poll_cycle: PollCycle) -> bool:
        """Return whether `poll_cycle` has expired, or predates a saved site or another fetch."""
        if time.monotonic() - poll_cycle.start_monotonic_s > POLL_INTERVAL_S:
            return True
        if poll_cycle.sites_version != SiteStore(self._settings.data_directory).compute_version():
            return True
        status = poll_cycle.fetch.status
        return status is not None and self._status_store.is_superseded(status)

    def _start_field_download(self, poll_cycle: PollCycle) -> None:
        is_downloading = self._fields_thread and self._fields_thread.is_alive()
        if not (is_downloading or poll_cycle.are_fields_requested):
            poll_cycle.are_fields_requested = True
            self._fields_thread = threading.Thread(
                target=poll_cycle.fetch_fields, name="poll-fields", daemon=True
            )
            self._fields_thread.start()


def run_live_loop(get_poller: Callable[[], Poller], stop_event: threading.Event) -> None:
    """Poll whenever Live is on and a poll is due, until `stop_event`. No error ends the loop."""
    last_error = ""
    while not stop_event.is_set():
        try:
            get_poller().poll_if_live()
            last_error = ""
        except Exception as error:
            if repr(error) != last_error:
                logger.exception("Cannot start a poll; retrying until it succeeds.")
            last_error = repr(error)
        stop_event.wait(LIVE_CHECK_INTERVAL_S)


@contextmanager
def _record_errors(notes: list[str], prefix: str = "") -> Iterator[None]:
    """Append the message of an exception in the block to `notes`, and continue after the block."""
    try:
        yield
    except EyewallError as error:
        notes.append(f"{prefix}{error}")
    except Exception:
        logger.exception("Polling the feeds failed.")
        notes.append(UNEXPECTED_ERROR_NOTE)


def _save_best_forecasts(service: ForecastService, storm: Storm) -> None:
    """Save the forecasts from the last fix and the last synoptic fix, which can be scored."""
    for cycle in dict.fromkeys([storm.track.stop, storm.track.stop.floor("6h")]):
        if cycle.to_datetime64() not in storm.track.time:
            continue
        selection = service.select_best_forecast(storm, cycle)
        if selection.name == CLIPER:
            continue
        forecast = service.get_forecast(selection.request)
        if not is_partial(forecast):
            service.save_for_scoring(forecast)
