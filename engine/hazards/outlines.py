"""Outlines of the cone and of the wind radii, with unwrapped longitudes."""

from itertools import pairwise

import numpy as np
import shapely

from engine.core.geodesy import compute_destination, unwrap_lon, wrap_lon
from engine.core.track import Track

_ANGLES = np.linspace(0, 2 * np.pi, 60)
_QUADRANT_ANGLES = np.radians(90 * np.arange(4)[:, None] + np.linspace(0, 90, 10))


def compute_cone_outline(track: Track) -> tuple[np.ndarray, np.ndarray]:
    """Return the (lat, lon) outline swept by the circles of 2/3 probability for the centre."""
    track = track.resample_every(3)
    radius_km, centre_lon = track.required_spread.cone_km[:, None], unwrap_lon(track.lon)[:, None]
    lat, lon = compute_destination(
        track.lat[:, None], centre_lon, radius_km * np.sin(_ANGLES), radius_km * np.cos(_ANGLES)
    )
    circles = np.dstack([centre_lon + wrap_lon(lon - centre_lon), lat])
    segments = [np.vstack(pair) for pair in pairwise([circles[0], *circles])]
    lon, lat = np.array(
        shapely.union_all(shapely.convex_hull(shapely.linestrings(segments))).exterior.coords
    ).T
    return lat, lon


def compute_radii_outline(
    track: Track, fix_index: int, threshold_index: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (lat, lon) outline of one fix's wind radii, or empty arrays if they are zero.

    `threshold_index` indexes `WIND_THRESHOLDS_KT`.
    """
    radii_km, centre_lon = (
        np.nan_to_num(track.radii_km[fix_index, threshold_index, :, None]),
        unwrap_lon(track.lon)[fix_index],
    )
    if not radii_km.any():
        return np.empty(0), np.empty(0)
    lat, lon = compute_destination(
        track.lat[fix_index],
        centre_lon,
        radii_km * np.sin(_QUADRANT_ANGLES),
        radii_km * np.cos(_QUADRANT_ANGLES),
    )
    ring = np.r_[: lat.size, 0]
    return lat.ravel()[ring], centre_lon + wrap_lon(lon.ravel()[ring] - centre_lon)
