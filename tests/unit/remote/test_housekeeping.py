"""What periodic cleanup deletes, and what it leaves."""

import os

import pytest

from engine.config import load_settings
from engine.remote.cache import DownloadCache
from engine.remote.housekeeping import clean_up_storage

TEMPORARY_NAME = f".{'0a' * 16}.part"


@pytest.fixture(autouse=True)
def online(home, monkeypatch):
    """Enable eviction. Cleanup sends no request."""
    monkeypatch.setenv("EYEWALL_OFFLINE", "0")


def write_old_file(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"content")
    os.utime(path, (0, 0))
    return path


@pytest.mark.parametrize(
    "name", ["notes.txt", "pip/app.3fa85f64.js", "video.part", "feeds/live/2020010100/notes.txt"]
)
def test_other_programs_file_is_never_deleted(home, monkeypatch, name):
    monkeypatch.setenv("EYEWALL_CACHE_GB", "0")
    path = write_old_file(home / "cache" / name)
    clean_up_storage(load_settings())
    DownloadCache(home / "cache").clear_entries()
    assert path.exists()


@pytest.mark.parametrize("name", ["runs/a.bin", "no-suffix"])
def test_clearing_deletes_entry_with_its_marker(tmp_path, name):
    cache = DownloadCache(tmp_path)
    for _ in range(2):
        cache.store_entry(name, b"")
    cache.clear_entries()
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_expired_live_tracks_are_deleted(home):
    path = DownloadCache(home / "cache").store_entry("feeds/live/2020010100/avno.atcf", b"row")
    clean_up_storage(load_settings())
    assert not path.parent.exists()


@pytest.mark.parametrize("directory", ["cache/runs", "data/forecasts/AL092024"])
def test_abandoned_temporary_file_is_deleted(home, directory):
    path = write_old_file(home / directory / TEMPORARY_NAME)
    clean_up_storage(load_settings())
    assert not path.exists()


def test_offline_cleanup_keeps_expired_tracks(home, monkeypatch):
    monkeypatch.setenv("EYEWALL_OFFLINE", "1")
    path = DownloadCache(home / "cache").store_entry("feeds/live/2020010100/avno.atcf", b"row")
    clean_up_storage(load_settings())
    assert path.exists()


def test_temporary_file_being_written_is_kept(home):
    (path := write_old_file(home / "data" / TEMPORARY_NAME)).touch()
    clean_up_storage(load_settings())
    assert path.exists()
