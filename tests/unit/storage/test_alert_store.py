"""The alert store's delivery order, failover and stored formats."""

import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import pytest

from engine.core.alert import Alert
from engine.exceptions import EyewallError, RequestRejectedError
from engine.storage.alert_failover import FailoverAlertStore
from engine.storage.alert_schema import SCHEMA_VERSION, AlertSubject
from engine.storage.alerts import AlertStore
from engine.storage.sqlite import Database

STORED = Path(__file__).parents[2] / "stored"
KEYS = {"Rig", "Pier"}


def add_alert(store, site, kind="raised"):
    alert = Alert(kind, f"{site} {kind}", site=site)
    store.apply_transitions({AlertSubject(site, "AL09"): lambda state: (state, alert)})


def deliver_texts(store):
    sent = []
    store.deliver_pending("hook", KEYS, sent.append)
    return [alert.text for alert in sent]


@contextmanager
def simulate_full_disk():
    """Make every commit that has written fail with SQLite's error for a full disk."""
    open_transaction = Database.open_transaction

    @contextmanager
    def open_failing_transaction(database):
        with open_transaction(database) as connection:
            yield connection
            if Path(f"{database.path}-journal").exists():
                raise sqlite3.OperationalError("database or disk is full")

    with mock.patch.object(Database, "open_transaction", open_failing_transaction):
        yield


def test_rejected_alert_does_not_block_later_ones(tmp_path):
    add_alert(store := AlertStore(tmp_path), "Rig")
    add_alert(store, "Pier")
    send = mock.Mock(side_effect=[RequestRejectedError("400"), None])
    with pytest.raises(RequestRejectedError):
        store.deliver_pending("hook", KEYS, send)
    assert send.call_count == 2
    assert deliver_texts(store) == ["Rig raised"]


def test_rejected_alert_is_not_sent_after_its_successor(tmp_path):
    add_alert(store := AlertStore(tmp_path), "Rig")
    add_alert(store, "Rig", "cleared")
    store.deliver_pending("hook", KEYS, mock.Mock(side_effect=[RequestRejectedError("400"), None]))
    assert deliver_texts(store) == []


def test_outage_preserves_the_order(tmp_path):
    add_alert(store := AlertStore(tmp_path), "Rig")
    add_alert(store, "Pier")
    with pytest.raises(EyewallError):
        store.deliver_pending("hook", KEYS, mock.Mock(side_effect=[EyewallError("503"), None]))
    assert deliver_texts(store) == ["Rig raised", "Pier raised"]


def test_full_disk_delivers_each_alert_once(tmp_path):
    add_alert(store := FailoverAlertStore(tmp_path), "Rig")
    with simulate_full_disk():
        assert deliver_texts(store) == ["Rig raised"]
        add_alert(store, "Pier")
        store.restore_file()
        assert (deliver_texts(store), deliver_texts(store)) == (["Pier raised"], [])
        store.restore_file()
    assert store.fault == "database or disk is full"


def test_recovery_merges_with_another_process(tmp_path):
    add_alert(store := FailoverAlertStore(tmp_path), "Pier")
    with simulate_full_disk():
        add_alert(store, "Rig")
        deliver_texts(store)
    add_alert(other_store := AlertStore(tmp_path), "Pier", "cleared")
    store.restore_file()
    active_alerts = [state.active_alert for state in other_store.load_states().values()]
    assert [alert.text for alert in active_alerts if alert] == ["Rig raised"]
    assert (store.fault, deliver_texts(other_store)) == ("", ["Pier cleared"])


def overwrite_header(path):
    path.write_bytes(b"not a database" * 100)


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:5000])


def corrupt_json(path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE alerts SET body = '{'")


@pytest.mark.parametrize("corrupt", [overwrite_header, truncate_file, corrupt_json])
def test_corrupt_file_is_renamed(tmp_path, corrupt):
    add_alert(store := FailoverAlertStore(tmp_path), "Pier")
    corrupt(store.path)
    corrupt_bytes = store.path.read_bytes()
    add_alert(store, "Rig")
    assert store.fault
    store.restore_file()
    assert deliver_texts(AlertStore(tmp_path)) == ["Rig raised"]
    assert [path.read_bytes() for path in tmp_path.glob("*.corrupt-*")] == [corrupt_bytes]


def test_version_1_is_migrated(tmp_path):
    shutil.copy(STORED / "release-0.2.0/data/alerts-replayed-1.sqlite", tmp_path)
    states = (store := AlertStore(tmp_path, replay=True)).load_states()
    assert (
        states[AlertSubject("Rig|20.400,-58.000|34|0.5", "AL092024")].active_alert.chance == 0.971
    )
    with closing(sqlite3.connect(store.path)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (SCHEMA_VERSION,)
        assert connection.execute("SELECT topic FROM alerts").fetchall() == [("AL092024",)]


def test_version_2_opens_whole(tmp_path):
    shutil.copy(STORED / "alerts-v2.sqlite", (store := AlertStore(tmp_path)).path)
    (state,) = store.load_states().values()
    assert (state.active_alert.kind, state.active_alert.chance) == ("escalated", 0.69)
    assert (state.latest_figures.chance, state.peak_probability) == (0.6, 0.69)
    assert state.monitor_key == "first"
