"""Climatological wind radii."""

from types import ModuleType

import numpy as np

from engine.core.units import KNOT_MS, WIND_THRESHOLDS_KT
from engine.utils.array_backend import Array

# For each threshold, the regression of log(equal-area radius in km) on 1, log(peak wind /
# threshold), its square, and latitude. `assets/build/wind_radii.py` fits it to HURDAT2, 2004-2021.
RADIUS_COEFFICIENTS = (
    (3.735, 1.437, -0.476, 0.026),
    (3.005, 1.801, -0.702, 0.033),
    (2.52, 1.858, -0.696, 0.037),
)


def estimate_wind_radii_km(wind_ms: Array, lat: Array, xp: ModuleType = np) -> Array:
    """Return the climatological radius of each wind threshold, with shape (..., threshold).

    A `wind_ms` below a threshold is raised to that threshold. `xp` is NumPy or torch, to match the
    arrays.
    """
    radius, radii = xp.full_like(wind_ms, np.inf), []
    for kt, (intercept, linear, quadratic, per_lat) in zip(WIND_THRESHOLDS_KT, RADIUS_COEFFICIENTS):
        log_ratio = xp.log((wind_ms / (kt * KNOT_MS)).clip(min=1)).clip(max=-linear / quadratic / 2)
        fitted = xp.exp(
            intercept + linear * log_ratio + quadratic * log_ratio**2 + per_lat * abs(lat)
        )
        radii.append(radius := xp.minimum(radius, fitted))
    return xp.stack(radii, -1)
