"""A forecast is handled according to its `Origin`, not its label or its values."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import engine
from engine.config import load_settings
from engine.core.units import KNOT_MS
from engine.exceptions import EyewallError
from engine.forecasting.request import ForecastRequest
from engine.forecasting.service import ForecastService
from engine.formats.exports.write import FORMATS
from engine.formats.saved_forecast import serialize_forecast
from tests.support.storms import (
    CYCLE,
    format_deck,
    make_aid,
    make_run,
    make_straight_storm,
    write_file,
)

RADII_KM = np.array([[200.0, 150, 100, 120], [90, 80, 60, 70], [40, 40, 30, 30]])


def with_radii(track):
    return replace(track, radii_km=np.array([RADII_KM] * len(track)))


STORM = make_straight_storm(25, -88, north=1.0, east=0, hours=72)
STORM = replace(STORM, track=with_radii(STORM.track))


def serialize_without_record(forecast):
    return serialize_forecast(replace(forecast, record=None))


@pytest.fixture(scope="module")
def consensus_forecasts(module_home):
    """Return two corrected aids and their consensus, by model. UKM lacks its first two points."""
    aids = [make_aid(STORM, "GFDL", wind_factor=0.7), make_aid(STORM, "UKM", wind_factor=0.5)[2:]]
    forecasts = engine.correct(aids, [STORM], consensus_of=["GFDL", "UKM"])
    return {forecast.model: forecast for forecast in forecasts}


@pytest.fixture
def consensus(consensus_forecasts):
    return consensus_forecasts["Consensus"]


def test_consensus_starts_at_the_fix(consensus):
    track = consensus.best
    assert (track.lead_h[0], track.lat[0], track.wind_ms[0]) == (0, 25, 45)


def test_consensus_is_the_mean_of_corrected_aids(consensus, consensus_forecasts):
    times = make_aid(STORM).time[2:]
    gfdl, ukm = (consensus_forecasts[name].best.interpolate_to(times) for name in ("GFDL", "UKM"))
    assert consensus.best.wind_ms[1:] == pytest.approx((gfdl.wind_ms + ukm.wind_ms) / 2)
    assert [parent.model for parent in consensus.origin.parents] == ["GFDL", "UKM"]


def test_consensus_is_not_corrected_again(consensus):
    assert "intensity well" not in " ".join(consensus.notes)
    assert engine.correct(consensus)[0].best.wind_ms == pytest.approx(consensus.best.wind_ms)


@pytest.fixture(scope="module")
def early_aid(module_home):
    (forecast,) = engine.correct([make_aid(STORM, "GENC")], [STORM], early_h=6)
    return forecast


def test_early_aid_is_corrected_like_its_source_run(early_aid):
    assert (early_aid.model, early_aid.origin.cycle) == ("GENC early", CYCLE)
    assert early_aid.best.wind_ms[0] == 45
    assert early_aid.best.wind_ms[1] > early_aid.first.wind_ms[1] + 8


def test_early_aid_round_trips_through_csv(early_aid, tmp_path):
    engine.write(early_aid, tmp_path / "early.csv")
    (actual,) = engine.correct(tmp_path / "early.csv", [STORM])
    assert actual.origin == early_aid.origin
    assert actual.best.wind_ms == pytest.approx(early_aid.best.wind_ms, abs=0.1)


@pytest.mark.parametrize(
    ("model", "last_intensity_h", "note"),
    [
        ("LBAR", 0, "only a track"),
        ("MINE", 0, "only a track"),
        ("BAMD", 72, "only a track"),
        ("HWRF", 12, "no intensity beyond 12 h"),
    ],
)
def test_missing_intensity_falls_back_to_climatology(model, last_intensity_h, note):
    aid = make_aid(STORM, model, wind_factor=1)
    wind_ms = np.where(aid.lead_h <= last_intensity_h, 45, np.nan)
    (forecast,) = engine.correct([replace(aid, wind_ms=wind_ms, pressure_hpa=np.empty(0))], [STORM])
    assert forecast.best.wind_ms[0] == 45
    assert forecast.best.wind_ms[-1] < 22  # two days inland
    assert note in " ".join(forecast.notes)


def test_correction_is_idempotent():
    run = replace(make_run(STORM, hours=72, members=2, drift=1), model="IFS")
    for expected in (engine.forecast(run, STORM), *engine.correct([make_aid(STORM)], [STORM])):
        for actual in (*engine.correct(expected), *engine.correct(expected, [STORM])):
            assert serialize_without_record(actual) == serialize_without_record(expected)


def test_fix_override_equal_to_the_observation_has_no_effect():
    run = make_run(STORM, hours=12)
    actual = engine.forecast(run, STORM, fix=(25, -88, 87.5, round(STORM.track.pressure_hpa[2], 1)))
    assert serialize_without_record(actual) == serialize_without_record(engine.forecast(run, STORM))


def test_weaker_fix_override_retains_the_radii_that_it_reaches():
    forecast = engine.forecast(make_run(STORM, hours=12), STORM, fix=(25, -88, 55))
    assert (forecast.origin.fix, forecast.storm.track.status[-1]) == ("corrected", "TS")
    assert forecast.best.radii_km[0].tolist() == [*RADII_KM[:2].tolist(), [0] * 4]


@pytest.fixture(scope="module")
def ensemble(module_home):
    members = [
        with_radii(make_aid(STORM, "GEFS", wind_factor=0.6 + member / 10, member=member))
        for member in (0, 1)
    ]
    (forecast,) = engine.correct(members, [STORM])
    return forecast


def test_ensemble_has_members_at_each_stage(ensemble):
    member_counts = {stage: len(members) for stage, members in ensemble.ensemble.items()}
    assert member_counts == {"raw": 2, "final": 2}


@pytest.mark.parametrize("suffix", FORMATS)
def test_ensemble_round_trips_through_each_format(ensemble, tmp_path, suffix):
    engine.write(ensemble, tmp_path / f"out{suffix}")
    tracks = engine.read_guidance(tmp_path / f"out{suffix}")
    assert len(tracks) == 6
    assert {track.origin for track in tracks} == {ensemble.origin}
    for track in tracks:
        assert track.radii_km[1] == pytest.approx(RADII_KM, abs=1)
        assert track.stage == "raw" or not (track.radii_km[-1, 2] > 0).any()  # no hurricane inland


def test_disturbance_without_a_fix_can_be_forecast(tmp_path):
    write_file(tmp_path, "a.dat", format_deck(make_aid(STORM), STORM.id, "AVNO"))
    service = ForecastService.from_settings(load_settings(), [tmp_path])
    storm = service.get_storm(STORM.id)
    entry = service.list_forecasts(storm)["AVNO"][CYCLE]
    forecast = service.get_forecast(ForecastRequest(storm, entry))
    assert forecast.origin.fix == "none"
    assert "No centre has fixed" in forecast.notes[0]


@pytest.mark.parametrize("suffix", FORMATS)
def test_analysis_is_never_scored(tmp_path, suffix):
    replay = engine.forecast(replace(make_run(STORM, hours=12), model="IFS", analysis=True), STORM)
    engine.write(replay, tmp_path / f"out{suffix}")
    for source in (
        replay,
        [replay.best],
        tmp_path / f"out{suffix}",
        load_settings().data_directory,
    ):
        with pytest.raises(EyewallError, match="from analyses"):
            engine.score(source, [STORM])


def test_run_is_scored_separately_from_its_track_product():
    from_fields = engine.forecast(replace(make_run(STORM, hours=12), model="IFS"), STORM)
    (from_tracks,) = engine.correct([make_aid(STORM, "IFS", wind_factor=0.5)], [STORM])
    expected = engine.score([from_fields], [STORM], homogeneous=False)
    combined = engine.score([from_fields, from_tracks], [STORM], homogeneous=False)
    assert {"IFS final", "IFS tracks final"} < set(combined.model)
    actual = combined[combined.model.isin(expected.model)].reset_index(drop=True)
    pd.testing.assert_frame_equal(actual, expected)


def test_charley_intensity_from_track_only_aids(reference_path):
    forecasts = engine.correct(
        reference_path("guidance/formats/aal032004.dat"),
        cycle="2004-08-13T00",
        models=["LBAR"],
        consensus_of=["GFDL", "UKM", "NGPS"],
    )
    consensus_kt, lbar_kt = (forecast.best.wind_ms / KNOT_MS for forecast in forecasts)
    assert (round(consensus_kt[0]), round(lbar_kt[0])) == (90, 90)
    assert consensus_kt[1] > 80
    assert lbar_kt[-1] < 55
