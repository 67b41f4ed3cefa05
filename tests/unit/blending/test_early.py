from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from engine.blending.early import make_early_aid
from tests.support.storms import CYCLE, make_aid, make_raw_forecast, make_straight_storm


def test_early_aid_is_shifted_to_fix():
    storm, cycle = make_straight_storm(), CYCLE + pd.Timedelta(hours=6)
    aid = make_aid(storm)
    late = make_raw_forecast(replace(aid, lat=aid.lat + 1), storm)
    early = make_early_aid(late, storm, cycle).best
    assert (early.cycle, early.lead_h[0]) == (cycle, 0)
    assert early.lat == pytest.approx(aid.lat[1:], abs=0.01)
    assert early.wind_ms == pytest.approx(np.full(len(early), 45))
