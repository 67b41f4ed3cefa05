"""The `Track` type: a storm's position and intensity over time, observed or forecast."""

from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from engine.core.geodesy import compute_bearing_deg, compute_distance_km, unwrap_lon, wrap_lon
from engine.core.origin import Origin
from engine.core.quantiles import QUANTILES, compute_exceedance_probability
from engine.core.units import (
    HOUR,
    KNOT_MS,
    MODEL_WIND_PERIOD,
    RAPID_INTENSIFICATION_H,
    RAPID_INTENSIFICATION_MS,
    WIND_THRESHOLDS_KT,
    compute_averaging_factor,
)
from engine.exceptions import EyewallError

STAGES = ("raw", "refined", "final")
STUDENT_T_DEGREES = 6  # track errors follow a Student's t with this many degrees of freedom
TROPICAL_STATUSES = ("TD", "TS", "HU", "TY", "ST", "TC", "SD", "SS")


def _make_empty_array() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Spread:
    """The uncertainty of each fix of a forecast track.

    Attributes:
        wind_ms: The wind quantiles, with shape (fix, quantile), at the levels `QUANTILES`.
        pressure_hpa: The central pressure quantiles, with shape (fix, quantile).
        along_km: The scale of the along-track error at each fix.
        cross_km: The scale of the cross-track error at each fix.
        cone_km: The radius that contains two thirds of outcomes at each fix.
        rapid: The probability of a 30 kt increase in the 24 h that end at each fix.

    Raises:
        EyewallError: If the quantiles have the wrong shape or are not in ascending order.
    """

    wind_ms: np.ndarray
    pressure_hpa: np.ndarray
    along_km: np.ndarray
    cross_km: np.ndarray
    cone_km: np.ndarray
    rapid: np.ndarray

    def __post_init__(self) -> None:
        for quantiles in (self.wind_ms, self.pressure_hpa):
            if (
                quantiles.shape != (len(self.cone_km), len(QUANTILES))
                or (quantiles[:, 1:] < quantiles[:, :-1]).any()
            ):
                raise EyewallError(
                    "A spread's quantiles must be ascending, with shape"
                    f" {(len(self.cone_km), len(QUANTILES))}; got shape {quantiles.shape}."
                )

    def __getitem__(self, index: Any) -> Spread:
        return Spread(*(getattr(self, item.name)[index] for item in fields(self)))

    def wind_at(self, quantile: float) -> np.ndarray:
        """Select one quantile of the wind.

        Args:
            quantile: One of 0.02, 0.1, 0.25, 0.5, 0.75, 0.9 and 0.98.

        Returns:
            The wind at each fix, in m/s.

        Raises:
            ValueError: If `quantile` is not one of those levels.
        """
        return self.wind_ms[:, QUANTILES.index(quantile)]

    def pressure_at(self, quantile: float) -> np.ndarray:
        """Select one quantile of the central pressure.

        Args:
            quantile: One of 0.02, 0.1, 0.25, 0.5, 0.75, 0.9 and 0.98.

        Returns:
            The pressure at each fix, in hPa.

        Raises:
            ValueError: If `quantile` is not one of those levels.
        """
        return self.pressure_hpa[:, QUANTILES.index(quantile)]


@dataclass(frozen=True, eq=False)
class Track:
    """A sequence of fixes in time order, observed or forecast.

    Each array has one row for each fix, and missing values are NaN. A slice, mask or index array
    selects a `Track` of those fixes.

    Attributes:
        time: The valid times, in naive UTC.
        lat: The latitudes, in degrees north.
        lon: The longitudes, in degrees east from -180 to 180.
        wind_ms: The maximum sustained wind.
        pressure_hpa: The central pressure.
        status: The classification of an observed fix (TS, HU, EX), or the tracker's status for a
            forecast fix.
        radii_km: The wind radii, with shape (fix, threshold, quadrant), for 34, 50 and 64 kt in the
            NE, SE, SW and NW quadrants.
        wind_period_min: The wind's averaging period: 0 for a model's 10 m wind, or None if unknown.
        storm: The storm's id.
        model: The model's name.
        cycle: The forecast's initial time, or None for an observed track.
        member: The ensemble member's number, or None.
        weight: A member's weight, relative to the other members of its ensemble.
        stage: "raw", "refined" or "final", or empty for an aid as its centre published it.
        end: The reason why the tracker ended the track.
        spread: The uncertainty, if the track has been calibrated.
        origin: The origin of the `Forecast` that contains the track, if any.

    Raises:
        EyewallError: If there is no fix, the arrays' lengths differ, the times do not increase, or
            a value is out of range.
    """

    time: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    wind_ms: np.ndarray = field(default_factory=_make_empty_array)
    pressure_hpa: np.ndarray = field(default_factory=_make_empty_array)
    status: np.ndarray = field(default_factory=_make_empty_array)
    radii_km: np.ndarray = field(default_factory=_make_empty_array)
    wind_period_min: int | None = 1
    storm: str = ""
    model: str = ""
    cycle: pd.Timestamp | None = None
    member: int | None = None
    weight: float = 1.0
    stage: str = ""
    end: str = ""
    spread: Spread | None = None
    origin: Origin | None = None

    def __post_init__(self) -> None:
        time = np.asarray(self.time, dtype="datetime64[s]")
        count = time.size
        if count == 0 or time.ndim != 1:
            raise EyewallError(
                f"A track needs at least one fix, in a 1-D time array; got shape {time.shape}."
            )
        object.__setattr__(self, "time", time)
        for name, shape in _NUMERIC_SHAPES.items():
            values = np.asarray(getattr(self, name), dtype=float)
            values = values if values.size else np.full((count, *shape), np.nan)
            if values.shape != (count, *shape):
                raise EyewallError(
                    f"A track of {count} fixes cannot have {name} of shape {values.shape}."
                )
            object.__setattr__(self, name, values)
        status = np.asarray(self.status, dtype=str) if len(self.status) else np.full(count, "")
        object.__setattr__(self, "status", status)
        if len(status) != count or (self.spread is not None and len(self.spread.cone_km) != count):
            raise EyewallError(
                f"A track of {count} fixes needs a status, and any spread, of length {count}."
            )
        validate_fixes(self, time[1:] > time[:-1])
        object.__setattr__(self, "lon", normalize_lon(self.lon))

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, index: slice | np.ndarray) -> Track:
        rows = {name: getattr(self, name)[index] for name in ("time", "status", *_NUMERIC_SHAPES)}
        preserves_order = isinstance(index, slice) and (index.step or 1) > 0 and len(rows["time"])
        replace_fields = self.replace_unchecked if preserves_order else partial(replace, self)
        return replace_fields(**rows, spread=self.spread and self.spread[index])

    @property
    def start(self) -> pd.Timestamp:
        """The time of the first fix."""
        return pd.Timestamp(self.time[0])

    @property
    def stop(self) -> pd.Timestamp:
        """The time of the last fix."""
        return pd.Timestamp(self.time[-1])

    @property
    def base_time(self) -> pd.Timestamp:
        """The time from which leads count: `cycle`, or the first fix of an observed track."""
        return self.start if self.cycle is None else self.cycle

    @property
    def lead_h(self) -> np.ndarray:
        """The hours from `base_time` to each fix."""
        return (self.time - self.base_time.asm8) / HOUR

    @property
    def label(self) -> str:
        """The model and any stage, such as "OFCL" or "IFS final"."""
        return f"{self.model} {self.stage}".strip()

    @property
    def required_spread(self) -> Spread:
        """`spread`, for callers that need one. Raises `EyewallError` if it is None."""
        if self.spread is None:
            raise EyewallError(
                "The track has no spread; pass a forecast that has been through the calibrator."
            )
        return self.spread

    def with_labels(self, **labels: Any) -> Track:
        """Replace metadata, sharing the arrays.

        Args:
            **labels: New values of fields other than the arrays, such as `model` or `member`.

        Returns:
            The relabelled track, or this one if no label changes.
        """
        return self if labels.items() <= vars(self).items() else self.replace_unchecked(**labels)

    def replace_unchecked(self, **changes: Any) -> Track:
        """Replace fields without validation, 20 times faster than `dataclasses.replace`.

        Args:
            **changes: New field values, which the caller guarantees to be valid.

        Returns:
            A new track.
        """
        track = object.__new__(Track)
        vars(track).update(vars(self), **changes)
        return track

    @property
    def signature(self) -> tuple[bytes, ...]:
        """The bytes of every array and the averaging period, for hashing and comparison."""
        return tuple(getattr(self, name).tobytes() for name in ("time", *_NUMERIC_SHAPES)) + (
            " ".join([*self.status, str(self.wind_period_min)]).encode(),
        )

    @property
    def heading_deg(self) -> np.ndarray:
        """The direction of motion on arrival at each fix, clockwise from north.

        The first fix takes the second's value. A track of one fix gives NaN.
        """
        if len(self) == 1:
            return np.full(1, np.nan)
        arrival_deg = (
            compute_bearing_deg(self.lat[1:], self.lon[1:], self.lat[:-1], self.lon[:-1]) + 180
        ) % 360
        return np.r_[arrival_deg[0], arrival_deg]

    @property
    def speed_ms(self) -> np.ndarray:
        """The translation speed on arrival at each fix, with the first as in `heading_deg`."""
        if len(self) == 1:
            return np.full(1, np.nan)
        speed = (
            compute_distance_km(self.lat[1:], self.lon[1:], self.lat[:-1], self.lon[:-1])
            / np.diff(self.lead_h)
            / 3.6
        )
        return np.r_[speed[0], speed]

    def to_one_minute_wind(self) -> Track:
        """Convert the wind to a 1-minute average.

        Returns:
            The converted track. A model's 10 m wind, or one of unknown period, is unchanged.
        """
        if self.wind_period_min in (1, None, MODEL_WIND_PERIOD):
            return self
        return replace(
            self,
            wind_ms=self.wind_ms / compute_averaging_factor(self.wind_period_min),
            wind_period_min=1,
        )

    def truncate_at(self, time: pd.Timestamp) -> Track | None:
        """Drop the fixes after a time.

        Args:
            time: The last time to include, in naive UTC.

        Returns:
            The truncated track, or None if it starts after `time`.
        """
        count = int(np.searchsorted(self.time, time.to_datetime64(), side="right"))
        return self if count == len(self) else self[:count] if count else None

    def interpolate_to(self, times: Any, max_gap_h: float = np.inf) -> Track | None:
        """Interpolate linearly in time. Wind and pressure are interpolated across NaN.

        Args:
            times: One time, or an increasing sequence. Those outside the track are dropped.
            max_gap_h: Times in a longer gap between fixes are also dropped.

        Returns:
            The track at the remaining times, or None if there are none.
        """
        times = np.atleast_1d(np.asarray(times, dtype="datetime64[s]"))
        times = times[(times >= self.time[0]) & (times <= self.time[-1])]
        before = np.searchsorted(self.time, times, side="right") - 1
        after = np.searchsorted(self.time, times)
        within_max_gap = (self.time[after] - self.time[before]) / HOUR <= max_gap_h
        times, before, after = times[within_max_gap], before[within_max_gap], after[within_max_gap]
        if not len(times):
            return None
        fraction = ((times - self.time[before]) / HOUR) / np.maximum(
            (self.time[after] - self.time[before]) / HOUR, 1e-9
        )

        def interpolate_values(values: np.ndarray) -> np.ndarray:
            weight = fraction.reshape(-1, *[1] * (values.ndim - 1))
            return values[before] * (1 - weight) + values[after] * weight

        def interpolate_over_nan(values: np.ndarray) -> np.ndarray:
            is_finite = np.isfinite(values)
            if is_finite.all() or not is_finite.any():
                return interpolate_values(values)
            return np.interp(
                interpolate_values(self.lead_h),
                self.lead_h[is_finite],
                values[is_finite],
                left=np.nan,
                right=np.nan,
            )

        spread = self.spread and Spread(
            *(interpolate_values(getattr(self.spread, item.name)) for item in fields(Spread))
        )
        return replace(
            self,
            time=times,
            lat=interpolate_values(self.lat),
            lon=interpolate_values(unwrap_lon(self.lon)),
            wind_ms=interpolate_over_nan(self.wind_ms),
            pressure_hpa=interpolate_over_nan(self.pressure_hpa),
            status=self.status[before],
            radii_km=interpolate_values(self.radii_km),
            spread=spread,
        )

    def resample_every(self, hours: float) -> Track:
        """Interpolate to a regular interval.

        Args:
            hours: The interval, counted from the first fix.

        Returns:
            The resampled track, which also includes the last fix.
        """
        steps = np.arange(self.time[0], self.time[-1], np.timedelta64(round(hours * 3600), "s"))
        return self.interpolate_to(np.append(steps, self.time[-1])) or self

    def fill_missing_from(self, other: Track) -> Track:
        """Fill missing winds, pressures and radii from another track.

        Args:
            other: A track with the same number of fixes.

        Returns:
            This track, with each NaN replaced by the value in `other`.
        """
        names = ("wind_ms", "pressure_hpa", "radii_km")
        pairs = {name: (getattr(self, name), getattr(other, name)) for name in names}
        arrays: dict[str, Any] = {
            name: np.where(np.isnan(values), fallback, values)
            for name, (values, fallback) in pairs.items()
        }
        return replace(self, **arrays)

    def concatenate_with(self, later: Track) -> Track:
        """Append another track, replacing any fixes that it overlaps.

        Args:
            later: The track to append.

        Returns:
            The fixes before the start of `later`, then those of `later`. The result has the labels
            of `later` and no spread.
        """
        is_earlier = self.time < later.time[0]
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(self, name)[is_earlier], getattr(later, name)])
            for name in ("time", "status", *_NUMERIC_SHAPES)
        }
        return replace(later, **arrays, spread=None)


def validate_fixes(fixes: Any, is_increasing: np.ndarray) -> None:
    """Raise `EyewallError` if a `Track` or `TrackBatch` has invalid times or values.

    `is_increasing` says whether each fix is later than the previous fix of the same track.
    """
    if np.isnat(fixes.time).any() or not is_increasing.all():
        raise EyewallError("A track's times must rise from each fix to the next.")
    if not (abs(fixes.lat).max() <= 90 and abs(fixes.lon).max() < np.inf):
        raise EyewallError("Every fix needs a longitude, and a latitude between 90 S and 90 N.")
    if np.fmin.reduce(fixes.wind_ms) < 0 or np.fmax.reduce(fixes.pressure_hpa) > 1100:
        raise EyewallError("A track's winds cannot be negative, and its pressures must be in hPa.")


def normalize_lon(lon: np.ndarray) -> np.ndarray:
    """Wrap `lon` to [-180, 180), leaving values that are already in range bit-identical."""
    return np.where(abs(lon) < 180, lon, wrap_lon(lon)) if abs(lon).max() >= 180 else lon


def mask_radii_by_intensity(radii_km: np.ndarray, wind_ms: np.ndarray) -> np.ndarray:
    """Zero the known `radii_km` (fix, threshold, quadrant) of thresholds above `wind_ms`."""
    below_threshold = np.round(wind_ms / KNOT_MS)[:, None] < np.array(WIND_THRESHOLDS_KT)
    return np.where(below_threshold[..., None] & np.isfinite(radii_km), 0.0, radii_km)


_NUMERIC_SHAPES: dict[str, tuple[int, ...]] = {
    "lat": (),
    "lon": (),
    "wind_ms": (),
    "pressure_hpa": (),
    "radii_km": (3, 4),
}


def compute_rapid_probabilities(
    later_probabilities: np.ndarray,
    lead_h: np.ndarray,
    quantiles_ms: np.ndarray,
    start_ms: float | np.ndarray,
) -> np.ndarray:
    """Return `Spread.rapid` at `lead_h`: NaN before 24 h, and `later_probabilities` after.

    The value at 24 h is derived from `quantiles_ms` and `start_ms`, so that it is consistent with
    the wind quantiles.
    """
    probabilities = np.where(lead_h >= RAPID_INTENSIFICATION_H, later_probabilities, np.nan)
    is_first_day = lead_h == RAPID_INTENSIFICATION_H
    threshold_ms = np.broadcast_to(start_ms + RAPID_INTENSIFICATION_MS, lead_h.shape)
    probabilities[is_first_day] = compute_exceedance_probability(
        quantiles_ms[is_first_day], threshold_ms[is_first_day]
    )
    return probabilities
