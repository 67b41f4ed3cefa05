import pytest

from engine.exceptions import EyewallError
from engine.geography.gazetteer import find_place
from tests.support.storms import CYCLE


def test_town_uses_civil_time_zone():
    assert str(find_place("tampa").to_local_time(CYCLE)) == "2024-08-31 20:00:00-04:00"


def test_ocean_point_uses_nautical_time_zone():
    assert find_place("20,150").to_local_time(CYCLE).hour == 10


def test_find_place_rejects_unknown_name():
    with pytest.raises(EyewallError, match="neither a town"):
        find_place("El Dorado de Oro")


def test_repeated_lookup_does_not_search_the_names_again(monkeypatch):
    expected = find_place("Fort Myers")
    monkeypatch.delattr("engine.geography.gazetteer._match_name")
    assert find_place("Fort Myers") == expected
