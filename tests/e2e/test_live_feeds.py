"""The dashboard on live feeds, which the replica serves."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browser import MAP_SELECTOR, serve_dashboard, wait_until_idle
from tests.support.storms import make_straight_storm, write_file

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def test_live_storm_journey(replica, tmp_path, open_page):
    cycle, storms = replica.publish_live(hours=120)
    genesis = make_straight_storm(
        12, -110, hours=120, cycle=cycle, wind_ms=30, id=f"EP70{cycle.year}"
    )
    replica.publish_tracks(cycle, storms, genesis_storms=[genesis])
    replica.publish_official(cycle, *storms)
    replica.faults = {"^/jma": [503] * 99}
    sites = write_file(tmp_path, "sites.csv", "name,lat,lon\n<b>Rig</b>,22,-66\nTampa,,\n")
    environment = replica.build_environment() | {
        "EYEWALL_SITES": str(sites),
        "EYEWALL_WEBHOOK": f"{replica.url}/hook",
    }
    with serve_dashboard(tmp_path, environment=environment) as url:
        page = open_page(f"{url}/storms")
        expect(page.get_by_text("0 of them active")).to_be_visible()
        assert not replica.requests
        page.get_by_role("button", name="Get active storms").click()
        page.get_by_text("1 feed is failing: JMA.").click()
        expect(page.get_by_text("JMA's official forecasts are missing")).to_be_visible()
        expect(page.locator(MAP_SELECTOR, has_text="Invest WP93")).to_be_visible()
        expect(page.get_by_text("It is not a calibrated chance")).to_be_visible()
        expect(page.get_by_text(re.compile("Raised at .* Alert for <b>Rig</b>"))).to_be_visible()
        assert not replica.list_range_requests()

        page.get_by_role("button", name="Nadia").click()
        fix_time = cycle + pd.Timedelta(hours=3)
        expect(page.locator(".source")).to_contain_text(f"8 models · cycle {fix_time:%Y-%m-%d %H}Z")
        expect(page.locator(".map-key")).to_contain_text("OFCL of 3 h before, official")
        expect(page.get_by_text(re.compile("<b>Rig</b>: .* chance of 34 kt winds"))).to_be_visible()
        page.get_by_role("radio", name="Environment").click()
        expect(page.get_by_text("Sea temperature")).to_be_visible()
        expect(page.get_by_text(re.compile("Fetching"))).to_have_count(0)

        page.goto(f"{url}/?storm=Nadia&layers=cone,satellite")
        expect(page.locator(MAP_SELECTOR)).to_contain_text("GOES-East infrared")
        expect(page.locator(f"{MAP_SELECTOR} image")).to_be_attached()
        expect(page.get_by_text(re.compile("Fetching"))).to_have_count(0)
        page.locator(".st-key-previous button:visible").click()
        expect(page.get_by_text("This is an earlier cycle")).to_be_visible()
        page.goto(f"{url}/briefing")
        expect(page.locator(".briefing")).to_contain_text("<b>Rig</b>:")
        assert len(replica.list_range_requests()) == 9 * 21
        assert [alert["site"] for alert in replica.posts] == ["<b>Rig</b>"]
        wait_until_idle(page)
