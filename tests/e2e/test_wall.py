"""An unattended wall display on a server with a password."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import find_free_port, serve_dashboard, wait_until_idle
from tests.support.command import build_command
from tests.support.feeds import age_cache, publish_storm
from tests.support.poll_status import open_status_store

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def build_live_command(port):
    return build_command("serve", "--live", "--port", port)


def test_wall_reports_a_stopped_server_until_it_restarts(replica, home, open_page):
    cycle, storm = publish_storm(replica)
    replica.publish_tracks(cycle, [storm])
    options = {
        "environment": replica.build_environment() | {"EYEWALL_PASSWORD": "secret"},
        "port": find_free_port(),
    }
    with serve_dashboard(home, launcher=build_live_command, **options) as url:
        page = open_page(f"{url}/briefing?follow=1&live=1&wall=1")
        notice = page.locator(".stale-notice")
        expect(page.locator(".briefing")).to_contain_text("Nadia")
        wait_until_idle(page)
        expect(notice).to_have_count(0)
        assert httpx.get(f"{url}/health", trust_env=False).json()["live"]
    expect(notice).to_contain_text("no response from the server")

    open_status_store().delete_status()
    age_cache(3600)
    replica.faults = {"": [503] * 9999}
    with serve_dashboard(home, **options):
        expect(page.get_by_text("no response from the server")).to_have_count(0)
        expect(notice).to_contain_text("no data from any warning centre")
        assert httpx.get(f"{url}/health", trust_env=False).status_code == 503
