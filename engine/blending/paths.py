"""A run's Cartesian path on the blend's leads. An ensemble's is its members' median."""

from collections.abc import Sequence

import numpy as np

from engine.blending.averaging import (
    compute_median_weights,
    compute_weighted_mean,
    extrapolate_ended_paths,
)
from engine.blending.weights import LEADS_H, TYPICAL_ERROR_KM
from engine.core.geodesy import compute_distance_km, to_cartesian_km
from engine.core.track import Track

MIN_MEDIAN_MEMBERS = 5  # a smaller ensemble uses its mean
HALF_WEIGHT_DISTANCE_KM = 100.0  # a member that starts this far from the fix has half the weight
PRESSURE_NOISE_HPA = 0.5
MAX_DEPTH_ANOMALY = 2.0


def interpolate_to_leads(values: np.ndarray, lead_h: np.ndarray) -> np.ndarray:
    """Interpolate `values` from `lead_h` to `LEADS_H`, giving shape (lead, ...).

    Earlier leads take the first value, and later leads are NaN.
    """
    common_count = min(len(lead_h), len(LEADS_H))
    if (lead_h[:common_count] == LEADS_H[:common_count]).all():
        return np.concatenate(
            [
                values[:common_count],
                np.full((len(LEADS_H) - common_count, *values.shape[1:]), np.nan),
            ]
        )
    columns = [
        np.interp(LEADS_H, lead_h, column, right=np.nan)
        for column in values.reshape(len(values), -1).T
    ]
    return np.stack(columns, axis=1).reshape(len(LEADS_H), *values.shape[1:])


def to_cartesian_path_km(track: Track, fix: Track) -> np.ndarray:
    """Return the path of `track`, with shape (lead, 3). `fix` supplies a missing hour 0."""
    lat, lon, lead_h = track.lat, track.lon, track.lead_h
    if lead_h[0] > 0:
        lat, lon, lead_h = np.r_[fix.lat, lat], np.r_[fix.lon, lon], np.r_[0, lead_h]
    return interpolate_to_leads(to_cartesian_km(lat, lon), lead_h)


def compute_member_weights(members: Sequence[Track], fix: Track) -> np.ndarray:
    """Return weights that sum to 1 and fall with a member's initial distance from `fix`.

    A member that starts far away may be tracking another low.
    """
    lat, lon = np.transpose([(member.lat[0], member.lon[0]) for member in members])
    weights = 1 / (
        1 + (compute_distance_km(lat, lon, fix.lat, fix.lon) / HALF_WEIGHT_DISTANCE_KM) ** 2
    )
    return weights / weights.sum()


def compute_median_path_km(
    central: Track, members: Sequence[Track], fix: Track
) -> tuple[np.ndarray, np.ndarray]:
    """Return the members' median path, and its shift for a storm one standard deviation deeper.

    Deep storms are steered by winds at higher levels, and most members' storms are too shallow.
    Both arrays have shape (lead, 3).
    """
    central_km = to_cartesian_path_km(central, fix)
    if len(members) < MIN_MEDIAN_MEMBERS:
        return central_km, np.zeros_like(central_km)
    prior_weights = np.repeat(
        compute_member_weights(members, fix)[None, :, None], len(LEADS_H), axis=2
    )
    paths_km = extrapolate_ended_paths(
        np.array([[to_cartesian_path_km(member, fix) for member in members]]), prior_weights
    )
    weights = compute_median_weights(paths_km, prior_weights, TYPICAL_ERROR_KM)
    median_km = compute_weighted_mean(paths_km, weights)
    depth_shift_km = compute_weighted_mean(
        (paths_km - median_km) * _compute_depth_anomalies(members)[..., None], weights
    )
    return np.where(np.isnan(central_km), np.nan, median_km[0, 0]), np.nan_to_num(
        depth_shift_km[0, 0]
    )


def _compute_depth_anomalies(members: Sequence[Track]) -> np.ndarray:
    """Return standardized depth anomalies (member, lead), with 0 after a member ends."""
    pressure_hpa = np.ma.masked_invalid(
        [interpolate_to_leads(member.pressure_hpa, member.lead_h) for member in members]
    )
    anomalies = (pressure_hpa.mean(axis=0) - pressure_hpa) / (
        pressure_hpa.std(axis=0) + PRESSURE_NOISE_HPA
    )
    return anomalies.filled(0).clip(-MAX_DEPTH_ANOMALY, MAX_DEPTH_ANOMALY)
