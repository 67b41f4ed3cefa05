"""Find the closed lows in each target's window of sea-level pressure."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from engine.tracking.windows import HalfSize, SearchWindows
from engine.utils.array_backend import Array, ArrayBackend

SMOOTHING_DEG = 0.3
ENVIRONMENT_DEG = 2.25  # a low's depth is relative to the mean pressure within this distance
REFINEMENT_DEG = 0.5
MIN_DEPTH_HPA = 0.3
MAX_LOWS = 8


class Lows(NamedTuple):
    """The `MAX_LOWS` deepest lows of each window. An unused entry has depth 0."""

    cell: Array  # (target, low)
    position: Array  # (target, low, 2)
    depth_hpa: Array  # (target, low)


@lru_cache(256)
def _build_filters(
    half_width: int, search_half_width: int, step_deg: float, backend: ArrayBackend
) -> Array:
    """Return the 1-D Gaussian smoothing and box-mean matrices, with shape (2, 1, inner, size)."""
    cell_distance = abs(
        np.arange(-search_half_width - 1, search_half_width + 2)[:, None]
        - np.arange(-half_width, half_width + 1)
    )
    smooth = np.exp(-0.5 * (cell_distance * step_deg / SMOOTHING_DEG) ** 2) * (
        cell_distance * step_deg <= 4 * SMOOTHING_DEG
    )
    weights = np.array([smooth, cell_distance <= math.ceil(ENVIRONMENT_DEG / step_deg)])
    return backend.to_device((weights / weights.sum(-1, keepdims=True))[:, None])


def find_lows(windows: SearchWindows, search_half_size: HalfSize) -> Lows:
    """Return the local pressure minima within `search_half_size` of each window's centre.

    Missing pressure is replaced, in place, by the window's maximum.
    """
    xp, grid, pressure = windows.backend.xp, windows.grid, windows.planes["msl"]
    max_pressure = xp.amax(xp.where(xp.isnan(pressure), 0, pressure), axis=(1, 2), keepdims=True)
    xp.fmin(pressure, max_pressure, out=pressure)
    row_filters, column_filters = map(
        _build_filters,
        windows.half_size,
        search_half_size,
        (grid.dlat, grid.dlon),
        [windows.backend] * 2,
    )
    smooth, environment = row_filters @ (pressure - max_pressure) @ column_filters.mT
    row_min = xp.minimum(xp.minimum(smooth[:, :, :-2], smooth[:, :, 2:]), smooth[:, :, 1:-1])
    local_min = xp.minimum(xp.minimum(row_min[:, :-2], row_min[:, 2:]), row_min[:, 1:-1])
    depth = (
        (environment[:, 1:-1, 1:-1] - local_min) * (smooth[:, 1:-1, 1:-1] == local_min)
    ).reshape(len(pressure), -1)
    indices = windows.backend.find_top_indices(depth, MAX_LOWS)
    cell = windows.get_stencil(search_half_size).offsets[indices] + windows.rows * windows.cols // 2
    position, depth_hpa = windows.get_position(cell), depth[windows.row_index, indices] / 100
    is_low = (depth_hpa >= MIN_DEPTH_HPA) & grid.contains_point(
        position[..., 0], position[..., 1], margin=0.5
    )
    return Lows(cell, position, depth_hpa * is_low)


def refine_minimum(windows: SearchWindows, cell: Array) -> Array:
    """Return the cell of minimum unsmoothed pressure near each `cell` (target, 1).

    A tie resolves to `cell` itself.
    """
    stencil = windows.get_stencil(windows.grid.count_cells(REFINEMENT_DEG, REFINEMENT_DEG))
    candidates = windows.backend.xp.concatenate([cell, cell + stencil.offsets], axis=1)
    return candidates[
        windows.row_index, windows.gather_values("msl", candidates).argmin(1)[:, None]
    ]
