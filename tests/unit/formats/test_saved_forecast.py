"""Reading of each released version of the saved-forecast format."""

import json
from pathlib import Path

import pytest

from engine.core.units import to_utc
from engine.exceptions import EyewallError
from engine.formats.saved_forecast import deserialize_forecast

STORED_DIRECTORY = Path(__file__).parents[2] / "stored"


def test_read_version_1():
    text = (STORED_DIRECTORY / "forecast-v1.json").read_text()
    forecast, document = deserialize_forecast(text, "file"), json.loads(text)
    assert forecast.storm.title == "Test (AL092024)"
    assert forecast.best.lead_h.tolist() == [0, 6]
    assert list(forecast.tracks) == ["raw", "refined", "final"]
    assert forecast.best.spread.cone_km.tolist() == document["tracks"]["final"]["spread"]["cone_km"]


def test_read_version_2():
    text = (STORED_DIRECTORY / "forecast-v2.json").read_text()
    forecast, document = deserialize_forecast(text, "file"), json.loads(text)
    assert [origin.model for origin in forecast.origin.parents] == ["GEFS", "AVNO"]
    assert len(forecast.members) == 3
    assert sum(share.track for share in forecast.shares) == pytest.approx(1)
    assert forecast.best.radii_km.tolist() == document["tracks"]["final"]["radii_km"]
    assert forecast.record.saved == to_utc("2024-09-01T08")


def test_newer_version_is_rejected():
    text = (STORED_DIRECTORY / "forecast-v1.json").read_text()
    with pytest.raises(EyewallError, match="newer Eyewall"):
        deserialize_forecast(text.replace('"version": 1', '"version": 99'), "file")
