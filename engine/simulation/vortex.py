"""A gradient-balanced vortex: Holland's profile, smoothed to a model's effective resolution."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

AIR_DENSITY = 1.15
EARTH_ROTATION_RATE = 7.292e-5
OUTER_RADIUS_KM = 1500.0
# Radii in units of `blur_km`, out to where smoothing is negligible.
_SCALED_RADII = (np.arange(160) + 0.5) / 8


@dataclass(frozen=True)
class Resolution:
    """Parameters of how a model resolves a storm.

    The defaults are tuned to ERA5's statistics, and `SHARP` to those of the IFS.
    """

    blur_km: float = 46.0
    core_fraction: float = 0.72  # the resolved fraction of the inner core's pressure deficit
    surface_wind_factor: float = 0.74  # the ratio of the 10 m wind to the gradient wind
    noise_pa: float = 22.0


SMOOTH = Resolution()
SHARP = Resolution(blur_km=23.0, core_fraction=0.85, surface_wind_factor=0.8, noise_pa=20.0)


class Vortex(NamedTuple):
    """A storm's true position, intensity, motion and size."""

    lat: float
    lon: float
    wind_ms: float
    deficit_hpa: float
    east_ms: float = 0.0
    north_ms: float = 0.0
    size: float = 1.0  # relative to the climatological size for this wind and latitude


class RadialProfile(NamedTuple):
    """A vortex's pressure deficit and gradient wind, by radius."""

    radius_km: np.ndarray
    deficit_pa: np.ndarray
    gradient_wind_ms: np.ndarray


@cache
def _build_blur_matrix() -> np.ndarray:
    """Return the matrix that convolves an axisymmetric profile with a 2-D Gaussian."""
    weights = (
        _SCALED_RADII
        * np.exp(-0.5 * (_SCALED_RADII[:, None] ** 2 + _SCALED_RADII**2))
        * np.i0(_SCALED_RADII[:, None] * _SCALED_RADII)
    )
    return weights / weights.sum(axis=1, keepdims=True)


def compute_radial_profile(vortex: Vortex, resolution: Resolution) -> RadialProfile:
    """Return the pressure deficit of `vortex`, and the gradient wind that balances it."""
    radius_km, deficit = compute_deficit_profile(vortex, resolution)
    half_fr = EARTH_ROTATION_RATE * np.sin(np.radians(abs(vortex.lat))) * radius_km * 1000
    pressure_term = np.maximum(-np.gradient(deficit, radius_km) * radius_km / AIR_DENSITY, 0)
    return RadialProfile(radius_km, deficit, np.sqrt(pressure_term + half_fr**2) - half_fr)


def compute_deficit_profile(
    vortex: Vortex, resolution: Resolution
) -> tuple[np.ndarray, np.ndarray]:
    """Return radii (km), and the pressure deficit (Pa) of a narrow core plus a broad envelope.

    Smoothing weakens small, intense cores most, as a model's grid does. To compute many storms at
    once, the fields of `vortex` and `resolution.core_fraction` may be column vectors.
    """
    inner_km, inner = _SCALED_RADII * resolution.blur_km, slice(len(_SCALED_RADII))
    radius_km = np.r_[
        inner_km,
        np.linspace(inner_km[-1] + resolution.blur_km / 8, inner_km[-1] + OUTER_RADIUS_KM, 60),
    ]
    # The radius of maximum wind, from Willoughby (2006).
    rmw_km = 46.4 * np.exp(-0.0155 * vortex.wind_ms + 0.0169 * abs(vortex.lat)) * vortex.size
    envelope_hpa = np.minimum(0.75 * vortex.deficit_hpa, 13 * vortex.size)
    core_hpa = vortex.deficit_hpa - envelope_hpa
    holland_b = np.clip(
        AIR_DENSITY * np.e * vortex.wind_ms**2 / (100 * vortex.deficit_hpa), 1.0, 1.6
    )
    core = resolution.core_fraction * core_hpa * -np.expm1(-((rmw_km / radius_km) ** holland_b))
    deficit = 100 * (core + envelope_hpa / (1 + (radius_km / (175 * np.sqrt(vortex.size))) ** 2))
    unblurred_weight = np.clip((_SCALED_RADII - 10) / 5, 0, 1)
    deficit[..., inner] = unblurred_weight * deficit[..., inner] + (1 - unblurred_weight) * (
        deficit[..., inner] @ _build_blur_matrix().T
    )
    return radius_km, deficit * np.cos(np.pi / 2 * np.minimum(radius_km / OUTER_RADIUS_KM, 1)) ** 2
