"""Filled contours of gridded values, as polygons."""

import contourpy
import numpy as np
import shapely


def compute_filled_rings(
    lat: np.ndarray, lon: np.ndarray, values: np.ndarray, low: float, high: float
) -> list[list[np.ndarray]]:
    """Return the exterior ring and the holes of each polygon between `low` and `high`."""
    generator = contourpy.contour_generator(
        lon, lat, np.ma.masked_invalid(values), fill_type="OuterOffset"
    )
    return [np.split(points, starts[1:-1]) for points, starts in zip(*generator.filled(low, high))]


def compute_polygons(
    lat: np.ndarray, lon: np.ndarray, values: np.ndarray, low: float
) -> shapely.MultiPolygon:
    """Return the area in which `values` exceed `low`."""
    rings = compute_filled_rings(lat, lon, values, low, np.inf)
    return shapely.MultiPolygon([(exterior, holes) for exterior, *holes in rings])
