"""Decks for a storm that approaches Louisiana, and for a storm that is currently active."""

from dataclasses import replace

import pandas as pd

from engine.core.units import get_utc_now
from tests.support.storms import (
    CYCLE,
    format_best_deck,
    format_deck,
    make_aid,
    make_straight_storm,
    write_file,
)

GULF = make_straight_storm(23, -87, north=0.8, east=-0.3, hours=96, wind_ms=50, name="Gulfie")
STEP = pd.Timedelta(hours=6)
# The eastward drift of each aid from the best track, in degrees a day.
DRIFTS = {
    "OFCL": 0.5,
    "AVNO": 1.0,
    "AVNI": 1.1,
    "UKM": 0.1,
    "CMC": -1.5,
    "HWRF": -0.7,
    "BAMD": 3.0,
    "XTRP": -3.0,
}


def write_gulf_guidance(directory, cycle_count=4):
    """Write `GULF`'s b-deck and a-deck. As in many real decks, the last cycle has only hour 0."""
    write_file(directory, "b.dat", format_best_deck(GULF))
    rows = []
    for step in range(cycle_count + 1):
        aid = make_aid(GULF, cycle=CYCLE + step * STEP)[: 13 if step < cycle_count else 1]
        members = {f"AP{number:02d}": (number - 6) / 8 for number in range(12)}
        for name, drift in (DRIFTS | members).items():
            winds = aid.wind_ms + drift * aid.lead_h / 12
            rows.append(
                format_deck(
                    replace(aid, lon=aid.lon + drift * aid.lead_h / 24, wind_ms=winds),
                    GULF.id,
                    name,
                )
            )
    write_file(directory, "a.dat", "".join(rows))
    return directory


def write_active_storm(directory):
    """Write a b-deck that ends at the latest synoptic hour, and return its storm."""
    cycle = get_utc_now().floor("6h")
    storm = make_straight_storm(15, 140, hours=0, cycle=cycle, id=f"WP30{cycle.year}", name="Livey")
    write_file(directory, "live.dat", format_best_deck(storm))
    return storm
