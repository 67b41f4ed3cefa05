"""Monte Carlo realisations of one forecast.

The generator is seeded, so a forecast always gives the same figures.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import torch

from engine.climatology.winds import INLAND_DECAY_PER_H, INLAND_FLOOR_MS
from engine.core.forecast import Forecast
from engine.core.geodesy import (
    KM_PER_DEGREE,
    compute_bearing_deg,
    project_along_cross_km,
    unwrap_lon,
)
from engine.core.quantiles import QUANTILES
from engine.core.track import STUDENT_T_DEGREES, Track
from engine.geography.land import is_land
from engine.hazards.members import compute_member_perturbations
from engine.hazards.radii import sample_radii_km
from engine.model_registry import get_model_info
from engine.utils.array_backend import ArrayBackend

SAMPLE_COUNT = 1000
STEP_H = 1.0
KNOT_SPACING_H = 12.0  # errors are drawn at this interval and interpolated
TRACK_DECORRELATION_EXPONENT = (
    1.2  # track errors at two leads correlate as the ratio of the leads to this power
)
WIND_DECORRELATION_H = 36.0
RECOVERY_H = 24.0


@dataclass(frozen=True, eq=False)
class Realisations:
    """Sampled tracks as (sample, step) tensors, with longitudes unwrapped from the first fix."""

    track: Track  # the central track, at the same steps
    lat: torch.Tensor
    lon: torch.Tensor
    wind_ms: torch.Tensor  # 0 after dissipation
    is_over_land: torch.Tensor
    size_anomaly: torch.Tensor  # (sample, 1): a standard normal value
    first_step: int  # earlier steps precede the forecast's issue time, and have no radii

    @cached_property
    def radii_km(self) -> dict[int, torch.Tensor]:
        """(sample, step, quadrant) radii by threshold in kt; 0 where the storm is weaker."""
        is_future = torch.arange(len(self.track), device=self.lat.device) >= self.first_step
        return sample_radii_km(self.track, self.lat, self.wind_ms * is_future, self.size_anomaly)


def sample_realisations(
    forecast: Forecast, central_track: Track, device: torch.device
) -> Realisations:
    """Sample realisations around `central_track`, with errors that are correlated in time.

    If `forecast` has members, their offsets shape the sampled tracks. Random numbers are drawn on
    the host, so that every `device` gives the same result.
    """
    track, backend = central_track.resample_every(STEP_H), ArrayBackend(torch, device)
    spread, heading, to_device = (
        track.required_spread,
        _compute_smoothed_heading(track),
        backend.to_device,
    )
    rng, track_rng, wind_rng = np.random.default_rng(0).spawn(3)
    errors = _sample_correlated_noise(
        track_rng,
        2 * SAMPLE_COUNT,
        track.lead_h,
        lambda h: TRACK_DECORRELATION_EXPONENT * np.log(h + 12),
        backend,
    )
    tail_scale = np.sqrt(STUDENT_T_DEGREES / rng.chisquare(STUDENT_T_DEGREES, (SAMPLE_COUNT, 1)))
    along, cross = errors.view(2, SAMPLE_COUNT, -1) * to_device(tail_scale)
    along_basis_km = to_device(project_along_cross_km(spread.along_km, 0 * heading, heading))
    cross_basis_km = to_device(project_along_cross_km(0 * heading, spread.cross_km, heading))
    error_km = (
        along * along_basis_km[:, None] + cross * cross_basis_km[:, None]
    )  # (east north, sample, step)
    wind_noise = _sample_correlated_noise(
        wind_rng, SAMPLE_COUNT, track.lead_h, lambda h: h / WIND_DECORRELATION_H, backend
    )
    is_active = torch.ones_like(wind_noise, dtype=torch.bool)
    if forecast.members:
        perturbations = compute_member_perturbations(forecast.members, track, SAMPLE_COUNT)
        member_indices = to_device(perturbations.member_indices)
        error_km = (
            to_device(perturbations.offsets_km)[:, member_indices]
            + to_device(perturbations.noise_weight) * error_km
        )
        is_active = to_device(perturbations.is_active)[member_indices]
    (east, north), (centre_lat, centre_lon) = (
        error_km / KM_PER_DEGREE,
        to_device([track.lat, unwrap_lon(track.lon)]),
    )
    lat = (centre_lat + north).clamp(-89, 89)
    lon = centre_lon + east / ((lat + centre_lat) / 2).deg2rad().cos()
    is_over_land = is_land(lat, lon, backend)
    wind = (
        _apply_land_decay(
            _transform_to_quantiles(spread.wind_ms, wind_noise, backend), is_over_land, track
        )
        * is_active
    )
    size_anomaly, origin = to_device(rng.standard_normal((SAMPLE_COUNT, 1))), forecast.origin
    is_advisory = origin.kind == "official" and origin.cycle == forecast.cycle
    issued_h = min(get_model_info(origin.model).delay_h * is_advisory, track.lead_h[-1])
    return Realisations(track, lat, lon, wind, is_over_land, size_anomaly, int(issued_h / STEP_H))


def _sample_correlated_noise(
    rng: np.random.Generator,
    sample_count: int,
    lead_h: np.ndarray,
    time_transform: Callable,
    backend: ArrayBackend,
) -> torch.Tensor:
    """Return (sample, step) standard normal values that are correlated between steps.

    The correlation falls by a factor of e for each unit of `time_transform(lead_h)`.
    """
    knots = np.arange(0, lead_h[-1] + KNOT_SPACING_H, KNOT_SPACING_H)
    factor = np.linalg.cholesky(
        np.exp(-abs(time_transform(knots)[:, None] - time_transform(knots)))
    )
    weights = np.maximum(1 - abs(lead_h[:, None] - knots) / KNOT_SPACING_H, 0) @ factor
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    return (
        backend.to_device(rng.standard_normal((len(knots), sample_count))).T
        @ backend.to_device(weights).T
    )


def _compute_smoothed_heading(track: Track) -> np.ndarray:
    """Return the heading in degrees over a centred 24 h window.

    Errors are oriented along the heading, so an unsmoothed one would make samples jump.
    """
    steps, half_window = np.arange(len(track)), round(12 / STEP_H)
    before, after = (
        np.maximum(steps - half_window, 0),
        np.minimum(steps + half_window, len(track) - 1),
    )
    return compute_bearing_deg(
        track.lat[before], track.lon[before], track.lat[after], track.lon[after]
    )


def _transform_to_quantiles(
    quantiles: np.ndarray, normal: torch.Tensor, backend: ArrayBackend
) -> torch.Tensor:
    """Map (sample, step) standard `normal` values linearly onto (step, quantile) `quantiles`."""
    knots = np.array([NormalDist().inv_cdf(level) for level in QUANTILES])
    slopes = np.diff(quantiles) / np.diff(knots)
    slope, intercept = backend.to_device([slopes.T, (quantiles[:, :-1] - slopes * knots[:-1]).T])
    segment = torch.bucketize(normal, backend.to_device(knots[1:-1]))
    return (intercept.gather(0, segment) + slope.gather(0, segment) * normal).clamp(0, 95)


def _apply_land_decay(wind: torch.Tensor, is_over_land: torch.Tensor, track: Track) -> torch.Tensor:
    """Adjust each sample's `wind` for the land under its own path.

    The forecast's winds include the decay over the land under `track`, whereas a sample may cross
    other land or none.
    """
    decay, recovery = math.exp(-INLAND_DECAY_PER_H * STEP_H), math.exp(-STEP_H / RECOVERY_H)
    winds, floor = wind.T.contiguous().unbind(), torch.full_like(wind[:, 0], INLAND_FLOOR_MS)
    adjusted = [winds[0]]
    for previous_target, target, sample_over_land, forecast_over_land in zip(
        winds, winds[1:], is_over_land.T[1:], is_land(track.lat, track.lon)[1:]
    ):
        previous = adjusted[-1]
        if forecast_over_land:  # a sample at sea keeps the intensity that `track` loses to land
            sea_wind = target.maximum(target.lerp(previous, recovery**0.5))
            land_wind = target.add(previous - previous_target, alpha=decay)
        else:
            sea_wind = target.add(previous - previous_target, alpha=recovery)
            land_wind = previous.minimum(floor.lerp(previous, decay))
        adjusted.append(land_wind.where(sample_over_land, sea_wind))
    return torch.stack(adjusted, 1).clamp(min=0)
