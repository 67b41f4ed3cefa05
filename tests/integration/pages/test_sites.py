"""The Sites page: saved sites, standing alerts and the test alert."""

import pytest

from engine.config import load_settings
from engine.core.alert import Alert
from engine.forecasting.service import ForecastService
from engine.geography.sites import make_site
from engine.monitoring.poller import PollCycle, Poller
from engine.monitoring.site_tables import load_dashboard_table
from engine.plotting.scene import to_mercator_y
from engine.storage.alert_schema import AlertState, AlertSubject
from engine.storage.alerts import AlertStore
from engine.storage.sites import SiteStore

TIMEOUT_S = 60
PLATFORM = make_site("Platform A", 27.123456, -90.25, 50, 0.07)


@pytest.fixture
def open_page(start_dashboard):
    return start_dashboard()


@pytest.fixture
def store(home):
    return SiteStore(home / "data")


def add_site(page, name="", location=""):
    page.set_value("Name", name)
    page.set_value("Town or position", location)
    page.click_button("Add site")


def raise_alert(home, site, sent_probability, current_probability):
    sent = Alert(
        "raised", f"{site.name} at {sent_probability}.", site.name, chance=sent_probability
    )
    sent = sent._replace(threshold_kt=site.threshold_kt)
    current = sent._replace(text=f"{site.name} at {current_probability}.")
    state = AlertState("2024-01-01T00:00:00Z", current_probability, latest_figures=current)
    AlertStore(home / "data").apply_transitions(
        {AlertSubject(site.key, "AL012024"): lambda _: (state, sent)}
    )


@pytest.mark.parametrize(
    ("name", "location", "expected"),
    [
        ("", "Fort Myers", ("Fort Myers, Florida", 26.6, -81.8)),
        ("Tampa", "", ("Tampa", 27.9, -82.5)),
        ("**Rig** <b>", "27.5,-90.2", ("**Rig** <b>", 27.5, -90.2)),
    ],
)
def test_added_site_is_monitored(open_page, name, location, expected):
    add_site(page := open_page("/sites"), name, location)
    (site,) = load_dashboard_table(load_settings()).sites
    assert (site.name, round(site.place.lat, 1), round(site.place.lon, 1)) == expected
    assert f"Saved {site.name}." in page.text
    assert site.name in page.table_text


def test_map_click_sets_the_position(open_page, store):
    page = open_page("/sites")
    page.emit_event("map", "click", {"x": 270.0, "y": float(to_mercator_y(25))})
    page.click_button("Add site")
    assert [site.place[1:3] for site in store.list_sites()] == [(25, -90)]


def test_unknown_town_is_not_saved(open_page, store):
    add_site(page := open_page("/sites"), location="Fort Myerss")
    assert "Did you mean Fort Myers" in page.text
    assert not store.list_sites()


def test_editing_the_limit_changes_nothing_else(open_page, store):
    store.save_site(PLATFORM)
    page = open_page("/sites")
    page.select_option("Site to edit", PLATFORM.name)
    page.set_value("Alert at a probability of (%)", 57.0)
    page.click_button("Save changes")
    assert store.list_sites() == [PLATFORM._replace(alert_probability=0.57)]


def test_removed_site_can_be_restored(open_page, store):
    store.save_site(PLATFORM)
    page = open_page("/sites")
    page.emit_event("map", "click", {"x": 0, "y": 0, "link": PLATFORM.key})
    page.click_button("Remove site")
    assert not store.list_sites()
    page.click_button("Add site")
    assert store.list_sites() == [PLATFORM]


def test_session_that_lost_its_access_cannot_save(open_page, store):
    page = open_page("/sites")
    page.app.secrets = {"auth": {"client_id": "eyewall"}}
    add_site(page, location="Tampa")
    assert "This needs a sign-in" in page.text
    assert not store.list_sites()


def test_saved_sites_are_monitored_beside_a_table(store, tmp_path, monkeypatch):
    (table_file := tmp_path / "sites.csv").write_text("name\nTampa\n")
    monkeypatch.setenv("EYEWALL_SITES", str(table_file))
    store.save_site(PLATFORM)
    sites = load_dashboard_table(load_settings()).sites
    assert [site.name for site in sites] == ["Tampa", PLATFORM.name]


def test_damaged_store_is_reported(open_page, store):
    store.save_site(PLATFORM)
    store.path.write_text("{")
    assert "Not monitored: Cannot read the saved sites, sites.json" in open_page("/sites").text


def test_page_says_that_saved_sites_need_live(open_page, store):
    store.save_site(PLATFORM)
    assert "Live is off" in open_page("/sites").text


def test_standing_alerts_are_ordered_by_their_current_figures(open_page, store, home):
    for name, sent_probability, current_probability in (("A", 0.5, 0.4), ("B", 0.1, 0.7)):
        store.save_site(site := make_site(name, 25, -90, 34, 0.1))
        raise_alert(home, site, sent_probability, current_probability)
    text = open_page("/sites").text
    assert text.index("B at 0.7.") < text.index("A at 0.4.")


def test_test_alert_reaches_the_webhook(replica, start_dashboard, monkeypatch):
    monkeypatch.setenv("EYEWALL_WEBHOOK", f"{replica.url}/hook")
    page = start_dashboard()("/sites")
    page.click_button("Send a test alert")
    assert [post["kind"] for post in replica.posts] == ["test"]
    assert "the test alert was delivered" in page.text


def test_test_alert_without_a_webhook_names_the_setting(open_page):
    page = open_page("/sites")
    page.click_button("Send a test alert")
    assert "set EYEWALL_WEBHOOK" in page.text


def test_saving_a_site_makes_a_poll_due(store, monkeypatch):
    monkeypatch.setattr(PollCycle, "run", lambda self, force: self.finished.set())
    poller = Poller(load_settings(), ForecastService.from_settings(load_settings()))
    assert (first_cycle := poller.ensure_polling()).finished.wait(TIMEOUT_S)
    assert poller.ensure_polling() is first_cycle
    store.save_site(PLATFORM)
    assert poller.ensure_polling() is not first_cycle


def test_corrupt_alert_store_does_not_hide_saved_sites(open_page, home):
    add_site(open_page("sites"), "Platform A", "27.1,-90.2")
    AlertStore(home / "data").path.write_bytes(b"not a database" * 100)
    table = load_dashboard_table(load_settings())
    assert [site.name for site in table.sites] == ["Platform A"]
    assert len(table.problems) == 1
