from dataclasses import replace

import numpy as np
import pytest

from engine.evaluation.errors import compute_case_errors
from engine.evaluation.scores import bootstrap_storm_interval
from tests.support.storms import make_aid, make_straight_storm


@pytest.mark.parametrize("lat", [5, -5])
def test_error_signs_in_each_hemisphere_across_antimeridian(lat):
    """Ahead and to the right are positive. The storm heads west, so its right is north."""
    storm = make_straight_storm(lat, -178.5, north=0, hours=24)
    aid = make_aid(storm)
    errors = compute_case_errors([(replace(aid, lat=aid.lat + 0.5, lon=aid.lon - 1), storm)])
    assert errors.along_km.tolist() == pytest.approx([110.7] * 5, abs=0.5)
    assert errors.cross_km.tolist() == pytest.approx([55.6] * 5, abs=0.5)
    assert errors.wind_ms.tolist() == pytest.approx([-18] * 5)


@pytest.mark.parametrize(
    ("statuses", "expected_leads_h"),
    [("LO LO TD SS EX HU LO", [0, 6, 18]), ("TS TS DB TS TS TS TS", [])],
)
def test_case_requires_tropical_status_at_both_times(statuses, expected_leads_h):
    storm = make_straight_storm(north=0, hours=24)
    truth = replace(storm, track=replace(storm.track, status=np.array(statuses.split())))
    assert compute_case_errors([(make_aid(storm), truth)]).lead_h.tolist() == expected_leads_h


def test_bootstrap_resamples_entire_storms():
    """Resampling the cases independently would give an interval of 29 to 31."""
    values = np.repeat([10.0, 20, 30, 40, 50], 200)
    low, high = bootstrap_storm_interval(values, np.repeat(np.arange(5), 200))
    assert low < 22
    assert high > 38
