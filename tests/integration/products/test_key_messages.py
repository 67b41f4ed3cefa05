"""Headline tiles, key messages and caveats."""

import pytest

import engine
from engine.core.units import KNOT_MS
from engine.products.formatting.headline import build_headline_tiles
from engine.products.formatting.messages import build_key_messages
from engine.products.formatting.phrases import list_caveats
from engine.products.formatting.units import Units
from tests.support.hazards import make_advisory_hazards, make_hazards
from tests.support.storms import make_aid, make_straight_storm

KNOTS = Units("kt")
STORM = make_straight_storm()
AIDS = [make_aid(STORM, model) for model in ("BAMD", "UKM")]


@pytest.fixture(scope="module")
def single_fix_hazards(module_home):
    storm = make_straight_storm(24, -89, north=0.9, east=-0.1, hours=60, wind_ms=55)
    return make_hazards(storm, [make_aid(storm)[:1]])


@pytest.fixture(scope="module")
def caveats_by_model(module_home):
    forecasts = engine.correct(AIDS, [STORM], models=["BAMD", "CLIPER", "UKM"])
    return {forecast.model: list_caveats(forecast, KNOTS) for forecast in forecasts}


def test_single_fix_forecast_has_unknown_peak(single_fix_hazards):
    tiles = build_headline_tiles(single_fix_hazards, None, KNOTS)
    assert [tile.value for tile in tiles] == ["107 kt", "Unknown"]


def test_single_fix_forecast_has_no_outlook_message(single_fix_hazards):
    assert build_key_messages(single_fix_hazards, KNOTS)[1:] == [
        "The track ends at hour 0, so it says nothing of what is to come."
    ]


def test_messages_lead_with_landfall_intensity():
    storm = make_straight_storm(27.5, -84, north=2, east=0, wind_ms=115 * KNOT_MS)
    messages = build_key_messages(make_advisory_hazards(storm, [70, 35, 25, 20]), KNOTS)
    assert "reach the coast near" in messages[1]
    assert "Florida as a Category 4 storm of about 115 kt" in messages[1]
    assert "Tallahassee" in messages[1]
    assert "weaken" not in " ".join(messages)


def test_offshore_message_reports_near_term_intensity():
    storm = make_straight_storm(25, -60, north=1, east=0, hours=72, wind_ms=120 * KNOT_MS)
    hazards = make_advisory_hazards(storm, [120, 115, 90, 60, 40, 25])
    expected = "It should stay near 120 kt until about Mon 2nd 02Z, and then weaken."
    assert build_key_messages(hazards, KNOTS)[1] == expected


@pytest.mark.parametrize(
    ("model", "expected"),
    [("CLIPER", "only climatology:"), ("BAMD", "strength is only climatology's")],
)
def test_climatology_has_caveat(caveats_by_model, model, expected):
    assert expected in caveats_by_model[model][0]


def test_model_with_intensity_has_no_caveat(caveats_by_model):
    assert caveats_by_model["UKM"] == []


def test_blend_with_intensity_has_no_caveat():
    assert list_caveats(engine.blend(AIDS, [STORM])[0], KNOTS) == []
