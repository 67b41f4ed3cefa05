"""Forecasts that are only viewed are a bounded cache."""

from dataclasses import replace

import pytest

from engine.core.forecast import StorageRecord
from engine.formats.saved_forecast import serialize_forecast
from engine.storage import viewed_forecasts
from engine.storage.forecasts import ForecastStore
from tests.support.storms import CYCLE, make_aid, make_raw_forecast, make_straight_storm

STORM = make_straight_storm()
KEYS = [f"{number:016x}" for number in range(3)]


@pytest.fixture
def store(home):
    return ForecastStore(home / "data", home / "cache")


def make_viewed_forecast(key):
    forecast = make_raw_forecast(make_aid(STORM), STORM)
    return replace(forecast, record=StorageRecord(key, CYCLE, 48, scored=False))


def list_keys(store):
    return [row.entry.record.key for row in store.list_rows()]


def test_viewed_forecast_is_written_to_the_cache_directory(store, home):
    assert store.save_forecast(make_viewed_forecast(KEYS[0])).is_relative_to(home / "cache")
    assert not list((home / "data").rglob("*.json"))


def test_least_recently_used_forecast_is_evicted(store, monkeypatch):
    monkeypatch.setattr(viewed_forecasts, "MAX_VIEWED_FILES", 2)
    for key in KEYS[:2]:
        store.save_forecast(make_viewed_forecast(key))
    store.find_forecast(KEYS[0])
    store.save_forecast(make_viewed_forecast(KEYS[2]))
    assert list_keys(store) == [KEYS[0], KEYS[2]]


def test_size_limit_evicts_only_viewed_forecasts(store, monkeypatch):
    path = store.save_forecast(make_viewed_forecast(KEYS[0]))
    (foreign_path := path.with_name("notes.json")).write_text("{}")
    monkeypatch.setattr(viewed_forecasts, "MAX_VIEWED_BYTES", path.stat().st_size)
    newest_path = store.save_forecast(make_viewed_forecast(KEYS[1]))
    assert set(path.parent.iterdir()) == {foreign_path, newest_path}


def test_deleted_cache_file_is_a_miss(store):
    store.save_forecast(make_viewed_forecast(KEYS[0])).unlink()
    assert store.find_forecast(KEYS[0]) is None
    assert not store.list_rows()


def test_viewed_forecast_of_release_0_2_0_survives_eviction(store, home, monkeypatch):
    (directory := home / "data/viewed" / STORM.id).mkdir(parents=True)
    text = serialize_forecast(make_viewed_forecast(KEYS[0]))
    (directory / f"20240901T0000_TEST_{KEYS[0]}.json").write_text(text)
    monkeypatch.setattr(viewed_forecasts, "MAX_VIEWED_FILES", 0)
    store.save_forecast(make_viewed_forecast(KEYS[1]))
    assert serialize_forecast(store.find_forecast(KEYS[0])) == text
