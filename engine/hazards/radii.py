"""Sampled wind radii: the forecast's asymmetry, at a size that follows each sample's wind."""

import numpy as np
import torch
from torch import Tensor

from engine.climatology.radii import estimate_wind_radii_km
from engine.core.track import Track
from engine.core.units import KNOT_MS, WIND_THRESHOLDS_KT
from engine.utils.array_backend import ArrayBackend

# Radii are the maximum extent in each quadrant. NHC applies this factor for point probabilities.
POINT_RADIUS_FACTOR = 0.85
# Standard deviation of the log radius error: at hour 0, its asymptote, and its e-folding time.
INITIAL_SPREAD, ASYMPTOTIC_SPREAD, SPREAD_GROWTH_H = 0.12, 0.36, 30.0


def sample_radii_km(
    track: Track, lat: Tensor, wind_ms: Tensor, size_anomaly: Tensor
) -> dict[int, Tensor]:
    """Return (sample, step, quadrant) radii by threshold in kt, nested from weak to strong."""
    to_device = ArrayBackend(torch, lat.device).to_device
    spread = ASYMPTOTIC_SPREAD - (ASYMPTOTIC_SPREAD - INITIAL_SPREAD) * np.exp(
        -track.lead_h / SPREAD_GROWTH_H
    )
    size_factor = POINT_RADIUS_FACTOR * (size_anomaly * to_device(spread)).exp()
    mean_radii_km = estimate_wind_radii_km(wind_ms, lat, torch) * size_factor[..., None]
    shape_factors, radii, outer = to_device(_compute_shape_factors(track)), {}, None
    for index, kt in enumerate(WIND_THRESHOLDS_KT):
        exceeds_threshold = wind_ms >= (kt - 0.5) * KNOT_MS
        radius_km = (mean_radii_km[..., index] * exceeds_threshold)[..., None] * shape_factors[
            :, index
        ]
        radii[kt] = outer = radius_km if outer is None else radius_km.minimum(outer)
    return radii


def _compute_shape_factors(track: Track) -> np.ndarray:
    """Return `track`'s radii over the climatological ones, as (step, threshold, quadrant).

    A sample may reach a threshold that the forecast does not. It then takes the factors of the next
    lower threshold or, for gales, those interpolated from the nearest leads that have gales.
    """
    climatological_km = estimate_wind_radii_km(track.wind_ms, track.lat)
    shape_factors = np.nan_to_num(track.radii_km) / climatological_km[..., None]
    exceeds_threshold = track.wind_ms[:, None] >= KNOT_MS * np.array(WIND_THRESHOLDS_KT)
    has_radii, steps = exceeds_threshold & (shape_factors > 0).any(axis=2), np.arange(len(track))
    for quadrant in shape_factors[:, 0].T:
        quadrant[:] = (
            np.interp(steps, steps[has_radii[:, 0]], quadrant[has_radii[:, 0]])
            if has_radii[:, 0].any()
            else 1
        )
    for index in range(1, len(WIND_THRESHOLDS_KT)):
        shape_factors[~has_radii[:, index], index] = shape_factors[~has_radii[:, index], index - 1]
    return shape_factors
