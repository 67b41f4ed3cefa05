import pytest

from engine.core.units import KNOT_MS
from engine.geography.scales import get_category_index, select_intensity_scale
from tests.support.storms import make_straight_storm


@pytest.mark.parametrize(
    ("basin", "lat", "lon", "wind_kt", "expected"),
    [
        ("NA", 15, -60, 113, "Category 4"),
        ("NA", 15, -60, 112, "Category 3"),
        ("WP", 15, 130, 130, "Super typhoon"),
        ("NI", 15, 88, 100, "Extremely severe cyclonic storm"),
        ("SI", -15, 60, 65, "Severe tropical storm"),  # 60 kt over ten minutes
        ("SP", -15, 160, 75, "Category 3"),
    ],
)
def test_category_uses_scale_of_basin(basin, lat, lon, wind_kt, expected):
    storm = make_straight_storm(lat, lon, east=0, id="X")
    scale = select_intensity_scale(storm)
    assert storm.basin == basin
    assert scale.categories[get_category_index(scale, wind_kt * KNOT_MS)][1] == expected
