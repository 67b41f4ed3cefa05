"""What one fetch of the feeds adds to the catalog, and what it cleans up."""

import os

import pytest

from engine.config import load_settings
from engine.forecasting.service import ForecastService
from engine.monitoring.feed_fetch import FeedFetch
from tests.support.feeds import publish_cmc, publish_hafs, publish_storm


def run_fetch():
    service = ForecastService.from_settings(load_settings())
    FeedFetch(load_settings(), service).run(force=True)
    service.merge_feed_tracks()
    return service


def test_fetch_adds_intensity_models_to_catalog(replica):
    cycle, storm = publish_storm(replica)
    publish_hafs(replica, cycle, storm)
    publish_cmc(replica, cycle.floor("12h"), storm)
    service = run_fetch()
    assert {"HFSA", "HFSB", "CMC"} <= service.list_forecasts(service.get_storm("Nadia")).keys()


@pytest.mark.parametrize("offline", ["0", "1"])
def test_fetch_deletes_abandoned_temporary_file(replica, home, monkeypatch, offline):
    monkeypatch.setenv("EYEWALL_OFFLINE", offline)
    (home / "data").mkdir(parents=True)
    (path := home / "data" / f".{'0a' * 16}.part").touch()
    os.utime(path, (0, 0))
    run_fetch()
    assert not path.exists()
