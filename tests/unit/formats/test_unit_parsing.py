"""Parsing of unit strings."""

import pytest

from engine.core.units import KNOT_MS
from engine.formats.unit_parsing import get_conversion_factor


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("kn", KNOT_MS),
        ("knots", KNOT_MS),
        ("m s**-1", 1),
        ("km h-1", 1 / 3.6),
        ("cm/s", 0.01),
        ("hPa", None),
        ("beaufort", None),
    ],
)
def test_speed_conversion_factor(unit, expected):
    assert get_conversion_factor("m/s", unit) == (expected and pytest.approx(expected))
