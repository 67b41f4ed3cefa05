"""`engine.blend` on synthetic guidance whose true track is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import engine
from engine.core.geodesy import compute_distance_km
from engine.exceptions import EyewallError
from engine.formats.saved_forecast import deserialize_forecast, serialize_forecast
from tests.support.storms import (
    CYCLE,
    compute_track_error_km,
    make_aid,
    make_straight_storm,
)

STORM = make_straight_storm(hours=144, east=-0.6, wind_ms=45)
SIX_HOURS = pd.Timedelta(hours=6)
GLOBAL_MODELS = ("EMX", "UKM", "CMC", "AVNO", "JGSM")
REFERENCE_AIDS = ("OFCL", "OFCI", "JTWC", "TVCN", "HCCA", "CLP5")


def make_biased_aid(model, bias_deg=0.0, storm=STORM, **labels):
    """Return an aid whose latitude error grows to `bias_deg` at 120 h."""
    track = make_aid(storm, model, **labels)
    return replace(track, lat=track.lat + bias_deg * track.lead_h / 120)


def make_members(model, biases_deg, **labels):
    return [
        make_biased_aid(model, bias_deg, member=member, **labels)
        for member, bias_deg in enumerate(biases_deg)
    ]


def compute_blend(tracks, storm=STORM, cycle=CYCLE, **options):
    (forecast,) = engine.blend(tracks, [storm], cycle=cycle, **options)
    return forecast


def blend_biased_aids(**biases_deg):
    return compute_blend([make_biased_aid(model, bias) for model, bias in biases_deg.items()])


def get_weights(forecast, quantity="track"):
    return {
        parent.model: getattr(share, quantity)
        for parent, share in zip(forecast.origin.parents, forecast.shares)
    }


@pytest.fixture(scope="module")
def three_model_blend(module_home):
    return blend_biased_aids(EMX=2, UKM=-2.5, CMC=-1)


@pytest.fixture(scope="module")
def mixed_role_blend(module_home):
    statistical = make_biased_aid("DSHP", 8, wind_factor=1)
    return compute_blend([make_biased_aid("EMX"), statistical, make_biased_aid("BAMD", 1)])


@pytest.fixture(scope="module")
def bimodal_blend(module_home):
    jitter = np.linspace(-0.4, 0.4, 20)
    return compute_blend(
        make_members("IFS ENS", 5 + jitter) + make_members("AIGEFS", -5 + jitter[::2])
    )


@pytest.fixture(scope="module")
def ensemble_blend(module_home):
    return compute_blend([*make_members("GEFS", np.linspace(-1, 1, 10)), make_biased_aid("EMX", 1)])


def test_blend_is_labelled_as_final_eyewall_forecast(three_model_blend):
    assert three_model_blend.model == "Eyewall"
    assert three_model_blend.stages == ("final",)
    assert three_model_blend.origin.kind == "blend"


def test_blend_starts_at_fix(three_model_blend):
    track = three_model_blend.best
    assert compute_track_error_km(track, STORM)[0] == pytest.approx(0, abs=0.01)
    assert track.wind_ms[0] == pytest.approx(45, abs=0.01)


def test_opposite_biases_cancel(three_model_blend):
    track = three_model_blend.best
    assert track.lead_h[-1] == 120
    assert compute_track_error_km(track, STORM)[-1] < 100


def test_weights_sum_to_one(three_model_blend):
    assert sum(get_weights(three_model_blend).values()) == pytest.approx(1)


def test_weights_follow_model_skill(three_model_blend):
    weights = get_weights(three_model_blend)
    assert weights["EMX"] > weights["UKM"] > weights["CMC"]


def test_single_model_blend_equals_corrected_model():
    storm = make_straight_storm(hours=120, east=-0.6)
    members = make_members("GEFS", np.linspace(-2, 2, 12), storm=storm)
    expected, blend = engine.correct(members, [STORM])[0].best, compute_blend(members)
    for name in ("lat", "lon", "wind_ms", "pressure_hpa", "radii_km"):
        assert getattr(blend.best, name) == pytest.approx(getattr(expected, name), abs=1e-3)
    assert blend.best.spread.cone_km == pytest.approx(expected.spread.cone_km)
    assert len(blend.members) == 12


def test_reference_aids_do_not_affect_blend():
    actual = blend_biased_aids(EMX=1, UKM=-1, **dict.fromkeys(REFERENCE_AIDS, 5))
    assert actual.best.signature == blend_biased_aids(EMX=1, UKM=-1).best.signature


def test_blend_rejects_reference_aids_alone():
    with pytest.raises(EyewallError, match="not components"):
        blend_biased_aids(**dict.fromkeys(REFERENCE_AIDS, 5))


def test_aliases_of_one_model_count_once():
    expected = get_weights(blend_biased_aids(AVNO=1, UKM=-1))
    assert get_weights(blend_biased_aids(AVNO=1, AVNI=1, UKM=-1)) == expected


def test_models_of_one_family_share_weight():
    baseline = get_weights(blend_biased_aids(AVNO=1, UKM=-1))
    with_related = get_weights(blend_biased_aids(AVNO=1, HWRF=1, UKM=-1))
    with_unrelated = get_weights(blend_biased_aids(AVNO=1, JGSM=1, UKM=-1))
    assert baseline["UKM"] > with_related["UKM"] > with_unrelated["UKM"]


def test_statistical_aid_contributes_only_wind(mixed_role_blend):
    assert get_weights(mixed_role_blend)["DSHP"] == 0
    assert get_weights(mixed_role_blend, "wind")["DSHP"] > 0.4


def test_trajectory_model_contributes_only_track(mixed_role_blend):
    assert get_weights(mixed_role_blend)["BAMD"] > 0
    assert get_weights(mixed_role_blend, "wind")["BAMD"] < 0.001


@pytest.mark.parametrize(
    ("lag_h", "expected_ages_h"), [(0, {"EMX": 0, "UKM": 18}), (6, {"EMX": 6, "UKM": 18})]
)
def test_latest_run_within_age_limits_is_selected(lag_h, expected_ages_h):
    steps_by_model = {"EMX": (0, 2, 3, 4, 5), "UKM": (0, 1), "CMC": (0,)}
    runs = [
        make_biased_aid(model, cycle=CYCLE + step * SIX_HOURS)
        for model, steps in steps_by_model.items()
        for step in steps
    ]
    cycle = CYCLE + 4 * SIX_HOURS
    parents = compute_blend(runs, cycle=cycle, lag_h=lag_h).origin.parents
    ages_h = {parent.model: (cycle - parent.cycle) / pd.Timedelta(hours=1) for parent in parents}
    assert ages_h == expected_ages_h


def test_offset_to_fix_decays_with_lead():
    runs = [replace(aid, lat=aid.lat + 0.9) for aid in map(make_biased_aid, ("CMC", "UKM"))]
    error_km = compute_track_error_km(compute_blend(runs, cycle=CYCLE + SIX_HOURS).best, STORM)
    assert error_km[0] < 0.1
    assert error_km[1] < 50
    assert (np.diff(error_km[:6]) > 0).all()
    assert error_km[-1] == pytest.approx(100, abs=15)


def test_blend_is_smooth_when_component_ends_early():
    short_aid = make_biased_aid("EMX", 6, wind_factor=1.2)[:9]
    long_aids = [make_biased_aid(model, -3, wind_factor=0.4) for model in ("UKM", "CMC")]
    track = compute_blend([short_aid, *long_aids]).best
    assert track.lead_h[-1] == 120
    assert abs(np.diff(track.lat, 2)).max() < 0.25
    assert abs(np.diff(track.wind_ms[4:], 2)).max() < 2.5


@pytest.mark.parametrize("outlier", GLOBAL_MODELS[:2])
def test_outlier_has_little_effect(outlier):
    biases_deg = dict(zip(GLOBAL_MODELS, (0.5, -0.5, 0.3, -0.3, 0)))
    del biases_deg[outlier]
    actual = blend_biased_aids(**biases_deg, **{outlier: 25}).best
    expected = blend_biased_aids(**biases_deg).best
    assert compute_distance_km(actual.lat, actual.lon, expected.lat, expected.lon).max() < 50


def test_run_far_from_fix_is_excluded_with_note():
    aid = make_biased_aid("EMX")
    forecast = compute_blend([replace(aid, lat=aid.lat + 6), make_biased_aid("UKM")])
    assert get_weights(forecast) == {"UKM": 1}
    assert "EMX is left out" in forecast.notes[0]


def test_cone_widens_with_disagreement():
    pattern = np.array([1, -1, 0.5, -0.5, 0])
    narrow_km, wide_km = (
        blend_biased_aids(**dict(zip(GLOBAL_MODELS, scale * pattern))).best.spread.cone_km[-1]
        for scale in (0.3, 5)
    )
    assert wide_km > 1.3 * narrow_km


def test_members_are_pooled_with_normalized_weights(bimodal_blend):
    assert len(bimodal_blend.members) == 30
    assert sum(member.weight for member in bimodal_blend.members) == pytest.approx(1)


def test_density_preserves_bimodality(bimodal_blend):
    density = engine.Hazards(bimodal_blend).density(120)
    marginal, true_lat = density.values.sum(axis=1), STORM.track.lat[22]
    south, centre, north = (
        marginal[abs(density.lat - true_lat - offset) < 1].sum() for offset in (-4, 0, 4)
    )
    assert min(south, north) > 1.5 * centre


def test_cone_contains_two_thirds_of_samples():
    biases_deg = np.linspace(-4, 4, 15)
    members = make_members("IFS ENS", biases_deg) + make_members("GEFS", biases_deg)
    samples = engine.Hazards(compute_blend([*members, make_biased_aid("UKM")])).realisations
    track = samples.track
    error_km = compute_distance_km(samples.lat.numpy(), samples.lon.numpy(), track.lat, track.lon)
    assert (error_km < track.spread.cone_km).mean(axis=0)[24:] == pytest.approx(2 / 3, abs=0.12)


def test_blend_crosses_dateline():
    storm = make_straight_storm(-15, 177, north=-0.2, east=0.6, hours=120, id="SH052025")
    aids = [make_biased_aid("CMC", 1, storm), make_biased_aid("UKM", -1, storm)]
    track = compute_blend(aids, storm).best
    assert compute_track_error_km(track, storm).max() < 60
    assert track.lon[-1] < 0


def test_blend_ignores_data_after_cycle():
    runs = [make_biased_aid("EMX", 1), make_biased_aid("UKM", -1)]
    actual = compute_blend([*runs, make_biased_aid("EMX", 9, cycle=CYCLE + SIX_HOURS)])
    expected = compute_blend(runs, STORM.known_at(CYCLE))
    assert serialize_forecast(actual) == serialize_forecast(expected)


def test_blend_round_trips_through_json(ensemble_blend):
    expected = serialize_forecast(ensemble_blend)
    assert serialize_forecast(deserialize_forecast(expected, "file")) == expected


def test_correct_leaves_blend_unchanged(ensemble_blend):
    actual = engine.correct(ensemble_blend)[0]
    assert serialize_forecast(actual) == serialize_forecast(ensemble_blend)


def test_blend_round_trips_through_csv(ensemble_blend, tmp_path):
    engine.write([ensemble_blend], tmp_path / "blend.csv")
    (actual,) = engine.correct(tmp_path / "blend.csv", [STORM])
    expected_weights = [member.weight for member in ensemble_blend.members]
    assert [member.weight for member in actual.members] == pytest.approx(expected_weights, abs=1e-7)
    assert actual.best.spread.cone_km == pytest.approx(ensemble_blend.best.spread.cone_km, abs=0.01)
