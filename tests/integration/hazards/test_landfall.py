"""The position, time and intensity of landfalls."""

import numpy as np
import pandas as pd
import pytest

from engine.core.units import KNOT_MS
from tests.support.hazards import make_advisory_hazards, make_hazards
from tests.support.storms import make_straight_storm


@pytest.fixture(scope="module")
def gulf_hazards(module_home):
    return make_hazards(make_straight_storm(24, -89, north=0.9, east=-0.1, hours=60, wind_ms=55))


@pytest.fixture(scope="module")
def major_hazards(module_home):
    storm = make_straight_storm(27.5, -84, north=2, east=0, wind_ms=115 * KNOT_MS)
    return make_advisory_hazards(storm, [70, 35, 25, 20])


def test_landfall_is_named_for_nearest_coast(gulf_hazards):
    landfall = gulf_hazards.landfalls[0]
    assert landfall.place.endswith("Louisiana")
    assert 29 < landfall.lat < 30


def test_landfall_ranges_contain_central_values(gulf_hazards):
    landfall = gulf_hazards.landfalls[0]
    assert landfall.window[0] < landfall.time < landfall.window[1]
    assert landfall.wind_range_ms[0] < landfall.wind_ms < landfall.wind_range_ms[1]


def test_landfall_probability_is_at_most_total_probability(gulf_hazards):
    assert 0.8 < gulf_hazards.landfalls[0].chance <= gulf_hazards.landfall_chance


def test_open_ocean_track_has_no_landfall():
    assert not make_hazards(make_straight_storm()).landfalls


def test_intensity_holds_until_coast(major_hazards):
    (landfall,) = major_hazards.landfalls
    low_kt, high_kt = np.array(landfall.wind_range_ms) / KNOT_MS
    assert landfall.wind_ms / KNOT_MS == pytest.approx(115, abs=1)
    assert 95 < low_kt < 112 < 118 < high_kt < 140


def test_intensity_decays_after_landfall(major_hazards):
    time = major_hazards.landfalls[0].time + pd.Timedelta(hours=3)
    assert major_hazards.track.interpolate_to(time).wind_ms[0] / KNOT_MS < 95


@pytest.mark.parametrize(
    ("lat", "lon", "expected_place"),
    [(12.5, -59.5, "Hillsborough, Grenada"), (20.5, 124, "Philippines"), (24.6, -79.6, "Florida")],
)
def test_small_island_counts_as_landfall(lat, lon, expected_place):
    storm = make_straight_storm(lat, lon, north=0, east=-1)
    landfall = make_advisory_hazards(storm, [90, 90]).landfalls[0]
    assert landfall.on_island
    assert landfall.place.endswith(expected_place)
    assert landfall.town_km < 45


def test_island_does_not_mask_next_mainland_landfall():
    hazards = make_advisory_hazards(make_straight_storm(23.6, -81.5, north=1.4, east=0), [90, 60])
    assert [landfall.on_island for landfall in hazards.landfalls] == [True, False]
