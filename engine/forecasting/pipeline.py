"""The four stages in order: tracker, centre refiner, intensity network and calibrator."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from engine.core import limits
from engine.core.ensemble import compute_central_track
from engine.core.fields import SURFACE_WIND, Fields, PlaneKey
from engine.core.forecast import Forecast
from engine.core.geodesy import format_position
from engine.core.storm import Storm
from engine.core.track import TROPICAL_STATUSES, Track
from engine.core.units import HOUR, KNOT_MS, MODEL_WIND_PERIOD, format_cycle
from engine.exceptions import EyewallError, StormNotInRunError
from engine.model_registry import get_model_info, make_origin
from engine.models.calibrator.apply import calibrate_tracks
from engine.models.calibrator.inputs import (
    TRAINED_LEAD_H,
    CalibrationTarget,
    get_central_target,
    is_intensity_passthrough,
)
from engine.models.diagnostics import NetworkDiagnostics
from engine.models.radii.apply import RADII_BATCH_SIZE, add_wind_radii
from engine.models.refine import compute_diagnostics, refine_tracks
from engine.models.weights import Models, load_models
from engine.tracking.gaps import BRIDGED_STATUS, fill_track_gaps, find_missing_times
from engine.tracking.radii import add_model_radii
from engine.tracking.step import TRACKER_VARIABLES
from engine.tracking.tracker import MAX_STEP_H, find_trackable_leads, track_storms
from engine.utils.device import lock_device, select_device
from engine.utils.progress import ProgressCallback

MAX_LISTED_FILES = 3  # in a note or in provenance

type Weights = str | os.PathLike[str] | Models | None


def resolve_models(weights: Weights = None, device: str = "auto") -> Models:
    """Return `weights` if already loaded, else load that directory (or the default) on `device`."""
    return weights if isinstance(weights, Models) else load_models(weights, select_device(device))


def get_required_variables(weights: Weights = None) -> tuple[str, ...]:
    """Return the variables that a forecast reads, which are the only ones to download."""
    return tuple(dict.fromkeys(TRACKER_VARIABLES + resolve_models(weights, "cpu").variables))


def refine_run(
    fields: Fields,
    storms: Sequence[Storm],
    hours: float,
    models: Models,
    progress: ProgressCallback | None = None,
) -> list[Forecast | EyewallError]:
    """Run stages 1 to 3 for all `storms`, decoding `fields` once.

    Returns:
        For each storm, its forecast or a `StormNotInRunError` that says why it has none.

    Raises:
        EyewallError: If `hours` is out of range, or `fields` lacks a usable first step or a
            variable that `models` require.
    """
    _validate_run(fields, hours, models)
    results: dict[int, Forecast | EyewallError] = {}
    initial_storms: dict[int, Storm] = {}
    for index, storm in enumerate(storms):
        try:
            initial_storms[index] = _get_initial_storm(fields, storm)
        except EyewallError as error:
            results[index] = StormNotInRunError(str(error))
    incomplete_keys: set[PlaneKey] = set()
    with lock_device(models.device):
        raw_tracks = track_storms(
            fields, list(initial_storms.values()), hours, models.device, progress, incomplete_keys
        )
        raw_tracks = [add_model_radii(fields, members) for members in raw_tracks]
        refined = iter(
            refine_tracks(fields, [raw for members in raw_tracks for raw in members], models)
        )
    origin = make_origin(fields.model, fields.cycle, "analysis" if fields.analysis else "run")
    step_times = np.union1d(find_missing_times(fields), np.array(fields.times, "datetime64[s]"))
    for (index, storm), members in zip(initial_storms.items(), raw_tracks):
        if not members:
            position = format_position(*storm.extrapolate_position(fields.cycle))
            message = f"There is no low near {storm.title} at {position} in {fields.title}."
            notes = _iter_missing_value_notes(fields, incomplete_keys)
            results[index] = StormNotInRunError(" ".join([message, *notes]))
            continue
        stages = {
            "raw": tuple(fill_track_gaps(raw, step_times) for raw in members),
            "refined": tuple(fill_track_gaps(next(refined), step_times) for _ in members),
        }
        results[index] = Forecast(
            storm,
            {stage: compute_central_track(tracks) for stage, tracks in stages.items()},
            origin,
            stages if len(fields.members) > 1 else {},
            (
                *_build_run_notes(fields, hours, models),
                *_iter_missing_value_notes(fields, incomplete_keys),
            ),
            provenance={"run": _format_run_provenance(fields)},
        )
    return [results[index] for index in range(len(storms))]


def calibrate_forecasts(forecasts: Sequence[Forecast], models: Models) -> list[Forecast]:
    """Run stage 4 on each forecast and its members, replacing any existing final stage.

    A blend's final stage is built from its parents' final stages, so it is retained and only gains
    a spread.
    """
    central_tracks = [get_central_target(forecast)[0] for forecast in forecasts]
    stages = [track.stage or "raw" for track in central_tracks]
    targets = [
        (track, forecast)
        for forecast, central, stage in zip(forecasts, central_tracks, stages)
        for track in (central, *forecast.ensemble.get(stage, ()))
    ]
    with lock_device(models.device):
        final_tracks = iter(list(_iter_final_tracks(targets, models)))
    corrected = []
    format_fix = cache(_format_fix_provenance)
    for forecast, stage in zip(forecasts, stages):
        final = next(final_tracks)
        members = tuple(next(final_tracks) for _ in forecast.ensemble.get(stage, ()))
        tracks = {name: track.with_labels(stage=name) for name, track in forecast.tracks.items()}
        ensemble = {
            name: tuple(member.with_labels(stage=name) for member in stage_members)
            for name, stage_members in forecast.ensemble.items()
        }
        corrected.append(
            replace(
                forecast,
                tracks=tracks | {"final": final},
                ensemble=ensemble | {"final": members},
                correction_notes=(
                    *_build_initial_fix_notes(forecast),
                    *_build_intensity_notes(forecast, models.calibrator.config.keeps),
                ),
                provenance={
                    "run": _format_source_provenance(forecast),
                    "fix": format_fix(forecast.storm),
                    "weights": models.description,
                },
                record=None,
            )
        )
    return corrected


def compute_forecast_diagnostics(
    fields: Fields, forecast: Forecast, weights: Weights = None
) -> list[NetworkDiagnostics]:
    """Return the networks' diagnostics at each lead of `forecast`.

    For an ensemble, use the first member that contains the storm.
    """
    models = resolve_models(weights)
    (raw, *_) = forecast.ensemble.get("raw", [forecast.first])
    with lock_device(models.device):
        return compute_diagnostics(fields, raw[raw.status != BRIDGED_STATUS], models)


def validate_hours(hours: float) -> None:
    """Raise `EyewallError` unless `hours` is a valid forecast length."""
    if not 0 <= hours <= limits.MAX_HOURS:
        raise EyewallError(
            f"A forecast's length must be from 0 to {limits.MAX_HOURS} hours, not {hours:g}."
        )


def _iter_final_tracks(targets: Sequence[CalibrationTarget], models: Models) -> Iterator[Track]:
    """Yield the final track of each target, in chunks to bound the memory of intermediates."""
    for offset in range(0, len(targets), RADII_BATCH_SIZE):
        chunk = targets[offset : offset + RADII_BATCH_SIZE]
        calibrated = calibrate_tracks(chunk, models.calibrator, models.device)
        storms = (forecast.storm for _, forecast in chunk)
        yield from add_wind_radii(list(zip(calibrated, storms)), models.radii, models.device)


def _validate_run(fields: Fields, hours: float, models: Models) -> None:
    validate_hours(hours)
    if not find_trackable_leads(fields, hours):
        first_h = (fields.times[0] - fields.cycle).total_seconds() / 3600
        reason = (
            f"beyond the {hours:g} h asked for"
            if first_h > hours
            else "too late to tell which low is the storm"
        )
        raise EyewallError(f"The first step of {fields.title} is at {first_h:g} h, {reason}.")
    if missing := [
        name for name in models.variables if name not in (*fields.variables, *SURFACE_WIND)
    ]:
        raise EyewallError(
            f"These weights need {', '.join(missing)}, which {fields.title} does not have."
        )


def _get_initial_storm(fields: Fields, storm: Storm) -> Storm:
    """Return `storm` as known at the cycle. Raise `EyewallError` if it is outside the grid."""
    initial_storm = storm.known_at(fields.cycle)
    position = initial_storm.extrapolate_position(fields.cycle)
    if not fields.grid.contains_point(*position):
        raise EyewallError(
            f"{storm.title} is at {format_position(*position)}, outside the grid of {fields.title}."
        )
    return initial_storm


def _build_run_notes(fields: Fields, hours: float, models: Models) -> list[str]:
    """Return notes on the missing steps and variables of `fields`."""
    notes = list(fields.notes)
    last_h = max(find_trackable_leads(fields, hours).values())
    later_leads_h = [
        lead
        for time in fields.times
        if (lead := (time - fields.cycle).total_seconds() / 3600) > last_h
    ]
    if later_leads_h and later_leads_h[0] - last_h > MAX_STEP_H and later_leads_h[0] <= hours:
        notes.append(
            f"The run skips from {last_h:g} h to {later_leads_h[0]:g} h, too far to follow a storm"
            " across."
        )
    elif not later_leads_h and last_h < hours:
        has_few_files = 0 < len(fields.files) <= MAX_LISTED_FILES
        source = Path(fields.files[-1]).name if has_few_files else "The run"
        notes.append(
            f"{source} ends at {last_h:g} h; the steps from there to {hours:g} h are missing."
        )
    missing_h = (find_missing_times(fields) - fields.cycle.to_datetime64()) / HOUR
    if missing_leads := ", ".join(f"{lead:g}" for lead in missing_h[missing_h < last_h]):
        notes.append(
            f"The run has no step at {missing_leads} h, so the forecast is bridged across."
        )
    if "u10" in models.variables and "u10" not in fields.variables:
        notes.append("The run has no 10 m wind, so strength comes from pressure alone.")
    return notes


def _iter_missing_value_notes(fields: Fields, incomplete_keys: set[PlaneKey]) -> Iterator[str]:
    for name, variables in (("Pressure", ("msl",)), ("The 10 m wind", SURFACE_WIND)):
        times = sorted({key.time for key in incomplete_keys if key.variable in variables})
        if leads := ", ".join(f"{(time - fields.cycle) / HOUR:g}" for time in times):
            yield (
                f"{name} has missing or impossible values near the storm at {leads} h. They are not"
                " used, and a step that hides the storm is bridged."
            )


def _format_run_provenance(fields: Fields) -> str:
    names = [Path(file).name for file in fields.files[:MAX_LISTED_FILES]]
    if len(fields.files) > MAX_LISTED_FILES:
        names.append("...")
    files = ", ".join(names)
    return fields.title.removeprefix("the ") + (f" ({files})" if files else "")


def _build_initial_fix_notes(forecast: Forecast) -> list[str]:
    """Return notes on the initial fix, and on use outside the calibrator's training range."""
    notes = []
    observed_track = forecast.storm.track
    if forecast.storm.fix == "none":
        notes.append(
            "No centre has fixed this system yet, so the correction starts from the model."
        )
    elif observed_track.stop < forecast.cycle:
        notes.append(
            f"The last fix is from {format_cycle(observed_track.stop)}, and was carried forward to"
            " the cycle."
        )
    if observed_track.wind_period_min not in (1, None, MODEL_WIND_PERIOD):
        notes.append(
            f"The observed {observed_track.wind_period_min}-minute wind was converted to a"
            " 1-minute wind."
        )
    if observed_track.status[-1] not in (*TROPICAL_STATUSES, ""):
        notes.append(
            f"The storm's status is {observed_track.status[-1]}. The correction was learned on"
            " tropical storms only."
        )
    if forecast.hours > TRAINED_LEAD_H:
        notes.append(f"Beyond {TRAINED_LEAD_H} h the correction and the spread are extrapolated.")
    return notes


def _build_intensity_notes(forecast: Forecast, passthrough_kinds: Sequence[str]) -> list[str]:
    """Return notes on any intensity that is passed through or taken from climatology."""
    track = forecast.tracks[forecast.uncorrected_stage]
    model_info = get_model_info(forecast.origin.model)
    last_intensity_lead_h = model_info.find_last_intensity_lead_h(track)
    name = forecast.model
    if forecast.origin.kind == "blend":
        return []
    if last_intensity_lead_h < 0:
        return [f"{name} forecasts only a track, so the intensity is climatology's along it."]
    notes = []
    if is_intensity_passthrough(track, model_info, passthrough_kinds):
        notes.append(
            f"{name} already forecasts intensity well, so it is left as it is and given a spread."
        )
    if last_intensity_lead_h < forecast.hours:
        notes.append(
            f"{name} has no intensity beyond {last_intensity_lead_h:g} h; from there it is"
            " climatology's."
        )
    return notes


def _format_source_provenance(forecast: Forecast) -> str:
    origin = forecast.origin
    return (
        forecast.provenance.get("run") or f"{origin.model} guidance of {format_cycle(origin.cycle)}"
    )


def _format_fix_provenance(storm: Storm) -> str:
    observed_track = storm.track
    values = (observed_track.wind_ms[-1] / KNOT_MS, "kt"), (observed_track.pressure_hpa[-1], "hPa")
    parts = [
        format_position(observed_track.lat[-1], observed_track.lon[-1]),
        *(f"{value:.0f} {unit}" for value, unit in values if value > 0),
    ]
    source = "corrected by the forecaster" if storm.fix == "corrected" else storm.source
    return f"{', '.join(parts)} at {format_cycle(observed_track.stop)} ({source})"
