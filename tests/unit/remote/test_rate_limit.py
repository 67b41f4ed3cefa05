"""The rate limit that processes share through a file."""

import time

import pytest

from engine.remote.rate_limit import RateLimiter


@pytest.fixture
def delays_s(monkeypatch):
    monkeypatch.setattr(time, "sleep", (delays_s := []).append)
    return delays_s


def test_limiters_with_same_path_share_one_window(tmp_path, delays_s):
    for _ in range(5):
        RateLimiter(tmp_path / "host", 2, 1).wait_for_slot()
    assert delays_s == pytest.approx([60, 60, 120], abs=5)


def test_corrupt_state_does_not_block_requests(tmp_path, delays_s):
    (tmp_path / "host").write_bytes(b"corrupt" * 9)
    RateLimiter(tmp_path / "host", 2, 1).wait_for_slot()
    assert delays_s == []


def test_unwritable_state_delays_every_request(tmp_path, delays_s):
    (tmp_path / "file").touch()
    RateLimiter(tmp_path / "file" / "host", 120, 8).wait_for_slot()
    assert delays_s == [4]
