"""The per-feed status that a feed client reports."""

import pandas as pd
import pytest

from engine.catalog.feeds import create_feed_client
from engine.config import load_settings
from engine.core.units import get_utc_now
from engine.exceptions import EyewallError
from engine.remote import cache, model_tracks
from engine.remote.feed_status import STORM_LIST_FEEDS
from tests.support.feeds import age_cache, get_statuses, publish_storm


def poll_storms():
    client = create_feed_client(load_settings())
    client.fetch_current_storms()
    return get_statuses(client)


def compute_age_s(time):
    return (get_utc_now() - time) / pd.Timedelta(seconds=1)


def test_successful_poll_reports_every_storm_list(replica):
    publish_storm(replica)
    statuses = poll_storms()
    assert not [status for status in statuses.values() if status.error]
    assert all(compute_age_s(statuses[name].last_success) < 60 for name in STORM_LIST_FEEDS)


def test_failed_feed_keeps_time_of_its_last_success(replica):
    publish_storm(replica)
    poll_storms()
    age_cache(7200)
    replica.faults = {"CurrentStorms": [503] * 9}
    statuses = poll_storms()
    status = statuses["NHC storms"]
    assert "503" in status.error
    assert compute_age_s(status.last_success) == pytest.approx(7200, abs=60)
    assert compute_age_s(status.last_attempt) < 60
    assert compute_age_s(statuses["JTWC"].last_success) < 60


def test_feed_that_never_responded_has_no_success_time(replica):
    publish_storm(replica)
    del replica.files["/jma/targetTc.json"]
    status = poll_storms()["JMA"]
    assert (status.last_success, bool(status.error)) == (None, True)


def test_cache_hit_reports_time_of_download(replica):
    publish_storm(replica)
    poll_storms()
    age_cache(120)
    assert compute_age_s(poll_storms()["NHC storms"].last_attempt) >= 119


def test_unpublished_model_tracks_are_not_an_error(replica):
    client = create_feed_client(load_settings())
    model_tracks.fetch_tracks(client, model_tracks.PRIMARY_FEEDS[:1], get_utc_now())
    status = get_statuses(client)["IFS tracks"]
    assert (status.error, status.has_data) == ("", False)


def test_unwritable_cache_falls_back_to_cached_copy(replica, monkeypatch):
    def fail_write(path, data):
        raise EyewallError("No space left on device.")

    publish_storm(replica)
    poll_storms()
    age_cache(600)
    monkeypatch.setattr(cache, "write_bytes_atomic", fail_write)
    status = poll_storms()["NHC storms"]
    assert (status.error, status.has_data) == ("No space left on device.", True)
