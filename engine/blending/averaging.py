"""Weighted averages of paths that end at different leads.

`values` has shape (blend, path, lead, dimension), and weights have shape (blend, path, lead).
"""

import numpy as np

MEDIAN_ITERATIONS = 6
# Weight of an ended path's previous step, against the other paths' mean step.
STEP_PERSISTENCE = 0.6


def extrapolate_ended_paths(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Extrapolate each ended path, so that the mean does not jump when a path ends.

    Its increments relax towards the weighted mean increment of the paths that continue.
    """
    values = values.copy()
    ended = np.isnan(values[..., :1])
    for lead in np.flatnonzero(ended[:, :, 1:].any(axis=(0, 1, 3))) + 1:
        steps = values[:, :, lead] - values[:, :, lead - 1]
        active_weights = np.where(ended[:, :, lead], 0, weights[:, :, lead, None] + 1e-12)
        total = active_weights.sum(axis=1, keepdims=True)
        step = np.nansum(active_weights * steps, axis=1, keepdims=True) / np.where(
            total > 0, total, np.nan
        )
        previous_step = values[:, :, lead - 1] - values[:, :, lead - 2] if lead > 1 else step
        step = step + STEP_PERSISTENCE * (previous_step - step)
        values[:, :, lead] = np.where(
            ended[:, :, lead], values[:, :, lead - 1] + step, values[:, :, lead]
        )
    return values


def compute_weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the mean over paths, with shape (blend, 1, lead, dimension)."""
    fractions = weights / weights.sum(axis=1, keepdims=True)
    return (fractions[..., None] * values).sum(axis=1, keepdims=True)


def compute_distances_from_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each path's distance from the weighted mean, with shape (blend, path, lead)."""
    return np.linalg.norm(values - compute_weighted_mean(values, weights), axis=-1)


def compute_median_weights(
    values: np.ndarray, prior_weights: np.ndarray, smoothing: np.ndarray
) -> np.ndarray:
    """Return weights whose mean approximates the geometric median, by Weiszfeld's algorithm.

    Paths within the distance `smoothing` of the median are weighted almost as in a mean.
    """
    weights = prior_weights
    for _ in range(MEDIAN_ITERATIONS):
        weights = prior_weights / np.hypot(compute_distances_from_mean(values, weights), smoothing)
    return weights
