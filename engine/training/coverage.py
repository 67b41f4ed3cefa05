"""Scale factors that give a cone or a band its nominal coverage."""

import numpy as np

# Bins of 6-hourly steps, each with one factor. They are narrow in the first day, when errors change
# fastest.
LEAD_BINS = np.split(np.arange(1, 21), [1, 2, 4, 8, 12, 16])
MIN_OUTCOME_COUNT = 60  # in each bin
FACTOR_RANGE = (0.5, 2.5)


def compute_quantile_by_lead(
    ratio: np.ndarray, case_weights: np.ndarray, level: float
) -> np.ndarray | None:
    """Return the `level` quantile of `ratio` at each 6-hourly lead, interpolated between bins.

    `ratio` is (forecast, lead): each error divided by the width that should contain it. Return None
    unless at least two bins have `MIN_OUTCOME_COUNT` outcomes.
    """
    weights = np.broadcast_to(case_weights, ratio.shape)
    points = []
    for steps in LEAD_BINS:
        ratios = ratio[:, steps]
        if (is_finite := np.isfinite(ratios)).sum() >= MIN_OUTCOME_COUNT:
            factor = np.quantile(
                ratios[is_finite],
                level,
                weights=weights[:, steps][is_finite],
                method="inverted_cdf",
            )
            points.append((steps.mean(), factor))
    if len(points) < 2:
        return None
    bin_centres, factors = np.transpose(points)
    return np.interp(np.arange(ratio.shape[1]), bin_centres, factors).clip(*FACTOR_RANGE)
