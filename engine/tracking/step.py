"""One tracker step: select the lowest-cost low near each guess that passes ECMWF's checks."""

import math
from collections.abc import Sequence

import pandas as pd

from engine.core.fields import STEERING_WINDS, SURFACE_WIND, Fields
from engine.core.geodesy import KM_PER_DEGREE
from engine.core.grid import Grid
from engine.geography.land import is_land
from engine.tracking.crops import CropReader
from engine.tracking.lows import ENVIRONMENT_DEG, REFINEMENT_DEG, Lows, find_lows, refine_minimum
from engine.tracking.state import Detections, TrackerState
from engine.tracking.windows import HalfSize, SearchTarget, SearchWindows, compute_half_size
from engine.tracking.winds import (
    CORE_RADIUS_KM,
    MIN_STEERING_LEVELS,
    STEERING_RADIUS_KM,
    WindDisc,
    list_steering_levels,
)
from engine.utils.array_backend import Array

TRACKER_VARIABLES = ("msl", *SURFACE_WIND, *STEERING_WINDS)
MIN_VORTICITY = 5e-5  # 1/s at 850 hPa, on a grid of half a degree or finer
MIN_LAND_WIND_MS = 8.0


def run_tracker_step(
    reader: CropReader, state: TrackerState, time: pd.Timestamp, lead_h: float, radius_km: float
) -> Array | None:
    """Return the result of `TrackerState.advance_step`, or None if every target has ended.

    The first guesses are the only array that is copied from the device to the host.
    """
    fields, grid = reader.fields, reader.fields.grid
    first_guess = state.predict_positions(lead_h)
    members = fields.members * (len(first_guess) // len(fields.members))
    active = [
        SearchTarget(index, members[index], lat, lon)
        for index, ((lat, lon),) in enumerate(first_guess.tolist())
        if not math.isnan(lat)
    ]
    if not active:
        return None
    searches = [search for search in active if fields.has_variables(("msl",), time, search.member)]
    variables = _list_available_variables(fields, time, searches)
    has_steering = len(list_steering_levels(variables)) >= MIN_STEERING_LEVELS

    lat = max(abs(search.lat) for search in active)
    search_half_size = compute_half_size(grid, radius_km, lat)
    core_half_size, steering_half_size = (
        compute_half_size(grid, km, lat + radius_km / KM_PER_DEGREE)
        for km in (CORE_RADIUS_KM, STEERING_RADIUS_KM)
    )
    half_size = _compute_window_half_size(
        grid, search_half_size, steering_half_size if has_steering else core_half_size
    )
    windows = SearchWindows(
        reader, time, variables, searches, len(first_guess), half_size, state.backend
    )

    lows = find_lows(windows, search_half_size)
    cell, detections = _select_lows(
        windows, lows, state.compute_costs(lows, lead_h, radius_km), core_half_size
    )
    if has_steering:
        disc = WindDisc(
            windows, cell, detections.position[..., 0], STEERING_RADIUS_KM, steering_half_size
        )
        state.update_steering(detections.detected, disc.compute_steering_kmh())
    return state.advance_step(lead_h, state.xp.isfinite(windows.centre[..., 0]), lows, detections)


def _compute_window_half_size(
    grid: Grid, search_half_size: HalfSize, disc_half_size: HalfSize
) -> HalfSize:
    """Return the half-size of a window that contains all the cells that a step can read.

    That is the search area, plus a low's environment or wind disc, plus one cell for finite
    differences.
    """
    environment, refinement = (
        grid.count_cells(degrees, degrees) for degrees in (ENVIRONMENT_DEG, REFINEMENT_DEG)
    )
    rows, cols = (
        search_half_size[axis] + max(environment[axis], refinement[axis] + disc_half_size[axis]) + 1
        for axis in (0, 1)
    )
    return rows, cols


def _list_available_variables(
    fields: Fields, time: pd.Timestamp, searches: Sequence[SearchTarget]
) -> list[str]:
    """Return "msl", and the wind variables that any searched member has at `time`."""
    winds = (name for name in TRACKER_VARIABLES[1:] if name in fields.variables)
    return [
        "msl",
        *(
            name
            for name in winds
            if any(fields.has_variables((name,), time, search.member) for search in searches)
        ),
    ]


def _select_lows(
    windows: SearchWindows, lows: Lows, costs: Array, core_half_size: HalfSize
) -> tuple[Array, Detections]:
    """Return the cell and `Detections` of each target's lowest-cost low that passes the checks.

    A check is skipped if the run lacks its wind variables. `costs` is modified in place.
    """
    backend, min_vorticity = windows.backend, MIN_VORTICITY * min(1, 0.5 / windows.grid.dlat)
    while True:
        best = windows.row_index, costs.argmin(1)[:, None]
        detected, cell = costs[best] < math.inf, refine_minimum(windows, lows.cell[best])
        position = windows.get_position(cell)
        lat, lon = position[..., 0], position[..., 1]
        disc = WindDisc(windows, cell, lat, CORE_RADIUS_KM, core_half_size)
        wind_ms = disc.compute_max_wind_ms()
        is_weak_over_land = (wind_ms < MIN_LAND_WIND_MS) & is_land(lat, lon, backend)
        failed = detected & (is_weak_over_land | (disc.compute_max_vorticity() < min_vorticity))
        if not failed.any():
            return cell, Detections(
                detected,
                position,
                lows.depth_hpa[best],
                wind_ms,
                windows.gather_values("msl", cell),
            )
        costs[best] = backend.xp.where(failed, math.inf, costs[best])
