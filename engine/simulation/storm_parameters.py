"""The distribution of storm size, and of the fraction of the core that an analysis resolves.

`benchmarks.simulator_fit` fits the coefficients to ERA5's pressure at best-track positions.
"""

from typing import NamedTuple

import numpy as np

from engine.climatology.winds import estimate_deficit_hpa

REFERENCE_LAT, REFERENCE_WIND_MS = 20.0, 30.0
# The units of the regression slopes. Deepening is measured over the last 12 h.
LAT_STEP, WIND_STEP_MS, DEEPENING_STEP_HPA = 10.0, 20.0, 10.0
MAX_DEEPENING_STEPS = 2
DEFICIT_FLOOR_HPA = 5.0  # added to both deficits, to stabilize their ratio for weak storms
ANALYSIS_BLUR_KM = 38.0  # ERA5's lows are sharper than those of the default `Resolution`
ENVIRONMENT_HPA = 1012.0  # the reference pressure of a deficit
MIN_SIZE, MAX_SIZE = 0.15, 4.0  # relative to the climatological size
MAX_CORE_FRACTION = 1.3  # of the core's pressure deficit, before smoothing
POSITION_ERROR_KM = 12.0  # an analysis's position error for an intense storm, on each axis
WEAK_POSITION_ERROR_KM = 30.0  # the additional error for a depression
DEPRESSION_MS, POSITION_ERROR_DECAY_MS = 15.0, 15.0


class StructureDistribution(NamedTuple):
    """Linear regressions for log(size) and log(resolved core fraction)."""

    size: float = -0.46
    size_per_lat: float = 0.14
    size_per_wind: float = 0.12
    size_per_deepening: float = -0.17
    size_per_depth: float = 1.2  # per log(deficit / the deficit expected for the wind)
    size_spread: float = 0.49
    core: float = 0.75
    core_per_size: float = -0.24
    core_spread: float = 0.7

    def sample_structure(
        self,
        lat: np.ndarray,
        wind_ms: np.ndarray,
        deficit_hpa: np.ndarray,
        deepening_hpa: np.ndarray,
        normals: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each storm's (size, core fraction), from the standard normal `normals[:2]`."""
        deepening = np.clip(
            deepening_hpa / DEEPENING_STEP_HPA, -MAX_DEEPENING_STEPS, MAX_DEEPENING_STEPS
        )
        depth = (deficit_hpa + DEFICIT_FLOOR_HPA) / (
            estimate_deficit_hpa(wind_ms) + DEFICIT_FLOOR_HPA
        )
        log_size = (
            self.size
            + self.size_per_lat * (abs(lat) - REFERENCE_LAT) / LAT_STEP
            + self.size_per_wind * (wind_ms - REFERENCE_WIND_MS) / WIND_STEP_MS
            + self.size_per_deepening * deepening
            + self.size_per_depth * np.log(depth)
            + self.size_spread * normals[0]
        )
        size = np.exp(log_size).clip(MIN_SIZE, MAX_SIZE)
        core_fraction = np.exp(
            self.core + self.core_per_size * np.log(size) + self.core_spread * normals[1]
        )
        return size, core_fraction.clip(max=MAX_CORE_FRACTION)


def estimate_position_error_km(wind_ms: np.ndarray) -> np.ndarray:
    """Return the standard deviation, on each axis, of an analysed low's position error."""
    excess_ms = np.maximum(wind_ms - DEPRESSION_MS, 0)
    return POSITION_ERROR_KM + WEAK_POSITION_ERROR_KM * np.exp(-excess_ms / POSITION_ERROR_DECAY_MS)
