import pytest

from engine.exceptions import EyewallError
from engine.products.formatting.units import Units
from tests.support.guidance import GULF

HUNDRED_KNOTS_MS = 100 * 1852 / 3600


@pytest.mark.parametrize(("spec", "expected"), [("mph", "115 mph"), ("10min", "93 kt")])
def test_format_wind_uses_published_factors(spec, expected):
    assert Units().with_spec(spec).format_wind(HUNDRED_KNOTS_MS) == expected


@pytest.mark.parametrize(
    ("spec", "km", "expected"), [("nmi", 185.2, "100 nmi"), ("MI", 161, "100 mi")]
)
def test_format_distance_uses_published_factors(spec, km, expected):
    assert Units().with_spec(spec).format_distance(km) == expected


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("", "Category 3"),
        ("jma", "Very strong typhoon"),
        ("cma", "Severe typhoon"),
        ("bom", "Category 4"),
    ],
)
def test_get_category_uses_selected_scale(spec, expected):
    assert Units().with_spec(spec).get_category(GULF, HUNDRED_KNOTS_MS)[0] == expected


def test_conflicting_tokens_are_rejected():
    with pytest.raises(EyewallError, match="only one of"):
        Units().with_spec("kt,mph")
