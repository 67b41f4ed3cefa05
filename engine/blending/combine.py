"""The blend's weights and means, on arrays of (blend, model, lead, ...). See docs/method.md."""

from typing import NamedTuple

import numpy as np

from engine.blending.averaging import (
    compute_distances_from_mean,
    compute_median_weights,
    extrapolate_ended_paths,
)
from engine.blending.components import ComponentArrays
from engine.blending.weights import (
    ERROR_LEADS_H,
    LEADS_H,
    STEP_H,
    TYPICAL_ERROR_KM,
    TYPICAL_ERROR_MS,
    BlendSettings,
    ModelErrors,
    SpreadParameters,
)
from engine.core.quantiles import QUANTILES

ENDED_WEIGHT_DECAY_H = 48.0  # time scale of the Gaussian decay of an ended model's weight
OUTLIER_SPREADS = 2.0  # an outlier must also be this many typical distances from the median
OUTLIER_EXPONENT = 6  # how sharply an outlier's weight falls with distance
MEDIAN_WEIGHT_EXPONENT = (
    0.25  # flattens the median's weights, so that even the best model can be an outlier
)
OFFSET_EXPONENT = 4
# For a Gaussian: the 2-D two-thirds radius, and the 90th percentile.
CONE_PER_RMS, BAND_PER_RMS = 1.05, 1.28
MIN_WIND_MS = 5.0
_LEAD_INTERPOLATION_MATRIX = np.array(
    [np.interp(LEADS_H, ERROR_LEADS_H, basis) for basis in np.eye(len(ERROR_LEADS_H))]
)


class WeightedMean(NamedTuple):
    """A weighted mean over models, with its weights and scatter."""

    value: np.ndarray  # (blend, lead, dimension)
    weights: np.ndarray  # (blend, model, lead), summing to 1; NaN once every model has ended
    scatter: np.ndarray  # (blend, lead): the models' RMS distance from `value`

    def average_values(self, values: np.ndarray) -> np.ndarray:
        """Average `values` (blend, model, lead, n) with the same weights."""
        return (self.weights[..., None] * extrapolate_ended_paths(values, self.weights)).sum(axis=1)


def _compute_prior_weights(
    components: ComponentArrays,
    log_errors: np.ndarray,
    exponent: float,
    eligibility: np.ndarray,
    settings: BlendSettings,
) -> np.ndarray:
    """Return weights (blend, model, lead) from each model's errors, age and initial offset.

    Models of one family share their weight.
    """
    offset = np.linalg.norm(components.offset_km, axis=-1) / settings.doubted_offset_km
    weights = np.exp(
        -exponent * log_errors @ _LEAD_INTERPOLATION_MATRIX
        - settings.age_cost * components.age_h / STEP_H
    )
    weights = weights * eligibility[..., None] / (1 + offset**OFFSET_EXPONENT)
    family_max = (components.same_family[..., None] * weights[:, None]).max(axis=2).clip(min=1e-30)
    family_weight = family_max + (1 - settings.kinship) * (
        components.same_family @ weights - family_max
    )
    relative_weight = (weights / family_max) ** settings.rivalry
    return family_weight * relative_weight / (components.same_family @ relative_weight).clip(min=1)


def _compute_outlier_factors(
    values: np.ndarray,
    prior_weights: np.ndarray,
    typical_error: np.ndarray,
    outlier_threshold: float,
) -> np.ndarray:
    """Return a weight factor that falls from 1 to 0 with distance from the models' median."""
    median_priors = prior_weights**MEDIAN_WEIGHT_EXPONENT
    weights = compute_median_weights(values, median_priors, typical_error / 2)
    typical_distance = median_priors.sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    cutoff = np.maximum(outlier_threshold * typical_error, OUTLIER_SPREADS * typical_distance)
    return 1 / (1 + (compute_distances_from_mean(values, weights) / cutoff) ** OUTLIER_EXPONENT)


def _compute_robust_mean(
    values: np.ndarray,
    prior_weights: np.ndarray,
    typical_error: np.ndarray,
    settings: BlendSettings,
) -> WeightedMean:
    is_active = np.isfinite(values[..., 0]) & (prior_weights > 0)
    values = np.where((is_active | (LEADS_H == 0))[..., None], values, np.nan)
    weights = prior_weights * np.exp(
        -((np.cumsum(~is_active, axis=2) * STEP_H / ENDED_WEIGHT_DECAY_H) ** 2)
    )
    # Extrapolate again, so that an outlier does not affect the paths that have ended.
    outlier_factors = _compute_outlier_factors(
        extrapolate_ended_paths(values, weights), weights, typical_error, settings.stray_errors
    )
    values = extrapolate_ended_paths(values, weights * outlier_factors)
    weights = weights * outlier_factors
    weights = weights / weights.sum(axis=1, keepdims=True)
    scatter = np.sqrt((weights * compute_distances_from_mean(values, weights) ** 2).sum(axis=1))
    return WeightedMean((weights[..., None] * values).sum(axis=1), weights, scatter)


def compute_corrections_km(
    components: ComponentArrays, model_errors: ModelErrors, settings: BlendSettings
) -> np.ndarray:
    """Return position corrections, with shape (blend, model, lead, 3).

    They sum a decaying offset to the fix, and corrections of the speed bias and the depth bias.
    """
    fix_offset_km = components.offset_km * np.exp(-LEADS_H / settings.memory_h)[:, None]
    speed_correction_km = model_errors.slowness[..., None] * (
        components.position_km - components.position_km[:, :, :1]
    )
    return fix_offset_km + speed_correction_km + settings.deeper * components.depth_shift_km


def blend_positions(
    components: ComponentArrays, model_errors: ModelErrors, settings: BlendSettings
) -> WeightedMean:
    """Return the robust weighted mean of the corrected Cartesian positions."""
    prior_weights = _compute_prior_weights(
        components,
        model_errors.log_track,
        settings.track_power,
        components.eligibility[..., 0],
        settings,
    )
    return _compute_robust_mean(
        components.position_km + compute_corrections_km(components, model_errors, settings),
        prior_weights,
        TYPICAL_ERROR_KM,
        settings,
    )


def blend_winds(
    components: ComponentArrays, model_errors: ModelErrors, settings: BlendSettings
) -> WeightedMean:
    """Return the robust weighted mean of the corrected winds."""
    prior_weights = _compute_prior_weights(
        components,
        model_errors.log_wind,
        settings.wind_power,
        components.eligibility[..., 1],
        settings,
    )
    mean = _compute_robust_mean(
        components.wind_ms[..., None], prior_weights, TYPICAL_ERROR_MS, settings
    )
    wind_ms = mean.value + settings.change_gain * (mean.value - mean.value[:, :1])
    floor_ms = mean.value[:, :1].clip(max=MIN_WIND_MS)
    return mean._replace(value=np.maximum(wind_ms, floor_ms))


def _compute_spread_factor(
    mean: WeightedMean, same_family: np.ndarray, scatter: np.ndarray, parameters: SpreadParameters
) -> np.ndarray:
    """Return the ratio (blend, lead) of the blend's spread to its components' mean spread.

    Blending removes the error variance that is independent between families. `scatter`, the
    components' disagreement relative to their mean spread, adds variance.
    """
    same_family_weight = (mean.weights * (same_family @ mean.weights)).sum(axis=1)
    residual_variance = parameters.shared + (1 - parameters.shared) * same_family_weight
    scale = np.linspace(parameters.first_scale, parameters.last_scale, len(LEADS_H))
    return np.sqrt(residual_variance + parameters.disagreement * scatter**2) * scale


def compute_cone_factor(
    track: WeightedMean,
    components: ComponentArrays,
    mean_cone_km: np.ndarray,
    parameters: SpreadParameters,
) -> np.ndarray:
    """Return the factor (blend, lead) on `mean_cone_km`, the components' mean cone radius."""
    return _compute_spread_factor(
        track,
        components.same_family,
        CONE_PER_RMS * track.scatter / mean_cone_km.clip(min=1),
        parameters,
    )


def compute_band_factor(
    wind: WeightedMean,
    components: ComponentArrays,
    quantile_offsets_ms: np.ndarray,
    parameters: SpreadParameters,
) -> np.ndarray:
    """Return the factor (blend, lead) on `quantile_offsets_ms`.

    Those are the components' mean wind quantiles, relative to the median.
    """
    half_width_ms = (
        quantile_offsets_ms[..., QUANTILES.index(0.9)]
        - quantile_offsets_ms[..., QUANTILES.index(0.1)]
    ) / 2
    return _compute_spread_factor(
        wind,
        components.same_family,
        BAND_PER_RMS * wind.scatter / half_width_ms.clip(min=0.1),
        parameters,
    )
