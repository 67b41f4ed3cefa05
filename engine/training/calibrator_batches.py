"""Batch sampling for the calibrator, with augmentation for unseen models and missing inputs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from engine.model_registry import ModelInfo
from engine.models.calibrator.features import AMBIENT_HPA
from engine.models.calibrator.inputs import STEP_H, TRAINED_STEPS, CalibratorInputs

# Composition of a batch.
UNMODIFIED_FRACTION = 0.74
ANONYMISED_FRACTION = 0.07
PERTURBED_FRACTION = 0.1
BEST_TRACK_FRACTION = 0.09
PASSTHROUGH_WEIGHT = 0.2  # passthrough forecasts train only the spread
# Probabilities that each input is missing.
OBSERVED_INTENSITY_DROPOUT = 0.1
OBSERVED_PRESSURE_DROPOUT = 0.05
HISTORY_DROPOUT = 0.08
MEMBER_DROPOUT = 0.2
FIRST_STEP_PROBABILITIES = (0.8, 0.12, 0.08)  # of starting at 0, 6 and 12 h
WIND_DROPOUT, PRESSURE_DROPOUT, INTENSITY_DROPOUT = 0.15, 0.08, 0.1
# `_perturb_intensity` compresses the deficit and the wind about these pivots, with exponents in
# these ranges.
PIVOT_HPA, PIVOT_MS, DEFICIT_POWERS, WIND_POWERS = 10.0, 15.0, (0.55, 1.05), (0.7, 1.05)
DEFICIT_PER_WIND = 1.3  # the deficit scales as this power of the wind
LOG_BIAS, LOG_NOISE, DRIFT_STEPS = 0.12, 0.025, 10
# Standard deviations per step of the random walk and the drift in log intensity.
FORECAST_WALK_SIGMA, BEST_TRACK_WALK_SIGMA, DRIFT_PER_WALK_SIGMA = 0.021, 0.075, 0.4
_ENSEMBLE_KEYS = ("spread_km", "spread_ms", "surviving")


def compute_sampling_weights(archive: CalibratorInputs) -> np.ndarray:
    """Return each example's weight, which is lower for frequent storms and models."""
    rows = pd.DataFrame({name: archive[name] for name in ("storm", "model")})
    storm_row_counts = rows.groupby("storm").storm.transform("size").to_numpy()
    model_storm_counts = rows.groupby("model").storm.transform("nunique").to_numpy()
    return (
        np.where(archive["kept"] > 0, PASSTHROUGH_WEIGHT, 1)
        / storm_row_counts**0.5
        / model_storm_counts**0.25
    )


def sample_examples(
    examples: CalibratorInputs,
    count: float,
    rng: np.random.Generator,
    cumulative_weights: np.ndarray | None = None,
) -> CalibratorInputs:
    """Draw `count` rows of the float arrays in `examples`, uniformly or by `cumulative_weights`."""
    draws = rng.random(max(1, round(count)))
    rows = (
        (draws * len(examples["lat"])).astype(int)
        if cumulative_weights is None
        else cumulative_weights.searchsorted(draws * cumulative_weights[-1])
    )
    return {name: values[rows] for name, values in examples.items() if values.dtype.kind == "f"}


def sample_mixed_batch(
    archive: CalibratorInputs,
    best_tracks: CalibratorInputs,
    cumulative_weights: tuple[np.ndarray, np.ndarray],
    count: int,
    rng: np.random.Generator,
) -> CalibratorInputs:
    """Draw a batch of unmodified, anonymised and perturbed forecasts and perturbed best tracks.

    `cumulative_weights` is a pair: for all examples, and for those from dynamical models.
    """
    all_weights, dynamical_weights = cumulative_weights
    parts = [
        sample_examples(archive, UNMODIFIED_FRACTION * count, rng, all_weights),
        _anonymise_model(
            sample_examples(archive, ANONYMISED_FRACTION * count, rng, dynamical_weights)
        ),
        _perturb_intensity(
            sample_examples(archive, PERTURBED_FRACTION * count, rng, dynamical_weights),
            rng,
            FORECAST_WALK_SIGMA,
        ),
        _perturb_intensity(
            sample_examples(best_tracks, BEST_TRACK_FRACTION * count, rng),
            rng,
            BEST_TRACK_WALK_SIGMA,
        ),
    ]
    batch = {
        name: np.concatenate([part[name] for part in parts], dtype=np.float32) for name in parts[0]
    }
    return apply_input_dropout(batch, rng)


def apply_input_dropout(batch: CalibratorInputs, rng: np.random.Generator) -> CalibratorInputs:
    """Randomly remove observed intensity, its history, members and early leads, in place."""
    count = len(batch["lat"])
    _mask_inputs(batch, ("seen_wind", "seen_pressure"), OBSERVED_INTENSITY_DROPOUT, rng)
    _mask_inputs(batch, ("seen_pressure",), OBSERVED_PRESSURE_DROPOUT, rng)
    _mask_inputs(batch, _ENSEMBLE_KEYS, MEMBER_DROPOUT, rng)
    drop_history = rng.random(count) < HISTORY_DROPOUT
    for name in ("seen_wind", "seen_pressure"):
        batch[name][drop_history] = batch[name][drop_history, :1]
    first_step = rng.choice(len(FIRST_STEP_PROBABILITIES), count, p=FIRST_STEP_PROBABILITIES)
    steps = np.maximum(np.arange(TRAINED_STEPS), first_step[:, None])
    for name in ("wind", "pressure"):
        batch[name] = np.take_along_axis(batch[name], steps, axis=1)
    batch["first_h"] = np.maximum(batch["first_h"], STEP_H * first_step, dtype=np.float32)
    return batch


def _mask_inputs(
    batch: CalibratorInputs, names: Sequence[str], probability: float, rng: np.random.Generator
) -> None:
    rows = rng.random(len(batch["lat"])) < probability
    for name in names:
        batch[name][rows] = np.nan


def _anonymise_model(batch: CalibratorInputs) -> CalibratorInputs:
    """Reset the intensity attributes in `batch` to those of a model that is not in the registry."""
    for name in ("kept", "fair", "sharp", "smooth", "refined"):
        batch[name][:] = 0
    batch["usual_ms"][:] = ModelInfo.wind_ms
    return batch


def _perturb_intensity(
    batch: CalibratorInputs, rng: np.random.Generator, walk_sigma: float
) -> CalibratorInputs:
    """Imitate unseen models: compress the intensity, and add bias, drift and a random walk."""
    column_shape = (len(batch["lat"]), 1)
    steps = np.arange(TRAINED_STEPS)
    log_factor = (
        rng.normal(0, LOG_BIAS, column_shape)
        + np.cumsum(rng.normal(0, walk_sigma, batch["lat"].shape), axis=1)
        + rng.normal(0, DRIFT_PER_WALK_SIGMA * walk_sigma, column_shape)
        * np.minimum(steps, DRIFT_STEPS)
        + rng.normal(0, LOG_NOISE, batch["lat"].shape)
    )
    factor = np.exp(log_factor)
    power = rng.uniform(*DEFICIT_POWERS, column_shape)
    deficit = np.maximum(AMBIENT_HPA - batch["pressure"], 1) / PIVOT_HPA
    batch["pressure"] = AMBIENT_HPA - PIVOT_HPA * deficit**power * factor**DEFICIT_PER_WIND
    wind_power = power * rng.uniform(*WIND_POWERS, column_shape)
    batch["wind"] = PIVOT_MS * (batch["wind"] / PIVOT_MS) ** wind_power * factor
    _mask_inputs(batch, ("wind",), WIND_DROPOUT, rng)
    _mask_inputs(batch, ("pressure",), PRESSURE_DROPOUT, rng)
    _mask_inputs(batch, ("wind", "pressure"), INTENSITY_DROPOUT, rng)
    return _anonymise_model(batch)
