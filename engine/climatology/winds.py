"""Empirical relations for the maximum wind."""

import numpy as np

from engine.utils.array_backend import Array

INLAND_DECAY_PER_H = 0.095
INLAND_FLOOR_MS = 13.7
_WIND_FACTOR, _WIND_EXPONENT = 2.3, 0.76
_AMBIENT_HPA, _MIN_WIND_RATIO, _MAX_WIND_EXCESS_MS = 1010.0, 0.5, 22.0


def apply_inland_decay(wind_ms: np.ndarray, hours: np.ndarray) -> np.ndarray:
    """Return `wind_ms` after `hours` over land (Kaplan and DeMaria, 1995)."""
    decayed_ms = INLAND_FLOOR_MS + (wind_ms - INLAND_FLOOR_MS) * np.exp(-INLAND_DECAY_PER_H * hours)
    return np.minimum(wind_ms, decayed_ms)


def estimate_wind_ms(deficit_hpa: Array) -> Array:
    """Return the 1-minute wind for a central pressure deficit (Knaff and Zehr, 2007)."""
    return _WIND_FACTOR * deficit_hpa**_WIND_EXPONENT


def estimate_deficit_hpa(wind_ms: Array) -> Array:
    """Return the central pressure deficit for `wind_ms`. It inverts `estimate_wind_ms`."""
    return (wind_ms / _WIND_FACTOR) ** (1 / _WIND_EXPONENT)


def is_consistent_intensity(wind_ms: float, pressure_hpa: float) -> bool:
    """Return whether a storm of any size can have both values. True if either is NaN."""
    expected_ms = estimate_wind_ms(max(_AMBIENT_HPA - pressure_hpa, 1.0))
    return not (
        wind_ms < _MIN_WIND_RATIO * expected_ms or wind_ms > expected_ms + _MAX_WIND_EXCESS_MS
    )
