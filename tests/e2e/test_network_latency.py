"""On a slow connection, a request with stale widget values must not revert a newer choice."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import MAP_SELECTOR, navigate_to, select_option, wait_until_idle
from tests.support.dashboard_data import GULF_QUERY
from tests.support.storms import format_best_deck, make_straight_storm, write_file

pytestmark = [pytest.mark.browser, pytest.mark.slow]
LATENCY_MS = 1600  # longer than the auto-refresh polling interval
DELAY_REQUESTS_SCRIPT = """latency => {
    const send = WebSocket.prototype.send;
    WebSocket.prototype.send = function (message) {
        const copy = message.slice();
        setTimeout(() => send.call(this, copy), latency);
    };
}"""
# Blocks the main thread after each request, so that the page receives the response in one batch.
BLOCK_MAIN_THREAD_SCRIPT = """latency => {
    const send = WebSocket.prototype.send;
    WebSocket.prototype.send = function (message) {
        send.call(this, message);
        const block = () => { for (const end = Date.now() + latency; Date.now() < end; ); };
        setTimeout(block, latency);
    };
}"""


@pytest.fixture
def open_with_latency(server_url, open_page):
    def open_path(path):
        page = open_page(f"{server_url}/{path}")
        expect(page.locator(MAP_SELECTOR)).to_be_visible()
        wait_until_idle(page)
        page.evaluate(DELAY_REQUESTS_SCRIPT, LATENCY_MS)
        return page

    return open_path


def wait_for_pending_requests(page):
    page.wait_for_timeout(2 * LATENCY_MS)
    wait_until_idle(page)


def test_rapid_selections_are_all_applied(open_with_latency):
    page = open_with_latency(f"?{GULF_QUERY}")
    select_option(page, "Model", "UKM")
    page.locator(".st-key-next button:visible").click()
    select_option(page, "Shading", "Chance of 64 kt wind")
    expect(page.locator(".map-key")).to_contain_text("Chance of 64 kt")
    wait_for_pending_requests(page)
    assert "UKM · cycle 2024-09-01 12Z" in page.locator(".source").inner_text()
    expect(page.get_by_role("combobox", name="Cycle")).to_have_value("2024-09-01 12Z")
    page.reload()
    expect(page.locator(".source")).to_contain_text("UKM · cycle 2024-09-01 12Z")


def test_clicked_storm_stays_open(open_with_latency):
    page = open_with_latency("storms")
    page.get_by_role("button", name="Livey").click()
    expect(page).to_have_url(re.compile("storm=WP30"))
    wait_for_pending_requests(page)
    expect(page.locator(".source")).to_contain_text("only climatology")


def test_auto_refresh_preserves_unsubmitted_text(open_with_latency, server_data):
    page = open_with_latency(f"edit?{GULF_QUERY}")
    page.get_by_label("Discussion").fill("The eye is")
    initial_version = page.evaluate("eyewallAutoRefresh.version")
    write_file(
        server_data,
        "new.dat",
        format_best_deck(make_straight_storm(id="EP092024", name="Newcomer")),
    )
    page.wait_for_function("version => eyewallAutoRefresh.version !== version", arg=initial_version)
    wait_for_pending_requests(page)
    expect(page.get_by_label("Discussion")).to_have_value("The eye is")
    expect(page.get_by_label("Discussion")).to_be_focused()


def test_selected_town_can_be_cleared(open_with_latency):
    page = open_with_latency(f"?{GULF_QUERY}&tab=places&place=Biloxi")
    select_option(page, "Town", "No town")
    expect(page).not_to_have_url(re.compile("place="))
    wait_until_idle(page)
    expect(page.get_by_placeholder("Type a town")).to_have_value("")


def test_history_jump_to_the_same_page_restores_its_query(open_with_latency):
    page = open_with_latency(f"?{GULF_QUERY}&model=UKM")
    navigate_to(page, "Case studies")
    expect(page.get_by_role("radio", name="Pulasan")).to_be_visible()
    navigate_to(page, "Forecast desk")
    expect(page.locator(".source")).to_contain_text("UKM · cycle")
    select_option(page, "Model", "HWRF")
    expect(page.locator(".source")).to_contain_text("HWRF · cycle")
    page.evaluate("history.go(-2)")
    expect(page.locator(".source")).to_contain_text("UKM · cycle")


def test_back_does_not_leak_the_query_of_the_next_page(open_with_latency):
    page = open_with_latency(f"?{GULF_QUERY}&shading=50")
    page.evaluate(BLOCK_MAIN_THREAD_SCRIPT, LATENCY_MS)
    navigate_to(page, "Guidance")
    expect(page).to_have_url(re.compile("/guidance.*lines="))
    wait_until_idle(page)
    page.go_back()
    expect(page.locator(".map-key")).to_contain_text("Chance of 50 kt")
    wait_until_idle(page)
    assert "lines=" not in page.url
