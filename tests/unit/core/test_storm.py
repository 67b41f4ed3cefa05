from dataclasses import replace

import pytest

from engine.core.storm import find_storm
from engine.core.units import to_utc
from engine.exceptions import EyewallError
from tests.support.storms import (
    CYCLE,
    make_straight_storm,
)

BERYLS = [
    make_straight_storm(cycle=to_utc("2018-07-06"), id="AL022018", name="Beryl"),
    make_straight_storm(id="AL022024", name="Beryl"),
]


def test_find_storm_resolves_duplicate_name_by_cycle():
    assert find_storm(BERYLS, "BERYL", [CYCLE]).id == "AL022024"


def test_find_storm_resolves_duplicate_name_by_year():
    assert find_storm(BERYLS, "beryl 2018").id == "AL022018"


def test_find_storm_lists_ambiguous_matches():
    with pytest.raises(EyewallError, match=r"AL022018.*AL022024"):
        find_storm(BERYLS, "Beryl")


@pytest.mark.parametrize("query", ["kong rey", "KONG-REY", "wp232024", "23W", "2024298N13150"])
def test_find_storm_matches_any_spelling_or_id(query):
    storm = replace(make_straight_storm(id="WP232024", name="Kong-rey"), aliases=("2024298N13150",))
    assert find_storm([make_straight_storm(), storm], query) is storm
