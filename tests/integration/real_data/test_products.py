"""Corrected forecasts, hazards and key messages on real guidance."""

import pytest

import engine
from benchmarks.message_check import find_violations
from engine.api.train import select_training_pairs
from engine.core.units import KNOT_MS
from engine.evaluation.errors import compute_case_errors


@pytest.fixture(scope="module")
def charley_errors(reference_path, storms):
    deck = reference_path("guidance/formats/aal032004.dat")
    forecasts = engine.correct(deck, storms, models=["BAMD", "OFCL"])
    charley = engine.find_storm(storms, "AL032004")
    errors = compute_case_errors((forecast.best, charley) for forecast in forecasts)
    return errors.query("lead_h == 48")


def compute_helene_hazards(reference_path, storms, cycle):
    deck = reference_path("guidance/nhc-official/aal092024.dat")
    return engine.Hazards(engine.correct(deck, storms, cycle=cycle)[0])


def test_fnv3_initial_low_bias_is_corrected_for_humberto(reference_path):
    (forecast,) = engine.correct(
        reference_path("guidance/weatherlab-means/2025-09"),
        reference_path("tracks/operational-fixes"),
        storm="AL082025",
        cycle="2025-09-27T18",
        models=["FNV3"],
    )
    assert forecast.first.wind_ms[1] / KNOT_MS < 100
    assert forecast.best.wind_ms[1] / KNOT_MS > 120


def test_bamd_cone_is_wider_than_official_cone(charley_errors):
    cones_km = charley_errors.groupby("model").cone_km.mean()
    assert cones_km["BAMD final"] > 1.2 * cones_km["OFCL final"]


def test_bamd_cone_contains_charley(charley_errors):
    assert charley_errors.query("model == 'BAMD final'").in_cone.mean() > 0.5


def test_helene_gale_probability_is_higher_east_of_track(reference_path, storms):
    hazards = compute_helene_hazards(reference_path, storms, "2024-09-26T12")
    assert hazards.at("Pensacola").winds[0].chance < 0.2
    assert hazards.at("Savannah").winds[0].chance > 0.8


def test_helene_landfall_wind_range_contains_observation(reference_path, storms):
    hazards = compute_helene_hazards(reference_path, storms, "2024-09-26T18")
    low_ms, high_ms = hazards.landfalls[0].wind_range_ms
    assert low_ms < 120 * KNOT_MS < high_ms


def test_key_messages_are_consistent_with_official_forecasts(reference_path):
    """`python -m benchmarks.message_check` checks every forecast; this checks a sample."""
    best_tracks = engine.read_storms(reference_path("tracks/hurdat2"))
    pairs = select_training_pairs(reference_path("guidance/nhc-official"), best_tracks)
    for forecast in engine.correct([forecast for forecast, _ in pairs[::25]]):
        assert find_violations(engine.Hazards(forecast)) == []
