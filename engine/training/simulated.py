"""Simulated pre-training samples: best-track fixes rendered with varied model resolutions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from engine.core.fields import Fields, PlaneKey
from engine.core.geodesy import compute_destination
from engine.core.grid import Grid
from engine.core.storm import Storm
from engine.core.track import TROPICAL_STATUSES, Track
from engine.model_registry import SIMULATED
from engine.models import patches
from engine.models.patches import Frames
from engine.simulation import vortex
from engine.simulation.atmosphere import AtmosphereState, BackgroundWaves
from engine.simulation.run import simulate_vortices
from engine.simulation.storm_parameters import (
    ANALYSIS_BLUR_KM,
    ENVIRONMENT_HPA,
    StructureDistribution,
    estimate_position_error_km,
)
from engine.simulation.vortex import Resolution
from engine.tracking.crops import CropReader
from engine.tracking.tracker import track_storms
from engine.training.samples import extract_labelled_samples

GRID_HALF_WIDTH_DEG = 7.2
SECOND_VORTEX_PROBABILITY = 0.04
WIND_SAMPLING_POWER = 1.6  # a fix's sampling weight is its wind to this power
MAX_SHARP_DEPTH_FRACTION = 1.0  # a sharp core has little smoothing to offset, so is never too deep


def iter_simulated_samples(
    storms: Sequence[Storm], count: int, variables: Sequence[str], seed: int
) -> Iterator[Frames]:
    """Yield `count` samples from `storms`, oversampling intense fixes."""
    rng = np.random.default_rng(seed)
    fixes = [
        (storm, index, storm.track.wind_ms[index])
        for storm in storms
        for index in np.flatnonzero(
            np.isin(storm.track.status, TROPICAL_STATUSES) & (storm.track.wind_ms > 10)
        )
        if index >= 2 and np.isfinite(storm.track.pressure_hpa[index])
    ]
    weights = np.array([wind for *_, wind in fixes]) ** WIND_SAMPLING_POWER
    while count > 0:
        for choice in rng.choice(len(fixes), count, p=weights / weights.sum()):
            storm, index, _ = fixes[choice]
            if sample := _simulate_sample(
                replace(storm, track=storm.track[index - 2 : index + 1]), variables, rng
            ):
                count -= 1
                yield sample


def _sample_resolution(
    truth: Track, core: int, rng: np.random.Generator
) -> tuple[Resolution, float]:
    """Draw a resolution for a model of type `core`, and the size of `truth` at its last fix."""
    deepening_hpa = np.nan_to_num(truth.pressure_hpa[:1] - truth.pressure_hpa[-1:])
    deficit_hpa = np.maximum(ENVIRONMENT_HPA - truth.pressure_hpa[-1:], 2)
    (size,), (depth_fraction,) = StructureDistribution().sample_structure(
        truth.lat[-1:], truth.wind_ms[-1:], deficit_hpa, deepening_hpa, rng.standard_normal(2)
    )
    base_resolution = vortex.SHARP if core == patches.CORE_SHARP else Resolution(ANALYSIS_BLUR_KM)
    blur, surface, noise = np.exp(rng.normal(0, [0.2, 0.06, 0.4]))
    depth_fraction = (
        min(depth_fraction, MAX_SHARP_DEPTH_FRACTION)
        if core == patches.CORE_SHARP
        else depth_fraction
    )
    return Resolution(
        base_resolution.blur_km * blur,
        depth_fraction,
        base_resolution.surface_wind_factor * surface,
        base_resolution.noise_pa * noise,
    ), size


def _simulate_sample(
    storm: Storm, variables: Sequence[str], rng: np.random.Generator
) -> Frames | None:
    """Simulate a two-frame sample at the last fix of `storm`; None if the tracker loses it."""
    truth = storm.track
    core = int(rng.choice([patches.CORE_SMOOTH, patches.CORE_SHARP], p=[0.6, 0.4]))
    times = [truth.stop - pd.Timedelta(hours=int(rng.choice([6, 12], p=[0.8, 0.2]))), truth.stop]
    step_deg = float(
        rng.choice([0.25, 0.4], p=[0.85, 0.15] if core == patches.CORE_SMOOTH else [0.5, 0.5])
    )
    environment = BackgroundWaves(int(rng.integers(2**31)))
    resolution, size = _sample_resolution(truth, core, rng)
    lows, runs = [], []
    for time, state in zip(times, simulate_vortices(truth, times, 0, [0])):
        if state is None:
            return None
        jitter_km = estimate_position_error_km(np.array(state.wind_ms))
        lat, lon = map(
            float, compute_destination(state.lat, state.lon, *rng.normal(0, jitter_km, 2))
        )
        deficit_hpa = max(state.deficit_hpa + environment.mean_pa / 100 - 1011, 2)
        vortices = [state._replace(lat=lat, lon=lon, size=size, deficit_hpa=deficit_hpa)]
        if rng.random() < SECOND_VORTEX_PROBABILITY:
            second_lat, second_lon = compute_destination(
                lat, lon, *(rng.uniform(400, 700) * _sample_direction(rng))
            )
            vortices.append(
                vortex.Vortex(float(second_lat), float(second_lon), 30, rng.uniform(5, 50))
            )
        cells = 2 * round(GRID_HALF_WIDTH_DEG / step_deg) + 1
        corner = (
            step_deg * round((angle - GRID_HALF_WIDTH_DEG) / step_deg) for angle in (lat, lon)
        )
        grid = Grid(next(corner), next(corner), step_deg, step_deg, cells, cells)
        weather = AtmosphereState(grid, time.timestamp() / 3600, vortices, environment, resolution)
        runs.append(
            Fields(
                SIMULATED,
                time,
                grid,
                {PlaneKey(name, time): weather.compute_plane(name) for name in variables},
            )
        )
        tracks = track_storms(
            runs[-1], [replace(storm, track=truth.interpolate_to(time) or truth)], 0
        )[0]
        if not tracks:
            return None
        lows.append(replace(tracks[0], cycle=None))
    return _pair_frames(storm, runs, lows, variables, core)


def _sample_direction(rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([np.cos(angle), np.sin(angle)])


def _pair_frames(
    storm: Storm, runs: list[Fields], lows: list[Track], variables: Sequence[str], core: int
) -> Frames | None:
    """Extract each frame from its own grid, and combine the two into one sample."""
    parts = []
    for run, low in zip(runs, lows):
        with CropReader(run) as cropper:
            parts.append(extract_labelled_samples(cropper, storm, low, variables))
    if parts[0] is None or parts[1] is None:
        return None
    motion_ms = patches.find_previous_frames(lows[0].concatenate_with(lows[1]))[1][1:]
    return parts[1] | {"before": parts[0]["now"], "motion_ms": motion_ms, "core": np.array([core])}
