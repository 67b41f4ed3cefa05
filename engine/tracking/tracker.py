"""Track storms through a run, with all storms and members in one batch on the device."""

from collections.abc import Sequence
from itertools import compress, product

import numpy as np
import pandas as pd
import torch

from engine.core.fields import Fields, PlaneKey
from engine.core.storm import Storm
from engine.core.track import Track
from engine.core.units import MODEL_WIND_PERIOD
from engine.tracking.crops import CropReader
from engine.tracking.state import WEAK_DEPTH_HPA, TrackerState, compute_search_radius_km
from engine.tracking.step import TRACKER_VARIABLES, run_tracker_step
from engine.utils.array_backend import select_backend
from engine.utils.device import CPU
from engine.utils.progress import ProgressCallback

MAX_STEP_H = 48.0
MAX_RELIABLE_STEP_H = 24.0
DISSIPATED, ABSORBED, LEFT_GRID, RUN_ENDED = "dissipated", "absorbed", "left the grid", "run ended"


def find_trackable_leads(fields: Fields, hours: float) -> dict[pd.Timestamp, float]:
    """Map each valid time to its lead, up to `hours` or the first gap over `MAX_STEP_H`."""
    leads, last_h = {}, 0.0
    for time in fields.times:
        lead_h = (time - fields.cycle).total_seconds() / 3600
        if lead_h > hours or lead_h - last_h > MAX_STEP_H:
            break
        leads[time] = last_h = lead_h
    return leads


# Undetected targets are computed with the rest of the batch, and masked afterwards.
@np.errstate(invalid="ignore", divide="ignore")
def track_storms(
    fields: Fields,
    storms: Sequence[Storm],
    hours: float = 120,
    device: torch.device = CPU,
    progress: ProgressCallback | None = None,
    incomplete_planes: set[PlaneKey] | None = None,
) -> list[list[Track]]:
    """Return, for each storm, its raw track in each member where it is detected.

    `storms` must have only their fixes up to the cycle. The keys of planes with missing values near
    a storm are added to `incomplete_planes`.
    """
    leads = find_trackable_leads(fields, hours)
    tracks: list[list[Track]] = [[] for _ in storms]
    if not (leads and storms):
        return tracks
    state, steps, last_h = TrackerState(fields, storms, select_backend(device)), [], 0.0
    order = (
        PlaneKey(name, time, member)
        for time in leads
        for member in fields.members
        for name in TRACKER_VARIABLES
    )
    with CropReader(fields, order) as reader:
        for time, lead_h in leads.items():
            if (
                step := run_tracker_step(
                    reader, state, time, lead_h, compute_search_radius_km(lead_h - last_h)
                )
            ) is None:
                break
            steps.append(step)
            last_h = lead_h
            if progress:
                progress(lead_h / max(*leads.values(), 1))
    if incomplete_planes is not None:
        incomplete_planes |= reader.incomplete_planes
    rows = np.array(state.xp.stack(steps, 1).tolist())
    end_flags = state.xp.concatenate(
        [state.left_grid, state.absorbed, state.ended], axis=1
    ).tolist()
    completed_h = np.array(list(leads.values()))[: len(steps)]
    for (storm_index, member), step_rows, reasons in zip(
        product(range(len(storms)), fields.members), rows, end_flags
    ):
        end = next(compress((LEFT_GRID, ABSORBED, DISSIPATED), reasons), RUN_ENDED)
        if track := _build_track(fields, storms[storm_index], member, completed_h, step_rows, end):
            tracks[storm_index].append(track)
    return tracks


def _build_track(
    fields: Fields, storm: Storm, member: int, lead_h: np.ndarray, step_rows: np.ndarray, end: str
) -> Track | None:
    """Build a track from `step_rows`, which has one row of `advance_step` for each lead.

    Steps after the last detection are dropped. Return None if there is no detection.
    """
    lat, lon, depth_hpa, wind_ms, pressure_pa = step_rows.T
    searched, detected, grid = np.isfinite(lat), np.isfinite(depth_hpa), fields.grid
    if not detected.any():
        return None
    included = searched & (lead_h <= lead_h[detected][-1])
    status = np.where(
        detected, np.where(depth_hpa < WEAK_DEPTH_HPA, "weak", "tracked"), "extrapolated"
    )
    status[np.flatnonzero(detected)[np.diff(lead_h[detected], prepend=0) > MAX_RELIABLE_STEP_H]] = (
        "uncertain"
    )
    # Snap to the exact grid point, which float32 cannot represent precisely enough.
    row, col = np.rint(grid.locate_point(lat, lon))
    lat, lon = np.where(
        detected,
        [grid.south + row * grid.dlat, grid.west + col * grid.dlon],
        [lat.clip(-89, 89), lon],
    )
    return Track(
        fields.cycle.to_datetime64() + np.rint(lead_h[included] * 3600).astype("timedelta64[s]"),
        lat[included],
        lon[included],
        wind_ms[included],
        pressure_pa[included] / 100,
        status[included],
        wind_period_min=MODEL_WIND_PERIOD,
        storm=storm.id,
        model=fields.model,
        cycle=fields.cycle,
        member=member if len(fields.members) > 1 else None,
        stage="raw",
        end=DISSIPATED if end == RUN_ENDED and included.sum() < searched.sum() else end,
    )
