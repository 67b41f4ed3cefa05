"""Cross-validation of the blend against its components and their simple mean."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from engine.blending.blend import blend_forecasts
from engine.blending.components import has_intensity_forecast
from engine.blending.selection import has_track_forecast
from engine.blending.weights import BlendWeights
from engine.core.ensemble import compute_mean_track
from engine.core.forecast import FULL_LENGTH_H, Forecast
from engine.core.track import Track
from engine.evaluation.errors import compute_case_errors
from engine.training.blend_examples import BlendCases, BlendExamples
from engine.training.blend_fit import fit_blend

SIMPLE_MEAN_LABEL = "plain mean"


def cross_validate_blend(
    examples: Sequence[BlendExamples], prior: BlendWeights, folds: int
) -> dict[str, BlendWeights]:
    """Return, by storm id, weights that were fitted without that storm.

    Folds are stratified by the storms' component counts.
    """
    model_counts = {
        str(storm): group.models.shape[1]
        for group in sorted(examples, key=lambda group: group.models.shape[1])
        for storm in group.storm
    }
    storms = sorted(model_counts, key=lambda storm: (model_counts[storm], storm))
    weights: dict[str, BlendWeights] = {}
    for fold in range(min(folds, len(storms))):
        test_storms = storms[fold::folds]
        if training_storms := [storm for storm in storms if storm not in test_storms]:
            weights |= dict.fromkeys(
                test_storms,
                fit_blend([group.select_storms(training_storms) for group in examples], prior),
            )
    return weights


def compute_blend_errors(
    blends: BlendCases, weights: Mapping[str, Mapping[str, BlendWeights]]
) -> pd.DataFrame:
    """Return the errors after hour 0 of each component, their simple mean and each named blend.

    A component has its own track and its corrected wind, and the simple mean averages those.
    `weights` maps each blend's name to its weights by storm id.
    """
    pairs = []
    for components, storm in blends:
        tracks = [
            component.best.with_labels(model=component.origin.model) for component in components
        ]
        tracks.append(_compute_simple_mean(components))
        tracks += [
            blend_forecasts(components, weights_by_storm[storm.id]).best.with_labels(model=name)
            for name, weights_by_storm in weights.items()
            if storm.id in weights_by_storm
        ]
        pairs += [(track.with_labels(stage=""), storm) for track in tracks]
    errors = compute_case_errors(pairs)
    intensity_only_models = {
        component.origin.model
        for components, _ in blends
        for component in components
        if not has_track_forecast(component)
    }
    errors.loc[errors.model.isin(intensity_only_models), "track_km"] = np.nan
    return errors[errors.lead_h.between(1, FULL_LENGTH_H)]


def _compute_simple_mean(components: Sequence[Forecast]) -> Track:
    position_mean = compute_mean_track(
        [component.best for component in components if has_track_forecast(component)], min_count=1
    )
    intensity_mean = compute_mean_track(
        [
            component.best
            for component in list(filter(has_intensity_forecast, components)) or components
        ],
        min_count=1,
    )
    wind_ms = np.interp(
        position_mean.lead_h, intensity_mean.lead_h, intensity_mean.wind_ms, right=np.nan
    )
    return replace(position_mean, wind_ms=wind_ms, model=SIMPLE_MEAN_LABEL)
