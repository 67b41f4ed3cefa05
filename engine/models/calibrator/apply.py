"""Calibrator inference: conversion of forecast tracks to final tracks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from engine.core.quantiles import MEDIAN_INDEX, QUANTILES
from engine.core.track import Spread, Track, compute_rapid_probabilities, mask_radii_by_intensity
from engine.core.track_batch import TrackBatch
from engine.core.units import MAX_CENTRAL_PRESSURE_HPA
from engine.models.calibrator.inputs import (
    STEP_H,
    TRAINED_STEPS,
    CalibrationTarget,
    CalibratorInputs,
    build_calibrator_inputs,
    build_track_batch,
)
from engine.models.calibrator.network import Calibrator
from engine.models.inputs import to_batch

TRACK_BATCH_SIZE = 256


@torch.inference_mode()
def calibrate_tracks(
    targets: Sequence[CalibrationTarget], model: Calibrator, device: torch.device
) -> list[Track]:
    """Return the final track of each target.

    An ensemble member is corrected as an independent run, and gets no spread.
    """
    length_order = np.argsort(
        [track.time[-1] - track.base_time.asm8 for track, _ in targets], kind="stable"
    )
    final_tracks: dict[int, Track] = {}
    for offset in range(0, len(targets), TRACK_BATCH_SIZE):
        indices = length_order[offset : offset + TRACK_BATCH_SIZE].tolist()
        chunk = [targets[index] for index in indices]
        steps = max(TRAINED_STEPS, int(chunk[-1][0].lead_h[-1] // STEP_H) + 2)
        inputs = build_calibrator_inputs(chunk, model.config.keeps, steps)
        output = model(to_batch(inputs, device)).average_networks()
        other_columns = torch.stack(
            [*output.scales_km, output.cone_km, output.rapid_logit.sigmoid()], -1
        )
        values = (
            torch.cat([output.wind_ms, output.pressure_hpa, other_columns], dim=-1).cpu().numpy()
        )
        final_tracks |= zip(indices, _build_final_tracks(chunk, values, inputs))
    return [final_tracks[index] for index in range(len(targets))]


def _build_final_tracks(
    targets: Sequence[CalibrationTarget], values: np.ndarray, inputs: CalibratorInputs
) -> list[Track]:
    """Interpolate the calibrator's output to each track's own leads.

    `values` is (track, 6-hourly lead, column), with the fields of `Spread` as its columns.
    """
    tracks = [track.to_one_minute_wind() for track, _ in targets]
    quantile_count = len(QUANTILES)
    rows, lead_h = build_track_batch(tracks)
    lower_step = (lead_h // STEP_H).astype(int)
    is_passthrough = inputs["kept"][rows.track_index] > 0
    fraction = (lead_h / STEP_H - lower_step)[:, None]
    interpolated = (
        values[rows.track_index, lower_step] * (1 - fraction)
        + values[rows.track_index, lower_step + 1] * fraction
    )
    wind = interpolated[:, :quantile_count]
    pressure = interpolated[:, quantile_count : 2 * quantile_count]
    for band, original in ((wind, rows.wind_ms), (pressure, rows.pressure_hpa)):
        band[is_passthrough] += np.nan_to_num(original - band[:, MEDIAN_INDEX])[
            is_passthrough, None
        ]
    wind = np.sort(wind.clip(min=0))
    pressure = np.sort(pressure.clip(max=MAX_CENTRAL_PRESSURE_HPA))
    wind_ms = np.where(
        is_passthrough & np.isfinite(rows.wind_ms), rows.wind_ms, wind[:, MEDIAN_INDEX]
    )
    rows = _apply_observed_fix(rows, targets, (lead_h == 0) & ~is_passthrough)
    rows = replace(
        rows,
        wind_ms=wind_ms,
        pressure_hpa=pressure[:, MEDIAN_INDEX].copy(),
        radii_km=mask_radii_by_intensity(rows.radii_km, wind_ms),
    )
    along, cross, cone, rapid = interpolated[:, 2 * quantile_count :].T.copy()
    observed_ms = inputs["seen_wind"][:, 0]
    initial_ms = np.where(np.isnan(observed_ms), values[:, 0, MEDIAN_INDEX], observed_ms)
    rapid = compute_rapid_probabilities(rapid, lead_h, wind, initial_ms[rows.track_index])

    def build_metadata(track: Track, offset: int) -> dict:
        original = slice(offset, offset + len(track))
        columns = (column[original] for column in (wind, pressure, along, cross, cone, rapid))
        spread = Spread(*columns) if track.member is None else None
        return vars(track) | {"wind_period_min": 1, "stage": "final", "spread": spread}

    return rows.to_tracks(map(build_metadata, tracks, rows.first_row.tolist()))


def _apply_observed_fix(
    rows: TrackBatch, targets: Sequence[CalibrationTarget], is_adjustable: np.ndarray
) -> TrackBatch:
    """Set the observed position and radii in rows that are `is_adjustable` and have a fix."""
    adjustable_rows = np.flatnonzero(is_adjustable).tolist()
    storms = (targets[index][1].storm for index in rows.track_index[adjustable_rows].tolist())
    observed_rows = [
        (row, storm.track)
        for row, storm in zip(adjustable_rows, storms)
        if storm.fix != "none" and storm.track.time[-1] == rows.time[row]
    ]
    if not observed_rows:
        return rows
    index = [row for row, _ in observed_rows]
    status = rows.status.astype(np.result_type(rows.status, "U8"))
    rows.lat[index], rows.lon[index], observed_km = (
        np.array([getattr(observed_track, name)[-1] for _, observed_track in observed_rows])
        for name in ("lat", "lon", "radii_km")
    )
    rows.radii_km[index] = np.where(np.isnan(observed_km), rows.radii_km[index], observed_km)
    status[index] = "observed"
    return replace(rows, status=status)
