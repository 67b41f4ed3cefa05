"""Files that are downloaded while their provider is writing them."""

import pytest

from engine.catalog.feeds import create_feed_client
from engine.config import load_settings
from engine.core.units import get_utc_now
from engine.remote import model_tracks, noaa_tracks
from engine.remote.truncation import TruncatedFileError, check_bufr_end, check_last_row
from tests.support.feeds import age_cache, get_statuses, publish_ncep, publish_storm

GFS_FEED = noaa_tracks.NcepTrackFeed("GFS", "avno")
POLL_INTERVAL_S = 300


def fetch_feed(feed=GFS_FEED):
    client = create_feed_client(load_settings())
    all_contents = model_tracks.fetch_tracks(client, [feed], get_utc_now())
    return client, [track for contents in all_contents for track in contents.guidance]


def truncate_rows(data, row_count):
    return b"".join(data.splitlines(keepends=True)[:row_count])


@pytest.fixture
def gfs_path(replica):
    return publish_ncep(replica, *publish_storm(replica))


def test_ncep_file_ending_within_row_is_reported(replica, gfs_path):
    replica.files[gfs_path] = replica.files[gfs_path][:-40]
    client, tracks = fetch_feed()
    assert not tracks
    assert "avno.atcf is truncated" in client.notes[0]
    assert "truncated" in get_statuses(client)["GFS tracks"].error


@pytest.mark.parametrize("row_count", [0, 3])
def test_ncep_file_ending_between_rows_is_fetched_at_next_poll(replica, gfs_path, row_count):
    complete_data = replica.files[gfs_path]
    replica.files[gfs_path] = truncate_rows(complete_data, row_count)
    fetch_feed()
    replica.files[gfs_path] = complete_data
    age_cache(POLL_INTERVAL_S)
    assert fetch_feed()[1][0].lead_h[-1] == 120


def test_confirmed_ncep_file_is_final_after_completion_time(replica, gfs_path, monkeypatch):
    monkeypatch.setattr(noaa_tracks, "COMPLETION_MARGIN_H", 0)
    for _ in range(3):
        fetch_feed()
        age_cache(noaa_tracks.RECENT_RUN_MAX_AGE_S + 1)
    assert [path for _, path, _ in replica.requests].count(gfs_path) == 2


def test_truncated_member_is_fetched_at_next_poll(replica):
    cycle, storm = publish_storm(replica)
    aids = ("ac00", "ap01", "ap02", "ap03")
    path = [publish_ncep(replica, cycle, storm, "gefs", aid) for aid in aids][-1]
    feed = noaa_tracks.NcepMemberFeed("GEFS", aids[0], aids[1:])
    complete_data = replica.files[path]
    replica.files[path] = complete_data[:-40]
    assert "ap03.atcf is truncated" in fetch_feed(feed)[0].notes[0]
    replica.files[path] = complete_data
    age_cache(POLL_INTERVAL_S)
    assert len(fetch_feed(feed)[1]) == 4


def test_b_deck_ending_within_row_is_reported(replica):
    _, storm = publish_storm(replica)
    path = f"/nhc_atcf/btk/b{storm.id.lower()}.dat"
    replica.files[path] = replica.files[path][:-20]
    client = create_feed_client(load_settings())
    client.fetch_current_storms()
    assert "is truncated" in " ".join(client.notes)


@pytest.mark.parametrize(("age_s", "is_rejected"), [(POLL_INTERVAL_S, True), (7200, False)])
def test_shortened_b_deck_is_rejected_for_limited_time(replica, age_s, is_rejected):
    cycle, storm = publish_storm(replica)
    create_feed_client(load_settings()).fetch_deck("b", storm)
    path = f"/nhc_atcf/btk/b{storm.id.lower()}.dat"
    replica.files[path] = truncate_rows(replica.files[path], 1)
    age_cache(age_s)
    client = create_feed_client(load_settings())
    ((_, fetched_storm),) = client.fetch_deck("b", storm).storms
    assert (fetched_storm.track.stop == cycle, bool(client.notes)) == (is_rejected, is_rejected)


def test_last_row_may_lack_only_its_newline():
    assert check_last_row(b"AL, 01\nAL, 02", "a.dat") == b"AL, 01\nAL, 02"


def test_bufr_without_end_section_is_truncated():
    with pytest.raises(TruncatedFileError):
        check_bufr_end(b"BUFR" + b"7777" + b"BUFR" + b"x" * 100, "ifs.bufr")
