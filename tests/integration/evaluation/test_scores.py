"""`engine.score` and `engine.verification`."""

from dataclasses import replace

import numpy as np
import pytest

import engine
from engine.exceptions import EyewallError
from tests.support.storms import make_aid, make_run, make_straight_storm

STORM = make_straight_storm(north=0, hours=24)
STORMS = [
    make_straight_storm(lon=-40 - 10 * number, hours=24, id=f"AL0{number}2024")
    for number in range(1, 5)
]
# Model A forecasts all four storms, and model B the first three.
AIDS = [make_aid(storm, "A") for storm in STORMS] + [
    make_aid(storm, "B", wind_factor=0.7 + index / 20) for index, storm in enumerate(STORMS[:3])
]
LONG_AID, SHORT_AID = make_aid(STORM, "A"), make_aid(STORM, "B", wind_factor=0.8)[:3]


@pytest.fixture
def radii_case():
    """Return an aid whose 34 kt radii are wrong in two quadrants, and its storm."""
    true_km = np.broadcast_to([[200.0], [100], [0]], (len(STORM.track), 3, 4))
    storm = replace(STORM, track=replace(STORM.track, radii_km=true_km))
    error_km = np.array([[[40, -20, 0, 0], [0] * 4, [0] * 4]])
    return replace(make_aid(storm), radii_km=true_km[2:] + error_km), storm


def test_truth_without_status_verifies_with_note(caplog):
    storm = replace(STORM, track=replace(STORM.track, status=np.empty(0)))
    assert engine.score([make_aid(STORM)], [storm]).n.tolist() == [1] * 5
    assert "no stage" in caplog.text


def test_homogeneous_sample_contains_only_shared_cases():
    table = engine.score([LONG_AID, SHORT_AID], [STORM], homogeneous=True)
    assert table.lead_h.tolist() == [0, 6, 12] * 2
    assert table.wind_bias_ms.tolist() == pytest.approx([-18] * 3 + [-9] * 3)


def test_inhomogeneous_sample_contains_all_cases():
    assert len(engine.score([LONG_AID, SHORT_AID], [STORM], homogeneous=False)) == 8


def test_disjoint_models_are_rejected():
    with pytest.raises(EyewallError, match="share no case"):
        engine.score([LONG_AID[3:], SHORT_AID], [STORM])


def test_sparse_aid_is_excluded_from_large_deck(caplog):
    aids = [make_aid(STORM, f"A{index}") for index in range(7)]
    assert len(engine.score([*aids, make_aid(STORM, "RARE")[:1]], [STORM])) == 7 * 5
    assert "compare: RARE" in caplog.text


def test_skill_ranges_from_cliper_to_perfect_track():
    table = engine.score(
        [make_aid(STORM)], [STORM], models=["TEST", "CLIPER"], by=["basin", "strength"]
    )
    assert table[["model", "basin", "strength"]].to_numpy().tolist() == [
        ["CLIPER", "NA", "hurricane"],
        ["TEST", "NA", "hurricane"],
    ]
    assert table.track_skill_pct.tolist() == pytest.approx([0, 100])


def test_simulated_run_has_no_skill_score(caplog):
    table = engine.score(engine.forecast(make_run(STORM, hours=24), STORM), [STORM])
    assert set(table.model) == {"Simulated raw", "Simulated refined", "Simulated final"}
    assert table.track_skill_pct.isna().all()
    assert "say nothing of skill" in caplog.text


def test_paired_differences_use_shared_cases():
    verification = engine.verification(AIDS, STORMS, homogeneous=False)
    (row,) = verification.differences("a", by=()).itertuples()
    assert (row.model, row.n, row.storms) == ("B", 12, 3)
    assert row.wind_difference_ms == pytest.approx(-6.75)
    assert -9 <= row.wind_low_ms < -6.75 < row.wind_high_ms <= -4.4


def test_cases_has_row_for_each_forecast_fix():
    assert len(engine.verification(AIDS, STORMS, homogeneous=False).cases()) == 7 * 5


def test_end_date_is_inclusive():
    assert len(engine.score(AIDS, STORMS, end="2024-09-01")) == 10


def test_start_after_every_cycle_is_rejected():
    with pytest.raises(EyewallError, match="No forecast that was chosen"):
        engine.score(AIDS, STORMS, start="2024-09-02")


def test_radii_are_scored(radii_case):
    aid, storm = radii_case
    row = engine.score([aid], [storm], by=()).iloc[0]
    assert (row.r34_mae_km, row.r50_mae_km, row.n_radii) == (15, 0, 4)
    assert np.isnan(row.r64_mae_km)


def test_probabilities_are_scored(radii_case):
    aid, storm = radii_case
    (forecast,) = engine.correct([aid], [storm])
    row = engine.score([forecast], [storm]).query("model == 'TEST final' and lead_h == 24").iloc[0]
    assert row.rapid_brier == pytest.approx(engine.Hazards(forecast).rapid_chance ** 2)
    assert row.hurricane_rate == 1
    assert 0 < row.hurricane_brier < 0.25
