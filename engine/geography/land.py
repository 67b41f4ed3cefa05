"""The land mask, from Natural Earth.

All models use this one mask, so that land affects their forecasts consistently.
"""

from functools import cache

import numpy as np

from engine.core.geodesy import FloatArrayLike
from engine.utils.array_backend import NUMPY_BACKEND, Array, ArrayBackend
from engine.utils.paths import ASSETS

FINE_CELLS_PER_DEGREE = 20
COARSE_CELLS_PER_DEGREE = 4


@cache
def _load_mask(name: str, asset_name: str = "land") -> np.ndarray:
    with np.load(ASSETS / f"{asset_name}.npz") as masks:
        return masks[name]


@cache
def _load_bitmask(asset_name: str, backend: ArrayBackend) -> Array:
    return backend.to_device(_load_mask("bits", asset_name))


def is_land(lat: Array, lon: Array, backend: ArrayBackend = NUMPY_BACKEND) -> Array:
    """Return whether each point is on land, at a resolution of about 5 km."""
    return _is_bit_set("land", lat, lon, backend)


def is_near_island(lat: Array, lon: Array, backend: ArrayBackend = NUMPY_BACKEND) -> Array:
    """Return whether an eye of radius 17 km at each point would touch a small offshore island."""
    return _is_bit_set("islands", lat, lon, backend)


def _is_bit_set(asset_name: str, lat: Array, lon: Array, backend: ArrayBackend) -> Array:
    xp = backend.xp
    row = xp.asarray(xp.add(lat, 90) * FINE_CELLS_PER_DEGREE, dtype=xp.int64).clip(
        0, 180 * FINE_CELLS_PER_DEGREE - 1
    )
    col = xp.asarray(xp.remainder(lon, 360) * FINE_CELLS_PER_DEGREE, dtype=xp.int64) % (
        360 * FINE_CELLS_PER_DEGREE
    )
    return (_load_bitmask(asset_name, backend)[row, col >> 3] >> (7 - (col & 7))) & 1 == 1


def get_land_fraction(lat: FloatArrayLike, lon: FloatArrayLike, wide: bool = False) -> np.ndarray:
    """Return the land fraction of each point's 0.25-degree cell, or within 100 km if `wide`."""
    row = np.clip(
        np.rint(np.add(lat, 90) * COARSE_CELLS_PER_DEGREE).astype(int),
        0,
        180 * COARSE_CELLS_PER_DEGREE,
    )
    col = np.rint(np.multiply(lon, COARSE_CELLS_PER_DEGREE)).astype(int) % (
        360 * COARSE_CELLS_PER_DEGREE
    )
    return _load_mask("wide" if wide else "cell")[row, col] / np.float32(255)
