"""Fitting of the calibrator: the climate network on best tracks, then the rest on forecasts."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from engine.core.quantiles import MEDIAN_INDEX, QUANTILES, compute_normal_score
from engine.core.track import STUDENT_T_DEGREES
from engine.core.units import RAPID_INTENSIFICATION_H, RAPID_INTENSIFICATION_MS
from engine.models.calibrator.inputs import STEP_H, CalibratorInputs
from engine.models.calibrator.network import (
    AID_CLASSES,
    Calibrator,
    CalibratorOutput,
    ClimateNetwork,
    classify_aids,
    get_reliable_wind_mask,
)
from engine.models.inputs import Batch, to_batch
from engine.training.calibrator_batches import (
    apply_input_dropout,
    compute_sampling_weights,
    sample_examples,
    sample_mixed_batch,
)
from engine.training.calibrator_examples import LEADS_H
from engine.training.coverage import compute_quantile_by_lead
from engine.training.loop import Schedule, Trainer
from engine.training.samples import assign_storm_folds, select_rows
from engine.utils.device import CPU

CLIMATE_SCHEDULE = Schedule(steps=9000, learning_rate=5e-3, batch_size=128, weight_decay=0.03)
CALIBRATOR_SCHEDULE = Schedule(steps=1100, learning_rate=5e-3, batch_size=128, weight_decay=1.3)
SMOOTH_L1_BETA_MS = 4.0  # the climate loss is quadratic below this error and linear above
# Weights of the loss terms, relative to the wind and cone terms.
MEDIAN_WEIGHT, PRESSURE_WEIGHT, RAPID_WEIGHT, SHAPE_WEIGHT = 5.0, 0.2, 2.5, 0.3
LOGITS_PER_SCORE, MAX_NORMAL_SCORE = 1.75, 4.0  # logistic approximation of the normal CDF
PRIOR_STORM_COUNT = 6  # an estimate from this many storms has the same weight as the prior
MODEL_WIND_WEIGHT_GRID, MODEL_WIND_ONSETS_H = np.linspace(0, 1, 11), (18, 36, 72)
INFERENCE_BATCH_SIZE = 2048


def fit_climate(
    climate: ClimateNetwork,
    best_tracks: CalibratorInputs,
    trainer: Trainer,
    schedule: Schedule = CLIMATE_SCHEDULE,
) -> None:
    """Train `climate` in place to predict the wind along `best_tracks`."""

    def compute_loss(_: ClimateNetwork, wind: Tensor, batch: Batch) -> Tensor:
        truth = batch["true_wind"]
        errors = functional.smooth_l1_loss(
            wind, truth.nan_to_num(0), reduction="none", beta=SMOOTH_L1_BETA_MS
        )
        return _compute_masked_mean(errors, truth)

    trainer.fit_model(
        "climate",
        climate,
        lambda count, rng: apply_input_dropout(sample_examples(best_tracks, count, rng), rng),
        compute_loss,
        schedule,
    )


def fit_calibrator(
    model: Calibrator,
    archive: CalibratorInputs,
    best_tracks: CalibratorInputs,
    trainer: Trainer,
    schedule: Schedule = CALIBRATOR_SCHEDULE,
    name: str = "calibrator",
) -> None:
    """Train `model` in place, then fit its buffers on out-of-bag predictions.

    Each network of the ensemble excludes one bag of storms.
    """
    archive = select_rows(archive, np.isfinite(archive["along_km"][:, 1:]).sum(axis=1) > 0)
    bags = assign_storm_folds(archive["storm"], model.config.networks, trainer.seed + 1)
    archive["bag"] = bags.astype(np.float32)
    best_tracks = best_tracks | {"bag": np.full(len(best_tracks["lat"]), -1, dtype=np.float32)}
    sampling_weights = compute_sampling_weights(archive)
    is_dynamical = np.isfinite(archive["pressure"][:, 0]) + 1e-9  # uniform if no model is dynamical
    cumulative_weights = sampling_weights.cumsum(), (sampling_weights * is_dynamical).cumsum()
    model.climate.requires_grad_(False)
    trainer.fit_model(
        name,
        model,
        partial(sample_mixed_batch, archive, best_tracks, cumulative_weights),
        compute_calibration_loss,
        schedule,
    )
    model.widening.fill_(1)
    _fit_model_wind_weight(model, archive, trainer.device)
    _fit_widening(model, archive, sampling_weights, trainer.device)


@torch.no_grad()
def _predict_out_of_bag(
    model: Calibrator, archive: CalibratorInputs, device: torch.device
) -> tuple[np.ndarray, np.ndarray]:
    """Return wind quantiles and cone radii, each from the network that excluded that storm."""
    winds, cones = [], []
    for offset in range(0, len(archive["lat"]), INFERENCE_BATCH_SIZE):
        batch = to_batch(
            {
                name: values[offset : offset + INFERENCE_BATCH_SIZE]
                for name, values in archive.items()
            },
            device,
        )
        output = model(batch)
        bag_index = (batch["bag"].long(), torch.arange(len(batch["bag"]), device=device))
        winds.append(output.wind_ms[bag_index].cpu().numpy())
        cones.append(output.cone_km[bag_index].cpu().numpy())
    return np.concatenate(winds), np.concatenate(cones)


def _compute_shrinkage_weight(storms: np.ndarray) -> float:
    count = len(np.unique(storms))
    return count / (count + PRIOR_STORM_COUNT)


def _fit_model_wind_weight(
    model: Calibrator, archive: CalibratorInputs, device: torch.device
) -> None:
    """Fit `model.own_share`, the weight of a reliable uncorrected wind, as a ramp over lead."""
    model.own_share.fill_(0)
    ramps = [
        weight * -np.expm1(-LEADS_H / onset_h)
        for weight in MODEL_WIND_WEIGHT_GRID
        for onset_h in MODEL_WIND_ONSETS_H
    ]
    for index, rows in enumerate(get_reliable_wind_mask(to_batch(archive, CPU)).numpy().T):
        if len((runs := select_rows(archive, rows))["lat"]):
            wind = _predict_out_of_bag(model, runs, device)[0][..., MEDIAN_INDEX]
            errors = [
                np.nansum(abs(wind + ramp * (runs["wind"] - wind) - runs["true_wind"]))
                for ramp in ramps
            ]
            model.own_share[index] = torch.from_numpy(
                ramps[np.argmin(errors)] * _compute_shrinkage_weight(runs["storm"])
            )


def _fit_widening(
    model: Calibrator, archive: CalibratorInputs, sampling_weights: np.ndarray, device: torch.device
) -> None:
    """Fit `model.widening` so that each class has nominal out-of-bag band and cone coverage.

    The factors of a class with few storms are shrunk towards those of all examples.
    """
    quantiles, cone_km = _predict_out_of_bag(model, archive, device)
    low, median, high = (quantiles[..., QUANTILES.index(level)] for level in (0.1, 0.5, 0.9))
    error_ms = archive["true_wind"] - median
    error_km = np.hypot(archive["along_km"], archive["cross_km"])
    ratios = (
        -error_ms / (median - low).clip(min=0.01),
        error_ms / (high - median).clip(min=0.01),
        error_km / cone_km,
    )
    classes = classify_aids(to_batch(archive, CPU)).numpy()
    for column, (ratio, level) in enumerate(zip(ratios, (0.9, 0.9, 2 / 3))):
        overall = _fit_coverage_factors(ratio, sampling_weights, level, np.ones(len(LEADS_H)))
        for class_index in range(len(AID_CLASSES)):
            rows = classes == class_index
            class_factors = _fit_coverage_factors(
                ratio[rows], sampling_weights[rows], level, overall
            )
            factors = overall + _compute_shrinkage_weight(archive["storm"][rows]) * (
                class_factors - overall
            )
            model.widening[class_index, :, column] = torch.from_numpy(factors)


def _fit_coverage_factors(
    ratio: np.ndarray, sampling_weights: np.ndarray, level: float, default: np.ndarray
) -> np.ndarray:
    factors = compute_quantile_by_lead(ratio, sampling_weights[:, None], level)
    return default if factors is None else factors


def _compute_masked_mean(losses: Tensor, label: Tensor) -> Tensor:
    is_finite = label.isfinite()
    return (losses * is_finite).sum() / is_finite.sum().clamp(min=1)


def _compute_pinball_loss(prediction: Tensor, truth: Tensor, level: Tensor | float) -> Tensor:
    error = truth.nan_to_num(0) - prediction
    return torch.maximum(level * error, (level - 1) * error)


def compute_calibration_loss(_: Calibrator, output: CalibratorOutput, batch: Batch) -> Tensor:
    """Return the sum of pinball (quantiles, cone) and log (rapid gain, error shape) losses."""
    networks = torch.arange(len(output.cone_km), device=output.cone_km.device)
    is_out_of_bag = (batch["bag"] == networks[:, None])[..., None]
    labels = (
        *(batch[f"true_{name}"] for name in ("wind", "pressure", "rapid")),
        torch.hypot(batch["along_km"], batch["cross_km"]),
    )
    wind, pressure, rapid, error_km = (
        torch.where(is_out_of_bag, torch.nan, label) for label in labels
    )
    return (
        _compute_quantile_loss(output.wind_ms, wind)
        + PRESSURE_WEIGHT * _compute_quantile_loss(output.pressure_hpa, pressure)
        + RAPID_WEIGHT
        * (
            _compute_log_loss(output.rapid_logit, rapid)
            + _compute_first_day_loss(output, batch, rapid)
        )
        + _compute_masked_mean(
            _compute_pinball_loss(output.cone_km.log(), error_km.clamp(min=1).log(), 2 / 3),
            error_km,
        )
        + SHAPE_WEIGHT * _compute_masked_mean(_compute_shape_loss(output, batch), error_km)
    )


def _compute_quantile_loss(quantiles: Tensor, truth: Tensor) -> Tensor:
    levels = torch.tensor(QUANTILES, device=quantiles.device)
    level_weights = 1 + (MEDIAN_WEIGHT - 1) * (levels == 0.5)
    return _compute_masked_mean(
        (_compute_pinball_loss(quantiles, truth[..., None], levels) * level_weights).mean(-1), truth
    )


def _compute_log_loss(logit: Tensor, outcome: Tensor) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(
        logit, outcome.nan_to_num(0), reduction="none"
    )
    return _compute_masked_mean(losses, outcome)


def _compute_first_day_loss(output: CalibratorOutput, batch: Batch, rapid: Tensor) -> Tensor:
    """Return the log loss of first-day rapid intensification as implied by the wind quantiles.

    Inference derives that probability from the quantiles, so they must be trained on it.
    """
    day_step = RAPID_INTENSIFICATION_H // STEP_H
    observed_ms = batch["seen_wind"][:, 0]
    score = compute_normal_score(
        output.wind_ms[..., day_step, :], observed_ms.nan_to_num(0) + RAPID_INTENSIFICATION_MS
    )
    outcome = torch.where(observed_ms.isnan(), torch.nan, rapid[..., day_step])
    return _compute_log_loss(
        -LOGITS_PER_SCORE * score.clamp(-MAX_NORMAL_SCORE, MAX_NORMAL_SCORE), outcome
    )


def _compute_shape_loss(output: CalibratorOutput, batch: Batch) -> Tensor:
    """Return each position error's negative log likelihood under the stretched Student's t."""
    along, cross = output._replace(cone_km=output.cone_km.detach()).scales_km
    squared = (batch["along_km"].nan_to_num(0) / along) ** 2 + (
        batch["cross_km"].nan_to_num(0) / cross
    ) ** 2
    return (STUDENT_T_DEGREES / 2 + 1) * torch.log1p(squared / STUDENT_T_DEGREES) + (
        along * cross
    ).log()
