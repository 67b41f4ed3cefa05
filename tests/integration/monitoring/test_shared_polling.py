"""One poller for each data directory, controlled by the Live setting."""

import threading
from dataclasses import replace

import pandas as pd
import pytest

from engine.config import load_settings
from engine.exceptions import EyewallError
from engine.forecasting.service import ForecastService
from engine.monitoring import poller as poller_module
from engine.monitoring.live_mode import LiveMode
from engine.monitoring.poller import PollCycle, Poller, run_live_loop
from engine.monitoring.watcher import Watcher
from tests.support.feeds import age_cache, publish_storm
from tests.support.poll_status import open_status_store
from tests.support.storms import write_file

TIMEOUT_S = 60
NHC_LIST_PATH = "/nhc/CurrentStorms.json"


@pytest.fixture
def fetch_only(replica, monkeypatch):
    """Publish a storm, and skip the forecasts, which take most of a poll's time."""
    publish_storm(replica)
    monkeypatch.setattr(PollCycle, "_evaluate_and_save", lambda self: None)
    monkeypatch.setattr(PollCycle, "fetch_fields", lambda self: None)


def create_poller():
    return Poller(load_settings(), ForecastService.from_settings(load_settings()))


def run_poll(poller, **options):
    poll_cycle = poller.ensure_polling(**options)
    assert poll_cycle.finished.wait(TIMEOUT_S)
    return poll_cycle


def count_polls(replica):
    return [path for _, path, _ in replica.requests].count(NHC_LIST_PATH)


def expire_last_poll():
    store = open_status_store()
    status = store.load_status()
    store.save_status(replace(status, time=status.time - pd.Timedelta(minutes=6)))
    age_cache(360)


def test_new_installation_does_not_poll(replica):
    (poller := create_poller()).poll_if_live()
    assert (poller.latest_cycle, replica.requests) == (None, [])


def test_live_setting_survives_a_restart(fetch_only, replica):
    create_poller().live_mode.set_enabled(True)
    (restarted := create_poller()).poll_if_live()
    assert restarted.latest_cycle.finished.wait(TIMEOUT_S)
    assert count_polls(replica) == 1


def test_live_setting_that_cannot_be_stored_is_an_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(EyewallError, match="Cannot store the Live setting"):
        LiveMode(tmp_path / "file").set_enabled(True)


def test_concurrent_pollers_share_one_fetch(fetch_only, replica):
    poll_cycles = [create_poller().ensure_polling() for _ in range(2)]
    assert all(poll_cycle.finished.wait(TIMEOUT_S) for poll_cycle in poll_cycles)
    paths = [path for _, path, _ in replica.requests]
    assert len(paths) == len(set(paths)) > 0


def test_watcher_reuses_the_fetch_of_a_server(fetch_only, replica, tmp_path):
    run_poll(create_poller())
    replica.requests.clear()
    sites_file = write_file(tmp_path, "sites.csv", "name,lat,lon\nRig,22,-66\n")
    assert Watcher(load_settings(), sites_file, [], print).run_once(force=False)
    assert not replica.requests


def test_second_poller_takes_over_an_expired_fetch(fetch_only, replica):
    run_poll(create_poller())
    expire_last_poll()
    run_poll(create_poller())
    assert count_polls(replica) == 2


def test_outage_reaches_a_poller_that_did_not_fetch(fetch_only, replica):
    replica.faults = {"^/nhc/": [404] * 99}
    run_poll(create_poller())
    assert set(run_poll(create_poller()).unavailable_basins) == {"NA", "EP"}


def test_failing_feed_keeps_the_time_of_its_last_success(fetch_only, replica):
    run_poll(poller := create_poller())
    age_cache(3600)
    replica.faults = {"^/nhc/Current": [404] * 99}
    run_poll(poller, force=True)
    feeds = {feed.name: feed for feed in poller.get_status().feeds}
    nhc, jtwc = feeds["NHC storms"], feeds["JTWC"]
    assert nhc.error
    assert jtwc.last_success - nhc.last_success > pd.Timedelta(minutes=59)


def test_live_loop_continues_after_an_error(monkeypatch, caplog):
    monkeypatch.setattr(poller_module, "LIVE_CHECK_INTERVAL_S", 0)
    stop_event, attempts = threading.Event(), []

    def fail_to_get_poller():
        attempts.append(None)
        if len(attempts) == 3:
            stop_event.set()
        raise OSError("No such device")

    run_live_loop(fail_to_get_poller, stop_event)
    assert (len(attempts), len(caplog.records)) == (3, 1)


def test_hanging_service_does_not_delay_an_alert(replica, tmp_path, monkeypatch):
    cycle, storm = publish_storm(replica)
    replica.publish_tracks(cycle, [storm])
    alerted, alerted_while_hanging = threading.Event(), []
    (hanging_path,) = (path for path in replica.files if path.endswith("jtwc.rss"))
    body = replica.files[hanging_path]

    def hang_until_alerted(path):
        alerted_while_hanging.append(alerted.wait(TIMEOUT_S))
        return body

    replica.files[hanging_path] = hang_until_alerted
    monkeypatch.setattr(poller_module, "INTERIM_INTERVAL_S", 0.2)
    monkeypatch.setattr("engine.remote.http_client.READ_TIMEOUT_S", TIMEOUT_S)
    alerts = []

    def record_alert(alert):
        alerts.append(alert.kind)
        alerted.set()

    sites_file = write_file(tmp_path, "sites.csv", "name,lat,lon\nRig,22,-66\n")
    Watcher(load_settings(), sites_file, [], record_alert).run_once()
    assert alerted_while_hanging == [True]
    assert alerts[0] == "raised"
    assert set(alerts) <= {"raised", "escalated"}
