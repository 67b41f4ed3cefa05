import pytest

from engine.climatology.cliper import forecast_cliper, forecast_cliper_batch
from tests.support.storms import (
    CYCLE,
    make_straight_storm,
)


def test_batched_cliper_matches_individual_forecasts():
    storm = make_straight_storm(lon=-176, hours=72)  # crosses 180 degrees
    cycles = [storm.track.start, CYCLE, storm.track.stop]
    for cycle, actual in zip(cycles, forecast_cliper_batch(storm, cycles)):
        assert actual.lat == pytest.approx(forecast_cliper(storm, cycle).lat)
