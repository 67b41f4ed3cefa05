"""Fit the shipped blend weights, and score the blend.

Run `python -m benchmarks.blend_skill DATA` after `benchmarks.calibrator_skill`, with the same
`--work`.
"""

import pandas as pd

from benchmarks.archive import OPEN_MODELS, read_agency_forecasts, read_guidance_archive
from benchmarks.held_out import Folds, load_folds, split_by_fold
from benchmarks.manual import parse_skill_options, publish_scores
from engine.api.reweight import LAGS_H, compute_corrected_components
from engine.blending.weights import BlendWeights, save_blend_weights
from engine.config import load_settings
from engine.evaluation.errors import compute_case_errors
from engine.evaluation.scores import CASE_COLUMNS
from engine.formats.tracks.aids import MatchedForecast
from engine.model_registry import BLEND
from engine.training.blend_examples import BlendCases, build_blend_examples
from engine.training.blend_fit import fit_blend
from engine.training.blend_skill import (
    SIMPLE_MEAN_LABEL,
    compute_blend_errors,
    cross_validate_blend,
)
from engine.training.calibrator_skill import compute_coverage_scores
from engine.training.scorecard import Score, compute_scores
from engine.utils.paths import WEIGHTS

TRAINING_SETS = ("2026", "Weather Lab", "ECMWF", "typhoons")
TITLES = {
    "open": "Open models, 2026",
    "2026": "All models, 2026",
    "Weather Lab": "FNV3 and GenCast",
    "ECMWF": "IFS and IFS ENS",
    "typhoons": "CMC, NAVGEM and UKMET",
    "a-decks": "Two full a-decks",
    "agencies": "Five agencies, as models",
}
WITHOUT_WIND = ("typhoons", "agencies")
MIN_CASE_FRACTION = 0.15  # a baseline model must have this fraction of the blend's cases
MAX_BASELINES = 7
FOLD_COUNT = 5


def _compute_held_out_components(
    pairs: list[MatchedForecast], lag_h: float, folds: Folds
) -> BlendCases:
    """Return the blend components, each corrected by the calibrator that held out its storm."""
    return [
        blend
        for models, fold_pairs in split_by_fold(pairs, folds)
        for blend in compute_corrected_components(load_settings(), fold_pairs, lag_h, models)
    ]


def _compare_with_baseline(
    task: str, errors: pd.DataFrame, column: str, baseline: str = ""
) -> list[Score]:
    """Score the blend, the simple mean and `baseline` on their common cases.

    The default `baseline` is the best of the frequently available components.
    """
    table = errors.pivot_table(column, CASE_COLUMNS, "model").abs().dropna(subset=BLEND)
    counts = table.drop(columns=[BLEND, SIMPLE_MEAN_LABEL]).count().sort_values(ascending=False)
    frequent_models = [
        name for name in counts.index if counts[name] >= MIN_CASE_FRACTION * len(table)
    ][:MAX_BASELINES]
    table = table.dropna(subset=[baseline] if baseline else frequent_models)
    best = baseline or table[frequent_models].mean().idxmin()
    methods = {
        best: baseline or f"{best}, the best ingredient",
        SIMPLE_MEAN_LABEL: SIMPLE_MEAN_LABEL,
        BLEND: BLEND,
    }
    rows, unit = table.reset_index(), "km" if column == "track_km" else "m/s"
    gain = compute_scores(
        task,
        "%",
        rows.dropna(subset=list(methods)),
        {BLEND: f"its gain on {best}"},
        reference_column=best,
    )
    return compute_scores(task, unit, rows, methods) + gain


def _score_by_cone_width(errors: pd.DataFrame) -> list[Score]:
    """Score the narrowest and widest terciles of cone radius, ranked at each lead."""
    percentile = errors.groupby("lead_h").cone_km.rank(pct=True)
    terciles = {
        "narrowest third of cones": errors[percentile <= 1 / 3],
        "widest third": errors[percentile > 2 / 3],
    }
    return [
        score
        for task, unit, column in (
            ("Easy and hard days: track", "km", "track_km"),
            ("Easy and hard days: in the cone", "%", "coverage"),
        )
        for name, rows in terciles.items()
        for score in compute_scores(
            task, unit, rows.assign(coverage=100 * rows.in_cone), {column: name}
        )
    ]


def fit_and_score_blend(
    archive: dict[str, list[MatchedForecast]], folds: Folds
) -> tuple[list[Score], BlendWeights]:
    """Return the scores cross-validated by storm, and the weights fitted on every storm."""
    archive = archive | {"open": [pair for pair in archive["2026"] if pair[0].model in OPEN_MODELS]}
    datasets = {(name, 0) for name in TITLES} | {
        (name, lag_h) for name in TRAINING_SETS for lag_h in LAGS_H
    }
    blends = {
        (name, lag_h): _compute_held_out_components(archive[name], lag_h, folds)
        for name, lag_h in sorted(datasets)
    }
    examples = build_blend_examples(
        [case for (name, _), group in blends.items() if name in TRAINING_SETS for case in group]
    )
    fitted = fit_blend(examples, BlendWeights())
    weights = {storm.id: fitted for _, storm in archive["a-decks"]} | cross_validate_blend(
        examples, BlendWeights(), FOLD_COUNT
    )
    weights |= cross_validate_blend(
        build_blend_examples(blends["agencies", 0]), BlendWeights(), FOLD_COUNT
    )
    errors = {name: compute_blend_errors(blends[name, 0], {BLEND: weights}) for name in TITLES}
    official = compute_case_errors(
        (forecast.first.with_labels(stage=""), storm)
        for forecast, storm in archive["2026"]
        if forecast.model == "JTWC"
    )
    real_time_errors = pd.concat(
        [compute_blend_errors(blends["2026", 6], {BLEND: weights}), official]
    )
    scores = _compare_with_baseline(
        "All models, 2026, 6 h old: track", real_time_errors, "track_km", "JTWC"
    )
    for name, title in TITLES.items():
        scores += _compare_with_baseline(f"{title}: track", errors[name], "track_km")
        if name not in WITHOUT_WIND:
            scores += _compare_with_baseline(f"{title}: wind", errors[name], "wind_ms")
    blend_only_errors = {
        TITLES[name]: rows[rows.model == BLEND]
        for name, rows in errors.items()
        if name != "agencies"
    }
    blend_only_errors["All together"] = pd.concat(
        (rows for name, rows in blend_only_errors.items() if name != TITLES["open"]),
        ignore_index=True,
    )
    coverage = [
        score
        for name, rows in blend_only_errors.items()
        for score in compute_coverage_scores(name, rows, by_span=False)
    ]
    return (
        scores
        + sorted(coverage, key=lambda score: score["task"])
        + _score_by_cone_width(blend_only_errors["All together"]),
        fitted,
    )


def main() -> None:
    """Fit and score the blend, then write its weights and its table in docs/skill.md."""
    options = parse_skill_options(__doc__)
    archive = read_guidance_archive(options.data) | {
        "agencies": read_agency_forecasts(options.data)
    }
    scores, weights = fit_and_score_blend(archive, load_folds(options.work))
    save_blend_weights(
        weights,
        WEIGHTS,
        f"The errors of {len(weights.model_errors)} models, on the storms of docs/skill.md.",
    )
    publish_scores("blend", scores)


if __name__ == "__main__":
    main()
