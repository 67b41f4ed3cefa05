"""Climatology and persistence (CLIPER): the skill baseline, and an aid that needs no fields.

For each basin and lead, a ridge regression on position, day of year, motion and intensity predicts
the displacement and the wind change over water. Over land, the wind decays according to Kaplan and
DeMaria (1995).
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from engine.climatology.winds import apply_inland_decay
from engine.core.geodesy import compute_destination, compute_offset_km, wrap_lon
from engine.core.storm import Storm
from engine.core.track import TROPICAL_STATUSES, Track
from engine.core.track_batch import TrackBatch, resample_batch
from engine.core.units import HOUR
from engine.geography.land import is_land
from engine.model_registry import CLIPER
from engine.utils.paths import WEIGHTS
from engine.utils.weights_file import read_weights, write_weights

WEIGHTS_FILENAME = "cliper.safetensors"
LAST_FITTED_SEASON = 2021
LEADS_H = np.arange(0, 121, 6)
RIDGE_PENALTY = 30.0
_REGRESSION_BASIN = {
    "NA": "NA",
    "EP": "EP",
    "WP": "WP",
    "NI": "NI",
    "SI": "SI",
    "SP": "SP",
    "SA": "SP",
}
_REFERENCE_LON = {"NA": -60, "EP": -120, "WP": 135, "NI": 78, "SI": 85, "SP": 170}
_DEFAULT_WIND_MS, _MIN_WIND_MS = 25.0, 7.0
_HISTORY_H = np.arange(-24, 1, 6)


def _compute_predictors(batch: TrackBatch, basin: str) -> np.ndarray:
    """Return (fix, predictor) for 6-hourly tracks. No row depends on a later fix."""
    rows, first_rows = np.arange(len(batch.time)), batch.first_row[batch.track_index]
    wind = np.nan_to_num(batch.wind_ms, nan=_DEFAULT_WIND_MS)
    sign = np.where(batch.lat < 0, -1, 1)
    motion = []
    for lag in (1, 2, 4):
        lagged_rows = np.maximum(rows - lag, first_rows)
        east, north = compute_offset_km(
            batch.lat, batch.lon, batch.lat[lagged_rows], batch.lon[lagged_rows]
        )
        motion += [
            -component / np.maximum(rows - lagged_rows, 1) / 100
            for component in (east, north * sign)
        ]
    season = (
        2 * np.pi * (batch.time - batch.time.astype("datetime64[Y]")) / np.timedelta64(365, "D")
    )
    lon_anomaly = (
        wrap_lon(batch.lon - _REFERENCE_LON[_REGRESSION_BASIN[basin]]) / 20 * (basin != "SA")
    )
    trend = (wind - wind[np.maximum(rows - 2, first_rows)]) / 4
    primary = [
        (abs(batch.lat) - 19) / 7,
        lon_anomaly,
        np.sin(season),
        np.cos(season),
        (wind - 30) / 14,
        trend,
        *motion[2:4],
    ]
    linear = np.clip(np.column_stack([*primary, *motion[:2], *motion[4:]]), -4, 4)
    first, second = np.triu_indices(len(primary))
    return np.column_stack([np.ones(len(rows)), linear, linear[:, first] * linear[:, second] / 2])


def fit_cliper(storms: Sequence[Storm], path: Path, training: str) -> None:
    """Fit each basin's regressions and write them to `path`, with the description `training`."""
    samples: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {
        basin: [] for basin in _REFERENCE_LON
    }
    for storm in storms:
        if storm.basin in samples and len(storm.track) > 2:
            track = storm.track.resample_every(6)
            samples[storm.basin].append(
                (
                    _compute_predictors(TrackBatch.from_tracks([track]), storm.basin),
                    _compute_targets(track),
                )
            )
    arrays = {}
    for basin, pairs in samples.items():
        predictors, targets = (np.concatenate(column) for column in zip(*pairs))
        weights = np.zeros((predictors.shape[1], *targets.shape[1:]), dtype=np.float32)
        for lead, target in np.ndindex(*targets.shape[1:]):
            is_finite = np.isfinite(targets[:, lead, target])
            x, y = predictors[is_finite], targets[is_finite, lead, target]
            weights[:, lead, target] = np.linalg.solve(
                x.T @ x + RIDGE_PENALTY * np.eye(x.shape[1]), x.T @ y
            )
        arrays[basin] = weights
    write_weights(path, arrays, {"kind": "cliper", "training": training})


def _compute_targets(track: Track) -> np.ndarray:
    """Return (fix, lead, 3): the eastward and poleward displacements and the wind change.

    The wind change is NaN once the storm has been over land.
    """
    future_rows = np.arange(len(track))[:, None] + np.arange(len(LEADS_H))
    tropical = np.isin(track.status, TROPICAL_STATUSES)
    is_valid = (future_rows < len(track)) & tropical[:, None]
    future_rows = np.minimum(future_rows, len(track) - 1)
    east, north = compute_offset_km(
        track.lat[:, None], track.lon[:, None], track.lat[future_rows], track.lon[future_rows]
    )
    at_sea = ~np.maximum.accumulate(is_land(track.lat, track.lon)[future_rows], axis=1)
    change = np.where(at_sea, track.wind_ms[future_rows] - track.wind_ms[:, None], np.nan)
    return np.where(
        (is_valid & tropical[future_rows])[..., None],
        np.dstack([east, north * np.sign(track.lat)[:, None], change]),
        np.nan,
    )


@cache
def _load_coefficients() -> dict[str, np.ndarray]:
    return read_weights(WEIGHTS / WEIGHTS_FILENAME, "cliper").arrays


def forecast_cliper(storm: Storm, cycle: pd.Timestamp) -> Track:
    """Return the CLIPER forecast for `storm`, from its fixes up to `cycle`."""
    return forecast_cliper_batch(storm, [cycle])[0]


def forecast_cliper_batch(storm: Storm, cycles: Sequence[pd.Timestamp]) -> list[Track]:
    """Return the CLIPER forecast for `storm` from each of `cycles`."""
    histories, basin = [storm.known_at(cycle) for cycle in cycles], storm.basin
    recent = _resample_last_day([history.track.to_one_minute_wind() for history in histories])
    weights = _load_coefficients()[_REGRESSION_BASIN[basin]]
    east, north, change = np.moveaxis(
        np.tensordot(_compute_predictors(recent, basin)[recent.last_row], weights, 1), -1, 0
    )
    start_lat, start_lon = np.array(
        [history.extrapolate_position(cycle) for history, cycle in zip(histories, cycles)]
    ).T[..., None]
    lat, lon = compute_destination(
        start_lat, start_lon, east, np.where(start_lat < 0, -north, north)
    )
    on_land = is_land(lat, lon).astype(int)
    winds = [recent.wind_ms[recent.last_row]]
    for wind_change, land_hours in zip(np.diff(change).T, 3 * (on_land[:, 1:] + on_land[:, :-1]).T):
        winds.append(
            np.maximum(
                apply_inland_decay(winds[-1], land_hours) + wind_change * (1 - land_hours / 6),
                _MIN_WIND_MS,
            )
        )
    times = np.array([cycle.asm8 for cycle in cycles], "datetime64[s]")[:, None] + LEADS_H * HOUR
    batch = _make_batch(
        np.full(len(cycles), len(LEADS_H)),
        times.ravel(),
        lat.ravel(),
        lon.ravel(),
        np.transpose(winds).ravel(),
    )
    return batch.to_tracks({"storm": storm.id, "model": CLIPER, "cycle": cycle} for cycle in cycles)


def _resample_last_day(tracks: Sequence[Track]) -> TrackBatch:
    """Resample up to the last 24 h of each track, every 6 h back from its last fix."""
    batch = TrackBatch.from_tracks(tracks)
    last_time = batch.time[batch.last_row]
    relative_h = (batch.time - last_time[batch.track_index]) / HOUR
    lat, lon, wind_ms = (
        resample_batch(
            batch.track_index, relative_h, values, _HISTORY_H, len(tracks), extend_ends=False
        )
        for values in (batch.lat, batch.unwrapped_lon, batch.wind_ms)
    )
    in_range, times = np.isfinite(lat), last_time[:, None] + _HISTORY_H * HOUR
    return _make_batch(
        in_range.sum(axis=1), *(values[in_range] for values in (times, lat, lon, wind_ms))
    )


def _make_batch(fix_counts: np.ndarray, *columns: np.ndarray) -> TrackBatch:
    """Build a batch from the `columns` time, lat, lon and wind_ms. Other values are missing."""
    time, lat, lon, wind_ms = columns
    radii_km = np.full((len(time), 3, 4), np.nan)
    return TrackBatch(
        fix_counts, time, lat, lon, wind_ms, lat * np.nan, np.full(len(time), ""), radii_km
    )
