import pytest

from engine.core.forecast import Forecast
from engine.core.origin import Origin
from engine.exceptions import EyewallError
from tests.support.storms import CYCLE, make_aid, make_straight_storm


def test_forecast_rejects_fix_after_cycle():
    storm = make_straight_storm()
    with pytest.raises(EyewallError, match="fix at 2024-09-03 00:00:00, after cycle=2024-09-01"):
        Forecast(storm, {"raw": make_aid(storm, stage="raw")}, Origin("TEST", "guidance", CYCLE))
