"""The poll status that the processes on one data directory share."""

import shutil
from dataclasses import replace

import pandas as pd
import pytest

from engine.monitoring import poll_status
from engine.monitoring.poll_status import PollStatusStore
from engine.utils.paths import ROOT
from tests.support.poll_status import make_poll_status, open_status_store


def test_status_round_trips():
    status = replace(
        make_poll_status(failing=["JMA"]), notes=("A note.",), unavailable_basins={"NA": "Down."}
    )
    open_status_store().save_status(status)
    assert open_status_store().load_status() == status


def test_format_version_1_loads():
    store = open_status_store()
    store.path.parent.mkdir(parents=True)
    shutil.copy(ROOT / "tests/stored/poll-status-1.json", store.path)
    (feed,) = store.load_status().failed_feeds
    assert (feed.name, feed.last_success) == ("JMA", pd.Timestamp("2024-09-01 05:55"))


@pytest.mark.parametrize("content", [b"", b"\xff\x00", b"[]", b"{}", b'{"time": 1, "feeds": [1]}'])
def test_corrupt_status_is_ignored(content):
    store = open_status_store()
    store.path.parent.mkdir(parents=True)
    store.path.write_bytes(content)
    assert store.load_status() is None


def test_status_from_the_future_is_ignored():
    open_status_store().save_status(make_poll_status(age_min=-60))
    assert open_status_store().load_status() is None


def test_unwritable_directory_is_logged(tmp_path, caplog):
    (tmp_path / "file").touch()
    store = PollStatusStore(tmp_path / "file")
    with store.acquire_lock():
        store.save_status(make_poll_status())
    assert "Cannot write" in caplog.text


def test_lock_of_a_hung_process_times_out(monkeypatch, caplog):
    monkeypatch.setattr(poll_status, "LOCK_TIMEOUT_S", 0)
    with open_status_store().acquire_lock(), open_status_store().acquire_lock():
        assert "Polling without the lock" in caplog.text
