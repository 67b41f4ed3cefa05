"""The Live switch, the stale-data notice and the outage line."""

import json

import pytest

from engine.config import load_settings
from engine.monitoring.live_mode import LiveMode
from engine.monitoring.poller import Poller
from pages.components.routes import build_routes
from tests.support.poll_status import make_poll_status, open_status_store

STORM_LISTS = ["NHC storms", "JTWC", "JMA", "TCVitals"]


@pytest.fixture
def live_mode(replica, monkeypatch):
    """The Live setting of an online server that never polls, so a test sets the poll status."""
    monkeypatch.setattr(Poller, "ensure_polling", lambda self, **options: None)
    return LiveMode(load_settings().data_directory)


def request_health():
    (route,) = (route for route in build_routes() if route.path == "/health")
    response = route.endpoint(None)
    return response.status_code, json.loads(response.body)["status"]


def test_switch_applies_to_other_viewers(start_dashboard, live_mode):
    open_page = start_dashboard()
    page = open_page("/storms?show=now")
    page.set_value("Live", True)
    page.run_script()
    assert open_page("/storms").get_widget("Live").value


def test_live_parameter_turns_live_on(start_dashboard, live_mode):
    start_dashboard()("/storms?live=1")
    assert live_mode.is_enabled()


def test_reload_does_not_undo_a_switch_to_off(start_dashboard, live_mode):
    open_page = start_dashboard()
    page = open_page("/storms?live=1&show=now")
    page.set_value("Live", False)
    page.run_script()
    assert not open_page(page.url).get_widget("Live").value


def test_viewer_who_cannot_turn_live_on_is_told_so(start_dashboard, live_mode, monkeypatch):
    monkeypatch.setenv("EYEWALL_PASSWORD", "secret")
    page = start_dashboard()("/storms?live=1&show=now")
    assert page.get_html_text("stale-notice") == "Not updating: Live is off."
    assert not page.get_widget("Live").value


def test_stopped_poller_is_reported_on_any_page(start_dashboard, live_mode):
    live_mode.set_enabled(True)
    open_status_store().save_status(make_poll_status(age_min=20))
    assert "no poll has finished" in start_dashboard()("/data").get_html_text("stale-notice")


@pytest.mark.parametrize(("url", "is_reported"), [("/storms?show=now", True), ("/data", False)])
def test_old_data_with_live_off_is_reported_only_in_views_of_the_present(
    start_dashboard, live_mode, url, is_reported
):
    open_status_store().save_status(make_poll_status(age_min=20))
    assert ("Live is off" in start_dashboard()(url).get_html_text("stale-notice")) == is_reported


def test_outage_is_one_line(start_dashboard, live_mode):
    open_status_store().save_status(make_poll_status(failing=STORM_LISTS))
    page = start_dashboard()("/storms?show=now")
    (outage,) = (node for node in page.app._tree if getattr(node, "label", "").startswith("Every"))
    assert "JMA answered 503" in outage.caption[0].value
    assert not page.app.warning


@pytest.mark.parametrize(("age_min", "expected"), [(1, (200, "ok")), (20, (503, "stale"))])
def test_health_endpoint(start_dashboard, live_mode, age_min, expected):
    live_mode.set_enabled(True)
    open_status_store().save_status(make_poll_status(age_min=age_min))
    assert request_health() == expected
