"""Sampled realisations, probability maps and point outlooks."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.core.geodesy import compute_distance_km
from engine.core.units import KNOT_MS
from engine.geography.towns import Place
from tests.support.hazards import find_nearest_cell, make_advisory_hazards, make_hazards
from tests.support.storms import CYCLE, make_aid, make_straight_storm

GULF_STORM = make_straight_storm(24, -89, north=0.9, east=-0.1, hours=60, wind_ms=55)


@pytest.fixture(scope="module")
def gulf_hazards(module_home):
    return make_hazards(GULF_STORM)


@pytest.fixture(scope="module")
def realisations(module_home):
    return make_hazards(make_straight_storm(hours=120, east=-0.4)).realisations


@pytest.fixture(scope="module")
def dateline_hazards(module_home):
    return make_hazards(make_straight_storm(20, -176))


def test_hazards_are_deterministic(gulf_hazards):
    actual = make_hazards(GULF_STORM)
    np.testing.assert_array_equal(actual.wind(50).values, gulf_hazards.wind(50).values)
    assert actual.at("New Orleans") == gulf_hazards.at("New Orleans")


def test_cone_contains_two_thirds_of_samples(realisations):
    track = realisations.track
    error_km = compute_distance_km(
        realisations.lat.numpy(), realisations.lon.numpy(), track.lat, track.lon
    )
    assert (error_km <= track.spread.cone_km).mean(axis=0)[6::6] == pytest.approx(2 / 3, abs=0.05)


def test_wind_band_contains_80_percent_of_samples(realisations):
    spread, wind_ms = realisations.track.spread, realisations.wind_ms.numpy()
    in_band = (spread.wind_at(0.1) <= wind_ms) & (wind_ms <= spread.wind_at(0.9))
    assert in_band.mean() == pytest.approx(0.8, abs=0.04)


def test_sampled_errors_are_correlated_in_time(realisations):
    assert np.corrcoef(realisations.lat[:, 48], realisations.lat[:, 60])[0, 1] > 0.7


@settings(max_examples=8)
@given(
    lat=st.floats(-40, 40),
    lon=st.floats(-180, 180),
    wind_ms=st.floats(12, 80),
    hours=st.sampled_from([0, 6, 48]),
)
def test_maps_hold_valid_probabilities(lat, lon, wind_ms, hours):
    hazards = make_hazards(make_straight_storm(lat, lon, wind_ms=wind_ms, hours=hours))
    gale, storm, hurricane = (hazards.wind(kt).values for kt in (34, 50, 64))
    assert ((hurricane >= 0) & (hurricane <= storm) & (storm <= gale) & (gale <= 1)).all()
    assert 0.9 < hazards.strike.values.max() <= 1
    assert hazards.density(hours).values.sum() == pytest.approx(1)


def test_outlook_matches_map_across_dateline(dateline_hazards):
    gales = dateline_hazards.wind(34)
    row, col = find_nearest_cell(gales, 20.6, -181.5)
    outlook = dateline_hazards.at(Place("Here", gales.lat[row], gales.lon[col] + 360))
    assert 0.2 < outlook.winds[0].chance < 0.98
    assert outlook.winds[0].chance == pytest.approx(gales.values[row, col], abs=0.02)
    expected_strike = dateline_hazards.strike.values[row, col]
    assert outlook.strike_chance == pytest.approx(expected_strike, abs=0.02)


def test_cone_is_continuous_across_dateline(dateline_hazards):
    cone = shapely.Polygon(np.column_stack(dateline_hazards.cone[::-1]))
    assert cone.contains(shapely.Point(-181, 21.5))
    assert cone.bounds[2] - cone.bounds[0] < 12


def test_gales_precede_closest_approach(gulf_hazards):
    outlook = gulf_hazards.at("New Orleans")
    gales = outlook.winds[0]
    assert outlook.closest_km < 60
    assert gales.chance > 0.7
    assert CYCLE < gales.earliest < gales.likeliest < outlook.closest_time


def test_distant_town_has_no_gale_times(gulf_hazards):
    assert gulf_hazards.at("Miami, Florida").winds[0][1:5] == (0, None, None, None)


def test_town_on_track_is_listed_as_exposed(gulf_hazards):
    assert "New Orleans, Louisiana" in [outlook.place.name for outlook in gulf_hazards.towns]


def test_city_is_listed_before_less_exposed_town():
    hazards = make_hazards(
        make_straight_storm(23.5, -83.6, north=0.7, east=0.3, hours=60, wind_ms=55)
    )
    listed = {outlook.place.name: outlook.winds[0].chance for outlook in hazards.towns}
    for city in ("Tampa, Florida", "Miami, Florida", "Jacksonville, Florida", "Orlando, Florida"):
        assert city in listed or hazards.at(city).winds[0].chance < min(listed.values()) + 0.05
    assert "Tampa, Florida" in listed


def test_bimodal_ensemble_gives_bimodal_strike_probability():
    storm = make_straight_storm(hours=72)
    aid = make_aid(storm)
    members = [
        replace(aid, lat=aid.lat + (-1) ** number * aid.lead_h / 12, member=number)
        for number in range(20)
    ]
    hazards = make_hazards(storm, members)
    centre, north = (
        hazards.at(Place("", aid.lat[-1] + shift, aid.lon[-1])).strike_chance for shift in (0, 6)
    )
    assert centre < 0.05 < 0.25 < north


@pytest.mark.parametrize(("gain_kt", "low", "high"), [(0, 0, 0.06), (45, 0.6, 0.95)])
def test_rapid_intensification_probability_matches_samples(gain_kt, low, high):
    hazards = make_advisory_hazards(
        make_straight_storm(15, -45, wind_ms=60 * KNOT_MS),
        [60 + gain_kt * 0.6, *[60 + gain_kt] * 3],
    )
    expected = (hazards.realisations.wind_ms[:, 24].numpy() >= 89.5 * KNOT_MS).mean()
    assert low <= hazards.rapid_chance <= high
    assert hazards.rapid_chance == pytest.approx(expected, abs=0.04)
