"""Clustering the new lows of an ensemble."""

from dataclasses import replace

from engine.hazards.formation import find_formation_areas
from tests.support.storms import (
    CYCLE,
    make_aid,
    make_straight_storm,
)


def test_new_lows_are_clustered_by_position():
    atlantic, pacific = (
        make_aid(make_straight_storm(15, lon, wind_ms=20), wind_factor=1) for lon in (-30, 150)
    )
    weak_pacific = replace(pacific, wind_ms=pacific.wind_ms / 2)
    members = []
    for member in range(10):
        tracks = [atlantic, atlantic] if member < 7 else []
        tracks.append(pacific if member < 2 else weak_pacific)
        members += [track.with_labels(member=member, cycle=CYCLE) for track in tracks]
    areas = find_formation_areas(members, [])
    assert [(round(area.lon), area.in_7_days) for area in areas] == [(-30, 0.7), (150, 0.2)]
