"""Creating a draft, and editing its points."""

from dataclasses import replace

import numpy as np
import pytest

import engine
from engine.core.units import KNOT_MS
from engine.geography.land import is_land
from tests.support.guidance import STEP, write_gulf_guidance
from tests.support.storms import (
    CYCLE,
    make_aid,
    make_raw_forecast,
    make_straight_storm,
)

UNCHANGED = [np.nan] * 4


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return write_gulf_guidance(tmp_path_factory.mktemp("guidance"), cycle_count=2)


@pytest.fixture(scope="module")
def blend(module_home, directory):
    return engine.blend(directory / "a.dat", directory / "b.dat", cycle=CYCLE)[0]


@pytest.fixture(scope="module")
def draft(blend):
    return engine.edit(blend, {})


@pytest.fixture(scope="module")
def intensified(blend, draft):
    """Return the blend moved east and intensified to 70 m/s from 24 to 60 h."""
    changes = {"wind_ms": 70, "radii_km": [UNCHANGED, UNCHANGED, [80] * 4]}
    leads_h = [lead_h for lead_h in draft.best.lead_h if 24 <= lead_h <= 60]
    return engine.edit(blend, {lead_h: changes | {"lon": -87 + lead_h / 24} for lead_h in leads_h})


def get_first_landfall(forecast):
    return engine.Hazards(forecast).landfalls[0]


def edit_radii_at_24h(forecast, **changes):
    edited = engine.edit(forecast, {24: changes})
    return edited.best.interpolate_to(CYCLE + 4 * STEP).radii_km[0]


def test_draft_starts_at_the_fix(blend, draft):
    assert draft.best.wind_ms[0] == blend.best.wind_ms[0] == blend.storm.track.wind_ms[-1]


def test_draft_retains_the_peak(blend, draft):
    assert draft.best.wind_ms.max() == blend.best.wind_ms.max()


def test_hazards_follow_the_edited_points(draft, intensified):
    before, after = engine.Hazards(draft), engine.Hazards(intensified)
    assert before.at("29.4,-84.9").winds[2].chance < 0.05
    assert after.at("29.4,-84.9").winds[2].chance > 0.5
    assert after.rapid_chance > 0.5 > before.rapid_chance


def test_pressure_follows_the_edited_wind(draft, intensified):
    assert intensified.best.pressure_hpa[2] < draft.best.pressure_hpa[2] - 20


@pytest.mark.usefixtures("intensified")
def test_editing_does_not_modify_its_source(blend, draft):
    assert np.array_equal(engine.edit(blend, {}).best.wind_ms, draft.best.wind_ms)


@pytest.mark.parametrize("north", [0.65, 0.7, 0.8, 0.9])
def test_unedited_draft_retains_the_landfall(north):
    storm = make_straight_storm(23, -90, north=north, east=0, hours=96, wind_ms=40)
    aid = make_aid(storm)
    has_landed = np.maximum.accumulate(is_land(aid.lat, aid.lon))
    wind_ms = np.where(has_landed, 20, 50 - abs(aid.lead_h - 18) ** 2 / 150)
    (source,) = engine.correct(make_raw_forecast(replace(aid, wind_ms=wind_ms), storm))
    draft = engine.edit(source, {})
    expected, actual = get_first_landfall(source), get_first_landfall(draft)
    assert len(draft.best) < len(source.best)
    assert (actual.time, actual.wind_ms) == (expected.time, pytest.approx(expected.wind_ms))


def test_draft_retains_the_landfall_wind_of_an_intensifying_storm(directory):
    (source,) = engine.blend(directory / "a.dat", directory / "b.dat", cycle=CYCLE + STEP)
    expected, actual = get_first_landfall(source), get_first_landfall(engine.edit(source, {}))
    before_landfall = source.best[source.best.time < expected.time]
    assert source.best.interpolate_to([expected.time]).wind_ms[0] > before_landfall.wind_ms[-1]
    assert (actual.time, actual.wind_ms) == (expected.time, pytest.approx(expected.wind_ms))


def test_enlarged_radius_expands_lower_thresholds_in_its_quadrant(blend):
    radii_km = edit_radii_at_24h(blend, radii_km=[UNCHANGED, UNCHANGED, [400, *UNCHANGED[1:]]])
    assert radii_km[:, 0].tolist() == [400] * 3
    assert radii_km[0, 1] == edit_radii_at_24h(blend)[0, 1]


def test_reduced_wind_removes_the_radii_above_it(blend):
    radii_km = edit_radii_at_24h(blend, wind_ms=40 * KNOT_MS)
    assert (radii_km > 0).any(axis=1).tolist() == [True, False, False]


def test_increased_wind_adds_the_radii_below_it(blend):
    weak = engine.edit(blend, {24: {"wind_ms": 10}})
    assert (edit_radii_at_24h(weak, wind_ms=60) > 0).all()


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ({24: {"lon": 88.2}}, "West and south are negative"),
        ({24: {"lat": 95}}, "cannot lie at"),
        ({24: {"wind_ms": 300}}, "from 5 to 200 kt"),
        ({24: {"wind_ms": 20, "radii_km": np.full((3, 4), 50)}}, "under 50 kt"),
        ({0: {"lat": 20}}, "Hour 0 is the fix"),
        ({25: {"lat": 20}}, "are at .*24, 36"),
    ],
)
def test_invalid_point_is_rejected(blend, points, message):
    with pytest.raises(engine.EyewallError, match=message):
        engine.edit(blend, points)


@pytest.fixture(scope="module")
def peak_at_18h(module_home):
    """Return a draft that crosses the antimeridian, with its peak between two regular points."""
    storm = make_straight_storm(15, 178, north=0.2, east=0.5, hours=48, wind_ms=40)
    aid = make_aid(storm)
    aid = replace(aid, model="OFCL", wind_ms=50 - abs(aid.lead_h - 18) / 4)
    (source,) = engine.correct(make_raw_forecast(aid, storm))
    return engine.edit(source, {})


def test_intermediate_point_moves_with_the_adjacent_regular_point(peak_at_18h):
    before = peak_at_18h.best
    assert before.lead_h.tolist() == [0, 12, 18, 24, 36, 48]
    after = engine.edit(
        peak_at_18h, {24: {"lat": before.lat[3] + 2, "lon": before.lon[3] - 1}}
    ).best
    assert after.lat - before.lat == pytest.approx([0, 0, 1, 2, 0, 0])
    assert (before.lon - after.lon + 180) % 360 - 180 == pytest.approx([0, 0, 0.5, 1, 0, 0])


def test_explicit_position_of_an_intermediate_point_takes_precedence(peak_at_18h):
    before = peak_at_18h.best
    change = {"lat": before.lat[3] + 2, "lon": before.lon[3] - 1}
    after = engine.edit(peak_at_18h, {18: {"lat": 16}, 24: change}).best
    assert after.lat[1:4].tolist() == [before.lat[1], 16, change["lat"]]
