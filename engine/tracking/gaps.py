"""Detect the time steps that are missing from a run, and interpolate tracks across them."""

from dataclasses import replace

import numpy as np

from engine.core.fields import Fields
from engine.core.track import Track
from engine.core.units import HOUR

BRIDGED_STATUS = "bridged"
MAX_INTERPOLATED_GAP = np.timedelta64(24, "h")


def find_missing_times(fields: Fields) -> np.ndarray:
    """Return the missing times in each gap that is longer than both adjacent steps.

    Gaps longer than `MAX_INTERPOLATED_GAP` are ignored.
    """
    times = np.array(fields.times, dtype="datetime64[s]")
    steps, missing = np.diff(times), [times[:0]]
    for index, step in enumerate(steps):
        adjacent_steps = np.r_[steps[max(index - 1, 0) : index], steps[index + 1 : index + 2]]
        if len(adjacent_steps) and adjacent_steps.max() < step <= MAX_INTERPOLATED_GAP:
            missing.append(np.arange(times[index], times[index + 1], adjacent_steps.max())[1:])
    return np.concatenate(missing)


def fill_track_gaps(track: Track, times: np.ndarray) -> Track:
    """Interpolate a fix at each of `times` that is in a gap of up to `MAX_INTERPOLATED_GAP`.

    The new fixes have the status `BRIDGED_STATUS`.
    """
    missing = np.setdiff1d(times, track.time)
    missing = missing[(missing > track.time[0]) & (missing < track.time[-1])]
    filled = (
        track.interpolate_to(np.union1d(track.time, missing), MAX_INTERPOLATED_GAP / HOUR)
        if len(missing)
        else None
    )
    if filled is None:
        return track
    return replace(
        filled, status=np.where(np.isin(filled.time, missing), BRIDGED_STATUS, filled.status)
    )
