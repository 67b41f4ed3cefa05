"""How the tracks that feed clients fetch reach the catalog."""

import pytest

from engine.catalog import feeds, file_contents
from engine.config import load_settings
from engine.forecasting.service import ForecastService
from engine.remote.cache import DownloadCache
from engine.remote.feed_client import Feed
from tests.support.storms import format_best_deck, make_straight_storm

STORM = make_straight_storm(hours=24)


def fetch_deck(client, storm=STORM):
    """Fetch a b-deck of `storm` from memory, replacing any earlier version."""
    data = format_best_deck(storm).encode()
    client.fetch_tracks_with(Feed("b-decks"), "b.dat", lambda validate: validate(data), max_age_s=0)


@pytest.fixture
def service():
    service = ForecastService.from_settings(load_settings())
    service.rescan_directories()
    return service


def test_fetched_tracks_are_merged_without_scanning_or_parsing(service, monkeypatch):
    monkeypatch.setattr(feeds, "list_files", pytest.fail)
    monkeypatch.setattr(file_contents, "parse_file", pytest.fail)
    fetch_deck(service.create_feed_client())
    service.merge_feed_tracks()
    assert STORM.id in service.storms


def test_new_version_of_a_feed_replaces_the_old(service):
    other = make_straight_storm(lon=140, id="WP092024", name="Other")
    for storm in (STORM, other):
        fetch_deck(service.create_feed_client(), storm)
        service.merge_feed_tracks()
    assert service.storms.keys() & {STORM.id, other.id} == {other.id}


def test_restart_restores_the_same_catalog(service):
    fetch_deck(service.create_feed_client())
    service.merge_feed_tracks()
    restarted = ForecastService.from_settings(load_settings())
    assert restarted.catalog.identity == service.catalog.identity
    assert STORM.id in restarted.storms


def test_rescan_finds_tracks_fetched_by_another_client(service):
    fetch_deck(feeds.create_feed_client(load_settings()))
    service.rescan_directories()
    assert STORM.id in service.storms


def test_tracks_expire_with_their_cache_entry(service):
    fetch_deck(service.create_feed_client())
    service.merge_feed_tracks()
    DownloadCache.from_settings(load_settings()).clear_entries()
    service.merge_feed_tracks()
    assert STORM.id not in service.storms
