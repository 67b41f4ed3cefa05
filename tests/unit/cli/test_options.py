"""Parsing of the values that are typed on the command line."""

from math import nan

import pytest

from engine.cli.options import parse_fix
from engine.core.storm import find_storms_by_name
from tests.support.storms import make_straight_storm


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("25.3N 80.1W", [25.3, -80.1]),
        ("25.3°S, 80.1°E, 85 kt, 960 hPa", [-25.3, 80.1, 85, 960]),
        ("80.1W 25.3N 960mb", [25.3, -80.1, nan, 960]),
        ("25.3,-80.1,,960", [25.3, -80.1, nan, 960]),
    ],
)
def test_parse_fix_accepts_common_notations(text, expected):
    assert parse_fix(text) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("query", ["9L", "09L", "AL9", "Hurricane Ian", "TS Ian", "Ian 2024"])
def test_storm_query_accepts_common_notations(query):
    expected = make_straight_storm(name="Ian")
    other = make_straight_storm(id="AL192024", name="Other")
    assert find_storms_by_name([expected, other], query) == [expected]
