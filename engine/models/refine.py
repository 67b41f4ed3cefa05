"""Stages 2 and 3: conversion of raw tracks to refined tracks (paper, section 3.4)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from engine.core.fields import Fields, PlaneKey
from engine.core.track import Track
from engine.core.units import MAX_CENTRAL_PRESSURE_HPA
from engine.models.centre import CentreOutput
from engine.models.diagnostics import NetworkDiagnostics
from engine.models.inputs import Batch, to_batch
from engine.models.intensity import IntensityOutput
from engine.models.patches import (
    Frames,
    compute_patch_axes,
    concatenate_frames,
    extract_frames,
    smooth_centres,
    to_lat_lon,
)
from engine.models.weights import Models
from engine.tracking.crops import CropReader

FRAME_BATCH_SIZE = 128
MAX_WIND_MS = 95.0


class NetworkOutputs(NamedTuple):
    """The outputs of both networks for a batch of frames."""

    centres: CentreOutput
    regions: IntensityOutput

    def to_estimates(self) -> np.ndarray:
        """Return (frame, 4): the centre's row and column, and its region's wind and pressure."""
        centre = self.centres.centre
        return (
            torch.column_stack([centre, *self.regions.get_values_at(centre)])
            .cpu()
            .numpy()
            .astype(float)
        )


@torch.inference_mode()
def run_networks(frames: Frames, models: Models) -> NetworkOutputs:
    """Run both networks on `frames`, each with the variables that it was trained on."""
    batch = to_batch(frames, models.device)

    def select_variables(variables: Sequence[str]) -> Batch:
        if tuple(variables) == models.variables:
            return batch
        indices = [models.variables.index(name) for name in variables]
        return batch | {name: batch[name][:, indices] for name in ("now", "before")}

    centre, intensity = models.centre, models.intensity
    return NetworkOutputs(
        centre(select_variables(centre.config.variables)),
        intensity(select_variables(intensity.config.variables)),
    )


def refine_tracks(fields: Fields, raw_tracks: Sequence[Track], models: Models) -> list[Track]:
    """Return the refined track of each of `raw_tracks`, batching frames across tracks."""
    prefetch_keys = (
        PlaneKey(name, pd.Timestamp(time), fields.members[0] if raw.member is None else raw.member)
        for raw in raw_tracks
        for time in raw.time
        for name in models.variables
    )
    results, pending_frames = [], []
    with CropReader(fields, prefetch_keys) as cropper:
        for count, raw in enumerate(raw_tracks, 1):
            pending_frames.append(extract_frames(cropper, raw, models.variables))
            if (
                count == len(raw_tracks)
                or sum(len(frames["lat"]) for frames in pending_frames) >= FRAME_BATCH_SIZE
            ):
                results.append(
                    run_networks(concatenate_frames(pending_frames), models).to_estimates()
                )
                pending_frames = []
    rows = (
        np.split(np.concatenate(results), np.cumsum([len(raw) for raw in raw_tracks])[:-1])
        if raw_tracks
        else []
    )
    return [
        _build_refined_track(raw, estimates, models) for raw, estimates in zip(raw_tracks, rows)
    ]


def _build_refined_track(raw: Track, estimates: np.ndarray, models: Models) -> Track:
    has_low = raw.status != "extrapolated"
    lat, lon = np.where(has_low, to_lat_lon(estimates[:, :2], raw.lat, raw.lon), [raw.lat, raw.lon])
    lat, lon = smooth_centres(
        np.clip(lat, -90, 90), lon, raw.lead_h, float(models.centre.steadying)
    )
    wind_ms, pressure_hpa = np.where(
        has_low, np.minimum(estimates[:, 2:].T, [[MAX_WIND_MS], [MAX_CENTRAL_PRESSURE_HPA]]), np.nan
    )
    return replace(
        raw,
        lat=lat,
        lon=lon,
        wind_ms=wind_ms,
        pressure_hpa=pressure_hpa,
        wind_period_min=1,
        stage="refined",
    )


def compute_diagnostics(fields: Fields, raw: Track, models: Models) -> list[NetworkDiagnostics]:
    """Return the networks' inputs and outputs at each fix of `raw`."""
    with CropReader(fields) as cropper:
        frames = extract_frames(cropper, raw, models.variables)
    centres, regions = outputs = run_networks(frames, models)
    refined = _build_refined_track(raw, estimates := outputs.to_estimates(), models)
    lat, lon = to_lat_lon(estimates[:, :2], raw.lat, raw.lon)
    centred = replace(refined, lat=np.clip(lat, -90, 90), lon=lon)
    maps = (
        centres.prior,
        centres.log_density.exp(),
        centres.entropy,
        *regions,
        regions.locate_region(centres.centre),
    )
    return [
        NetworkDiagnostics(
            raw[index : index + 1],
            centred[index : index + 1],
            refined[index : index + 1],
            *compute_patch_axes(raw.lat[index], raw.lon[index]),
            frames["now"][index, 0] / 100,
            *values,
        )
        for index, values in enumerate(zip(*(part.cpu().numpy() for part in maps)))
    ]
