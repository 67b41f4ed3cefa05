"""Early aids: older runs shifted to the fix of a later cycle."""

from dataclasses import replace

import numpy as np
import pandas as pd

from engine.core.forecast import Forecast
from engine.core.geodesy import compute_destination, compute_offset_km
from engine.core.storm import Storm
from engine.core.track import Track
from engine.core.units import format_cycle
from engine.exceptions import EyewallError
from engine.model_registry import get_model_info

STEP = np.timedelta64(6, "h")  # a cycle between a run's steps is resampled at this interval
MAX_RUN_AGE_H = 18  # older runs are not used


def make_early_aid(
    late: Forecast,
    storm: Storm,
    cycle: pd.Timestamp,
    for_correction: bool = False,
    shift_position: bool = True,
) -> Forecast:
    """Return `late` from `cycle` on, with each stage shifted to start at that cycle's fix.

    Members are shifted with their central track. With `for_correction`, the intensity is shifted
    only for a model whose intensity is "good": for the others, the initial intensity error is the
    calibrator's main predictor. The blend passes `shift_position=False`, and applies its own
    offset. Raises `EyewallError` if `late` does not span `cycle`.
    """
    history = storm.known_at(cycle)
    fix = history.make_initial_fix(cycle)
    shift_intensity = not for_correction or get_model_info(late.origin.model).intensity == "good"
    tracks, ensemble = {}, {}
    for stage, track in late.tracks.items():
        if (central := _rebase_track(track, cycle)) is None:
            run = f"The {late.model} run of {format_cycle(late.cycle)}"
            raise EyewallError(f"{run} does not span {format_cycle(cycle)}.")
        offset = (
            compute_offset_km(central.lat[0], central.lon[0], fix.lat[0], fix.lon[0])
            if shift_position
            else None
        )
        errors = fix.wind_ms[0] - central.wind_ms[0], fix.pressure_hpa[0] - central.pressure_hpa[0]
        wind_ms, pressure_hpa = np.nan_to_num(errors) if shift_intensity else (0.0, 0.0)
        members = filter(
            None, (_rebase_track(member, cycle) for member in late.ensemble.get(stage, ()))
        )
        tracks[stage], *shifted = (
            _shift_track(unshifted, offset, wind_ms, pressure_hpa)
            for unshifted in (central, *members)
        )
        ensemble[stage] = tuple(shifted)
    return replace(late, storm=history, tracks=tracks, ensemble=ensemble)


def _rebase_track(track: Track, cycle: pd.Timestamp) -> Track | None:
    start = cycle.to_datetime64()
    first = int(np.searchsorted(track.time, start))
    if first == len(track) or track.time[0] > start:
        return None
    is_off_step = (start - track.base_time.to_datetime64()) % STEP > np.timedelta64(0, "s")
    times = np.r_[np.arange(start, track.time[-1], STEP), track.time[-1]] if is_off_step else None
    if times is None and track.time[first] != start:
        times = np.r_[start, track.time[first:]]
    remainder = track[first:] if times is None else track.interpolate_to(times)
    return remainder and remainder.to_one_minute_wind().with_labels(cycle=cycle, spread=None)


def _shift_track(track: Track, offset: tuple | None, wind_ms: float, pressure_hpa: float) -> Track:
    if not (offset or wind_ms or pressure_hpa):
        return track
    lat, lon = (
        compute_destination(track.lat, track.lon, *offset) if offset else (track.lat, track.lon)
    )
    wind = np.maximum(track.wind_ms + wind_ms, 0)
    return replace(
        track, lat=lat, lon=lon, wind_ms=wind, pressure_hpa=track.pressure_hpa + pressure_hpa
    )
