import pytest

from engine.tracking.tracker import track_storms
from tests.support.storms import CYCLE, compute_track_error_km, make_run, make_straight_storm

STORM = make_straight_storm(wind_ms=70, hours=72)


def track_simulated_storm(seed):
    run = make_run(STORM, hours=72, drift=1, seed=seed)
    return track_storms(run, [STORM.known_at(CYCLE)])[0][0]


@pytest.fixture(scope="module")
def track(module_home):
    return track_simulated_storm(seed=1)


def test_same_seed_reproduces_track(track):
    assert track_simulated_storm(seed=1).lon.tolist() == track.lon.tolist()


def test_different_seed_changes_track(track):
    assert track_simulated_storm(seed=2).lon.tolist() != track.lon.tolist()


def test_intense_storm_is_underresolved(track):
    assert track.wind_ms.max() < 45


def test_track_error_grows_with_lead(track):
    error_km = compute_track_error_km(track, STORM)
    assert error_km[0] < 25
    assert error_km[-1] > 50
