"""Saving never loses or overwrites a forecast."""

import signal
from pathlib import Path

import pytest

import engine
from engine.storage.forecasts import ForecastStore, load_forecast
from tests.support.command import run_python
from tests.support.storms import make_aid, make_straight_storm

KILLED_WHILE_SAVING = """
import os, pathlib, signal, engine
from engine.storage.forecasts import ForecastStore
from tests.support.storms import make_aid, make_straight_storm
store = ForecastStore(pathlib.Path(os.environ["EYEWALL_HOME"], "data"))
storm = make_straight_storm()
store.save_forecast(engine.correct([make_aid(storm, "FIRST")], [storm])[0])
os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)
store.save_forecast(engine.correct([make_aid(storm, "SECOND")], [storm])[0])
"""


@pytest.fixture
def store(home):
    return ForecastStore(home / "data")


def test_changed_forecast_is_saved_beside_original(store):
    storm = make_straight_storm()
    first, second = (
        engine.correct([make_aid(storm, wind_factor=factor)], [storm])[0] for factor in (0.6, 0.7)
    )
    paths = [store.save_forecast(forecast) for forecast in (first, first, second)]
    assert paths[0] == paths[1] != paths[2] and all(path.exists() for path in paths)


def test_kill_during_write_loses_no_saved_forecast(store):
    assert run_python(KILLED_WHILE_SAVING).returncode == -signal.SIGKILL
    assert [load_forecast(Path(row.entry.files[0])).model for row in store.list_rows()] == ["FIRST"]
