"""The alert store: alert states and deliveries, persisted in SQLite across restarts."""

import json
import sqlite3
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import pandas as pd
from filelock import FileLock

from engine.core.alert import Alert
from engine.core.units import get_utc_now, to_utc
from engine.exceptions import RequestRejectedError
from engine.geography.sites import Site
from engine.geography.towns import Place
from engine.storage import alert_schema
from engine.storage.alert_schema import AlertState, AlertSubject
from engine.storage.sqlite import Database

REPLAY_PREFIX = "REPLAY of past data, not a live alert. "
DUPLICATE_ALARM_WINDOW = pd.Timedelta(hours=1)
_PENDING_QUERY = """SELECT site, topic, body FROM alerts
    WHERE number NOT IN (SELECT alert FROM deliveries WHERE channel = ?) ORDER BY number"""
_LAST_ALARM_QUERY = """SELECT site, body FROM alerts JOIN deliveries ON alert = number
    WHERE channel = ? AND topic = ? AND json_extract(body, '$.site') IS NULL
    ORDER BY number DESC LIMIT 1"""
_DELIVERY_STATEMENT = """INSERT OR IGNORE INTO deliveries SELECT :channel, number FROM alerts
    WHERE site = :site AND topic = :topic AND number <= (
        SELECT number FROM alerts WHERE site = :site AND json_extract(body, '$.id') = :id)"""

type StateTransition = Callable[[AlertState], tuple[AlertState, Alert | None]]


class AlertStore:
    """The alert database in `data_directory`. With `replay`, it is a separate file."""

    def __init__(self, data_directory: Path, replay: bool = False) -> None:
        self.replay = replay
        filename = "alerts-replayed-1.sqlite" if replay else "alerts-1.sqlite"
        self.path = data_directory / filename
        self._database = Database(self.path, alert_schema.VERSION_1_SCHEMA, "the alert database")

    def _run_transaction[Result](self, operation: Callable[[sqlite3.Connection], Result]) -> Result:
        with self._database.open_transaction() as connection:
            alert_schema.migrate_schema(connection)
            return operation(connection)

    def _has_database(self) -> bool:
        return self.path.exists()

    def _lock_channel(self, channel: str) -> AbstractContextManager[object]:
        return FileLock(self.path.with_name(f".{self.path.stem}-{channel}.lock"))

    def load_states(self) -> dict[AlertSubject, AlertState]:
        """Return the state of every subject that has been evaluated."""
        return self._run_transaction(alert_schema.select_states) if self._has_database() else {}

    def apply_transitions(self, transitions: Mapping[AlertSubject, StateTransition]) -> None:
        """Apply each callback in `transitions`, and insert any alert that it returns.

        One transaction serializes concurrent callers.
        """

        def apply_all(connection: sqlite3.Connection) -> None:
            states = alert_schema.select_states(connection)
            for subject, transition in transitions.items():
                state, alert = transition(previous_state := states.get(subject, AlertState()))
                if alert or state != previous_state:
                    alert_schema.upsert_state(connection, subject, state)
                if alert:
                    self._insert_alert(connection, subject, alert)

        self._run_transaction(apply_all)

    def _insert_alert(
        self, connection: sqlite3.Connection, subject: AlertSubject, alert: Alert
    ) -> None:
        alert = alert._replace(
            text=REPLAY_PREFIX + alert.text if self.replay else alert.text,
            replay=self.replay,
            id=uuid.uuid4().hex,
            time=f"{get_utc_now().isoformat()}Z",
        )
        row = subject.site, json.dumps(alert._asdict()), subject.topic
        row_id = connection.execute("INSERT INTO alerts VALUES (NULL, ?, ?, ?)", row).lastrowid
        alert_schema.set_active_alert(connection, subject, row_id if alert.is_standing else None)

    def rename_keys(self, new_keys: Mapping[str, str]) -> None:
        """Move the states and alerts of each key in `new_keys` to the key that it maps to."""

        def rename_all(connection: sqlite3.Connection) -> None:
            for table in ("states", "alerts"):
                connection.executemany(
                    f"UPDATE OR REPLACE {table} SET site = ?2 WHERE site = ?1", new_keys.items()
                )

        if new_keys:
            self._run_transaction(rename_all)

    def register_channel(self, channel: str, predecessor: str = "") -> None:
        """Add `channel`. If it is new, only the active alerts are pending for it, not past ones.

        Alerts that the channel `predecessor` has received are not pending for it either.
        """

        def insert_channel(connection: sqlite3.Connection) -> None:
            if connection.execute("INSERT OR IGNORE INTO channels VALUES (?)", (channel,)).rowcount:
                connection.execute(
                    "INSERT INTO deliveries SELECT ?, number FROM alerts WHERE number NOT IN"
                    " (SELECT standing FROM states WHERE standing IS NOT NULL)"
                    " OR number IN (SELECT alert FROM deliveries WHERE channel = ?)",
                    (channel, predecessor),
                )

        self._run_transaction(insert_channel)

    def deliver_pending(
        self, channel: str, keys: Collection[str], send: Callable[[Alert], None]
    ) -> None:
        """Call `send`, in order, with the alerts of `keys` that are pending on `channel`.

        If `send` raises `RequestRejectedError`, later alerts are still sent, and that alert stays
        pending until one for the same subject supersedes it. After any other error, that alert and
        all later ones stay pending.

        Raises:
            RequestRejectedError: After the last alert, if a rejected alert is still pending.
        """
        rejections: dict[AlertSubject, RequestRejectedError] = {}
        with self._lock_channel(channel):
            for subject, alert in self._run_transaction(partial(_select_pending, channel, keys)):
                try:
                    if not self._run_transaction(partial(_is_duplicate, channel, subject, alert)):
                        send(alert)
                except RequestRejectedError as error:
                    rejections[subject] = error
                else:
                    self._run_transaction(partial(_record_delivery, channel, subject, alert))
                    rejections.pop(subject, None)
        if rejections:
            raise next(iter(rejections.values()))

    def register_sites(self, file: Path, sites: Sequence[Site]) -> None:
        """Record the `sites` that were read from `file`, for the dashboard to display."""
        row = str(file.resolve()), json.dumps(sites)
        self._run_transaction(
            lambda connection: connection.execute("REPLACE INTO watched VALUES (?, ?)", row)
        )

    def list_sites(self) -> list[Site]:
        """Return the sites of every registered file that still exists."""
        return self._run_transaction(_select_sites) if self._has_database() else []


def _select_pending(
    channel: str, keys: Collection[str], connection: sqlite3.Connection
) -> list[tuple[AlertSubject, Alert]]:
    return [
        (AlertSubject(key, topic), alert_schema.parse_alert(body))
        for key, topic, body in connection.execute(_PENDING_QUERY, (channel,))
        if key in keys
    ]


def _is_duplicate(
    channel: str, subject: AlertSubject, alert: Alert, connection: sqlite3.Connection
) -> bool:
    """Return whether `alert` is an alarm that `channel` has just received from another monitor."""
    if alert.site is not None:
        return False
    if not (row := connection.execute(_LAST_ALARM_QUERY, (channel, subject.topic)).fetchone()):
        return False
    last_alarm = alert_schema.parse_alert(row[1])
    is_recent = abs(to_utc(alert.time) - to_utc(last_alarm.time)) < DUPLICATE_ALARM_WINDOW
    return row[0] != subject.site and last_alarm.text == alert.text and is_recent


def _record_delivery(
    channel: str, subject: AlertSubject, alert: Alert, connection: sqlite3.Connection
) -> None:
    """Mark `alert` as delivered, with the earlier alerts for `subject`, which it supersedes."""
    parameters = {"channel": channel, "id": alert.id, **subject._asdict()}
    connection.execute(_DELIVERY_STATEMENT, parameters)


def _select_sites(connection: sqlite3.Connection) -> list[Site]:
    rows = connection.execute("SELECT file, sites FROM watched").fetchall()
    try:
        return [
            Site(place if isinstance(place, str) else Place(*place), *thresholds)
            for file, sites in rows
            if Path(file).exists()
            for place, *thresholds in json.loads(sites)
        ]
    except (TypeError, ValueError) as error:
        raise sqlite3.DataError("a stored table of sites is not valid JSON") from error
