"""Contours of gridded values, as outlines."""

import contourpy
import numpy as np

from engine.hazards.polygons import compute_filled_rings
from engine.plotting.scene import Outline, join_paths

MIN_ISOLINE_POINTS = 7


def compute_band_outline(
    lat: np.ndarray, lon: np.ndarray, values: np.ndarray, low: float, high: float = np.inf
) -> Outline:
    """Return the outline of the area in which `values` lie between `low` and `high`."""
    return join_paths(
        ring for polygon in compute_filled_rings(lat, lon, values, low, high) for ring in polygon
    )


def compute_isolines(
    lat: np.ndarray, lon: np.ndarray, values: np.ndarray, levels: np.ndarray
) -> Outline:
    """Return the isolines at `levels`, omitting those with under `MIN_ISOLINE_POINTS` points."""
    generator = contourpy.contour_generator(
        lon, lat, np.ma.masked_invalid(values), line_type="Separate"
    )
    return join_paths(
        [
            line
            for level in levels
            for line in generator.lines(level)
            if len(line) >= MIN_ISOLINE_POINTS
        ]
    )


def find_enclosing_level(density: np.ndarray, fraction: float) -> float:
    """Return the contour level of `density` that encloses `fraction` of its total."""
    ordered = np.sort(density, axis=None)[::-1]
    return float(
        ordered[min(np.searchsorted(ordered.cumsum(), fraction * ordered.sum()), len(ordered) - 1)]
    )
