"""Track perturbations from an ensemble's members, scaled to the calibrated cone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.core.geodesy import compute_offset_km, unwrap_lon
from engine.core.track import Track

MAX_MEMBER_FRACTION = 0.9  # of a sample's error; random noise supplies the rest
MAX_BIMODAL_MEMBER_FRACTION = 0.96  # for a bimodal ensemble, whose modes noise would blur
MIN_ENSEMBLE_SIZE = 10  # smaller ensembles are never inflated, and cannot end a sample's storm
MIN_SCALE, MAX_SCALE = 0.4, 3.0
# Bimodality rises from 0 to 1 over this range of the ratio of the 1/3 to the 2/3 quantile of member
# distance, which is 0.6 for a Gaussian. A bimodal ensemble is not shrunk towards its centre.
BIMODAL_RATIO_RANGE = (0.75, 0.9)


class MemberPerturbations(NamedTuple):
    """A sample's track error is its member's offset plus `noise_weight` times a random error."""

    offsets_km: np.ndarray  # (east north, member, step), relative to the central track
    noise_weight: np.ndarray  # (step,)
    is_active: np.ndarray  # (member, step): whether the member still has the storm
    member_indices: np.ndarray  # (sample,): each member appears in proportion to its weight


def compute_member_perturbations(
    members: Sequence[Track], track: Track, sample_count: int
) -> MemberPerturbations:
    """Scale the offsets of `members` so that `sample_count` samples match `track`'s cone."""
    offsets_km = np.stack([_compute_member_offset_km(member, track) for member in members], axis=1)
    weights = np.array([member.weight for member in members])
    inner_km, outer_km = np.quantile(
        np.hypot(*offsets_km), [1 / 3, 2 / 3], axis=0, weights=weights, method="inverted_cdf"
    )
    spread_ratio = np.maximum(outer_km, 1) / track.required_spread.cone_km
    is_full_ensemble = len(members) >= MIN_ENSEMBLE_SIZE
    bimodality = np.interp(inner_km / np.maximum(outer_km, 1), BIMODAL_RATIO_RANGE, (0, 1))
    member_fraction = MAX_MEMBER_FRACTION + bimodality * is_full_ensemble * (
        MAX_BIMODAL_MEMBER_FRACTION - MAX_MEMBER_FRACTION
    )
    scale = np.clip(
        member_fraction / spread_ratio,
        MIN_SCALE + bimodality * (member_fraction - MIN_SCALE),
        MAX_SCALE if is_full_ensemble else 1,
    )
    noise_weight = np.sqrt(1 - np.minimum(scale * spread_ratio, member_fraction) ** 2)
    is_active = np.array(
        [(track.lead_h <= member.lead_h[-1]) | (not is_full_ensemble) for member in members]
    )
    member_indices = np.searchsorted(
        weights.cumsum() / weights.sum(), (np.arange(sample_count) + 0.5) / sample_count
    )
    return MemberPerturbations(scale * offsets_km, noise_weight, is_active, member_indices)


def _compute_member_offset_km(member: Track, track: Track) -> np.ndarray:
    """Return the offset of `member` from `track`, with shape (east north, step).

    It grows linearly from zero before the member's first fix, and is constant after its last.
    """
    lead_h, member_lead_h = track.lead_h, member.lead_h
    lat, lon = (
        np.interp(lead_h, member_lead_h, values) for values in (member.lat, unwrap_lon(member.lon))
    )
    last_index = np.searchsorted(lead_h, member_lead_h[-1], side="right") - 1
    clamped_indices = np.minimum(np.arange(len(track)), last_index)
    return np.array(compute_offset_km(track.lat, track.lon, lat, lon))[
        :, clamped_indices
    ] * np.minimum(lead_h / max(member_lead_h[0], 1e-9), 1)
