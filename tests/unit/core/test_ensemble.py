import pytest

from engine.core.ensemble import compute_mean_track
from tests.support.storms import make_track

MEMBERS = [
    make_track(20, [179, 179, 179], 30),
    make_track(20, [-179, -179], 50),
    *[make_track(20, [180, 180], 40)] * 3,
]


def test_mean_position_is_continuous_across_dateline():
    assert abs(compute_mean_track(MEMBERS).lon) == pytest.approx([180, 180])


def test_mean_ends_when_too_few_members_remain():
    assert compute_mean_track(MEMBERS).wind_ms == pytest.approx([40, 40])
