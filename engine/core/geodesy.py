"""Distances and directions on a sphere of radius 6371 km, as in NHC's verification.

Angles are in degrees. The arguments of each function are broadcast together.
"""

from collections.abc import Sequence

import numpy as np

type FloatArrayLike = float | Sequence[float] | np.ndarray

EARTH_RADIUS_KM = 6371.0
KM_PER_DEGREE = EARTH_RADIUS_KM * np.pi / 180


def wrap_lon(lon: FloatArrayLike) -> np.ndarray:
    """Wrap a longitude, or a difference of longitudes, to the interval [-180, 180)."""
    lon = np.asarray(lon, dtype=float)
    return lon - 360 * np.floor((lon + 180) / 360)


def unwrap_lon(lon: np.ndarray, reference_lon: float | None = None) -> np.ndarray:
    """Remove the 360-degree jumps along the last axis of `lon`.

    If `reference_lon` is given, the result starts within 180 degrees of it.
    """
    unwrapped = np.array(lon, dtype=np.result_type(lon, np.float32))
    unwrapped[..., 1:] -= 360 * np.rint((unwrapped[..., 1:] - unwrapped[..., :-1]) / 360).cumsum(
        axis=-1
    )
    return (
        unwrapped
        if reference_lon is None
        else unwrapped - 360 * np.round((unwrapped[..., :1] - reference_lon) / 360)
    )


def compute_distance_km(
    lat1: FloatArrayLike, lon1: FloatArrayLike, lat2: FloatArrayLike, lon2: FloatArrayLike
) -> np.ndarray:
    """Return the great-circle distance between two points, by the haversine formula."""
    lat1_rad = np.radians(lat1)
    lat2_rad = np.radians(lat2)
    dlon_rad = np.radians(np.subtract(lon2, lon1))
    haversine = (
        np.sin((lat2_rad - lat1_rad) / 2) ** 2
        + np.cos(lat1_rad) * np.cos(lat2_rad) * np.sin(dlon_rad / 2) ** 2
    )
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1)))


def compute_bearing_deg(
    lat1: FloatArrayLike, lon1: FloatArrayLike, lat2: FloatArrayLike, lon2: FloatArrayLike
) -> np.ndarray:
    """Return the initial bearing from point 1 to point 2, clockwise from north."""
    lat1_rad = np.radians(lat1)
    lat2_rad = np.radians(lat2)
    dlon_rad = np.radians(np.subtract(lon2, lon1))
    north = np.cos(lat1_rad) * np.sin(lat2_rad) - np.sin(lat1_rad) * np.cos(lat2_rad) * np.cos(
        dlon_rad
    )
    return np.degrees(np.arctan2(np.sin(dlon_rad) * np.cos(lat2_rad), north)) % 360


def compute_offset_km(
    lat1: FloatArrayLike, lon1: FloatArrayLike, lat2: FloatArrayLike, lon2: FloatArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Return (east, north) from point 1 to point 2. It inverts `compute_destination`."""
    distance_km = compute_distance_km(lat1, lon1, lat2, lon2)
    bearing_rad = np.radians(compute_bearing_deg(lat1, lon1, lat2, lon2))
    return distance_km * np.sin(bearing_rad), distance_km * np.cos(bearing_rad)


def compute_destination(
    lat: FloatArrayLike, lon: FloatArrayLike, east_km: FloatArrayLike, north_km: FloatArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Return (lat, lon) after a great-circle displacement of `east_km` and `north_km`.

    The two components give the distance and the initial bearing.
    """
    lat_rad, arc_rad = np.radians(lat), np.hypot(east_km, north_km) / EARTH_RADIUS_KM
    bearing_rad = np.arctan2(east_km, north_km)
    sin_end_lat = np.clip(
        np.sin(lat_rad) * np.cos(arc_rad) + np.cos(lat_rad) * np.sin(arc_rad) * np.cos(bearing_rad),
        -1,
        1,
    )
    dlon_rad = np.arctan2(
        np.sin(bearing_rad) * np.sin(arc_rad) * np.cos(lat_rad),
        np.cos(arc_rad) - np.sin(lat_rad) * sin_end_lat,
    )
    return np.degrees(np.arcsin(sin_end_lat)), wrap_lon(np.add(lon, np.degrees(dlon_rad)))


def to_cartesian_km(lat: FloatArrayLike, lon: FloatArrayLike) -> np.ndarray:
    """Return Earth-centred coordinates, with shape (..., 3).

    Means and differences of these coordinates are continuous across 180 degrees.
    """
    lat, lon = np.radians(lat), np.radians(lon)
    axes = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
    return EARTH_RADIUS_KM * np.stack(axes, axis=-1)


def from_cartesian(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (lat, lon) of Earth-centred `points` of shape (..., 3)."""
    x, y, z = np.moveaxis(points, -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def project_along_cross_km(
    east_km: np.ndarray, north_km: np.ndarray, heading_deg: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return an offset's components ahead of, and to the right of, `heading_deg`.

    The transform is its own inverse.
    """
    sine, cosine = np.sin(np.radians(heading_deg)), np.cos(np.radians(heading_deg))
    return east_km * sine + north_km * cosine, east_km * cosine - north_km * sine


def format_position(lat: float, lon: float) -> str:
    """Format a position to a tenth of a degree, such as "14.6°N 77.2°W"."""
    lon = float(wrap_lon(lon))
    return f"{abs(lat):.1f}°{'S' if lat < 0 else 'N'} {abs(lon):.1f}°{'W' if lon < 0 else 'E'}"
