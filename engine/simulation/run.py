"""Simulated model runs, whose vortices follow given tracks with errors that grow with lead."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
import pandas as pd

from engine.climatology.winds import estimate_deficit_hpa
from engine.core.fields import VARIABLES, Fields, PlaneKey
from engine.core.geodesy import compute_destination, unwrap_lon
from engine.core.grid import Grid
from engine.core.track import Track
from engine.core.units import TimeLike, to_utc
from engine.exceptions import EyewallError
from engine.model_registry import SIMULATED
from engine.simulation.atmosphere import AMBIENT_HPA, AtmosphereState, BackgroundWaves
from engine.simulation.vortex import SMOOTH, Resolution, Vortex

DRIFT_KM_PER_H = 1.6  # on each axis, which gives a mean track error near 50 km per day
INTENSITY_DRIFT_PER_DAY = 0.08
DECAY_H = 12.0  # a vortex decays over this period after its track ends
MARGIN_DEG = 14
DEFAULT_WIND_MS = 30.0  # for a track that has no wind


def simulate_run(
    tracks: Sequence[Track],
    cycle: TimeLike,
    hours: float = 120,
    step_h: float = 6,
    grid: Grid | None = None,
    variables: Sequence[str] = VARIABLES,
    members: int = 1,
    drift: float = 1.0,
    resolution: Resolution = SMOOTH,
    seed: int = 0,
) -> Fields:
    """Simulate a model run that has a vortex along each track.

    Args:
        tracks: The true tracks of the storms.
        cycle: The run's initial time, in naive UTC.
        hours: The last lead.
        step_h: The interval between valid times.
        grid: The grid. By default, it is a 0.25-degree regional grid round `tracks`.
        variables: The variables to simulate.
        members: The number of ensemble members.
        drift: A factor on the random track and intensity errors. With 0, the vortices follow their
            tracks exactly, as in analyses.
        resolution: The simulated model's effective resolution.
        seed: The random seed.

    Returns:
        Fields of the model "Simulated", whose planes are computed on demand. Forecasts from them
        are marked as simulated.

    Raises:
        EyewallError: If a number is out of range, or there is neither a track nor a `grid`.
    """
    if not (tracks or grid):
        raise EyewallError("`tracks` is empty, so a `grid` is required.")
    if not (0 <= hours < np.inf and step_h > 0 and members > 0 and seed >= 0):
        raise EyewallError(
            "`hours` and `seed` must be at least 0, and `step_h` and `members` positive; got"
            f" {hours=}, {seed=}, {step_h=}, {members=}."
        )
    cycle = to_utc(cycle)
    leads = np.arange(0, hours + step_h / 2, step_h)
    times = [cycle + pd.Timedelta(hours=lead) for lead in leads.tolist()]
    grid = grid or make_bounding_grid([track.interpolate_to(times) or track for track in tracks])
    background = BackgroundWaves(seed)
    vortex_series = {
        member: [
            simulate_vortices(track, times, drift, (seed, member, track_index))
            for track_index, track in enumerate(tracks)
        ]
        for member in range(members)
    }

    @lru_cache(4)
    def get_atmosphere(step: int, member: int) -> AtmosphereState:
        vortices = [vortex for series in vortex_series[member] if (vortex := series[step])]
        return AtmosphereState(
            grid, times[step].timestamp() / 3600, vortices, background, resolution
        )

    def compute_plane(variable: str, step: int, member: int) -> np.ndarray:
        return get_atmosphere(step, member).compute_plane(variable)

    planes = {
        PlaneKey(variable, time, member): partial(compute_plane, variable, step, member)
        for step, time in enumerate(times)
        for member in range(members)
        for variable in variables
    }
    return Fields(SIMULATED, cycle, grid, planes)


def make_bounding_grid(
    tracks: Sequence[Track], step_deg: float = 0.25, margin_deg: float = MARGIN_DEG
) -> Grid:
    """Return a grid of spacing `step_deg` that extends `margin_deg` beyond `tracks`."""
    lat = np.concatenate([track.lat for track in tracks])
    lon = np.concatenate(
        [unwrap_lon(track.lon, reference_lon=tracks[0].lon[0]) for track in tracks]
    )
    south = max(np.floor(lat.min() - margin_deg), -88)
    north = min(np.ceil(lat.max() + margin_deg), 88)
    west, east = np.floor(lon.min() - margin_deg), np.ceil(lon.max() + margin_deg)
    rows, cols = round((north - south) / step_deg) + 1, round(min(east - west, 358) / step_deg) + 1
    return Grid(float(south), float(west), step_deg, step_deg, rows, cols)


def simulate_vortices(
    track: Track, times: Sequence[pd.Timestamp], drift: float, seed: Sequence[int]
) -> list[Vortex | None]:
    """Return the perturbed vortex at each of `times`.

    It is None before `track` starts, and from `DECAY_H` after it ends.
    """
    rng = np.random.default_rng(seed)
    size = float(np.exp(rng.normal(0, 0.15)))
    velocity, curvature, intensity_error = rng.normal(0, 1, 2), rng.normal(0, 1, 2), rng.normal()
    hours = np.array([(time - track.base_time).total_seconds() / 3600 for time in times])
    lead_h = hours - hours[0]

    def interpolate_values(values: np.ndarray, default: np.ndarray | float) -> np.ndarray:
        is_finite = np.isfinite(values)
        return (
            np.interp(hours, track.lead_h[is_finite], values[is_finite])
            if is_finite.any()
            else default + 0 * hours
        )

    error_km = (
        drift * DRIFT_KM_PER_H * lead_h * (velocity[:, None] + curvature[:, None] * lead_h / 240)
    )
    lat, lon = compute_destination(
        interpolate_values(track.lat, 0), interpolate_values(unwrap_lon(track.lon), 0), *error_km
    )
    wind = interpolate_values(track.wind_ms, DEFAULT_WIND_MS)
    deficit = np.maximum(
        AMBIENT_HPA
        - interpolate_values(track.pressure_hpa, AMBIENT_HPA - estimate_deficit_hpa(wind)),
        2,
    )
    remaining = np.clip(1 - (hours - track.lead_h[-1]) / DECAY_H, 0, 1) ** 2 * (
        hours >= track.lead_h[0]
    )
    scale = remaining * np.exp(drift * INTENSITY_DRIFT_PER_DAY * intensity_error * lead_h / 24)
    heading, speed = np.radians(np.nan_to_num(track.heading_deg)), np.nan_to_num(track.speed_ms)
    motion = (
        interpolate_values(speed * np.sin(heading), 0),
        interpolate_values(speed * np.cos(heading), 0),
    )
    rows = np.transpose([lat, lon, wind * np.sqrt(scale), deficit * scale, *motion]).tolist()
    return [
        Vortex._make([*row, size]) if fraction > 0 else None
        for row, fraction in zip(rows, remaining)
    ]
