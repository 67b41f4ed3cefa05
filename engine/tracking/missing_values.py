"""Mask invalid values in fields, and fill small regions of missing values."""

import numpy as np

from engine.core.fields import STEERING_WINDS, SURFACE_WIND
from engine.core.geodesy import KM_PER_DEGREE
from engine.core.grid import Grid

VALID_RANGES = {"msl": (80_000.0, 112_000.0)} | dict.fromkeys(
    (*SURFACE_WIND, *STEERING_WINDS), (-150.0, 150.0)
)
FILL_DEPTH_CELLS = 2  # missing regions are filled this many cells inward from their edges
CENTRE_RADIUS_KM = 250.0  # missing values this near the first guess may conceal the storm


def mask_invalid_values(variable: str, values: np.ndarray) -> np.ndarray:
    """Return a float32 copy of `values`, with NaN outside `VALID_RANGES`, as for -9999."""
    values = np.array(values, np.float32, order="C")
    low, high = VALID_RANGES.get(variable, (-np.inf, np.inf))
    if not low <= values.min() <= values.max() <= high:
        values[(values < low) | (values > high)] = np.nan
    return values


def fill_missing_values(values: np.ndarray, cells: int = FILL_DEPTH_CELLS) -> np.ndarray:
    """Replace each NaN within `cells` of a valid value by the mean of its valid neighbours."""
    for _ in range(cells):
        if not np.isnan(values).any():
            break
        padded = np.pad(values, 1, constant_values=np.nan)
        neighbours = np.array(
            [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
        )
        count = np.isfinite(neighbours).sum(axis=0)
        mean = np.nansum(neighbours, axis=0) / np.where(count > 0, count, np.nan)
        values = np.where(np.isnan(values), mean, values).astype(values.dtype)
    return values


def is_centre_missing(window: np.ndarray, grid: Grid) -> bool:
    """Return whether values near the centre of `window` are missing, beyond isolated cells."""
    rows, cols = grid.count_cells(*[CENTRE_RADIUS_KM / KM_PER_DEGREE] * 2)
    row, col = (size // 2 for size in window.shape)
    central_block = window[max(row - rows, 0) : row + rows + 1, max(col - cols, 0) : col + cols + 1]
    return bool(np.isnan(fill_missing_values(central_block, 1)).any())
