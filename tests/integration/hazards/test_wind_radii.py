"""The sources of wind radii, and their effect on wind probabilities."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import engine
from engine.core.fields import Fields, PlaneKey
from engine.core.geodesy import compute_destination, compute_offset_km
from engine.core.grid import Grid
from engine.core.units import KNOT_MS
from engine.geography.towns import Place
from tests.support.hazards import find_nearest_cell
from tests.support.storms import CYCLE, make_aid, make_run, make_straight_storm, write_file

STORM = make_straight_storm(20, -50, north=0.8, east=0, hours=72, wind_ms=45)
ASYMMETRIC_KM = np.array([[450, 450, 150, 150], [150, 150, 70, 70], [70, 70, 40, 40]], float)
WEAKENING_AID = replace(make_aid(STORM, "OFCL")[1:], wind_ms=np.linspace(45, 15, 12))


def correct_aid(aid, storm=STORM):
    return engine.correct([aid], [storm])[0]


def with_radii(track, radii_km, fix_count=None):
    radii = np.full((len(track), 3, 4), np.nan)
    radii[:fix_count] = radii_km
    return replace(track, radii_km=radii)


def predict_radii_km(observed_radii_km):
    storm = replace(STORM, track=with_radii(STORM.track, observed_radii_km))
    return correct_aid(WEAKENING_AID, storm).best.radii_km


@pytest.fixture(scope="module")
def extended_radii_km(module_home):
    """The radii of an aid that gives its own for the first seven fixes only."""
    aid = with_radii(make_aid(STORM, "OFCL", wind_factor=1), ASYMMETRIC_KM, 7)
    return correct_aid(aid).best.radii_km


@pytest.fixture(scope="module")
def predicted_radii_km(module_home):
    return predict_radii_km(ASYMMETRIC_KM)


@pytest.fixture(scope="module")
def hazards(module_home):
    aid = with_radii(make_aid(STORM, "OFCL", wind_factor=1), ASYMMETRIC_KM)
    return engine.Hazards(correct_aid(aid))


@pytest.fixture(scope="module")
def arrival_cell(hazards):
    return find_nearest_cell(hazards.arrival, 26, -49.5)


@pytest.fixture(scope="module")
def outlook(hazards, arrival_cell):
    row, col = arrival_cell
    return hazards.at(Place("", hazards.arrival.lat[row], hazards.arrival.lon[col]))


def test_aid_radii_are_preserved(extended_radii_km):
    assert (extended_radii_km[:7] == ASYMMETRIC_KM).all()


def test_predicted_radii_continue_from_aid_radii(extended_radii_km):
    assert extended_radii_km[7, 0] == pytest.approx(ASYMMETRIC_KM[0], rel=0.2)
    assert (extended_radii_km > 0).all()


def test_predicted_radii_follow_observed_radii(predicted_radii_km):
    assert predicted_radii_km[0, 0] == pytest.approx(ASYMMETRIC_KM[0], rel=0.25)
    small_km = predict_radii_km(0.4 * ASYMMETRIC_KM)
    assert predicted_radii_km[3, 0].mean() > 1.4 * small_km[3, 0].mean()


def test_predicted_radii_are_nested(predicted_radii_km):
    assert (np.diff(predicted_radii_km, axis=1) <= 0).all()


def test_predicted_radii_are_zero_below_threshold(predicted_radii_km):
    expected = np.round(WEAKENING_AID.wind_ms / KNOT_MS)[:, None] >= [34, 50, 64]
    assert ((predicted_radii_km > 0).any(axis=2) == expected).all()


def test_default_asymmetry_is_mirrored_between_hemispheres():
    storms = [
        make_straight_storm(sign * 15, -125, north=sign * 1.5, east=0, id="EP092024")
        for sign in (1, -1)
    ]
    (ne, se, sw, nw), southern_km = (
        correct_aid(make_aid(storm), storm).best.radii_km[4, 0] for storm in storms
    )
    assert ne + se > 1.2 * (sw + nw)
    assert southern_km == pytest.approx([se, ne, nw, sw], rel=0.15)


def test_model_radii_ignore_detached_gales():
    run = make_run(STORM, hours=6, grid=Grid(8, -62, 0.25, 0.25, 101, 101))
    planes = dict(run.planes)
    for time, lat in zip(run.times, STORM.track.lat[2:]):
        east, north = compute_offset_km(lat, -50, run.grid.lat[:, None], run.grid.lon)
        radius_km = np.hypot(east, north)
        speed = np.select(
            [radius_km < 100, radius_km < np.where(east > 0, 400, 200), radius_km > 520],
            [28, 20, 20],
            5,
        )
        planes[PlaneKey("u10", time)] = speed.astype("float32")
        planes[PlaneKey("v10", time)] = np.zeros_like(speed, "float32")
    raw = engine.forecast(Fields("IFS", CYCLE, run.grid, planes), STORM, save=False).first
    assert raw.radii_km[1, 0, :2] == pytest.approx([400, 400], abs=35)
    assert raw.radii_km[1, 1] == pytest.approx([100] * 4, abs=35)
    assert (raw.radii_km[1, 2] == 0).all()


@pytest.mark.parametrize(("east_km", "low", "high"), [(280, 0.75, 1), (-280, 0, 0.15)])
def test_gale_probability_follows_asymmetry(hazards, east_km, low, high):
    gales = hazards.wind(34)
    row, col = find_nearest_cell(gales, *compute_destination(22.5, -50, east_km, 0))
    actual = hazards.at(Place("", gales.lat[row], gales.lon[col])).winds[0].chance
    assert low <= actual <= high
    assert actual == pytest.approx(gales.values[row, col], abs=0.02)


def test_gale_times_bracket_closest_approach(outlook):
    gales = outlook.winds[0]
    assert gales.earliest < gales.likeliest < outlook.closest_time < gales.ends


def test_arrival_map_matches_outlook(hazards, arrival_cell, outlook):
    actual = hazards.arrival.earliest_h[arrival_cell], hazards.arrival.likeliest_h[arrival_cell]
    expected = [(time - CYCLE) / pd.Timedelta(hours=1) for time in outlook.winds[0][2:4]]
    assert actual == pytest.approx(expected, abs=2)


def test_period_probabilities_peak_during_passage(outlook):
    gales = outlook.winds[0]
    assert len(gales.by_period) == 6
    assert gales.by_period[0] < 0.2 < 0.8 < gales.by_period[3] <= gales.chance


def test_arrival_map_is_nan_far_from_track(hazards):
    assert np.isnan(hazards.arrival.earliest_h[0, 0])


def make_jma_part(lead_h, **overrides):
    return {
        "advancedHours": lead_h,
        "category": {"en": "TY"},
        "position": {"deg": [15 + lead_h / 24, 140]},
        "pressure": "960",
        "maximumWind": {"sustained": {"kt": "80"}},
        "stormWarning": [{"area": {"jp": "全域"}, "range": {"km": 100 + 5 * lead_h}}],
        "validtime": {"UTC": f"2026-10-17T{lead_h:02d}:00:00Z"},
    } | overrides


def test_jma_radii_exclude_probability_circle(tmp_path):
    gales = [{"area": "北東", "range": {"km": 400}}, {"area": "南西", "range": {"km": 200}}]
    parts = [
        {"typhoonNumber": "2630", "name": {"en": "Test"}},
        make_jma_part(0, galeWarning=gales),
        make_jma_part(12, probabilityCircleRadius={"km": 50}),
    ]
    (forecast,) = engine.correct(write_file(tmp_path, "specifications.json", json.dumps(parts)))
    assert forecast.origin.kind == "official"
    assert forecast.best.wind_ms[1] / KNOT_MS == pytest.approx(80 / 0.93)
    assert forecast.best.radii_km[0, 0] == pytest.approx([400, 300, 200, 300])
    assert forecast.best.radii_km[:, 1].tolist() == [[100] * 4, [110] * 4]
