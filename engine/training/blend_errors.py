"""Estimation of each model's relative errors and slow bias, for the blend."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from engine.blending.weights import (
    ERROR_LEADS_H,
    LEADS_H,
    TYPICAL_ERROR_KM,
    BlendWeights,
    ModelErrors,
    get_canonical_name,
)
from engine.model_registry import get_model_info
from engine.training.blend_examples import BlendExamples

PRIOR_STORM_COUNT = 4  # an estimate from this many storms has the same weight as the prior
ERROR_FLOORS = (
    20.0,
    1.5,
)  # km and m/s, added so that a near-zero error cannot dominate the log
SLOWNESS_GRID = np.linspace(-0.04, 0.06, 21)
ITERATION_COUNT = 20


def estimate_model_errors(
    examples: Sequence[BlendExamples], prior: BlendWeights
) -> dict[str, ModelErrors]:
    """Estimate each model's errors relative to the other models in the same cases.

    The pairing removes the effect of case difficulty. Estimates are shrunk towards `prior`.
    """
    names = {
        get_canonical_name(get_model_info(name)): name
        for group in examples
        for name in np.unique(group.models)
    }
    estimates = {
        model: ModelErrors(*map(np.copy, prior.get_model_errors(name)))
        for model, name in names.items()
    }
    for quantity, rows in _compute_log_errors(examples).groupby("quantity"):
        prior_errors = pd.DataFrame(
            {model: estimate[quantity] for model, estimate in estimates.items()}
        ).unstack()
        for (model, knot), value in _fit_relative_errors(rows, prior_errors).items():
            estimates[model][quantity][knot] = value
    for model, by_storm in _compute_errors_by_slowness(examples).groupby("model"):
        slowness = estimates[model].slowness
        best = SLOWNESS_GRID[by_storm.mean().argmin()]
        slowness += (best - slowness) * len(by_storm) / (len(by_storm) + PRIOR_STORM_COUNT)
    return estimates


def _get_model_keys(examples: BlendExamples) -> np.ndarray:
    names, indices = np.unique(examples.models, return_inverse=True)
    return np.array([get_canonical_name(get_model_info(name)) for name in names])[indices]


def _compute_errors_by_slowness(examples: Sequence[BlendExamples]) -> pd.DataFrame:
    """Return the mean error by model and storm after correcting by each of `SLOWNESS_GRID`."""
    tables = []
    for group in examples:
        position_km = group.components.position_km.swapaxes(0, 1)
        travel_km = position_km - position_km[:, :, :1]
        errors_km = np.stack(
            [
                group.compute_error_km(position_km + slowness * travel_km)
                for slowness in SLOWNESS_GRID
            ],
            axis=-1,
        )
        model, blend, lead = np.nonzero(np.isfinite(errors_km[..., 0]) & (LEADS_H > 0))
        index = pd.MultiIndex.from_arrays(
            [_get_model_keys(group)[blend, model], group.storm[blend]], names=["model", "storm"]
        )
        tables.append(
            pd.DataFrame(errors_km[model, blend, lead] / TYPICAL_ERROR_KM[lead, None], index)
        )
    return pd.concat(tables).groupby(["model", "storm"]).mean()


def _compute_log_errors(examples: Sequence[BlendExamples]) -> pd.DataFrame:
    """Return a row for each verifying lead of each run that is among the newest in its blend."""
    knots = abs(LEADS_H[:, None] - np.array(ERROR_LEADS_H)).argmin(axis=1)
    tables = []
    for group_index, group in enumerate(examples):
        errors = (
            np.linalg.norm(group.components.position_km - group.position_km[:, None], axis=-1),
            abs(group.components.wind_ms - group.wind_ms[:, None]),
        )
        models = _get_model_keys(group)
        is_newest = group.components.age_h == group.components.age_h.min(axis=1, keepdims=True)
        for quantity, (error, floor) in enumerate(zip(errors, ERROR_FLOORS)):
            is_valid = (
                np.isfinite(error)
                & is_newest
                & (group.components.eligibility[..., quantity, None] == 1)
                & (LEADS_H > 0)
            )
            blend, model, lead = np.nonzero(is_valid & (is_valid.sum(axis=1, keepdims=True) > 1))
            case = (blend * len(LEADS_H) + lead) * len(examples) + group_index
            columns = {
                "case": case,
                "storm": group.storm[blend],
                "model": models[blend, model],
                "knot": knots[lead],
            }
            tables.append(
                pd.DataFrame(
                    columns
                    | {"quantity": quantity, "log": np.log(error[blend, model, lead] + floor)}
                )
            )
    return pd.concat(tables, ignore_index=True)


def _fit_relative_errors(rows: pd.DataFrame, prior: pd.Series) -> pd.Series:
    """Fit log error = case difficulty + effect of (model, lead), and return the effects.

    The effects are shrunk towards `prior`. Each storm has unit weight, regardless of its cycle
    count.
    """
    cell = prior.index.get_indexer(pd.MultiIndex.from_frame(rows[["model", "knot"]]))
    case = pd.factorize(rows.case)[0]
    log_error = rows.log.to_numpy()
    prior_values = prior.to_numpy()
    weight = 1 / rows.groupby(["model", "knot", "storm"]).log.transform("size").to_numpy()
    storm_counts = np.bincount(cell, weight, len(prior))
    fitted = prior_values
    for _ in range(ITERATION_COUNT):
        difficulty = np.bincount(case, log_error - fitted[cell]) / np.bincount(case)
        residual_sums = np.bincount(cell, weight * (log_error - difficulty[case]), len(prior))
        fitted = (residual_sums + PRIOR_STORM_COUNT * prior_values) / (
            storm_counts + PRIOR_STORM_COUNT
        )
    return pd.Series(fitted, prior.index)
