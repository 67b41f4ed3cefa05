"""The `eyewall watch` loop: poll every few minutes, and deliver each alert once."""

import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from engine.config import Settings
from engine.core.alert import Alert
from engine.core.units import format_cycle, to_utc
from engine.exceptions import EyewallError
from engine.forecasting.service import ForecastService
from engine.formats.files import resolve_paths
from engine.monitoring import alert_rules
from engine.monitoring.alert_monitor import AlertMonitor
from engine.monitoring.poll_status import POLL_INTERVAL_S, PollStatus, PollStatusStore
from engine.monitoring.poller import PollCycle
from engine.monitoring.site_tables import load_site_table, try_load_site_table
from engine.remote.feed_status import STORM_LIST_FEEDS
from engine.storage.forecasts import ForecastStore
from engine.utils.text import format_truncated_list

logger = logging.getLogger("eyewall")

RETRY_INTERVAL_S = 20  # between polls, how often to rescan and retry failed deliveries
MAX_LOGGED_SITES = 5


class Watcher:
    """Monitors the sites in `sites_file`, and sends each alert to `on_alert` and `webhooks`.

    With a `cycle`, it replays that cycle from `directories` and does not poll. If `webhooks` is
    None, a live watcher uses EYEWALL_WEBHOOK, and a replay posts nothing.
    """

    def __init__(
        self,
        settings: Settings,
        sites_file: Path,
        directories: Sequence[Path],
        on_alert: Callable[[Alert], None],
        webhooks: Sequence[str] | None = None,
        cycle: pd.Timestamp | None = None,
    ) -> None:
        if cycle and not directories:
            raise EyewallError("A replay (--cycle) needs the tracks and guidance in --data.")
        self._settings = settings
        self._sites_file = sites_file
        self._table = load_site_table(sites_file)
        self._cycle = cycle
        self._service = ForecastService.from_settings(settings, resolve_paths(directories))
        self._forecast_store = ForecastStore(settings.data_directory)
        self._alert_monitor = AlertMonitor(
            settings, str(sites_file.resolve()), webhooks, on_alert, cycle
        )
        self._alert_monitor.validate_webhooks()
        self._status_store = PollStatusStore(settings.data_directory)
        self._poll_status: PollStatus | None = None  # of the fetch that was last evaluated
        self._logged_notes: set[str] = set()
        descriptions = [
            f"{site.name} ({site.alert_probability:.0%} of {site.threshold_kt} kt)"
            for site in self._table.sites
        ]
        logger.info("Watching %s.", format_truncated_list(descriptions, MAX_LOGGED_SITES))

    def run_once(self, force: bool = True) -> bool:
        """Poll or replay once. Unless `force`, any process's recent fetch of the feeds is reused.

        Return whether a feed answered, the sites were evaluated, and all alerts were delivered
        and stored.
        """
        is_successful = self._replay_cycle(self._cycle) if self._cycle else self._poll_feeds(force)
        self._service.evict_idle_results(interval_count=1)
        return is_successful and not self._alert_monitor.store_fault

    def run_forever(self) -> None:
        """Poll every `POLL_INTERVAL_S`, or sooner if a file changes or a forecast is published.

        The sites file is read again before each poll. While it is unusable, the sites that it last
        listed are monitored.
        """
        while True:
            try:
                self.run_once(force=False)
                self._wait_for_change()
            except EyewallError as error:
                self._log_new_notes([str(error)], accumulate=True)
                time.sleep(POLL_INTERVAL_S)
            self.reload_sites()

    def reload_sites(self) -> None:
        """Read the sites file again. If it is unusable, keep the sites that it last listed."""
        self._table = try_load_site_table(self._sites_file, self._table.sites)

    def _poll_feeds(self, force: bool) -> bool:
        self._alert_monitor.store.register_sites(self._sites_file, self._table.sites)
        poll_cycle = PollCycle(
            self._settings, self._service, lambda: self._table, self._alert_monitor
        )
        poll_cycle.run(force)
        self._poll_status = poll_cycle.fetch.status
        self._log_new_notes([*self._table.problems, *poll_cycle.notes])
        feeds = self._poll_status.feeds if self._poll_status else ()
        has_any_feed = self._settings.offline or any(
            feed.name in STORM_LIST_FEEDS and feed.has_data and not feed.error for feed in feeds
        )
        return has_any_feed and poll_cycle.is_evaluated and poll_cycle.is_delivered

    def _get_change_token(self) -> tuple:
        return self._service.catalog.identity, self._forecast_store.count_publications()

    def _wait_for_change(self) -> None:
        change_token, deadline = self._get_change_token(), time.monotonic() + POLL_INTERVAL_S
        while time.monotonic() < deadline and self._get_change_token() == change_token:
            time.sleep(RETRY_INTERVAL_S)
            self._service.rescan_directories()
            self._deliver_alerts()
            if self._poll_status and self._status_store.is_superseded(self._poll_status):
                return

    def _replay_cycle(self, cycle: pd.Timestamp) -> bool:
        self._log_new_notes(self._table.problems)
        alert_store = self._alert_monitor.store
        site_keys = {site.key for site in self._table.sites}
        evaluated_cycles = [
            to_utc(state.cycle)
            for subject, state in alert_store.load_states().items()
            if subject.site in site_keys
        ]
        if evaluated_cycles and max(evaluated_cycles) > cycle:
            logger.warning(
                "These sites have been replayed as far as %s, and no alert is repeated. To start"
                " again, delete %s.",
                format_cycle(max(evaluated_cycles)),
                alert_store.path,
            )
        if not alert_rules.list_monitored_storms(self._service, cycle):
            logger.warning("No storm in the data has a fix for %s.", format_cycle(cycle))
        self._alert_monitor.evaluate_sites(self._service, self._table, {})
        return self._deliver_alerts()

    def _deliver_alerts(self) -> bool:
        failures = self._alert_monitor.deliver_alerts()
        self._log_new_notes(failures, accumulate=True)
        return not failures

    def _log_new_notes(self, notes: Sequence[str], accumulate: bool = False) -> None:
        """Log each of `notes` when it first occurs, and not again while it persists."""
        for note in notes:
            if note not in self._logged_notes:
                logger.warning("%s", note)
        self._logged_notes = {*notes, *(self._logged_notes if accumulate else ())}
