"""When a site's alert is raised, escalated and cleared, and what a page lists."""

from functools import partial

import pandas as pd
import pytest

from engine.core.units import get_utc_now
from engine.geography.sites import Site
from engine.geography.towns import Place
from engine.hazards.places import Outlook, WindProbability
from engine.monitoring import standing_alerts
from engine.monitoring.standing_alerts import list_standing_alerts
from engine.monitoring.transitions import StormAssessment, evaluate_alarm, evaluate_threshold
from engine.products.formatting.units import Units
from engine.storage import alerts
from engine.storage.alert_schema import AlertSubject
from engine.storage.alerts import AlertStore
from tests.support.storms import CYCLE, make_aid, make_raw_forecast, make_straight_storm

PLACE = Place("Rig", 20.4, -58.0, "Etc/GMT+4")
SITE = Site(PLACE, 34, 0.05)
LATER_CYCLE = CYCLE + pd.Timedelta(hours=6)


@pytest.fixture
def store(tmp_path):
    return AlertStore(tmp_path)


def evaluate_site(store, probability, arrival_h=48, site=SITE, cycle=CYCLE, **overrides):
    """Apply one forecast to `site`, and return the kinds of the alerts that it causes."""
    storm = make_straight_storm(cycle=cycle)
    forecast = make_raw_forecast(make_aid(storm, cycle=cycle), storm)
    assessment = StormAssessment(forecast, False, True, False, "first", Units.from_spec(""))
    arrival = CYCLE + pd.Timedelta(hours=arrival_h)
    wind = WindProbability(site.threshold_kt, probability, arrival, arrival)
    outlook = Outlook(site.place, 0, arrival, 0, (wind,))
    transition = partial(evaluate_threshold, site, outlook, assessment._replace(**overrides))
    store.apply_transitions({AlertSubject(site.key, storm.id): transition})
    sent = []
    store.deliver_pending("test", {site.key}, sent.append)
    return [alert.kind for alert in sent]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ((0.08, 48), (0.69, 42), ["escalated"]),
        ((0.5, 48), (0.7, 48), ["escalated"]),
        ((0.5, 48), (0.69, 48), []),
        ((0.06, 48), (0.16, 48), ["escalated"]),
        ((0.06, 48), (0.15, 48), []),
        ((0.5, 48), (0.5, 42), ["escalated"]),
        ((0.5, 48), (0.5, 43), []),
        ((0.5, 48), (0.048, 30), []),
    ],
)
def test_only_a_material_change_escalates(store, first, second, expected):
    assert evaluate_site(store, *first) == ["raised"]
    assert evaluate_site(store, *second) == expected


def test_gradual_rise_escalates(store):
    kinds = [evaluate_site(store, probability) for probability in (0.4, 0.5, 0.6, 0.7)]
    assert kinds == [["raised"], [], ["escalated"], []]


def test_oscillating_forecast_does_not_flap(store):
    kinds = [evaluate_site(store, *figures) for figures in [(0.7, 48), (0.3, 40)] * 3]
    assert kinds == [["raised"], ["escalated"], [], [], [], []]


def test_escalated_alert_clears(store):
    kinds = [evaluate_site(store, probability) for probability in (0.1, 0.6, 0.0)]
    assert kinds == [["raised"], ["escalated"], ["cleared"]]


@pytest.mark.parametrize("monitor_key", ["first", "second"])
def test_removed_future_fix_does_not_freeze_alerts(store, monitor_key):
    evaluate_site(store, 0.0, cycle=get_utc_now().floor("6h") + pd.Timedelta(days=1))
    assert evaluate_site(store, 0.995, monitor_key=monitor_key) == ["raised"]


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, ["cleared"]),
        ({"is_feed_available": False}, []),
        ({"monitor_key": "second"}, []),
        ({"is_replay": True}, []),
    ],
)
def test_older_cycle_clears_only_if_the_later_fix_was_removed(store, overrides, expected):
    evaluate_site(store, 0.9, cycle=LATER_CYCLE)
    assert evaluate_site(store, 0.0, **overrides) == expected


def test_standing_alert_has_current_figures(store):
    evaluate_site(store, 0.6)
    evaluate_site(store, 0.4, arrival_h=60, cycle=LATER_CYCLE)
    (alert,) = list_standing_alerts(store, [SITE])
    assert (alert.kind, alert.chance, alert.earliest) == ("raised", 0.4, "2024-09-03T12:00:00Z")
    assert "40% chance" in alert.text


def test_standing_alerts_are_sorted_by_severity_then_time(store, monkeypatch):
    rows = [("Older", 34, 0.9), ("Mild", 34, 0.2), ("Worst", 64, 0.5), ("Newer", 34, 0.9)]
    sites = [Site(PLACE._replace(name=name), threshold_kt, 0.1) for name, threshold_kt, _ in rows]
    for index, (site, row) in enumerate(zip(sites, rows)):
        monkeypatch.setattr(alerts, "get_utc_now", partial(CYCLE.replace, hour=index))
        evaluate_site(store, row[2], site=site)
    actual = [alert.site for alert in list_standing_alerts(store, sites)]
    assert actual == ["Worst", "Newer", "Older", "Mild"]


def test_alarm_of_a_stopped_monitor_expires(store, monkeypatch):
    transition = partial(evaluate_alarm, "feed", "The feed failed.", None)
    store.apply_transitions({AlertSubject("first", "feed"): transition})
    assert len(list_standing_alerts(store, [SITE])) == 1
    monkeypatch.setattr(standing_alerts, "get_utc_now", lambda: get_utc_now() + pd.Timedelta("7h"))
    assert list_standing_alerts(store, [SITE]) == []
