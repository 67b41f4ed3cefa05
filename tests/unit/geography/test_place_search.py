import pytest

from engine.exceptions import EyewallError
from engine.geography.gazetteer import find_place
from tests.support.storms import make_straight_storm

STORM = make_straight_storm(23.5, -83.6, north=0.7, east=0.3, hours=60, wind_ms=55)


@pytest.mark.parametrize(
    ("query", "name", "zone"),
    [
        ("Naples", "Naples, Florida", "America/New_York"),
        ("St. Petersburg", "St. Petersburg, Florida", "America/New_York"),
        ("naples, italy", "Naples, Italy", "Europe/Rome"),
        ("Naples, FL", "Naples, Florida", "America/New_York"),
        ("Ft Myers FL", "Fort Myers, Florida", "America/New_York"),
        ("Cancun", "Cancún, Mexico", "America/Cancun"),
        ("Bombay", "Mumbai, India", "Asia/Kolkata"),
        ("香港", "Hong Kong", "Asia/Hong_Kong"),
        ("Basco", "Basco, Philippines", "Asia/Manila"),
        ("Panama City", "Panama City, Florida", "America/Chicago"),
    ],
)
def test_find_place_resolves_query(query, name, zone):
    place = find_place(query, STORM.track)
    assert (place.name, place.zone) == (name, zone)


def test_find_place_suggests_correct_spelling():
    with pytest.raises(EyewallError, match="Did you mean Fort Myers, Florida"):
        find_place("Fort Meyers")
