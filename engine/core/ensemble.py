"""Ensemble means and stacked arrays of several tracks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.core.geodesy import compute_distance_km, from_cartesian, to_cartesian_km
from engine.core.track import Track
from engine.core.track_batch import TrackBatch, resample_batch
from engine.core.units import HOUR
from engine.exceptions import EyewallError

NUMERIC_ATTRIBUTES = ("lat", "lon", "wind_ms", "pressure_hpa", "radii_km")
MIN_MEMBER_FRACTION = 0.4  # of members that must reach a time for the mean to include it
MAX_START_DISTANCE_KM = 600.0  # from the fix; a track that starts further away is another system
START_DISTANCE_GROWTH_KMH = 20.0  # added to that limit for each hour before the track's first point


def compute_mean_track(tracks: Sequence[Track], min_count: int | None = None) -> Track:
    """Return the spherical mean of `tracks`, with the labels of the first.

    The mean includes the times that at least `min_count` tracks span, by default
    `MIN_MEMBER_FRACTION` of them. Raises `EyewallError` if there is no such time.
    """
    min_count = min_count or max(1, round(MIN_MEMBER_FRACTION * len(tracks)))
    times = np.unique(np.concatenate([track.time for track in tracks]))
    values = stack_tracks(tracks, times)
    has_min_count = np.isfinite(values["lat"]).sum(axis=0) >= min_count
    if not has_min_count.any():
        raise EyewallError(
            f"Cannot average {len(tracks)} tracks: fewer than {min_count} of them share a time."
        )

    def average_members(columns: np.ndarray) -> np.ndarray:
        count = np.isfinite(columns).sum(axis=0)
        return (np.nansum(columns, axis=0) / np.where(count, count, np.nan))[has_min_count]

    lat, lon = from_cartesian(average_members(to_cartesian_km(values["lat"], values["lon"])))
    end_reasons = [track.end for track in tracks]
    return replace(
        tracks[0],
        time=times[has_min_count],
        lat=lat,
        lon=lon,
        wind_ms=average_members(values["wind_ms"]),
        pressure_hpa=average_members(values["pressure_hpa"]),
        status=np.full(has_min_count.sum(), "mean"),
        radii_km=average_members(values["radii_km"]),
        member=None,
        end=max(sorted(set(end_reasons)), key=end_reasons.count),
        spread=None,
    )


def compute_central_track(tracks: Sequence[Track]) -> Track:
    """Return the only track without its member number, or else the mean of `tracks`."""
    return tracks[0].with_labels(member=None) if len(tracks) == 1 else compute_mean_track(tracks)


def stack_tracks(
    tracks: Sequence[Track], times: np.ndarray, names: Sequence[str] = NUMERIC_ATTRIBUTES
) -> dict[str, np.ndarray]:
    """Interpolate the attributes `names` of each track to `times`.

    Each array has shape (track, time, ...) and is NaN outside a track's time range. Longitudes are
    unwrapped.
    """
    batch = TrackBatch.from_tracks(tracks)
    hours, target_h = (batch.time - times[0]) / HOUR, (times - times[0]) / HOUR
    columns = {
        name: batch.unwrapped_lon if name == "lon" else getattr(batch, name) for name in names
    }
    return {
        name: resample_batch(
            batch.track_index, hours, values, target_h, len(tracks), extend_ends=False
        )
        for name, values in columns.items()
    }


def is_start_near_fix(tracks: Sequence[Track], fix: Track) -> np.ndarray:
    """Return, for each track, whether it starts near enough to `fix` to be the same storm."""
    lat, lon, time = map(
        np.array, zip(*((track.lat[0], track.lon[0], track.time[0]) for track in tracks))
    )
    max_distance_km = (
        MAX_START_DISTANCE_KM + START_DISTANCE_GROWTH_KMH * (time - fix.time[0]) / HOUR
    )
    return compute_distance_km(lat, lon, fix.lat, fix.lon) < max_distance_km
