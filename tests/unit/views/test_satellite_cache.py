import time
from unittest.mock import Mock

import pandas as pd
import pytest

from engine.config import load_settings
from engine.core.satellite import InfraredImage
from engine.exceptions import EyewallError
from engine.views import satellite
from tests.support.storms import CYCLE

IMAGE = Mock(spec=InfraredImage)
TIMEOUT_S = 5


@pytest.fixture
def fetch(monkeypatch):
    mock = Mock(return_value=IMAGE)
    monkeypatch.setattr(satellite, "fetch_infrared", mock)
    return mock


@pytest.fixture
def images(fetch):
    return satellite.SatelliteImageCache(load_settings())


def request_until_complete(images, until=CYCLE):
    """Start a request and wait for it. Return the result that was available meanwhile."""
    expected_count, deadline = images.completed_count + 1, time.monotonic() + TIMEOUT_S
    pending_result = images.request_image(20, -80, until)
    while images.completed_count < expected_count:
        assert time.monotonic() < deadline
        time.sleep(0.001)
    return pending_result


def test_first_request_does_not_block(images):
    assert request_until_complete(images) is None


def test_completed_request_is_cached(images, fetch):
    request_until_complete(images)
    assert images.request_image(20, -80, CYCLE) is IMAGE
    assert fetch.call_count == 1


def test_pending_request_returns_earlier_image(images):
    request_until_complete(images)
    assert request_until_complete(images, CYCLE + pd.Timedelta(hours=1)) is IMAGE


def test_failed_request_returns_error(images, fetch):
    fetch.side_effect = error = EyewallError("No image.")
    request_until_complete(images)
    assert images.request_image(20, -80, CYCLE) is error


def test_failed_request_is_retried_after_delay(images, fetch, monkeypatch):
    fetch.side_effect = [EyewallError("No image."), IMAGE]
    request_until_complete(images)
    monkeypatch.setattr(satellite, "RETRY_DELAY_S", -1)
    request_until_complete(images)
    assert images.request_image(20, -80, CYCLE) is IMAGE
