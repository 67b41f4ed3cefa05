"""Many tracks concatenated into one set of arrays, for vectorized operations."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from engine.core.geodesy import unwrap_lon
from engine.core.track import Track, normalize_lon, validate_fixes

_ARRAY_NAMES = ("time", "lat", "lon", "wind_ms", "pressure_hpa", "status", "radii_km")


@dataclass(frozen=True, eq=False)
class TrackBatch:
    """The arrays of several tracks, concatenated, with one row for each fix.

    `fix_counts` has the number of fixes of each track.
    """

    fix_counts: np.ndarray
    time: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    wind_ms: np.ndarray
    pressure_hpa: np.ndarray
    status: np.ndarray
    radii_km: np.ndarray

    @classmethod
    def from_tracks(cls, tracks: Sequence[Track]) -> TrackBatch:
        """Concatenate copies of the arrays of one or more `tracks`."""
        arrays = (
            np.concatenate([getattr(track, name) for track in tracks]) for name in _ARRAY_NAMES
        )
        return cls(np.array([len(track.time) for track in tracks]), *arrays)

    @cached_property
    def track_index(self) -> np.ndarray:
        """The index of the track that each row belongs to."""
        return np.repeat(np.arange(len(self.fix_counts)), self.fix_counts)

    @cached_property
    def first_row(self) -> np.ndarray:
        """The first row of each track."""
        return self.fix_counts.cumsum() - self.fix_counts

    @property
    def last_row(self) -> np.ndarray:
        """The last row of each track."""
        return self.first_row + self.fix_counts - 1

    @property
    def unwrapped_lon(self) -> np.ndarray:
        """The longitudes, without 360-degree jumps within any track."""
        unwrapped = unwrap_lon(self.lon)
        return unwrapped - (unwrapped - self.lon)[self.first_row][self.track_index]

    def to_tracks(self, labels: Iterable[Mapping[str, Any]]) -> list[Track]:
        """Split the batch into one `Track` for each mapping in `labels`.

        All rows are validated at once. Raises `EyewallError` as `Track` does.
        """
        if not len(self.time):
            return []
        validate_fixes(self, (self.time[1:] > self.time[:-1]) | (np.diff(self.track_index) > 0))
        normalized = replace(self, lon=normalize_lon(self.lon), status=np.asarray(self.status, str))
        time, lat, lon, wind_ms, pressure_hpa, status, radii_km = (
            getattr(normalized, name) for name in _ARRAY_NAMES
        )
        template = Track(time[:1], lat[:1], lon[:1])
        return [
            template.replace_unchecked(
                **{
                    **track_labels,
                    "time": time[start:stop],
                    "lat": lat[start:stop],
                    "lon": lon[start:stop],
                    "wind_ms": wind_ms[start:stop],
                    "pressure_hpa": pressure_hpa[start:stop],
                    "status": status[start:stop],
                    "radii_km": radii_km[start:stop],
                }
            )
            for track_labels, (start, stop) in zip(
                labels, pairwise([*self.first_row.tolist(), len(time)])
            )
        ]


def resample_batch(
    track_index: np.ndarray,
    hours: np.ndarray,
    values: np.ndarray,
    target_h: np.ndarray,
    track_count: int,
    extend_ends: bool = True,
) -> np.ndarray:
    """Interpolate each track's `values` to `target_h`, giving shape (track, target, ...).

    Rows must be sorted by `track_index`, then by `hours`. Outside a track's range, the result is
    the nearest value if `extend_ends`, and otherwise NaN. NaN rows are skipped only if `values` is
    one-dimensional.
    """
    if values.ndim == 1:
        track_index, hours, values = (
            column[np.isfinite(values)] for column in (track_index, hours, values)
        )
    if not len(values):
        return np.full((track_count, len(target_h), *values.shape[1:]), np.nan)
    track_numbers = np.arange(track_count)[:, None]
    first = np.searchsorted(track_index, track_numbers)
    last = np.searchsorted(track_index, track_numbers, "right") - 1
    has_values, first = last >= first, np.minimum(first, len(track_index) - 1)
    clipped_h, span_h = np.clip(target_h, hours[first], hours[last]), np.ptp(hours) + 1
    after = np.searchsorted(track_index * span_h + hours, track_numbers * span_h + clipped_h).clip(
        first, last
    )
    before = np.where(hours[after] > clipped_h, after - 1, after)
    fraction = (clipped_h - hours[before]) / np.maximum(hours[after] - hours[before], 1e-9)
    fraction[~(has_values & (extend_ends | (clipped_h == target_h)))] = np.nan
    fraction = fraction.reshape(*fraction.shape, *[1] * (values.ndim - 1))
    return values[before] * (1 - fraction) + values[after] * fraction
