"""Reference forecasts for checking stored weights.

The fields are computed from a closed formula, so they do not depend on the simulator.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

import engine
from engine.core.fields import Fields, PlaneKey
from engine.core.grid import Grid
from tests.support.storms import CYCLE, make_aid, make_straight_storm


def compute_reference_forecast(weights):
    grid = Grid(8, -62, 0.25, 0.25, 81, 81)
    planes = {}
    for step in range(3):
        north, east = grid.lat[:, None] - 18.1 - 0.3 * step, grid.lon + 50.1 + step
        profile, time = 1 / (1 + north**2 + east**2), CYCLE + pd.Timedelta(hours=6 * step)
        values = {
            "msl": 101_000 - 2500 * profile + 20 * north,
            "u10": -45 * north * profile,
            "v10": 45 * east * profile,
        }
        planes |= {PlaneKey(name, time): plane.astype(np.float32) for name, plane in values.items()}
    forecast = engine.forecast(
        Fields("IFS", CYCLE, grid, planes), make_straight_storm(), weights=weights, save=False
    )
    return {
        stage: [*track.lat, *track.lon, *track.wind_ms, *track.pressure_hpa]
        for stage, track in forecast.tracks.items()
    }


def compute_reference_blend(weights):
    storm = make_straight_storm(hours=12)
    aid = make_aid(storm, "AVNO")
    members = [
        replace(aid, model="GEFS", member=number, lon=aid.lon + number * aid.lead_h / 50)
        for number in range(2)
    ]
    return engine.blend([aid, *members], [storm], weights=weights)[0]
