import pytest

from engine.geography.towns import Place
from engine.hazards.places import Outlook
from engine.products.formatting.phrases import format_local_time
from tests.support.storms import CYCLE


@pytest.mark.parametrize(
    ("zone", "expected"),
    [
        ("America/Chicago", "Sat 19:00 CDT"),
        ("America/Havana", "Sat 20:00 UTC-4"),
        ("Asia/Manila", "Sun 08:00 UTC+8"),
        ("Asia/Kolkata", "Sun 05:30 UTC+5:30"),
    ],
)
def test_ambiguous_zone_is_formatted_as_offset(zone, expected):
    assert format_local_time(Outlook(Place("", 0, 0, zone), 0, CYCLE, 0, ()), CYCLE) == expected
