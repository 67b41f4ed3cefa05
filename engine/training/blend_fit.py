"""Fitting of the blend to an archive: first the models' errors, then the blend's settings."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from engine.blending import combine
from engine.blending.weights import (
    LEADS_H,
    TYPICAL_ERROR_KM,
    TYPICAL_ERROR_MS,
    BlendSettings,
    BlendWeights,
    ModelErrors,
    SpreadParameters,
)
from engine.core.quantiles import QUANTILES
from engine.training.blend_errors import estimate_model_errors
from engine.training.blend_examples import BlendExamples
from engine.training.coverage import compute_quantile_by_lead

MIN_RELATIVE_IMPROVEMENT = 0.001  # a setting changes only if the loss falls by this fraction
MIN_STORM_COUNT = 8  # with fewer, the prior's settings are retained
TRACK_SEARCH_GRID = {
    "memory_h": (6, 12, 18, 30, 48, 96),
    "doubted_offset_km": (100, 150, 200, 300, 500),
    "deeper": (0, 0.25, 0.5, 0.75, 1),
    "track_power": (1, 2, 3),
    "rivalry": (1, 1.5, 2, 3, 4),
    "kinship": (0, 0.25, 0.5, 0.75),
    "age_cost": (0, 0.1, 0.2, 0.4, 0.8),
    "stray_errors": (1.5, 2, 3),
}
WIND_SEARCH_GRID = {"wind_power": (1, 2, 3, 4, 6, 9, 12), "change_gain": (0, 0.05, 0.1, 0.15)}
SPREAD_SEARCH_GRID = {"shared": (0.3, 0.5, 0.7, 0.85, 1), "disagreement": (0, 0.25, 0.5, 1, 2)}
CONE_LEVEL, BAND_LEVEL = 2 / 3, 0.8

type ExamplesWithErrors = Sequence[tuple[BlendExamples, ModelErrors]]
type WidthFunction = Callable[[SpreadParameters], np.ndarray]


def fit_blend(examples: Sequence[BlendExamples], prior: BlendWeights) -> BlendWeights:
    """Return weights fitted to `examples`, starting from and shrunk towards `prior`."""
    examples = [group for group in examples if len(group.storm)]
    weights = replace(
        prior, model_errors=prior.model_errors | estimate_model_errors(examples, prior)
    )
    if len({storm for group in examples for storm in group.storm}) < MIN_STORM_COUNT:
        return weights
    groups = [(group, weights.stack_model_errors(group.models)) for group in examples]
    case_weights = _compute_case_weights(examples)

    def compute_track_loss(settings: BlendSettings) -> float:
        errors_km = [
            group.compute_error_km(
                combine.blend_positions(group.components, model_errors, settings).value
            )
            for group, model_errors in groups
        ]
        return _average_losses(np.concatenate(errors_km) / TYPICAL_ERROR_KM, case_weights)

    def compute_wind_loss(settings: BlendSettings) -> float:
        errors_ms = [
            combine.blend_winds(group.components, model_errors, settings).value[..., 0]
            - group.wind_ms
            for group, model_errors in groups
        ]
        return _average_losses(abs(np.concatenate(errors_ms)) / TYPICAL_ERROR_MS, case_weights)

    settings = _run_coordinate_search(
        prior.settings, TRACK_SEARCH_GRID, compute_track_loss, replace
    )
    settings = _run_coordinate_search(settings, WIND_SEARCH_GRID, compute_wind_loss, replace)
    cone = _fit_spread_parameters(
        settings.cone, *_build_cone_problem(groups, settings), CONE_LEVEL, case_weights
    )
    band = _fit_spread_parameters(
        settings.band, *_build_band_problem(groups, settings), BAND_LEVEL, case_weights
    )
    return replace(weights, settings=replace(settings, cone=cone, band=band))


def _compute_case_weights(examples: Sequence[BlendExamples]) -> np.ndarray:
    """Return (blend, 1) weights: lower for storms with many cases, higher with more families."""
    storms = pd.Series(np.concatenate([group.storm for group in examples]))
    families = np.concatenate(
        [(1 / group.components.same_family.sum(axis=2)).sum(axis=1) for group in examples]
    )
    return (families**2 / np.sqrt(storms.map(storms.value_counts()).to_numpy()))[:, None]


def _average_losses(losses: np.ndarray, case_weights: np.ndarray) -> float:
    is_valid = np.isfinite(losses) & (LEADS_H > 0)
    weights = np.broadcast_to(case_weights, losses.shape)[is_valid]
    return float(np.average(losses[is_valid], weights=weights)) if is_valid.any() else 0.0


def _run_coordinate_search[Parameters](
    initial: Parameters,
    grid: dict,
    loss: Callable[[Parameters], float],
    replace_field: Callable[..., Parameters],
) -> Parameters:
    """Minimise `loss` over `grid` by two passes of coordinate descent from `initial`."""
    best = initial
    best_loss = loss(initial)
    for name in [*grid, *grid]:
        trials = [
            replace_field(best, **{name: value})
            for value in grid[name]
            if value != getattr(best, name)
        ]
        losses = list(map(loss, trials))
        if min(losses) < best_loss * (1 - MIN_RELATIVE_IMPROVEMENT):
            best = trials[int(np.argmin(losses))]
            best_loss = min(losses)
    return best


def _build_cone_problem(
    groups: ExamplesWithErrors, settings: BlendSettings
) -> tuple[np.ndarray, WidthFunction]:
    """Return the track errors and a function for the cone radii, both normalised by lead."""
    tracks = [
        (group, combine.blend_positions(group.components, model_errors, settings))
        for group, model_errors in groups
    ]
    component_cones_km = [
        track.average_values(group.components.scales_km)[..., 0] for group, track in tracks
    ]

    def compute_widths(parameters: SpreadParameters) -> np.ndarray:
        cones_km = [
            component_cone_km
            * combine.compute_cone_factor(track, group.components, component_cone_km, parameters)
            for (group, track), component_cone_km in zip(tracks, component_cones_km)
        ]
        return np.concatenate(cones_km) / TYPICAL_ERROR_KM

    return np.concatenate(
        [group.compute_error_km(track.value) for group, track in tracks]
    ) / TYPICAL_ERROR_KM, compute_widths


def _build_band_problem(
    groups: ExamplesWithErrors, settings: BlendSettings
) -> tuple[np.ndarray, WidthFunction]:
    """Return the wind errors and a function for the band's half-width on each outcome's side."""
    winds = [
        (group, combine.blend_winds(group.components, model_errors, settings))
        for group, model_errors in groups
    ]
    gaps = [wind.average_values(group.components.wind_offsets_ms) for group, wind in winds]
    errors_ms = np.concatenate([group.wind_ms - wind.value[..., 0] for group, wind in winds])
    low_ms, high_ms = (np.concatenate(gaps)[..., QUANTILES.index(level)] for level in (0.1, 0.9))
    half_widths_ms = np.where(errors_ms > 0, high_ms, -low_ms).clip(min=0.01)

    def compute_widths(parameters: SpreadParameters) -> np.ndarray:
        factors = [
            combine.compute_band_factor(wind, group.components, gaps_ms, parameters)
            for (group, wind), gaps_ms in zip(winds, gaps)
        ]
        return half_widths_ms * np.concatenate(factors) / TYPICAL_ERROR_MS

    return abs(errors_ms) / TYPICAL_ERROR_MS, compute_widths


def _fit_spread_parameters(
    initial: SpreadParameters,
    errors: np.ndarray,
    compute_widths: WidthFunction,
    level: float,
    case_weights: np.ndarray,
) -> SpreadParameters:
    """Return the parameters with the lowest pinball loss after scaling to coverage `level`."""

    def fit_scale(parameters: SpreadParameters) -> SpreadParameters:
        unscaled = parameters._replace(first_scale=1, last_scale=1)
        factors = compute_quantile_by_lead(errors / compute_widths(unscaled), case_weights, level)
        if factors is None:
            return parameters
        slope, intercept = np.polyfit(np.linspace(0, 1, len(factors)), factors, 1)
        return parameters._replace(
            first_scale=float(intercept), last_scale=float(intercept + slope)
        )

    def compute_loss(parameters: SpreadParameters) -> float:
        excess = errors - compute_widths(fit_scale(parameters))
        return _average_losses(np.maximum(level * excess, (level - 1) * excess), case_weights)

    return fit_scale(
        _run_coordinate_search(initial, SPREAD_SEARCH_GRID, compute_loss, SpreadParameters._replace)
    )
