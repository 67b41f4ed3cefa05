"""HTTP retries, deadlines, redirects, proxies and rate limits, against a loopback server."""

import time
from email.utils import formatdate

import pytest

from engine.config import load_settings
from engine.remote import http_client


def test_single_timeout_is_retried(replica):
    replica.files["/a"], replica.faults = b"yes", {"/a": ["stall"]}
    assert (
        http_client.HttpClient(load_settings(), read_timeout_s=0.3).get_bytes(f"{replica.url}/a")
        == b"yes"
    )


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_header_is_honoured(replica, monkeypatch, status, as_date):
    retry_after = formatdate(time.time() + 9, usegmt=True) if as_date else "9"
    replica.files["/a"], replica.faults = b"yes", {"/a": [(status, {"Retry-After": retry_after})]}
    monkeypatch.setattr(http_client.time, "sleep", (waits := []).append)
    assert (
        http_client.HttpClient(load_settings()).get_bytes(f"{replica.url}/a") == b"yes"
        and 5 < max(waits) <= 9
    )


def test_slow_response_exceeds_deadline(replica):
    replica.files["/a"], replica.faults = bytes(10_000), {"/a": ["trickle"]}
    with pytest.raises(http_client.ServiceError, match="too slowly"):
        http_client.HttpClient(load_settings(), read_timeout_s=0.3).get_bytes(f"{replica.url}/a")


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_redirect_preserves_byte_range(replica, status):
    replica.files["/new/b"], replica.faults = (
        b"0123456",
        {"^/a": [(status, {"Location": "/new/b"})]},
    )
    assert http_client.HttpClient(load_settings()).get_bytes(f"{replica.url}/a", (2, 3)) == b"234"


def test_system_proxy_is_used(replica, monkeypatch):
    for name in ("no_proxy", "NO_PROXY", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", replica.url)
    monkeypatch.setattr(
        http_client, "_get_connection_pool", http_client._get_connection_pool.__wrapped__
    )
    replica.files[f"{replica.url}/a"] = b"by proxy"
    assert http_client.HttpClient(load_settings()).get_bytes(f"{replica.url}/a") == b"by proxy"


def test_requests_to_nomads_are_rate_limited_across_clients(replica, monkeypatch):
    replica.files["/nomads/file"] = b"yes"
    monkeypatch.setattr(http_client.time, "sleep", (delays_s := []).append)
    for _ in range(http_client.NOMADS_MAX_REQUESTS_PER_MINUTE + 1):
        http_client.HttpClient(load_settings()).get_bytes(f"{replica.url}/nomads/file")
    (delay_s,) = filter(None, delays_s)  # the replica's own sleeps are 0
    assert delay_s > 50
