"""Alerts and feed files while nothing can be written to the home or the temporary directory."""

import json
import tempfile

import pytest

from engine.exceptions import EyewallError
from engine.remote import overflow
from engine.remote.cache import DownloadCache
from tests.support.command import run_cli
from tests.support.storms import write_file


@pytest.fixture
def cache(home):
    """Return a cache that cannot be written, because its parent is a regular file."""
    home.touch()
    overflow.SHARED_MEMORY_DIRECTORY.mkdir()
    return DownloadCache(home / "cache")


def store_feed_file(cache):
    return cache.get_or_create_entry("feeds/b.dat", lambda: b"fix", can_overflow=True)


def test_live_alert_is_sent_with_an_alarm(cache, replica, tmp_path, monkeypatch):
    replica.publish_tracks(*replica.publish_live(hours=0))
    sites_file = write_file(tmp_path, "sites.csv", "name,lat,lon\nRig,21.2,-64\n")
    monkeypatch.setattr(tempfile, "tempdir", str(cache.directory))
    result = run_cli("watch", "--sites", sites_file, "--once")
    raised, alarm = map(json.loads, result.out.splitlines())
    assert (result.code, raised["kind"], raised["model"]) == (1, "raised", "Eyewall")
    assert "alert database" in alarm["text"]


def test_only_feed_files_overflow(cache):
    with pytest.raises(EyewallError, match="Cannot use the cache"):
        cache.get_or_create_entry("fields/step.grib2", lambda: b"field")


def test_overflow_entry_returns_to_the_disk(cache, home):
    overflow_path = store_feed_file(cache)
    home.unlink()
    path = cache.get_or_create_entry("feeds/b.dat", lambda: b"fix", 0, can_overflow=True)
    assert path.is_relative_to(cache.directory)
    assert not overflow_path.exists()


def test_clearing_deletes_overflow_entries(cache):
    path = store_feed_file(cache)
    cache.clear_entries()
    assert not path.exists()


def test_overflow_directory_that_others_can_write_is_ignored(cache):
    store_feed_file(cache)
    overflow.find_overflow_directory(cache.directory).chmod(0o777)
    assert cache.find_entry("feeds/b.dat") is None
