from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from engine.exceptions import EyewallError
from tests.support.storms import (
    CYCLE,
    make_track,
)


@pytest.mark.parametrize(
    "change",
    [
        {"lat": [10, 91]},
        {"lon": [10, np.nan]},
        {"wind_ms": [-1, 5]},
        {"pressure_hpa": [99000, 98000]},
        {"lat": [1, 2, 3]},
        {"time": ["2024-01-02", "2024-01-01"]},
        {"time": []},
    ],
)
def test_track_rejects_invalid_arrays(change):
    with pytest.raises(EyewallError):
        replace(make_track([10, 11], 20), **change)


def test_track_normalizes_mixed_longitude_conventions():
    assert make_track(20, [204.3, -155.7, 204.2]).lon == pytest.approx([-155.7, -155.7, -155.8])


def test_interpolation_takes_shortest_arc_across_dateline():
    midpoint = make_track(20, [170, -179]).interpolate_to(CYCLE - pd.Timedelta(hours=9))
    assert midpoint.lon == pytest.approx([175.5])
