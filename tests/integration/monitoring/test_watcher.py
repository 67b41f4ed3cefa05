"""The watch command: one alert for each threshold crossing, delivered exactly once."""

import json
import math
from dataclasses import replace
from unittest import mock

import pandas as pd
import pytest

from engine.config import load_settings
from engine.core import activity
from engine.core.units import get_utc_now
from engine.monitoring import alert_monitor
from engine.monitoring.site_tables import load_dashboard_sites
from engine.monitoring.standing_alerts import list_standing_alerts
from engine.monitoring.watcher import Watcher
from engine.remote import cache
from engine.storage.alerts import AlertStore
from tests.support.command import run_cli
from tests.support.stores import open_download_cache, open_upload_store
from tests.support.storms import (
    CYCLE,
    format_best_deck,
    format_deck,
    make_aid,
    make_straight_storm,
    write_file,
)

SIX_HOURS = pd.Timedelta(hours=6)
STORM = make_straight_storm(hours=96)
HEADER = "name,lat,lon,threshold_kt,chance\n"


@pytest.fixture
def directory(tmp_path):
    """Write two cycles that take the storm over the site, and a third that turns it away."""
    (path := tmp_path / "data").mkdir()
    write_file(path, "b.dat", format_best_deck(STORM))
    for step, north in enumerate((0, 0, 14)):
        for model in ("AVNO", "UKM"):
            aid = make_aid(STORM, cycle=CYCLE + step * SIX_HOURS)
            aid = replace(aid, lat=aid.lat + north * aid.lead_h / 48)
            write_file(path, f"{model}{step}.dat", format_deck(aid, STORM.id, model))
    return path


@pytest.fixture
def sites_file(tmp_path):
    return write_file(tmp_path, "sites.csv", f"{HEADER}Rig,20.4,-58,34,0.5\nTampa,,,34,10%\n")


def watch_once(sites_file, *options):
    """Return the command's result and the alerts that it printed."""
    result = run_cli("watch", "--sites", sites_file, "--once", *options)
    return result, [json.loads(line) for line in result.out.splitlines()]


def replay_step(sites_file, directory, step, *options):
    cycle = CYCLE + step * SIX_HOURS
    return watch_once(sites_file, "--data", directory, "--cycle", cycle.isoformat(), *options)


def list_active_alerts():
    alert_store = AlertStore(load_settings().data_directory)
    return list_standing_alerts(alert_store, load_dashboard_sites(load_settings()))


def test_threshold_crossing_raises_an_alert(sites_file, directory):
    (alert,) = replay_step(sites_file, directory, 0)[1]
    expected = {
        "kind": "raised",
        "site": "Rig",
        "storm": STORM.id,
        "cycle": "2024-09-01T00:00:00Z",
        "threshold_kt": 34,
        "replay": True,
    }
    assert {key: alert[key] for key in expected} == expected
    assert alert["chance"] > 0.5
    assert "2024-09-02" <= alert["earliest"] < alert["likeliest"]


def test_alert_is_not_repeated_before_or_after_it_clears(sites_file, directory):
    batches = [replay_step(sites_file, directory, step)[1] for step in (0, 0, 1, 2, 0)]
    assert [len(alerts) for alerts in batches] == [1, 0, 0, 1, 0]


def test_alert_clears_when_the_probability_falls(sites_file, directory):
    replay_step(sites_file, directory, 0)
    (alert,) = replay_step(sites_file, directory, 2)[1]
    assert alert["kind"] == "cleared"
    assert alert["chance"] < 0.2
    assert alert["change"] < -0.4
    assert list_active_alerts() == []


def test_failed_delivery_is_retried_in_order_exactly_once(sites_file, directory, replica):
    webhook_option = "--webhook", f"{replica.url}/hook/secret"
    replica.faults = {"hook": [500]}
    result, printed = replay_step(sites_file, directory, 0, *webhook_option)
    assert result.code == 1
    assert "will be tried again" in result.err
    assert "secret" not in result.err
    for _ in range(2):
        result, alerts = replay_step(sites_file, directory, 2, *webhook_option)
        printed += alerts
    assert result.code == 0
    assert replica.posts == printed
    assert len(printed) == 2


def test_missing_guidance_raises_an_alarm_without_clearing(sites_file, directory):
    for path in directory.glob("*[12].dat"):
        path.unlink()
    batches = [replay_step(sites_file, directory, step)[1] for step in (0, 12, 13)]
    assert [[alert["kind"] for alert in alerts] for alerts in batches] == [
        ["raised"],
        ["stale"],
        [],
    ]


def test_live_alert_outlasts_a_feed_outage_until_the_storm_ends(replica, tmp_path, monkeypatch):
    cycle, storms = replica.publish_live(hours=0)
    replica.publish_tracks(cycle, storms)
    sites_file = write_file(tmp_path, "sites.csv", f"{HEADER}Rig,21.2,-64,50,0.3\n")
    (raised,) = watch_once(sites_file)[1]
    assert (raised["name"], raised["model"], raised["replay"]) == ("Nadia", "Eyewall", False)
    assert [alert.id for alert in list_active_alerts()] == [raised["id"]]

    monkeypatch.setattr(activity, "get_utc_now", lambda: get_utc_now() + pd.Timedelta(days=1))
    open_download_cache().clear_entries()
    replica.faults = {"CurrentStorms": [503] * 99}
    (alarm,) = watch_once(sites_file)[1]
    assert alarm["kind"] == "stale"
    assert "North Atlantic" in alarm["text"]
    assert watch_once(sites_file)[1] == []

    replica.faults = {}
    assert sorted(alert["kind"] for alert in watch_once(sites_file)[1]) == ["cleared", "fresh"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Rig,20,-58,40,0.5", "line 2: its threshold_kt is not 34, 50 or 64"),
        ("Rig,20,-58,34,50", "line 2: its chance is not"),
        ("Tampaa,,,34,0.5", "Tampa, Florida"),
    ],
)
def test_table_without_a_valid_site_stops_the_watcher(tmp_path, row, message):
    result, alerts = watch_once(write_file(tmp_path, "sites.csv", HEADER + row))
    assert (result.code, alerts) == (1, [])
    assert message in result.err


def list_kinds(alerts):
    return [alert["kind"] for alert in alerts]


@pytest.mark.parametrize("row", ["Pier,20,-58,40,0.5", "Tampaa,,,34,0.5", "Pier,95,-58,34,0.5"])
def test_invalid_row_does_not_affect_other_sites(tmp_path, directory, row):
    sites_file = write_file(tmp_path, "sites.csv", f"{HEADER}{row}\nRig,20.4,-58,34,0.5\n")
    result, (raised, alarm) = replay_step(sites_file, directory, 0)
    assert (raised["site"], alarm["kind"]) == ("Rig", "stale")
    assert "sites.csv, line 2" in alarm["text"]
    assert "sites.csv, line 2" in result.err
    assert str(tmp_path) not in alarm["text"]


def test_unreadable_table_keeps_its_last_sites(sites_file, directory):
    alerts = []
    watcher = Watcher(load_settings(), sites_file, [directory], alerts.append, cycle=CYCLE)
    table_text = sites_file.read_text()
    for text in ("", table_text):
        sites_file.write_text(text)
        watcher.reload_sites()
        watcher.run_once()
    assert [alert.kind for alert in alerts] == ["raised", "stale", "fresh"]


@pytest.mark.parametrize(
    ("limits", "expected"), [("34,0.6", [[], ["cleared"]]), ("50,0.1", [["raised"], ["cleared"]])]
)
def test_changed_limit_keeps_its_alert(sites_file, directory, limits, expected):
    replay_step(sites_file, directory, 0)
    sites_file.write_text(f"{HEADER}Rig,20.4,-58,{limits}\n")
    assert [list_kinds(replay_step(sites_file, directory, step)[1]) for step in (0, 2)] == expected


def test_watcher_does_not_clear_the_alarm_of_another(sites_file, directory, tmp_path):
    distant_file = write_file(tmp_path, "distant.csv", f"{HEADER}Buoy,-40,10,34,0.5\n")
    for path in directory.glob("*[12].dat"):
        path.unlink()
    batches = [replay_step(file, directory, 12)[1] for file in [sites_file, distant_file] * 2]
    assert list(map(list_kinds, batches)) == [["stale"], [], [], []]


def test_total_feed_outage_exits_with_1(sites_file, replica):
    result, alerts = watch_once(sites_file)
    assert (result.code, set(list_kinds(alerts))) == (1, {"stale"})


def test_outage_behind_cached_copies_exits_with_1(sites_file, replica, monkeypatch):
    replica.publish_lists(get_utc_now().floor("6h"), [])
    assert watch_once(sites_file)[0].code == 0
    monkeypatch.setattr(cache, "get_age_s", lambda path: math.inf)
    replica.faults = {"": [503] * 999}
    result, _ = watch_once(sites_file)
    assert result.code == 1
    assert "as it was" in result.err


@pytest.mark.slow
def test_alert_follows_the_removal_of_a_future_fix(replica, tmp_path):
    cycle, storms = replica.publish_live(hours=0)
    replica.publish_tracks(cycle, storms)
    sites_file = write_file(tmp_path, "sites.csv", f"{HEADER}Rig,21.2,-64,34,0.3\n")
    row = f"{storms[0].id},{cycle + 6 * SIX_HOURS},24,-69,30"
    (store := open_upload_store()).add_upload(
        "typo.csv", f"id,time,lat,lon,wind_kt\n{row}\n".encode()
    )
    assert "raised" not in list_kinds(watch_once(sites_file)[1])
    store.move_upload(*store.list_uploads(), removed=True)
    assert "raised" in list_kinds(watch_once(sites_file)[1])


def test_shared_webhook_receives_an_alarm_once(sites_file, replica, tmp_path):
    other_file = write_file(tmp_path, "other.csv", f"{HEADER}Buoy,-40,10,34,0.5\n")
    first, second = (
        watch_once(file, "--webhook", f"{replica.url}/hook")[1] for file in (sites_file, other_file)
    )
    assert list_kinds(first) == list_kinds(second) != []
    assert replica.posts == first


def test_replay_is_isolated_from_live_alerts(sites_file, directory, replica, monkeypatch):
    monkeypatch.setenv("EYEWALL_WEBHOOK", f"{replica.url}/hook")
    (alert,) = replay_step(sites_file, directory, 0)[1]
    assert alert["text"].startswith("REPLAY")
    assert replica.posts == []
    assert load_dashboard_sites(load_settings()) == []


def test_rejected_post_does_not_block_the_next(sites_file, directory, replica):
    replica.faults = {"hook": [400, 400]}
    for step in (0, 2):
        replay_step(sites_file, directory, step, "--webhook", f"{replica.url}/hook")
    assert list_kinds(replica.posts) == ["cleared"]


def test_corrupt_store_raises_an_alarm_beside_the_alert(sites_file, directory):
    (path := AlertStore(load_settings().data_directory, replay=True).path).parent.mkdir(
        parents=True
    )
    path.write_bytes(b"not a database" * 100)
    raised, alarm = replay_step(sites_file, directory, 0)[1]
    assert (raised["kind"], alarm["kind"]) == ("raised", "stale")
    assert "alert database" in alarm["text"]
    assert list_kinds(replay_step(sites_file, directory, 0)[1]) == ["fresh"]


def test_failed_evaluation_raises_an_alarm(sites_file, replica, monkeypatch):
    monkeypatch.setattr(alert_monitor, "evaluate_rules", mock.Mock(side_effect=MemoryError))
    result, (alarm,) = watch_once(sites_file)
    assert result.code == 1
    assert "could not be evaluated" in alarm["text"]


def test_ian_escalates_for_fort_myers(reference_path, tmp_path):
    sites_file = write_file(tmp_path, "sites.csv", f"{HEADER}Fort Myers,,,64,0.05\n")
    options = (
        *("--data", reference_path("guidance/nhc-official/aal092022.dat")),
        *("--data", reference_path("tracks/hurdat2/hurdat2-atlantic-2000-2024.txt")),
    )
    batches = [
        watch_once(sites_file, *options, "--cycle", f"2022-09-{time}")[1]
        for time in ("26T06", "26T12", "28T00", "28T06")
    ]
    kinds = [list_kinds(alert for alert in alerts if alert["site"]) for alerts in batches]
    assert kinds == [["raised"], [], ["escalated"], []]
