"""Errors of forecast fixes against the best track."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from engine.core.geodesy import compute_distance_km, compute_offset_km, project_along_cross_km
from engine.core.quantiles import compute_exceedance_probability
from engine.core.storm import Storm
from engine.core.track import TROPICAL_STATUSES, Track
from engine.core.track_batch import TrackBatch
from engine.core.units import (
    HOUR,
    KNOT_MS,
    RAPID_INTENSIFICATION_H,
    RAPID_INTENSIFICATION_MS,
    WIND_THRESHOLDS_KT,
)

INTENSITY_CLASSES_KT = {
    "depression": 0,
    "storm": 34,
    "hurricane": 64,
    "major": 96,
}  # lower bounds, applied at the cycle
_LABEL_COLUMNS = ("storm", "name", "basin", "model", "cycle", "simulated", "has_status")
_FORECAST_COLUMNS = ("lead_h", "lat", "lon", "wind_ms", "pressure_hpa")
_SPREAD_COLUMNS = ("cone_km", "low_ms", "high_ms", "rapid_chance", "hurricane_chance")
RADII_ERROR_COLUMNS = tuple(f"r{kt}_km" for kt in WIND_THRESHOLDS_KT)
HURRICANE_MS = 63.5 * KNOT_MS
_TRUTH_COLUMNS = (
    "true_lat",
    "true_lon",
    "true_wind_ms",
    "true_pressure_hpa",
    "heading",
    "first_wind_ms",
)
_NUMERIC_COLUMNS = (*_FORECAST_COLUMNS, *_SPREAD_COLUMNS, *_TRUTH_COLUMNS, *RADII_ERROR_COLUMNS)
_SYNOPTIC_INTERVAL_S = 6 * 3600
# Exceeds any time span, so that storm index * stride + time is a unique, sorted key.
_STORM_KEY_STRIDE_S = 10**11


def compute_case_errors(
    pairs: Iterable[tuple[Track, Storm]], any_status: bool = False
) -> pd.DataFrame:
    """Return a row for each forecast fix that verifies.

    Errors are forecast minus truth, in 1-minute winds. A fix verifies if the best track has a fix
    at both the cycle and the valid time, and is tropical or subtropical at both (or has any status,
    with `any_status`). Fixes with no status verify, with `has_status` false.
    """
    pair_list = list(pairs)
    if not pair_list:
        return _assign_error_columns(
            pd.DataFrame(columns=list(_LABEL_COLUMNS)), dict.fromkeys(_NUMERIC_COLUMNS, np.empty(0))
        )
    storms = {
        storm: row_index
        for row_index, storm in enumerate(dict.fromkeys(storm for _, storm in pair_list))
    }
    tracks = [track.to_one_minute_wind() for track, _ in pair_list]
    best_tracks = [storm.track.to_one_minute_wind() for storm in storms]
    rows = TrackBatch.from_tracks(tracks)
    truth = TrackBatch.from_tracks(best_tracks)
    storm_index = np.array([storms[storm] for _, storm in pair_list])
    cycles = np.array([track.base_time.asm8 for track in tracks])
    is_eligible = np.isin(truth.status, [*TROPICAL_STATUSES, ""]) | any_status
    initial_index = _find_fix_indices(truth, is_eligible, storm_index, cycles)[rows.track_index]
    row_index = _find_fix_indices(truth, is_eligible, storm_index[rows.track_index], rows.time)
    verifies = (initial_index >= 0) & (row_index >= 0)
    initial_index = initial_index[verifies]
    row_index = row_index[verifies]
    owner = rows.track_index[verifies]
    spread_columns = np.full((len(_SPREAD_COLUMNS), len(verifies)), np.nan)
    for track, start in zip(tracks, rows.first_row.tolist()):
        if track.spread:
            spread_columns[:, start : start + len(track)] = _get_spread_columns(track)
    columns = [
        (rows.time[verifies] - cycles[owner]) / HOUR,
        *(getattr(rows, name)[verifies] for name in _FORECAST_COLUMNS[1:]),
        *spread_columns[:, verifies],
        *(getattr(truth, name)[row_index] for name in _FORECAST_COLUMNS[1:]),
        np.concatenate(list(map(_compute_synoptic_heading, best_tracks)))[row_index],
        truth.wind_ms[initial_index],
        *_compute_radii_errors_km(rows.radii_km[verifies], truth.radii_km[row_index]),
    ]
    storm_table = pd.DataFrame(
        [(storm.id, storm.name, storm.basin) for storm in storms], columns=list(_LABEL_COLUMNS[:3])
    )
    labels = (
        storm_table.iloc[storm_index[owner]]
        .reset_index(drop=True)
        .assign(
            model=pd.array([track.label for track in tracks], "str")[owner],
            cycle=cycles[owner].astype("datetime64[s]"),
            simulated=np.array(
                [bool(track.origin and track.origin.kind == "simulated") for track in tracks]
            )[owner],
            has_status=truth.status[initial_index] != "",
        )
    )
    return _assign_error_columns(labels, dict(zip(_NUMERIC_COLUMNS, columns)))


def _find_fix_indices(
    truth: TrackBatch, is_eligible: np.ndarray, storm_index: np.ndarray, time: np.ndarray
) -> np.ndarray:
    """Return the row of `truth` for each (`storm_index`, `time`), or -1 if none is eligible."""
    fix_keys, query_keys = (
        owners * _STORM_KEY_STRIDE_S + times.astype("datetime64[s]").astype("int64")
        for owners, times in ((truth.track_index, truth.time), (storm_index, time))
    )
    index = np.minimum(np.searchsorted(fix_keys, query_keys), len(fix_keys) - 1)
    return np.where((fix_keys[index] == query_keys) & is_eligible[index], index, -1)


def _get_spread_columns(track: Track) -> list[np.ndarray]:
    """Return the `_SPREAD_COLUMNS`. Rapid intensification is scored for the first day only."""
    spread = track.required_spread
    rapid = np.where(track.lead_h == RAPID_INTENSIFICATION_H, spread.rapid, np.nan)
    hurricane = compute_exceedance_probability(spread.wind_ms, HURRICANE_MS)
    return [spread.cone_km, spread.wind_at(0.1), spread.wind_at(0.9), rapid, hurricane]


def _compute_radii_errors_km(radii_km: np.ndarray, true_km: np.ndarray) -> np.ndarray:
    """Return the MAE over quadrants as (threshold, fix); NaN if neither has that wind."""
    has_wind = (radii_km + true_km > 0).any(axis=2)
    return np.where(has_wind, abs(radii_km - true_km).mean(axis=2), np.nan).T


def get_verifying_values(storm: Storm, cycle: pd.Timestamp, leads_h: np.ndarray) -> np.ndarray:
    """Return the best track's latitude, longitude and wind at `leads_h`, as (3, lead).

    Values are NaN where a forecast from `cycle` would not verify.
    """
    truth = storm.track.to_one_minute_wind()
    times = cycle.to_datetime64() + np.r_[0, leads_h] * HOUR
    index = np.minimum(np.searchsorted(truth.time, times), len(truth) - 1)
    verifies = (truth.time[index] == times) & np.isin(truth.status[index], [*TROPICAL_STATUSES, ""])
    return np.where(
        verifies & verifies[0], [truth.lat[index], truth.lon[index], truth.wind_ms[index]], np.nan
    )[:, 1:]


def _compute_synoptic_heading(truth: Track) -> np.ndarray:
    """Return the heading at each fix, measured between synoptic fixes where possible.

    A landfall fix only minutes earlier would give a heading dominated by rounding error.
    """
    synoptic = truth.time.astype("int64") % _SYNOPTIC_INTERVAL_S == 0
    heading = truth.heading_deg
    if synoptic.sum() > 1:
        heading[synoptic] = truth[synoptic].heading_deg
    return heading


def _assign_error_columns(rows: pd.DataFrame, columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """Return `rows` with the errors computed from `columns`, keyed by `_NUMERIC_COLUMNS`."""
    endpoints = columns["true_lat"], columns["true_lon"], columns["lat"], columns["lon"]
    track_km = compute_distance_km(*endpoints)
    wind = columns["true_wind_ms"]
    gain_ms = wind - columns["first_wind_ms"]
    along, cross = project_along_cross_km(*compute_offset_km(*endpoints), columns["heading"])
    class_index = (
        np.searchsorted(
            list(INTENSITY_CLASSES_KT.values()),
            np.round(columns["first_wind_ms"] / KNOT_MS),
            side="right",
        )
        - 1
    )
    return rows.assign(
        strength=np.where(
            np.isnan(columns["first_wind_ms"]),
            "unknown",
            np.array(list(INTENSITY_CLASSES_KT))[class_index],
        ),
        lead_h=columns["lead_h"],
        track_km=track_km,
        along_km=along,
        cross_km=cross,
        wind_ms=columns["wind_ms"] - wind,
        pressure_hpa=columns["pressure_hpa"] - columns["true_pressure_hpa"],
        cone_km=columns["cone_km"],
        in_cone=np.where(np.isnan(columns["cone_km"]), np.nan, track_km <= columns["cone_km"]),
        in_band=np.where(
            np.isnan(columns["low_ms"] + wind),
            np.nan,
            (columns["low_ms"] <= wind) & (wind <= columns["high_ms"]),
        ),
        **{name: columns[name] for name in RADII_ERROR_COLUMNS},
        rapid_chance=columns["rapid_chance"],
        was_rapid=np.where(
            np.isnan(gain_ms + columns["rapid_chance"]), np.nan, gain_ms >= RAPID_INTENSIFICATION_MS
        ),
        hurricane_chance=columns["hurricane_chance"],
        was_hurricane=np.where(
            np.isnan(wind + columns["hurricane_chance"]), np.nan, wind >= HURRICANE_MS
        ),
    )
