"""The calibrator's inputs: a forecast at 6-hourly leads, and the fixes up to its cycle."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from engine.core.ensemble import stack_tracks
from engine.core.forecast import Forecast
from engine.core.geodesy import KM_PER_DEGREE, compute_distance_km
from engine.core.storm import Storm
from engine.core.track import Track
from engine.core.track_batch import TrackBatch, resample_batch
from engine.core.units import HOUR
from engine.geography.land import get_land_fraction
from engine.model_registry import ModelInfo, get_model_info

STEP_H = 6
TRAINED_STEPS = 21
TRAINED_LEAD_H = STEP_H * (TRAINED_STEPS - 1)
HISTORY_H = (0, 6, 12, 24)  # before the cycle
MAX_INTENSITY_AGE_H = 12  # an older observed intensity is ignored
MIN_SPREAD_MEMBERS = 5  # fewer give an unreliable spread
_SPREAD_KEYS = ("spread_km", "spread_ms", "surviving")

type CalibrationTarget = tuple[Track, Forecast]  # a central or member track, and its forecast
type CalibratorInputs = dict[
    str, np.ndarray
]  # each (forecast, lead), (forecast, history) or (forecast,)


def interpolate_finite(
    leads: np.ndarray, source_leads_h: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Interpolate the finite `values` to `leads`, constant beyond the ends; NaN if none."""
    is_finite = np.isfinite(values)
    if not is_finite.any():
        return np.full(len(leads), np.nan)
    return np.interp(leads, source_leads_h[is_finite], values[is_finite])


def build_calibrator_inputs(
    targets: Sequence[CalibrationTarget],
    passthrough_kinds: Sequence[str],
    steps: int = TRAINED_STEPS,
) -> CalibratorInputs:
    """Return the input arrays for `targets` at `steps` leads.

    `passthrough_kinds` lists the registry's intensity classes that are not corrected.
    """
    leads = STEP_H * np.arange(steps, dtype=float)
    tracks = [track.to_one_minute_wind() for track, _ in targets]
    forecasts = {
        forecast: index
        for index, forecast in enumerate(dict.fromkeys(forecast for _, forecast in targets))
    }
    get_observed = cache(_build_observed_inputs)
    lookup_model_info = cache(get_model_info)
    model_infos = [lookup_model_info(forecast.origin.model) for _, forecast in targets]
    forecast_inputs = [
        get_observed(forecast.storm, forecast.cycle)
        | _build_source_inputs(forecast, lookup_model_info(forecast.origin.model))
        for forecast in forecasts
    ]
    forecast_index = [forecasts[forecast] for _, forecast in targets]
    inputs = {
        name: np.array([row[name] for row in forecast_inputs])[forecast_index]
        for name in forecast_inputs[0]
    }
    rows, lead_h = build_track_batch(tracks)
    inputs |= _build_position_inputs(rows, lead_h, inputs.pop("start"), leads)
    inputs |= _build_intensity_inputs(rows, lead_h, tracks, model_infos, passthrough_kinds, leads)
    is_member = np.array([track.member is not None for track in tracks])
    inputs |= {"is_member": is_member, "is_mean": inputs.pop("has_members") & ~is_member}
    spreads = np.full((len(tracks), len(_SPREAD_KEYS), steps), np.nan)
    for index in np.flatnonzero(inputs["is_mean"]).tolist():
        members = targets[index][1].ensemble.get(tracks[index].stage or "raw", ())
        spreads[index] = _compute_ensemble_spread(targets[index][0], members, leads)
    inputs |= dict(zip(_SPREAD_KEYS, spreads.transpose(1, 0, 2)))
    inputs = {name: values.astype(np.float32) for name, values in inputs.items()}
    return inputs | build_land_and_motion_inputs(inputs["lat"], inputs["lon"])


def build_track_batch(tracks: Sequence[Track]) -> tuple[TrackBatch, np.ndarray]:
    """Return the rows of `tracks` as one batch, and each row's lead in hours."""
    rows = TrackBatch.from_tracks(tracks)
    cycles = np.array([track.base_time.asm8 for track in tracks])
    return rows, (rows.time - cycles[rows.track_index]) / HOUR


def get_central_target(forecast: Forecast) -> CalibrationTarget:
    """Return the central track that the calibrator corrects, with `forecast`.

    For a blend this is the final stage, which is already corrected and needs only a spread.
    """
    is_blend = forecast.origin.kind == "blend" and "final" in forecast.tracks
    return forecast.tracks["final" if is_blend else forecast.uncorrected_stage], forecast


def is_intensity_passthrough(
    track: Track, model_info: ModelInfo, passthrough_kinds: Sequence[str]
) -> bool:
    """Return whether the intensity of `track` is skilful enough to be left uncorrected."""
    if model_info.intensity not in passthrough_kinds or track.stage == "refined":
        return False
    return (
        bool(np.isfinite(track.wind_ms).any()) and model_info.find_last_intensity_lead_h(track) >= 0
    )


def _build_source_inputs(forecast: Forecast, model_info: ModelInfo) -> dict[str, object]:
    """Return the inputs that come from the model registry and the forecast's origin."""
    return {
        "sharp": model_info.core == "sharp",
        "smooth": model_info.core == "smooth",
        "climatology": model_info.role == "climatology",
        "has_members": bool(forecast.ensemble),
        "usual_km": model_info.track_km,
        "usual_ms": model_info.wind_ms,
        "age_h": (forecast.cycle - forecast.origin.cycle).total_seconds() / 3600,
    }


def _compute_ensemble_spread(
    mean: Track, members: Sequence[Track], leads: np.ndarray
) -> list[np.ndarray]:
    """Return the members' mean position and wind deviations and surviving fraction at `leads`."""
    if len(members) < MIN_SPREAD_MEMBERS:
        return [leads * np.nan] * len(_SPREAD_KEYS)
    lat, lon, wind_ms = stack_tracks(members, mean.time, ("lat", "lon", "wind_ms")).values()
    member_count = np.isfinite(lat).sum(axis=0)
    deviations = compute_distance_km(lat, lon, mean.lat, mean.lon), abs(wind_ms - mean.wind_ms)
    series = [np.nansum(values, axis=0) / np.maximum(member_count, 1) for values in deviations]
    return [
        interpolate_finite(leads, mean.lead_h, values)
        for values in (*series, member_count / len(members))
    ]


def _build_position_inputs(
    rows: TrackBatch, lead_h: np.ndarray, starts: np.ndarray, leads: np.ndarray
) -> CalibratorInputs:
    """Return positions at `leads`. A track with no hour 0 begins at its row of `starts`."""
    first_h = lead_h[rows.first_row]
    late_tracks = np.flatnonzero(first_h > 0)

    def prepend_start(values: np.ndarray, start: np.ndarray | float) -> np.ndarray:
        return np.insert(values, rows.first_row[late_tracks], start)

    turns = np.rint((rows.lon[rows.first_row] - starts[:, 1]) / 360) * (first_h > 0)
    lon = rows.unwrapped_lon - 360 * turns[rows.track_index]
    coordinates = prepend_start(rows.track_index, late_tracks), prepend_start(lead_h, 0)
    return {
        "lat": resample_batch(
            *coordinates, prepend_start(rows.lat, starts[late_tracks, 0]), leads, len(first_h)
        ),
        "lon": resample_batch(
            *coordinates, prepend_start(lon, starts[late_tracks, 1]), leads, len(first_h)
        ),
        "first_h": first_h,
    }


def _build_intensity_inputs(
    rows: TrackBatch,
    lead_h: np.ndarray,
    tracks: Sequence[Track],
    model_infos: Sequence[ModelInfo],
    passthrough_kinds: Sequence[str],
    leads: np.ndarray,
) -> CalibratorInputs:
    """Return wind and pressure at `leads`, NaN where not forecast, and each track's flags."""
    last_intensity_lead_h = np.array(
        [
            model_info.find_last_intensity_lead_h(track)
            for track, model_info in zip(tracks, model_infos)
        ]
    )[:, None]
    nan_mask = np.where(
        (leads > last_intensity_lead_h) & (last_intensity_lead_h < lead_h[rows.last_row, None]),
        np.nan,
        0,
    )
    wind, pressure = (
        resample_batch(rows.track_index, lead_h, values, leads, len(tracks)) + nan_mask
        for values in (rows.wind_ms, rows.pressure_hpa)
    )
    is_refined = np.array([track.stage == "refined" for track in tracks])
    is_fair = np.array(
        [
            model_info.intensity == "fair" and "fair" not in passthrough_kinds
            for model_info in model_infos
        ]
    )
    is_passthrough = np.array(
        [
            is_intensity_passthrough(track, model_info, passthrough_kinds)
            for track, model_info in zip(tracks, model_infos)
        ]
    )
    return {
        "wind": wind,
        "pressure": pressure,
        "kept": is_passthrough,
        "fair": is_fair & ~is_refined,
        "refined": is_refined,
    }


def _build_observed_inputs(storm: Storm, cycle: pd.Timestamp) -> dict[str, object]:
    """Return the position at `cycle`, the observed intensity at `HISTORY_H`, and the date."""
    storm_at_cycle = storm.known_at(cycle)
    observed_track = storm_at_cycle.track.to_one_minute_wind()
    observed_lead_h = (observed_track.time - cycle.to_datetime64()) / HOUR

    def sample_history(values: np.ndarray) -> np.ndarray:
        is_fresh = np.isfinite(values[observed_lead_h >= -MAX_INTENSITY_AGE_H]).any()
        return interpolate_finite(
            -np.array(HISTORY_H), observed_lead_h, values if is_fresh else values * np.nan
        )

    return {
        "start": storm_at_cycle.extrapolate_position(cycle),
        "seen_wind": sample_history(observed_track.wind_ms),
        "seen_pressure": sample_history(observed_track.pressure_hpa),
        "day": cycle.day_of_year,
        "year": cycle.year,
    }


def build_land_and_motion_inputs(lat: np.ndarray, lon: np.ndarray) -> CalibratorInputs:
    """Return the land fraction along and near the segment ending at each step, and the motion."""
    fractions = np.array([0, 1 / 3, 2 / 3], dtype=np.float32)[:, None, None]
    delta_lat, delta_lon = (np.diff(values, axis=1, prepend=values[:, :1]) for values in (lat, lon))
    east, north = delta_lon * np.cos(np.radians(lat)), delta_lat * np.sign(lat)
    east[:, 0], north[:, 0] = east[:, 1], north[:, 1]
    to_ms = np.float32(KM_PER_DEGREE / STEP_H / 3.6)
    return {
        "land": get_land_fraction(lat - fractions * delta_lat, lon - fractions * delta_lon).mean(
            axis=0
        ),
        "near_land": get_land_fraction(lat, lon, wide=True),
        "east_ms": east * to_ms,
        "poleward_ms": north * to_ms,
    }
