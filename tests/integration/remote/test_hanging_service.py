"""A service that accepts a connection and never responds."""

import threading

import pytest

from engine.catalog.feeds import create_feed_client
from engine.config import load_settings
from engine.core.units import get_utc_now
from engine.remote import model_tracks
from engine.remote.http_client import HttpClient
from tests.support.feeds import get_statuses, publish_storm

READ_TIMEOUT_S = 0.5
TIMEOUT_S = 5


@pytest.fixture
def client(replica):
    return create_feed_client(load_settings(), HttpClient(load_settings(), None, READ_TIMEOUT_S))


def test_hanging_service_costs_one_request(replica, client):
    replica.faults = {"^/ecmwf": ["stall"] * 99}
    model_tracks.fetch_tracks(client, model_tracks.PRIMARY_FEEDS[:1], get_utc_now())
    assert len(replica.requests) == 1
    assert "no response within" in get_statuses(client)["IFS tracks"].error


def test_hanging_service_does_not_disable_others_on_its_host(replica, client):
    _, storm = publish_storm(replica)
    replica.faults = {"^/ecmwf": ["stall"] * 99}
    model_tracks.fetch_tracks(client, model_tracks.PRIMARY_FEEDS[:1], get_utc_now())
    assert client.fetch_deck("b", storm).storms


def test_nhc_forecast_does_not_wait_for_jma_list(replica):
    _, storm = publish_storm(replica)
    forecast_requested, wait_results = threading.Event(), []
    forecast = replica.files[path := f"/nhc_atcf/fst/{storm.id.lower()}.fst"]

    def serve_forecast(_path):
        forecast_requested.set()
        return forecast

    def serve_jma_list(_path):
        wait_results.append(forecast_requested.wait(TIMEOUT_S))
        return b"[]"

    replica.files |= {path: serve_forecast, "/jma/targetTc.json": serve_jma_list}
    create_feed_client(load_settings()).fetch_current_storms()
    assert wait_results == [True]
