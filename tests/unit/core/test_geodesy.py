import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.core.geodesy import (
    compute_bearing_deg,
    compute_destination,
    compute_distance_km,
    compute_offset_km,
    project_along_cross_km,
)


def test_distance_matches_published_value():
    """Nashville to Los Angeles, the standard worked example of the haversine formula."""
    assert compute_distance_km(36.12, -86.67, 33.94, -118.40) == pytest.approx(2886.44, abs=0.01)


@pytest.mark.parametrize(("west", "east"), [(179, -179), (359, 1), (-1, 1)])
@pytest.mark.parametrize("lat", [0, 15, -15])
class TestAcrossLongitudeWrap:
    def test_distance_is_shortest_arc(self, lat, west, east):
        expected = 222.39 * np.cos(np.radians(lat))
        assert compute_distance_km(lat, west, lat, east) == pytest.approx(expected, rel=1e-3)

    def test_bearing_follows_shortest_arc(self, lat, west, east):
        assert compute_bearing_deg(lat, west, lat, east) == pytest.approx(90, abs=0.5)


@given(st.floats(-80, 80), st.floats(-540, 540), st.floats(-3000, 3000), st.floats(-900, 900))
def test_offset_inverts_destination(lat, lon, east_km, north_km):
    actual = compute_offset_km(lat, lon, *compute_destination(lat, lon, east_km, north_km))
    assert actual == pytest.approx((east_km, north_km), abs=1e-3)


def test_projection_is_positive_ahead_right_of_heading():
    assert project_along_cross_km(-30.0, 40.0, 270.0) == pytest.approx((30, 40))
