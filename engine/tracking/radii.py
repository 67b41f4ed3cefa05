"""Wind radii by quadrant, diagnosed from a run's 10 m wind."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from engine.core.fields import SURFACE_WIND, Fields, PlaneKey
from engine.core.geodesy import KM_PER_DEGREE
from engine.core.track import Track
from engine.core.units import KNOT_MS, WIND_THRESHOLDS_KT
from engine.tracking.crops import CropReader
from engine.tracking.windows import compute_half_size
from engine.tracking.winds import CORE_RADIUS_KM

RINGS_KM = np.arange(10.0, 611, 20)  # the sampled radii; a wind radius lies midway between two
RAYS_PER_QUADRANT = 6
_BEARINGS = np.radians((np.arange(4 * RAYS_PER_QUADRANT) + 0.5) * 90 / RAYS_PER_QUADRANT)[:, None]
_NORTH_DEG, _EAST_DEG = (
    function(_BEARINGS) * RINGS_KM / KM_PER_DEGREE for function in (np.cos, np.sin)
)


def add_model_radii(fields: Fields, raw_tracks: Sequence[Track]) -> list[Track]:
    """Return `raw_tracks` with radii at each fix that has a detected low and a 10 m wind."""
    if not set(SURFACE_WIND) <= fields.variables:
        return list(raw_tracks)
    with CropReader(fields) as reader:
        return [
            replace(raw, radii_km=_compute_radii_km(_sample_peak_winds(reader, raw)))
            for raw in raw_tracks
        ]


def _sample_peak_winds(reader: CropReader, raw: Track) -> np.ndarray:
    """Return the maximum wind speed, with shape (fix, quadrant, ring)."""
    fields, grid = reader.fields, reader.fields.grid
    member = fields.members[0] if raw.member is None else raw.member
    half_size = compute_half_size(grid, RINGS_KM[-1], abs(raw.lat).max())
    winds = np.full((2, len(raw), 2 * half_size[0] + 1, 2 * half_size[1] + 1), np.nan, np.float32)
    for index in np.flatnonzero(np.isfinite(raw.wind_ms)):
        box = grid.make_box(raw.lat[index], raw.lon[index], 0, 0)
        box = box._replace(
            row=box.row - half_size[0],
            col=box.col - half_size[1],
            rows=winds.shape[2],
            cols=winds.shape[3],
        )
        for component, name in zip(winds, SURFACE_WIND):
            component[index] = reader.read_boxes(
                PlaneKey(name, pd.Timestamp(raw.time[index]), member), [box]
            )[0]
    east_deg = _EAST_DEG / np.cos(np.radians(raw.lat))[:, None, None]
    rows = half_size[0] + np.rint(_NORTH_DEG / grid.dlat).astype(int)
    cols = (half_size[1] + np.rint(east_deg / grid.dlon).astype(int)).clip(0, 2 * half_size[1])
    speed_ms = np.hypot(*winds[:, np.arange(len(raw))[:, None, None], rows, cols])
    return np.fmax.reduce(speed_ms.reshape(len(raw), 4, RAYS_PER_QUADRANT, -1), axis=2)


def _compute_radii_km(peaks_ms: np.ndarray) -> np.ndarray:
    """Return the radii, with shape (fix, threshold, quadrant).

    A radius is the outer edge of the contiguous exceedance that starts within `CORE_RADIUS_KM`. A
    separate exceedance further out belongs to another system.
    """
    exceeds = peaks_ms[:, None] >= KNOT_MS * np.array(WIND_THRESHOLDS_KT)[:, None, None]
    started = np.logical_or.accumulate(exceeds & (RINGS_KM <= CORE_RADIUS_KM), axis=-1)
    ended = np.logical_or.accumulate(started & ~exceeds & (RINGS_KM > CORE_RADIUS_KM), axis=-1)
    half_step_km = (RINGS_KM[1] - RINGS_KM[0]) / 2
    radii_km = ((RINGS_KM + half_step_km) * (exceeds & started & ~ended)).max(axis=-1)
    return np.where(np.isnan(peaks_ms[:, None, :, 0]), np.nan, radii_km)
