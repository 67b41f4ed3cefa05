import numpy as np
import pytest

from engine.core.fields import Fields, PlaneKey
from engine.core.grid import Grid
from engine.exceptions import EyewallError
from tests.support.storms import CYCLE

GRID = Grid(0, 0, 1, 1, 3, 4)


def test_fields_require_sea_level_pressure():
    with pytest.raises(EyewallError, match="no sea-level pressure"):
        Fields("X", CYCLE, GRID, {PlaneKey("u10", CYCLE): np.zeros((3, 4))})


def test_fields_reject_plane_of_wrong_shape():
    with pytest.raises(EyewallError, match="shape"):
        Fields("X", CYCLE, GRID, {PlaneKey("msl", CYCLE): np.zeros((4, 3))})
