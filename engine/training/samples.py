"""Storm-centred samples: network inputs, labelled with best-track position and intensity."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from engine.core.fields import Fields
from engine.core.geodesy import compute_distance_km
from engine.core.storm import Storm
from engine.core.track import TROPICAL_STATUSES, Track
from engine.models.patches import (
    FRAME_GAP_H,
    PATCH_CELLS,
    Frames,
    compute_patch_axes,
    concatenate_frames,
    extract_frames,
    to_cell_coordinates,
)
from engine.tracking.crops import CropReader
from engine.tracking.tracker import track_storms

# A sample exceeds a patch by this margin on each side, to allow random crop offsets.
MARGIN_CELLS = 4
SAMPLE_CELLS = PATCH_CELLS + 2 * MARGIN_CELLS
MAX_ANALYSIS_ERROR_KM = 150
EDGE_MARGIN_DEG = 1.0
MAX_LABELLED_LEAD_H = 72
MAX_FORECAST_ERROR_KM = 300


def extract_run_samples(
    fields: Fields, storms: Sequence[Storm], variables: Sequence[str]
) -> Frames | None:
    """Return the samples of `storms` in a run or a series of analyses; None if there are none."""
    storms = [
        storm
        for storm in storms
        if storm.track.start <= fields.times[-1] and storm.track.stop >= fields.cycle
    ]
    pairs = (
        _locate_analysis_lows(fields, storms)
        if fields.analysis
        else _track_forecast_lows(fields, storms)
    )
    with CropReader(fields) as cropper:
        parts = [
            part
            for storm, raw in pairs
            if (part := extract_labelled_samples(cropper, storm, raw, variables))
        ]
    return concatenate_frames(parts) if parts else None


def _locate_analysis_lows(fields: Fields, storms: Sequence[Storm]) -> list[tuple[Storm, Track]]:
    """Locate each storm's low at each analysis time independently, starting from the best track.

    A forecast's first fix is located in the same way.
    """
    best_tracks = [
        (storm, truth)
        for storm in storms
        if (truth := storm.track.interpolate_to(fields.times, max_gap_h=6))
    ]
    lows: dict[Storm, Track] = {}
    for time in fields.times:
        active_fixes = [
            (storm, fix) for storm, truth in best_tracks if (fix := truth.interpolate_to(time))
        ]
        active_fixes = [
            (candidate, candidate_fix)
            for candidate, candidate_fix in active_fixes
            if fields.grid.contains_point(
                candidate_fix.lat[0], candidate_fix.lon[0], EDGE_MARGIN_DEG / fields.grid.dlat
            )
        ]
        tracks_by_storm = (
            track_storms(
                fields.with_start_time(time),
                [replace(candidate, track=fix) for candidate, fix in active_fixes],
                0,
            )
            if active_fixes
            else []
        )
        for (storm, _), tracks in zip(active_fixes, tracks_by_storm):
            if tracks:
                low = replace(tracks[0], cycle=None)
                lows[storm] = lows[storm].concatenate_with(low) if storm in lows else low
    return list(lows.items())


def _track_forecast_lows(fields: Fields, storms: Sequence[Storm]) -> list[tuple[Storm, Track]]:
    """Return the raw tracks of the `storms` that have a fix at the run's cycle."""
    active = [
        candidate
        for candidate in storms
        if (observed_track := candidate.track.truncate_at(fields.cycle))
        and observed_track.stop == fields.cycle
    ]
    tracks_by_storm = track_storms(
        fields, [storm.known_at(fields.cycle) for storm in active], MAX_LABELLED_LEAD_H
    )
    return [(storm, raw) for storm, tracks in zip(active, tracks_by_storm) for raw in tracks]


def extract_labelled_samples(
    cropper: CropReader, storm: Storm, raw: Track, variables: Sequence[str]
) -> Frames | None:
    """Return the samples along `raw`, or None. A track with no cycle is a series of analyses.

    In a forecast the true centre is displaced by the model's track error, which a patch does not
    reveal. Forecast samples therefore train only intensity, with a weight that decreases with lead.
    """
    truth = storm.track.to_one_minute_wind().interpolate_to(raw.time, max_gap_h=6)
    if truth is None:
        return None
    index = np.searchsorted(raw.time, truth.time)
    lead_h = np.zeros(len(index)) if raw.cycle is None else raw.lead_h[index]
    error_km = compute_distance_km(raw.lat[index], raw.lon[index], truth.lat, truth.lon)
    is_usable = (
        np.isin(truth.status, [*TROPICAL_STATUSES, ""])
        & np.isfinite(truth.wind_ms)
        & (raw.status[index] != "extrapolated")
    )
    is_usable &= error_km <= np.where(lead_h > 0, MAX_FORECAST_ERROR_KM, MAX_ANALYSIS_ERROR_KM)
    if not is_usable.any():
        return None
    frames = extract_frames(cropper, raw, variables, SAMPLE_CELLS)
    axes = [
        compute_patch_axes(lat, lon, SAMPLE_CELLS)
        for lat, lon in zip(raw.lat[index], raw.lon[index])
    ]
    step_h = np.median(np.diff(raw.lead_h)) if len(raw) > 1 else FRAME_GAP_H
    step_weight = min(step_h / FRAME_GAP_H, 1)  # hourly frames are near-duplicates
    labels = {
        "true_centre": np.array(
            [to_cell_coordinates(*position) for position in zip(truth.lat, truth.lon, axes)],
            dtype=np.float32,
        ),
        "true_wind_ms": truth.wind_ms.astype(np.float32),
        "true_pressure_hpa": truth.pressure_hpa.astype(np.float32),
        "own_wind_ms": raw.wind_ms[index].astype(np.float32),
        "centre_weight": (step_weight * (lead_h == 0)).astype(np.float32),
        "intensity_weight": (step_weight / (1 + (lead_h / 48) ** 2)).astype(np.float32),
        "storm": np.full(len(index), storm.id),
        "basin": np.full(len(index), storm.basin),
        "season": np.full(len(index), storm.season),
        "model": np.full(len(index), raw.model),
        "lead_h": lead_h,
        "track": np.full(
            len(index), f"{storm.id} {raw.model} {raw.base_time:%Y%m%d%H} {raw.member}"
        ),
        "track_h": raw.lead_h[index],
        "raw_place": np.column_stack([raw.lat[index], raw.lon[index]]),
        "true_place": np.column_stack([truth.lat, truth.lon]),
        "on_fix": np.isin(truth.time, storm.track.time) | (len(raw) == 1),
    }
    return {name: values[index][is_usable] for name, values in frames.items()} | {
        label: column[is_usable] for label, column in labels.items()
    }


def select_rows(samples: Frames, rows: np.ndarray) -> Frames:
    """Return `rows` of every array in `samples`."""
    return {name: values[rows] for name, values in samples.items()}


def assign_storm_folds(storm_ids: np.ndarray, fold_count: int, seed: int = 0) -> np.ndarray:
    """Return each row's fold index, which is the same for all rows of a storm."""
    codes, storms = pd.factorize(storm_ids, sort=True)
    return (np.random.default_rng(seed).permutation(len(storms)) % fold_count)[codes]
