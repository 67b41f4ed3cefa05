"""The alert database's tables, their migration, and the conversion of rows to alert states."""

import json
import sqlite3
from typing import NamedTuple

from engine.core.alert import Alert

SCHEMA_VERSION = 2  # stored as `user_version`, which is 0 in version 1
VERSION_1_SCHEMA = """
CREATE TABLE IF NOT EXISTS alerts (number INTEGER PRIMARY KEY AUTOINCREMENT, site TEXT, body TEXT);
CREATE TABLE IF NOT EXISTS states (
    site TEXT,  -- the site's key or, for an alarm, the key of the monitor that raised it
    about TEXT,  -- the topic: a storm id, or what an alarm is about
    cycle TEXT, chance REAL,  -- the cycle and probability of the last evaluation
    standing INTEGER,  -- alerts.number of the active alert, or NULL
    PRIMARY KEY (site, about)
);
CREATE TABLE IF NOT EXISTS channels (channel TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS deliveries (channel TEXT, alert INTEGER, PRIMARY KEY (channel, alert));
CREATE TABLE IF NOT EXISTS watched (file TEXT PRIMARY KEY, sites TEXT);
"""
_VERSION_2_MIGRATION = (
    "ALTER TABLE alerts ADD COLUMN topic TEXT",  # as states.about
    "UPDATE alerts SET topic = coalesce(json_extract(body, '$.storm'), '')",
    "ALTER TABLE states ADD COLUMN latest TEXT",  # this and the next two are as in `AlertState`
    "ALTER TABLE states ADD COLUMN peak_chance REAL",
    "ALTER TABLE states ADD COLUMN monitor TEXT NOT NULL DEFAULT ''",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)


class AlertSubject(NamedTuple):
    """The key of an alert: a site's key and a storm id or, for an alarm, a monitor's and a topic.

    Alarms from schema version 1 have an empty `site`.
    """

    site: str
    topic: str


class AlertState(NamedTuple):
    """The result of a subject's last evaluation.

    Attributes:
        cycle: The cycle that was evaluated or, for a live alarm, the hour it was last confirmed.
        probability: The probability of the site's wind.
        active_alert: The alert that stands, as it was sent.
        latest_figures: `active_alert` as it would read now. Its id and time are not set.
        peak_probability: The highest probability that has been sent since the alert was raised.
        monitor_key: The key of the monitor that evaluated the subject.
    """

    cycle: str = ""
    probability: float | None = None
    active_alert: Alert | None = None
    latest_figures: Alert | None = None
    peak_probability: float | None = None
    monitor_key: str = ""


def migrate_schema(connection: sqlite3.Connection) -> None:
    """Upgrade a version 1 database to `SCHEMA_VERSION`, in the caller's transaction."""
    if connection.execute("PRAGMA user_version").fetchone()[0] < SCHEMA_VERSION:
        for statement in _VERSION_2_MIGRATION:
            connection.execute(statement)


def parse_alert(body: str) -> Alert:
    """Parse a stored alert, or raise `sqlite3.DataError` if `body` is corrupt."""
    try:
        return Alert(**json.loads(body))
    except (TypeError, ValueError) as error:
        raise sqlite3.DataError("a stored alert is not valid JSON") from error


def select_states(connection: sqlite3.Connection) -> dict[AlertSubject, AlertState]:
    """Return the state of every subject."""
    rows = connection.execute(
        "SELECT states.site, about, cycle, chance, body, latest, peak_chance, monitor FROM states"
        " LEFT JOIN alerts ON standing = number"
    )
    return {
        AlertSubject(site, topic): AlertState(
            cycle,
            probability,
            parse_alert(body) if body else None,
            parse_alert(latest) if latest else None,
            peak_probability,
            monitor_key,
        )
        for site, topic, cycle, probability, body, latest, peak_probability, monitor_key in rows
    }


def upsert_state(connection: sqlite3.Connection, subject: AlertSubject, state: AlertState) -> None:
    """Write every field of `state` except `active_alert`."""
    latest = json.dumps(state.latest_figures._asdict()) if state.latest_figures else None
    connection.execute(
        "INSERT INTO states VALUES (?, ?, ?, ?, NULL, ?, ?, ?) ON CONFLICT (site, about) DO UPDATE"
        " SET cycle = excluded.cycle, chance = excluded.chance, latest = excluded.latest,"
        " peak_chance = excluded.peak_chance, monitor = excluded.monitor",
        (
            *subject,
            state.cycle,
            state.probability,
            latest,
            state.peak_probability,
            state.monitor_key,
        ),
    )


def set_active_alert(
    connection: sqlite3.Connection, subject: AlertSubject, alert_number: int | None
) -> None:
    """Make the alert in row `alert_number` the active one of `subject`. None leaves it no alert."""
    connection.execute(
        "UPDATE states SET standing = ? WHERE site = ? AND about = ?", (alert_number, *subject)
    )
