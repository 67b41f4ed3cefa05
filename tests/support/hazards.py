"""Hazards of synthetic forecasts."""

from dataclasses import replace

import numpy as np

import engine
from engine.core.units import KNOT_MS
from tests.support.storms import make_aid


def make_hazards(storm, aids=None):
    """Return the hazards of `aids` after correction; by default, of one aid on `storm`'s path."""
    return engine.Hazards(engine.correct(aids or [make_aid(storm)], [storm])[0], "cpu")


def make_advisory_hazards(storm, winds_kt):
    """Return the hazards of an official forecast with `winds_kt` every 12 h from 12 h."""
    aid = make_aid(storm, "OFCL")[2::2][: len(winds_kt)]
    aid = replace(aid, wind_ms=KNOT_MS * np.array(winds_kt), pressure_hpa=np.empty(0))
    return make_hazards(storm, [aid])


def find_nearest_cell(grid, lat, lon):
    """Return the (row, column) of a probability or arrival map that is nearest to a point."""
    return abs(grid.lat - lat).argmin(), abs(grid.lon - lon).argmin()
