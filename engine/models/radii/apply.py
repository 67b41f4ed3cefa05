"""Radii network inference."""

from collections.abc import Sequence

import numpy as np
import torch

from engine.core.storm import Storm
from engine.core.track import Track, mask_radii_by_intensity
from engine.models.inputs import to_batch
from engine.models.radii.inputs import build_radii_inputs, mirror_quadrants
from engine.models.radii.network import RadiiNetwork

RADII_BATCH_SIZE = 512
MIN_RADIUS_KM = 15.0  # minimum, in the widest quadrant, for a threshold that is reached
RESIDUAL_DECAY_H = 48.0  # e-folding time of the residual after the source's radii end


def add_wind_radii(
    pairs: Sequence[tuple[Track, Storm]], model: RadiiNetwork, device: torch.device
) -> list[Track]:
    """Return each final track with radii for every threshold that its wind reaches.

    Each storm in `pairs` must be as it was known at the track's cycle.
    """
    tracks = []
    for offset in range(0, len(pairs), RADII_BATCH_SIZE):
        chunk = pairs[offset : offset + RADII_BATCH_SIZE]
        radii_by_track = np.split(
            _predict_radii_km(chunk, model, device),
            np.cumsum([len(track) for track, _ in chunk])[:-1],
        )
        tracks += [
            track.replace_unchecked(radii_km=radii_km)
            for (track, _), radii_km in zip(chunk, radii_by_track)
        ]
    return tracks


@torch.inference_mode()
def _predict_radii_km(
    pairs: Sequence[tuple[Track, Storm]], model: RadiiNetwork, device: torch.device
) -> np.ndarray:
    """Return the radii of all the tracks' rows as (row, threshold, quadrant)."""
    rows = build_radii_inputs(pairs)
    predicted_km = mirror_quadrants(
        model(to_batch(rows, device)).cpu().numpy().astype(float), rows["seen_lat"] < 0
    )
    source_km = np.concatenate([track.radii_km for track, _ in pairs])
    has_source: np.ndarray = (source_km > 0).sum(axis=2, keepdims=True) > 0
    first_rows = np.repeat(
        np.cumsum([0, *(len(track) for track, _ in pairs[:-1])]), [len(track) for track, _ in pairs]
    )
    predicted_km += _decay_residual_km(
        np.nan_to_num(source_km - predicted_km.clip(min=0)), has_source, rows["lead_h"], first_rows
    )
    is_widest = predicted_km == predicted_km.max(axis=2, keepdims=True)
    predicted_km = np.maximum(predicted_km, MIN_RADIUS_KM * is_widest)
    radii_km = mask_radii_by_intensity(
        np.where(has_source & np.isfinite(source_km), source_km, predicted_km), rows["wind_ms"]
    )
    # Enforce nesting: source radii override predicted ones, and lower thresholds cap higher ones.
    inner_km = np.maximum.accumulate((radii_km * has_source)[:, ::-1], axis=1)[:, ::-1]
    return np.minimum.accumulate(np.maximum(radii_km, inner_km), axis=1)


def _decay_residual_km(
    residual_km: np.ndarray, has_source: np.ndarray, lead_h: np.ndarray, first_rows: np.ndarray
) -> np.ndarray:
    """Return the latest `residual_km` (source minus predicted), decayed to each row's lead."""
    last_index = np.maximum.accumulate(
        np.where(has_source, np.arange(len(lead_h))[:, None, None], -1)
    )
    elapsed_h = np.where(
        last_index >= first_rows[:, None, None], lead_h[:, None, None] - lead_h[last_index], np.inf
    )
    return np.take_along_axis(residual_km, last_index, axis=0) * np.exp(
        -elapsed_h / RESIDUAL_DECAY_H
    )
