import pytest

from engine.blending.consensus import compute_consensus
from tests.support.storms import make_aid, make_raw_forecast, make_straight_storm


def test_consensus_averages_only_common_leads():
    storm = make_straight_storm()
    aids = make_aid(storm, "A", wind_factor=0.5), make_aid(storm, "B", wind_factor=1)[:3]
    actual = compute_consensus([make_raw_forecast(aid, storm) for aid in aids]).best
    assert actual.lead_h.tolist() == [0, 6, 12]
    assert actual.wind_ms == pytest.approx([33.75] * 3)
