"""Forecast quantiles, and the distribution that is piecewise normal between them."""

from statistics import NormalDist
from typing import Any

import numpy as np

QUANTILES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
MEDIAN_INDEX = QUANTILES.index(0.5)
NORMAL_SCORES = tuple(NormalDist().inv_cdf(level) for level in QUANTILES)
_MIN_QUANTILE_GAP = 1e-3


def compute_normal_score(quantiles: Any, value: Any) -> Any:
    """Return the standard normal score of `value` (...) under `quantiles` (..., quantile).

    The score is linear between quantiles, and is extrapolated from the outermost intervals. The
    arguments may be NumPy arrays or tensors.
    """
    score = NORMAL_SCORES[0]
    for index in range(len(QUANTILES) - 1):
        low, high = quantiles[..., index], quantiles[..., index + 1]
        fraction = (value - low) / (high - low).clip(min=_MIN_QUANTILE_GAP)
        fraction = fraction.clip(0 if index else None, 1 if index < len(QUANTILES) - 2 else None)
        score = score + fraction * (NORMAL_SCORES[index + 1] - NORMAL_SCORES[index])
    return score


def compute_exceedance_probability(quantiles: np.ndarray, value: float | np.ndarray) -> np.ndarray:
    """Return the probability of exceeding `value`, under `quantiles` (..., quantile)."""
    return 1 - np.vectorize(NormalDist().cdf, otypes=[float])(
        compute_normal_score(quantiles, value)
    )
