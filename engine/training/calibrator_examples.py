"""Training examples for the calibrator: forecasts, their variants and best tracks, with labels."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from engine.blending.early import MAX_RUN_AGE_H, make_early_aid
from engine.climatology.cliper import LAST_FITTED_SEASON, forecast_cliper
from engine.core.forecast import Forecast
from engine.core.geodesy import compute_destination, compute_offset_km, project_along_cross_km
from engine.core.storm import Storm
from engine.core.track import TROPICAL_STATUSES, Track
from engine.core.units import HOUR, RAPID_INTENSIFICATION_MS
from engine.exceptions import EyewallError
from engine.model_registry import CLIPER, get_model_info, make_origin
from engine.models.calibrator.inputs import (
    STEP_H,
    TRAINED_STEPS,
    CalibrationTarget,
    CalibratorInputs,
    build_calibrator_inputs,
    get_central_target,
)

logger = logging.getLogger("eyewall")

LEADS_H = STEP_H * np.arange(TRAINED_STEPS)
EARLY_AID_FRACTION = 0.4  # of model forecasts, also included as early aids
MEMBERS_PER_ENSEMBLE = 2
CLIPER_CYCLE_STRIDE = 8
EXTRAPOLATION = "XTRP"
_STEPS_PER_DAY = 24 // STEP_H

# Each forecast with its storm's full best track.
type ForecastPairs = Sequence[tuple[Forecast, Storm]]


def build_archive_examples(
    pairs: ForecastPairs,
    recent_storms: Sequence[Storm],
    passthrough_kinds: Sequence[str],
    seed: int,
) -> CalibratorInputs:
    """Return examples of the forecasts in `pairs`, followed by those marked "is_variant".

    The variants are early aids, ensemble members and baselines. An archive often covers one basin,
    so baselines are also generated for `recent_storms`.

    Raises:
        EyewallError: If `pairs` is empty.
    """
    if not pairs:
        raise EyewallError(
            "No forecast matches a storm in the tracks, so there are no training examples."
        )
    rng = np.random.default_rng(seed)
    examples = [(get_central_target(forecast), storm) for forecast, storm in pairs]
    for forecast, storm in pairs:
        members = forecast.ensemble.get(forecast.uncorrected_stage, ())
        for index in rng.permutation(len(members))[:MEMBERS_PER_ENSEMBLE]:
            examples.append(((members[index], forecast), storm))
        is_model = get_model_info(forecast.origin.model).role == "model"
        if is_model and rng.random() < EARLY_AID_FRACTION:
            age = pd.Timedelta(hours=STEP_H * int(rng.integers(1, MAX_RUN_AGE_H // STEP_H + 1)))
            try:
                aid = make_early_aid(forecast, storm, forecast.cycle + age, for_correction=True)
            except EyewallError as error:
                logger.debug("Skipped an early-aid example of %s: %s", forecast.model, error)
            else:
                examples.append((get_central_target(aid), storm))
    for storm, cycle in _select_baseline_cycles(pairs, recent_storms):
        storm_at_cycle = storm.known_at(cycle)
        for model, baseline in (
            (CLIPER, forecast_cliper(storm, cycle)),
            (EXTRAPOLATION, _extrapolate_track(storm_at_cycle, cycle)),
        ):
            forecast = Forecast(
                storm_at_cycle, {"raw": baseline}, make_origin(model, cycle, "guidance")
            )
            examples.append((get_central_target(forecast), storm))
    return _build_labelled_inputs(examples, passthrough_kinds) | {
        "is_variant": np.arange(len(examples)) >= len(pairs)
    }


def _select_baseline_cycles(
    pairs: ForecastPairs, recent_storms: Sequence[Storm]
) -> list[tuple[Storm, pd.Timestamp]]:
    """Return cycles for baselines, excluding CLIPER's training seasons (in-sample errors)."""
    cycles = list(dict.fromkeys((storm, forecast.cycle) for forecast, storm in pairs))
    for storm in recent_storms:
        tropical_times = storm.track.time[np.isin(storm.track.status, TROPICAL_STATUSES)]
        cycles += [(storm, pd.Timestamp(time)) for time in tropical_times]
    return [pair for pair in cycles if pair[0].season > LAST_FITTED_SEASON][::CLIPER_CYCLE_STRIDE]


def _extrapolate_track(storm: Storm, cycle: pd.Timestamp) -> Track:
    """Return a track that continues the recent motion of `storm` from `cycle`."""
    east_kmh, north_kmh = storm.estimate_motion_kmh() or (0, 0)
    lat, lon = compute_destination(
        *storm.extrapolate_position(cycle), east_kmh * LEADS_H, north_kmh * LEADS_H
    )
    return Track(cycle.to_datetime64() + LEADS_H * HOUR, lat, lon, cycle=cycle)


def build_best_track_examples(storms: Sequence[Storm], stride: int = 2) -> CalibratorInputs:
    """Return examples that treat every `stride`-th fix of a best track as a forecast's start.

    Every later fix but an extratropical one is labelled, so that inland decay is included.
    """
    examples = []
    for storm_index, storm in enumerate(storms):
        track = storm.track
        truth = replace(
            storm, track=replace(track, status=np.where(track.status == "EX", "EX", ""))
        )
        starts = np.flatnonzero(
            np.isin(track.status, TROPICAL_STATUSES) & np.isfinite(track.wind_ms)
        )
        for index in starts[starts + 2 < len(track)][storm_index % stride :: stride]:
            cycle = pd.Timestamp(track.time[index])
            future = track[index : index + TRAINED_STEPS].with_labels(cycle=cycle)
            forecast = Forecast(
                truth.known_at(cycle), {"raw": future}, make_origin("", cycle, "guidance")
            )
            examples.append((get_central_target(forecast), truth))
    inputs = _build_labelled_inputs(examples, ())
    return inputs | {name: inputs[name] * np.nan for name in ("along_km", "cross_km")}


def _build_labelled_inputs(
    examples: Sequence[tuple[CalibrationTarget, Storm]], passthrough_kinds: Sequence[str]
) -> CalibratorInputs:
    """Return inputs and labels, which are NaN if the forecast or tropical best track has no fix."""
    labels = [
        _compute_labels(track, storm.track.to_one_minute_wind()) for (track, _), storm in examples
    ]
    models = [get_model_info(forecast.origin.model).model for (_, forecast), _ in examples]
    return (
        build_calibrator_inputs([target for target, _ in examples], passthrough_kinds)
        | {name: np.array([row[name] for row in labels], dtype=np.float32) for name in labels[0]}
        | {"storm": np.array([storm.id for _, storm in examples]), "model": np.array(models)}
    )


def _compute_labels(track: Track, truth: Track) -> dict[str, np.ndarray]:
    times = track.base_time.to_datetime64() + LEADS_H * HOUR
    truth_index = np.minimum(np.searchsorted(truth.time, times), len(truth) - 1)
    observed = (truth.time[truth_index] == times) & np.isin(
        truth.status[truth_index], [*TROPICAL_STATUSES, ""]
    )
    forecast_index = np.minimum(np.searchsorted(track.time, times), len(track) - 1)
    nan_mask = np.where(observed & observed[0] & (track.time[forecast_index] == times), 1, np.nan)
    error_km = compute_offset_km(
        track.lat[forecast_index],
        track.lon[forecast_index],
        truth.lat[truth_index],
        truth.lon[truth_index],
    )
    along, cross = project_along_cross_km(
        *error_km, np.nan_to_num(track.heading_deg[forecast_index])
    )
    wind = np.where(truth.time[truth_index] == times, truth.wind_ms[truth_index], np.nan)
    gain = np.r_[np.full(_STEPS_PER_DAY, np.nan), wind[_STEPS_PER_DAY:] - wind[:-_STEPS_PER_DAY]]
    return {
        "true_wind": wind * nan_mask,
        "true_pressure": truth.pressure_hpa[truth_index] * nan_mask,
        "true_rapid": np.where(np.isnan(gain), np.nan, gain >= RAPID_INTENSIFICATION_MS) * nan_mask,
        "along_km": along * nan_mask,
        "cross_km": cross * nan_mask,
    }
