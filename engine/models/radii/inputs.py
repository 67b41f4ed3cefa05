"""The radii network's inputs: a row for each forecast fix, mirrored to the northern hemisphere."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from engine.core.geodesy import compute_destination, compute_offset_km
from engine.core.storm import Storm
from engine.core.track import TROPICAL_STATUSES, Track
from engine.core.units import HOUR
from engine.geography.land import get_land_fraction

type RadiiInputs = dict[str, np.ndarray]
MIRRORED_QUADRANTS = [1, 0, 3, 2]  # NE, SE, SW, NW reflected across the equator
QUADRANT_OFFSETS_KM = 110.0 * np.array(
    [[1, 1, -1, -1], [1, -1, -1, 1]]
)  # east and north, to each quadrant's centre
MAX_RADII_AGE_H = 12  # older observed radii are ignored


def mirror_quadrants(by_quadrant: np.ndarray, is_southern: np.ndarray) -> np.ndarray:
    """Reflect the rows of `by_quadrant` (row, ..., quadrant) where `is_southern`. Self-inverse."""
    flipped = by_quadrant.copy()
    flipped[is_southern] = by_quadrant[is_southern][..., MIRRORED_QUADRANTS]
    return flipped


def build_radii_inputs(pairs: Sequence[tuple[Track, Storm]]) -> RadiiInputs:
    """Return the inputs for `pairs` of a forecast track and its storm as known at the cycle."""
    tracks = [track for track, _ in pairs]
    get_observed = cache(_build_observed_inputs)
    counts = list(map(len, tracks))
    observations = [get_observed(storm, track.cycle) for track, storm in pairs]
    rows = {
        name: np.repeat([observation[name] for observation in observations], counts, axis=0)
        for name in observations[0]
    }
    for name in ("lat", "lon", "wind_ms", "lead_h"):
        rows[name] = np.concatenate([getattr(track, name) for track in tracks])
    rows["peak_ms"] = np.concatenate([np.fmax.accumulate(track.wind_ms) for track in tracks])
    lat = rows["lat"]
    lon = rows["lon"]
    is_southern = rows["seen_lat"] < 0
    east_ms, north_ms = _compute_motion_ms(rows, np.repeat(np.arange(len(tracks)), counts))
    quadrant_land = get_land_fraction(
        *compute_destination(lat[:, None], lon[:, None], *QUADRANT_OFFSETS_KM), wide=True
    )
    return rows | {
        "east_ms": east_ms,
        "poleward_ms": np.where(is_southern, -north_ms, north_ms),
        "land": get_land_fraction(lat, lon),
        "quadrant_land": mirror_quadrants(quadrant_land, is_southern),
        "seen_radii_km": mirror_quadrants(rows["seen_radii_km"], is_southern),
    }


def _compute_motion_ms(rows: RadiiInputs, track_index: np.ndarray) -> np.ndarray:
    """Return eastward and northward motion (2, row), by centred differences within each track."""
    index = np.arange(len(track_index))
    before, after = (
        np.where(track_index[neighbour] == track_index, neighbour, index)
        for neighbour in (np.maximum(index - 1, 0), np.minimum(index + 1, index[-1]))
    )
    lat, lon, lead_h = rows["lat"], rows["lon"], rows["lead_h"]
    travel_km = np.array(compute_offset_km(lat[before], lon[before], lat[after], lon[after]))
    return travel_km / np.maximum(lead_h[after] - lead_h[before], 1) / 3.6


def _build_observed_inputs(storm: Storm, cycle: np.datetime64) -> dict[str, object]:
    """Return the inputs that describe `storm` at its last fix."""
    observed_track = storm.track.to_one_minute_wind()
    age_h = (np.datetime64(cycle) - observed_track.time) / HOUR
    radii_indices = np.flatnonzero(
        np.isfinite(observed_track.radii_km[:, 0, 0]) & (age_h <= MAX_RADII_AGE_H)
    )
    return {
        "seen_lat": observed_track.lat[-1],
        "seen_ms": observed_track.wind_ms[-1],
        "seen_hpa": observed_track.pressure_hpa[-1],
        "seen_radii_km": observed_track.radii_km[radii_indices[-1]]
        if len(radii_indices)
        else np.full((3, 4), np.nan),
        "past_peak_ms": np.fmax.reduce(observed_track.wind_ms),
        "not_tropical": float(observed_track.status[-1] not in (*TROPICAL_STATUSES, "")),
    }
