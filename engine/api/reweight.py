"""The `reweight` function: refitting the blend's weights on a user's archive."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from engine.api.blend import BLEND_BATCH_SIZE, build_blend_requests
from engine.blending.weights import save_blend_weights
from engine.config import Settings, load_settings
from engine.core.forecast import Forecast
from engine.evaluation.scores import CASE_COLUMNS
from engine.exceptions import EyewallError
from engine.forecasting.guidance import GuidanceInput, StormsInput, match_guidance
from engine.formats.tracks.aids import MatchedForecast
from engine.training.blend_examples import BlendCases, build_blend_examples
from engine.training.blend_fit import fit_blend
from engine.training.blend_skill import (
    SIMPLE_MEAN_LABEL,
    compute_blend_errors,
    cross_validate_blend,
)
from engine.training.scorecard import Score, compute_scores

if TYPE_CHECKING:
    from engine.forecasting.pipeline import Weights

LAGS_H = (0, 6)  # as in a replay, and as in real time
BEFORE_LABEL, AFTER_LABEL = "as it was", "reweighted"


def reweight(
    guidance: GuidanceInput,
    tracks: StormsInput,
    output: str | os.PathLike[str],
    *,
    folds: int = 5,
    device: str = "auto",
    weights: Weights = None,
) -> list[Score]:
    """Refit the blend's weights on an archive of guidance, and write them to a directory.

    The current weights are the prior, so a small archive changes them little.

    Args:
        guidance: The archive: paths of guidance or saved forecasts, forecasts, or tracks.
        tracks: Paths of best tracks, or storms from `read_storms`.
        output: The directory for the new weights, which can then be passed as `weights`.
        folds: The number of cross-validation folds, split by storm. 0 skips the scores.
        device: `"auto"`, `"cpu"`, `"cuda"`, `"cuda:1"` or `"mps"`.
        weights: A directory of weights to start from, in place of the shipped ones.

    Returns:
        Cross-validated track and wind errors of a simple mean, the current weights and the new.

    Raises:
        EyewallError: If no cycle has two or more models and later fixes to verify them.
    """
    from engine.forecasting.pipeline import resolve_models

    settings = load_settings()
    models = resolve_models(weights or settings.weights, device)
    pairs = match_guidance(guidance, tracks)
    blends_by_lag = [
        compute_corrected_components(settings, pairs, lag_h, models) for lag_h in LAGS_H
    ]
    if not (
        examples := build_blend_examples([blend for blends in blends_by_lag for blend in blends])
    ):
        raise EyewallError(
            "Reweighting needs cycles with two or more models, and later fixes to verify them."
        )
    fold_weights = cross_validate_blend(examples, models.blend, folds) if folds else {}
    errors = compute_blend_errors(
        blends_by_lag[0],
        {BEFORE_LABEL: dict.fromkeys(fold_weights, models.blend), AFTER_LABEL: fold_weights},
    )
    methods, scores = {name: name for name in (SIMPLE_MEAN_LABEL, BEFORE_LABEL, AFTER_LABEL)}, []
    for task, column, unit in (
        (("Track", "track_km", "km"), ("Wind", "wind_ms", "m/s")) if fold_weights else ()
    ):
        table = (
            errors.pivot_table(column, CASE_COLUMNS, "model")
            .reindex(columns=list(methods))
            .reset_index()
        )
        scores += compute_scores(f"{task}, 6-120 h", unit, table, methods)
    storms = {storm for batch in examples for storm in batch.storm}
    save_blend_weights(
        fit_blend(examples, models.blend),
        Path(output),
        f"Reweighted on {len(storms)} storms.",
        scores,
    )
    return scores


def compute_corrected_components(
    settings: Settings, pairs: Sequence[MatchedForecast], lag_h: float, weights: Weights
) -> BlendCases:
    """Return the corrected components of each multi-model blend, with its storm's full track."""
    from engine.forecasting.runner import ForecastRunner

    runner, blends = ForecastRunner(settings, math.inf, weights=weights), []
    requests = [
        request for request in build_blend_requests(pairs, lag_h) if len(request.components) > 1
    ]
    for offset in range(0, len(requests), BLEND_BATCH_SIZE):
        batch = requests[offset : offset + BLEND_BATCH_SIZE]
        results = iter(
            runner.compute_forecasts(
                [component for request in batch for component in request.components]
            )
        )
        for request in batch:
            components = [
                result for _ in request.components if isinstance(result := next(results), Forecast)
            ]
            if len(components) > 1:
                blends.append((components, request.storm))
    return blends
