import pytest

from engine.core.units import to_utc
from engine.views.storms import ALL, filter_storms, search_archive, search_storms
from tests.support.storms import make_straight_storm

BERYL = make_straight_storm(id="AL022024", name="Beryl")
OLD_BERYL = make_straight_storm(id="AL022018", name="Beryl", cycle=to_utc("2018-07-06T00"))
SHANSHAN = make_straight_storm(20, 140, id="WP112024", name="Shanshan")
STORMS = [BERYL, OLD_BERYL, SHANSHAN]


@pytest.mark.parametrize(
    ("query", "expected"),
    [("beryl", [BERYL, OLD_BERYL]), ("shan", [SHANSHAN]), ("AL022018", [OLD_BERYL]), ("zz", [])],
)
def test_search_storms_matches_name_or_id(query, expected):
    assert search_storms(STORMS, query) == expected


def test_search_archive_excludes_loaded_storms():
    assert search_archive(STORMS, [BERYL], "Beryl") == [OLD_BERYL]


@pytest.mark.parametrize(
    ("season", "basin", "expected"),
    [(ALL, ALL, STORMS), ("2018", ALL, [OLD_BERYL]), ("2024", SHANSHAN.basin, [SHANSHAN])],
)
def test_filter_storms_applies_both_filters(season, basin, expected):
    assert filter_storms(STORMS, season, basin) == expected
