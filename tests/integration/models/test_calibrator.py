"""The shipped calibrator, applied through `engine.correct`."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine.climatology.cliper import forecast_cliper
from engine.formats.saved_forecast import serialize_forecast
from tests.support.storms import CYCLE, make_aid, make_run, make_straight_storm, make_track

STORM = make_straight_storm(hours=120, east=-0.5, wind_ms=55)
RUN = make_run(STORM, hours=24)
MISSING = np.empty(0)


def compute_final_track(aid, storm=STORM):
    return engine.correct([aid], [storm])[0].best


def remove_intensity(track):
    return replace(track, wind_ms=MISSING, pressure_hpa=MISSING)


def correct_ensemble(half_width_deg):
    aid = make_aid(STORM, "GEFS")
    members = [
        replace(aid, lat=aid.lat + half_width_deg * offset * aid.lead_h / 120, member=index)
        for index, offset in enumerate(np.linspace(-1, 1, 20))
    ]
    return engine.correct(members, [STORM])[0]


def test_low_biased_intensity_is_raised_towards_observation():
    aid = make_aid(STORM)
    track = compute_final_track(aid)
    assert track.wind_ms[0] == pytest.approx(55)
    assert (track.wind_ms[1:7] > aid.wind_ms[1:7] + 8).all()


def test_positions_are_unchanged():
    aid = make_aid(STORM)
    assert compute_final_track(aid).lon == pytest.approx(aid.lon)


def test_cone_widens_with_lead():
    assert (np.diff(compute_final_track(make_aid(STORM)).spread.cone_km) > 0).all()


@pytest.mark.parametrize(
    "aid",
    [
        make_aid(STORM, "HFSA", wind_factor=0.9),
        replace(make_aid(STORM, "OFCL", wind_factor=0.9)[2::2], pressure_hpa=MISSING),
    ],
    ids=["HFSA", "OFCL"],
)
def test_skilful_intensity_passes_through_with_spread(aid):
    track = compute_final_track(aid)
    assert track.wind_ms.tolist() == aid.wind_ms.tolist()
    assert (track.spread.wind_at(0.1) < aid.wind_ms).all()


@given(
    has_observation=st.booleans(),
    has_hour_0=st.booleans(),
    has_wind=st.booleans(),
    has_pressure=st.booleans(),
    wind_ms=st.floats(10, 85),
    wind_factor=st.floats(0.3, 1.2),
    lat=st.floats(-45, 45),
    lon=st.floats(-180, 180),
)
def test_output_is_valid_with_any_missing_input(
    has_observation, has_hour_0, has_wind, has_pressure, wind_ms, wind_factor, lat, lon
):
    storm = make_straight_storm(lat, lon, wind_ms=wind_ms)
    aid = make_aid(storm, wind_factor=wind_factor)[0 if has_hour_0 else 1 :]
    aid = replace(
        aid,
        wind_ms=aid.wind_ms if has_wind else MISSING,
        pressure_hpa=aid.pressure_hpa if has_pressure else MISSING,
    )
    if not has_observation:
        storm = replace(storm, track=remove_intensity(storm.track))
    track = compute_final_track(aid, storm)
    assert ((track.wind_ms > 0) & (track.wind_ms < 110) & (track.pressure_hpa > 840)).all()
    assert (np.diff(track.spread.wind_ms) >= 0).all()
    assert (np.diff(track.spread.pressure_hpa) >= 0).all()
    assert 0 <= track.spread.rapid[-1] <= 1


def test_track_without_intensity_decays_over_land():
    storm = make_straight_storm(27, -90, north=1.0, east=0, wind_ms=60)
    track = compute_final_track(remove_intensity(make_aid(storm)), storm)
    assert track.wind_ms[1] > 50
    assert track.wind_ms[-1] < 25


def test_deepening_model_raises_rapid_intensification_probability():
    storm = make_straight_storm(14, 135, wind_ms=25, id="WP092024")
    lat, lon = storm.track.lat[2:], storm.track.lon[2:]
    deepening = make_track(lat, lon, np.linspace(22, 60, 9), first_h=0, storm=storm.id, model="X")
    deepening_probability, steady_probability = (
        compute_final_track(aid, storm).spread.rapid[4]
        for aid in (replace(deepening, cycle=CYCLE), make_aid(storm, wind_factor=0.88))
    )
    assert deepening_probability > 0.2 > steady_probability


@pytest.mark.parametrize(
    "make_forecast",
    [
        lambda storm: engine.forecast(RUN, storm, save=False),
        lambda storm: engine.correct([make_aid(STORM)], [storm])[0],
        lambda storm: engine.correct([forecast_cliper(storm, CYCLE)], [storm])[0],
    ],
    ids=["run", "guidance", "cliper"],
)
def test_fixes_after_cycle_do_not_affect_forecast(make_forecast):
    truncated = STORM.known_at(CYCLE)
    erratic_future = make_track([40, 10, 30], [-20, -80, 5], [80, 10, 80], first_h=3)
    erratic = replace(STORM, track=truncated.track.concatenate_with(erratic_future))
    expected = serialize_forecast(make_forecast(truncated))
    assert serialize_forecast(make_forecast(STORM)) == expected
    assert serialize_forecast(make_forecast(erratic)) == expected


def test_ten_minute_fix_is_converted_with_note():
    storm = replace(STORM, track=replace(STORM.track, wind_period_min=10))
    (forecast,) = engine.correct([make_aid(STORM)], [storm])
    assert forecast.best.wind_ms[0] == pytest.approx(55 / 0.93)
    assert "10-minute wind was converted" in forecast.notes[0]


def test_members_tracking_another_low_are_excluded_from_mean():
    aid = make_aid(STORM, "IFS ENS")
    offsets_deg = [0] * 8 + [30] * 4
    members = [
        replace(aid, lon=aid.lon + offset, member=index) for index, offset in enumerate(offsets_deg)
    ]
    (forecast,) = engine.correct(members, [STORM])
    assert forecast.best.lon == pytest.approx(aid.lon)
    assert len(forecast.members) == 8
    assert "4 of 12 members follow other lows" in forecast.notes[0]


def test_every_member_is_corrected():
    raw_ms = make_aid(STORM, "GEFS").wind_ms[:5]
    assert all((member.wind_ms[:5] > raw_ms + 8).all() for member in correct_ensemble(1).members)


def test_cone_widens_with_ensemble_spread():
    narrow_km, wide_km = (correct_ensemble(width).best.spread.cone_km[-1] for width in (1, 8))
    assert wide_km > 1.3 * narrow_km


def test_cone_widens_with_model_error():
    cones_km = [
        compute_final_track(make_aid(STORM, model)).spread.cone_km[8]
        for model in ("OFCL", "NEW", "BAMD", "XTRP")
    ]
    assert (np.diff(np.log(cones_km)) > np.log(1.2)).all()
