"""One poller's alerts: it evaluates the rules, stores the results and delivers them."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import pandas as pd

from engine.config import Settings
from engine.core.alert import Alert
from engine.exceptions import EyewallError, RequestRejectedError
from engine.forecasting.service import ForecastService
from engine.geography.sites import Site
from engine.monitoring.alert_rules import evaluate_rules
from engine.monitoring.notifiers import Notifier, create_notifier
from engine.monitoring.site_tables import SiteTable
from engine.monitoring.transitions import (
    ALERT_STORE_TOPIC,
    SITE_TABLE_TOPIC,
    TransitionResult,
    evaluate_alarm,
)
from engine.storage.alert_failover import FailoverAlertStore
from engine.storage.alert_schema import AlertState, AlertSubject
from engine.storage.alerts import StateTransition
from engine.utils.hashing import compute_digest

DELIVERY_FAILURE_PREFIX = "An alert was not delivered, and will be tried again: "
REJECTION_RETRY_INTERVAL_S = 300
MAX_REPORTED_PROBLEMS = 5
EVALUATION_TOPIC = "the sites' forecasts"
OUTPUT_CHANNEL = "output"  # in schema version 1, all watchers shared it


class AlertMonitor:
    """Raises and delivers the alerts of one table of sites. Keep one instance across polls.

    Monitors share the state of a site that they have in common, so a webhook receives its alert
    once. Each has its own alarms, since these depend on its sites and its data.

    Args:
        settings: The settings.
        scope: A name for this monitor that is stable across restarts.
        webhooks: The destination URLs. None is those in EYEWALL_WEBHOOK, or none in a replay.
        on_alert: A further destination.
        replay_cycle: The cycle to replay, in a separate store, or None for the present.

    Attributes:
        store: The alert store, which continues in memory if its file cannot be used.
    """

    def __init__(
        self,
        settings: Settings,
        scope: str = "dashboard",
        webhooks: Sequence[str] | None = None,
        on_alert: Callable[[Alert], None] | None = None,
        replay_cycle: pd.Timestamp | None = None,
    ) -> None:
        self.store = FailoverAlertStore(settings.data_directory, replay=replay_cycle is not None)
        self._settings = settings
        self._key = f"monitor-{compute_digest(scope)}"
        self._replay_cycle = replay_cycle
        if webhooks is None:
            webhooks = [] if replay_cycle else settings.webhook.split()
        self._webhooks = list(dict.fromkeys(webhooks))
        self._on_alert = on_alert
        self._site_keys: set[str] = set()
        self._notifiers: dict[str, Notifier] = {}  # by URL
        self._rejections: dict[tuple[str, str], tuple[float, str]] = {}  # -> retry time, message
        self._reported_fault = ""

    @property
    def store_fault(self) -> str:
        """Why the alert store's file is not in use, or an empty string."""
        return self.store.fault

    def validate_webhooks(self) -> None:
        """Raise `EyewallError` if a webhook's URL is invalid."""
        for url in self._webhooks:
            self._get_notifier(url)

    def evaluate_sites(
        self, service: ForecastService, table: SiteTable, unavailable_basins: Mapping[str, str]
    ) -> None:
        """Evaluate the sites of `table` against each storm, and store the resulting alerts.

        `unavailable_basins` maps each basin whose feed failed to the reason. If the evaluation
        raises, an alarm is stored before the exception propagates.
        """
        self._site_keys = {site.key for site in table.sites}
        self._inherit_states(table.sites)
        self._register_channels()
        states = self.store.load_states()
        try:
            transitions, alarms = evaluate_rules(
                self._settings,
                service,
                table.sites,
                states,
                self._key,
                unavailable_basins,
                self._replay_cycle,
            )
        except Exception:
            text = "The sites could not be evaluated, so alerts may be missed; see Eyewall's log."
            self._apply_alarms({EVALUATION_TOPIC: text})
            raise
        self.store.apply_transitions(transitions)
        resolved = {subject.topic: "" for subject in states if subject.site == self._key}
        fault_alarms = {
            SITE_TABLE_TOPIC: _format_table_alarm(table.problems),
            ALERT_STORE_TOPIC: _format_store_alarm(self.store.fault),
        }
        self._reported_fault = self.store.fault
        self._apply_alarms(resolved | alarms | fault_alarms)

    def raise_interim_alerts(self, service: ForecastService, table: SiteTable) -> None:
        """Store the raised and escalated alerts that the feeds of an unfinished poll support.

        Missing data may still arrive, so nothing is cleared, no alarm changes, and a storm whose
        data is stale is skipped.
        """
        self._site_keys = {site.key for site in table.sites}
        self._inherit_states(table.sites)
        self._register_channels()
        transitions, alarms = evaluate_rules(
            self._settings, service, table.sites, self.store.load_states(), self._key, {}, None
        )
        self.store.apply_transitions(
            {
                subject: partial(_apply_if_raising, transition)
                for subject, transition in transitions.items()
                if subject.topic not in alarms
            }
        )

    def deliver_alerts(self) -> list[str]:
        """Send each destination its pending alerts, and return a message for each that failed."""
        failures = self._deliver_to_all()
        if self.store.fault and not self._reported_fault:  # the file failed during the delivery
            self._reported_fault = self.store.fault
            self._apply_alarms({ALERT_STORE_TOPIC: _format_store_alarm(self.store.fault)})
            failures = self._deliver_to_all()
        self.store.restore_file()
        self._reported_fault = self.store.fault
        return failures

    def _deliver_to_all(self) -> list[str]:
        notifiers, failures = self._register_channels()
        keys = {self._key, *self._site_keys}
        now_s = time.monotonic()
        self._rejections = {
            key: value for key, value in self._rejections.items() if value[0] > now_s
        }
        for notifier in notifiers:
            try:
                self.store.deliver_pending(notifier.channel, keys, partial(self._send, notifier))
            except EyewallError as error:
                failures.append(str(error))
            except OSError as error:  # standard output is closed, or is a file on a full disk
                failures.append(f"{notifier.destination}: {error.strerror}.")
        return [DELIVERY_FAILURE_PREFIX + failure for failure in failures]

    def _send(self, notifier: Notifier, alert: Alert) -> None:
        """Send `alert`, unless `notifier` rejected it within `REJECTION_RETRY_INTERVAL_S`."""
        if rejection := self._rejections.get(key := (notifier.channel, alert.id)):
            raise RequestRejectedError(rejection[1])
        try:
            notifier.send(alert)
        except RequestRejectedError as error:
            self._rejections[key] = time.monotonic() + REJECTION_RETRY_INTERVAL_S, str(error)
            raise

    def _get_notifier(self, url: str) -> Notifier:
        if url not in self._notifiers:
            self._notifiers[url] = create_notifier(self._settings, url)
        return self._notifiers[url]

    def _register_channels(self) -> tuple[list[Notifier], list[str]]:
        """Register each destination. Return the notifiers, and the errors of invalid URLs."""
        notifiers, errors = [], []
        if self._on_alert:
            channel = f"{OUTPUT_CHANNEL}-{self._key}"
            notifiers.append(Notifier(channel, "standard output", self._on_alert))
            self.store.register_channel(channel, predecessor=OUTPUT_CHANNEL)
        for url in self._webhooks:
            try:
                notifiers.append(self._get_notifier(url))
            except EyewallError as error:
                errors.append(str(error))
            else:
                self.store.register_channel(notifiers[-1].channel)
        return notifiers, errors

    def _apply_alarms(self, texts_by_topic: Mapping[str, str]) -> None:
        self.store.apply_transitions(
            {
                AlertSubject(self._key, topic): partial(
                    evaluate_alarm, topic, text, self._replay_cycle
                )
                for topic, text in texts_by_topic.items()
            }
        )

    def _inherit_states(self, sites: Sequence[Site]) -> None:
        """Give each site whose limit or threshold has changed the states of its former key.

        A former key has the same name and position, and is no longer in any table. This monitor
        also takes over the alarms of schema version 1, which belong to no monitor.
        """
        states = self.store.load_states()
        stored_keys = {subject.site for subject in states}
        new_keys = {"": self._key} if "" in stored_keys else {}
        if new_sites := [site for site in sites if site.key not in stored_keys]:
            current_keys = self._site_keys | {site.key for site in self.store.list_sites()}
            former_keys = defaultdict(list)
            for key in sorted(stored_keys - current_keys):
                former_keys[_get_location_key(key)].append(key)
            for site in new_sites:
                if candidates := former_keys[_get_location_key(site.key)]:
                    wind_key = site.key.rpartition("|")[0]
                    former_key = max(candidates, key=lambda key: key.startswith(f"{wind_key}|"))
                    candidates.remove(former_key)
                    new_keys[former_key] = site.key
        self.store.rename_keys(new_keys)


def _apply_if_raising(transition: StateTransition, previous: AlertState) -> TransitionResult:
    state, alert = transition(previous)
    return (state, alert) if alert and alert.kind in ("raised", "escalated") else (previous, None)


def _get_location_key(site_key: str) -> str:
    """Return `Site.key` without its last two fields, the wind threshold and the limit."""
    return site_key.rsplit("|", 2)[0]


def _format_table_alarm(problems: Sequence[str]) -> str:
    if not problems:
        return ""
    text = f"Some sites may not be watched. {' '.join(problems[:MAX_REPORTED_PROBLEMS])}"
    overflow_count = len(problems) - MAX_REPORTED_PROBLEMS
    return f"{text} And {overflow_count} more." if overflow_count > 0 else text


def _format_store_alarm(fault: str) -> str:
    if not fault:
        return ""
    return (
        f"Eyewall cannot use its alert database: {fault}. Alerts are still sent, but one may be"
        " repeated, or may end without being cleared."
    )
