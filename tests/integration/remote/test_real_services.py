"""The real services. These run only with EYEWALL_TEST_ONLINE=1, on a connected machine."""

import os

import pytest

import engine
from engine.catalog.feeds import create_feed_client
from engine.config import load_settings
from engine.remote import health

pytestmark = pytest.mark.skipif(
    os.environ.get("EYEWALL_TEST_ONLINE") != "1",
    reason="set EYEWALL_TEST_ONLINE=1 to use the internet",
)


@pytest.fixture(autouse=True)
def allow_network(home, monkeypatch):
    monkeypatch.delenv("EYEWALL_OFFLINE")


@pytest.mark.parametrize("name", list(health.build_health_checks(load_settings())))
def test_source_response_is_readable(name):
    report = health.run_health_check(name, health.build_health_checks(load_settings())[name])
    if report.state == "untried":
        pytest.skip(report.detail)
    assert report.state == "works", report.detail


def test_archive_has_ensemble_of_beryl():
    (blend,) = engine.blend(storm="Beryl", cycle="2024-06-30T00")
    assert "IFS ENS" in {origin.model for origin in blend.origin.parents}
    assert len(blend.members) > 50 and blend.best.lon[-1] < -75


def test_every_active_storm_blends_from_latest_fix():
    storms = (feeds := create_feed_client(load_settings())).fetch_active_storms()
    assert not feeds.unavailable_basins
    for storm in storms:
        (blend,) = engine.blend(storm=storm.id)
        assert blend.cycle == storm.track.stop and len(blend.shares) > 1
