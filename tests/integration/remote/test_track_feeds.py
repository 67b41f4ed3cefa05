"""HAFS, CMC and Weather Lab, JTWC's storms with NHC ids, and the archive of NCEP's tracks."""

from pathlib import Path

import pandas as pd
import pytest

from engine.catalog.feeds import create_feed_client
from engine.config import load_settings
from engine.core.units import get_utc_now
from engine.remote import model_tracks, noaa_tracks, warning_centres
from engine.remote.cache import DownloadCache
from engine.remote.track_archive import ARCHIVE_DIRECTORY, TrackArchive
from tests.support import bulletins
from tests.support.feeds import (
    format_aid,
    get_statuses,
    publish_cmc,
    publish_hafs,
    publish_ncep,
    publish_storm,
)
from tests.support.storms import CYCLE, make_straight_storm

STORED_DIRECTORY = Path(__file__).parents[2] / "stored"
GFS_FEED = noaa_tracks.NcepTrackFeed("GFS", "avno")


@pytest.fixture
def client(replica):
    return create_feed_client(load_settings())


def fetch_guidance(client, feeds, until=None):
    all_contents = model_tracks.fetch_tracks(client, feeds, until or get_utc_now())
    return [track for contents in all_contents for track in contents.guidance]


@pytest.mark.parametrize(("basin", "letter"), [("AL", "l"), ("IO", "a")])
def test_hafs_is_fetched_by_storm_number(replica, client, basin, letter):
    cycle, storm = publish_storm(replica)
    storm = make_straight_storm(cycle=cycle, id=f"{basin}02{cycle.year}")
    publish_hafs(replica, cycle, storm, letter)
    tracks = fetch_guidance(client, noaa_tracks.list_hafs_feeds(storm))
    assert [track.model for track in tracks] == ["HFSA", "HFSB"]


def test_storm_without_hafs_run_adds_no_note(replica, client):
    fetch_guidance(client, noaa_tracks.list_hafs_feeds(publish_storm(replica)[1]))
    assert client.notes == []


def test_cmc_is_requested_only_for_its_cycles(replica, client):
    cycle, storm = publish_storm(replica)
    publish_cmc(replica, cycle.floor("12h"), storm)
    (track,) = fetch_guidance(client, [noaa_tracks.CmcTrackFeed("CMC", "cmc")])
    assert track.model == "CMC"
    assert all("t00z" in path or "t12z" in path for _, path, _ in replica.requests)


def test_weather_lab_is_found_as_wnv3(replica, client):
    cycle, storm = publish_storm(replica)
    path = f"/weatherlab/WNV3/ensemble/paired/atcf/WNV3_{cycle:%Y_%m_%dT%H}_00_atcf_a_deck.txt"
    replica.files[path] = format_aid(storm, cycle, "F000") + format_aid(storm, cycle, "F063")
    tracks = fetch_guidance(client, [model_tracks.WEATHER_LAB_FEED])
    assert [track.member for track in tracks] == [0, 63]


@pytest.mark.parametrize(("lon", "expected"), [(175, ["JTWC"]), (-150, [])])
def test_jtwc_bulletin_with_ep_id_is_used_only_west_of_180(replica, client, lon, expected):
    cycle = get_utc_now().floor("6h")
    storm = make_straight_storm(20, lon, cycle=cycle, id=f"EP02{cycle.year}")
    replica.publish_lists(cycle, [])
    replica.files["/jtwc/rss/jtwc.rss"] = bulletins.make_rss_feed(filename := f"ep02{cycle:%y}.tcw")
    replica.files[f"/jtwc/products/{filename}"] = bulletins.make_jtwc_warning(storm, cycle)
    client.fetch_current_storms()
    assert [contents.guidance[0].model for contents in client.advisories] == expected
    assert bool(client.find_cached_tracks(filename)) == bool(expected)
    assert client.notes == []


def test_empty_tcvitals_is_not_a_failure(replica, client):
    replica.publish_lists(get_utc_now(), [])
    assert warning_centres.fetch_ucar_vitals(client, get_utc_now().year).storms == []
    assert not get_statuses(client)["TCVitals"].error


def test_ncep_tracks_outlive_cache_after_ncep_deletes_them(replica, client, monkeypatch):
    cycle, storm = publish_storm(replica)
    publish_ncep(replica, cycle, storm)
    fetch_guidance(client, [GFS_FEED])
    DownloadCache.from_settings(load_settings()).clear_entries()
    replica.files.clear()
    monkeypatch.setattr(noaa_tracks, "NCEP_RETENTION", pd.Timedelta(0))
    assert [track.cycle for track in fetch_guidance(client, [GFS_FEED])] == [cycle]


def test_stored_archive_of_version_1_opens_offline():
    client = create_feed_client(load_settings())
    client.track_archive = TrackArchive(STORED_DIRECTORY / ARCHIVE_DIRECTORY)
    (track,) = fetch_guidance(client, [GFS_FEED], CYCLE)
    assert (track.model, track.cycle, track.storm) == ("AVNO", CYCLE, "AL092024")
