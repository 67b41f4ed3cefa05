"""The simulated run that a case study uses when no real run is available."""

from collections.abc import Sequence

import pandas as pd

from engine.core.fields import STEERING_WINDS, SURFACE_WIND, Fields
from engine.core.forecast import FULL_LENGTH_H
from engine.core.storm import Storm
from engine.simulation.run import make_bounding_grid, simulate_run

VARIABLES = ("msl", *SURFACE_WIND, *STEERING_WINDS[:4])  # two levels suffice for steering


def simulate_demonstration_run(
    storm: Storm, neighbours: Sequence[Storm], cycle: pd.Timestamp
) -> Fields:
    """Simulate a run that drifts from the best tracks. It is deterministic for each `cycle`."""
    times = pd.date_range(cycle, cycle + pd.Timedelta(hours=FULL_LENGTH_H), freq="6h")
    grid = make_bounding_grid([storm.track.interpolate_to(times) or storm.track])
    tracks = [storm.track, *(neighbour.track for neighbour in neighbours)]
    seed = int(f"{cycle:%Y%m%d%H}")
    return simulate_run(tracks, cycle, FULL_LENGTH_H, grid=grid, variables=VARIABLES, seed=seed)
