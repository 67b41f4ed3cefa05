"""Extraction, batching and fold assignment of training samples, and the loop that uses them."""

import numpy as np
import pandas as pd
import pytest
import torch

from engine.models.centre import CentreConfig, CentreRefiner
from engine.models.intensity import IntensityConfig, IntensityNetwork
from engine.training import loop
from engine.training.batches import compute_sampling_probabilities, sample_batch
from engine.training.loop import Schedule, Trainer
from engine.training.losses import compute_centre_loss, compute_intensity_loss
from engine.training.networks import predict_intensity
from engine.training.samples import MARGIN_CELLS, assign_storm_folds, extract_run_samples
from engine.training.shards import simulate_shard
from tests.support.storms import SURFACE_VARIABLES, make_run, make_straight_storm


@pytest.fixture(scope="module")
def simulated_samples(module_home):
    return simulate_shard(150, SURFACE_VARIABLES, 0, [])


@pytest.fixture(scope="module")
def forecast_samples(module_home):
    storm = make_straight_storm()
    return extract_run_samples(make_run(storm, drift=1), [storm], SURFACE_VARIABLES)


def make_uniform_sampler(samples):
    probabilities = np.full(len(samples["lat"]), 1 / len(samples["lat"]))
    return lambda count, rng: sample_batch([(samples, probabilities, count)], rng)


def test_centre_weight_is_zero_after_hour_0(forecast_samples):
    assert forecast_samples["centre_weight"].tolist() == [1] + [0] * 8


def test_intensity_weight_decreases_with_lead(forecast_samples):
    assert (np.diff(forecast_samples["intensity_weight"]) < 0).all()


def test_sampling_probabilities_sum_to_one(forecast_samples):
    probabilities = compute_sampling_probabilities(forecast_samples, "intensity_weight")
    assert probabilities.sum() == pytest.approx(1)


def test_random_crops_shift_labels_consistently(simulated_samples):
    batch = make_uniform_sampler(simulated_samples)(200, np.random.default_rng(0))
    assert batch["centre"].std(axis=0).min() > 2
    row, column = np.rint(batch["centre"]).astype(int).T
    pressure = batch["now"][:, 0]
    assert np.median(pressure[np.arange(200), row, column] - pressure.min(axis=(1, 2))) < 1


def test_each_storm_is_in_one_fold():
    storm_ids = np.repeat(list("abcdefghij"), 7)
    table = pd.crosstab(storm_ids, assign_storm_folds(storm_ids, 5))
    assert table.astype(bool).sum(axis=1).tolist() == [1] * 10


@pytest.mark.slow
def test_training_reduces_intensity_error(simulated_samples):
    torch.manual_seed(0)
    model = IntensityNetwork(IntensityConfig())
    sampler = make_uniform_sampler(simulated_samples)
    Trainer().fit_model("", model, sampler, compute_intensity_loss, Schedule(120, 3e-3, 16))
    cells = simulated_samples["centre"] - MARGIN_CELLS
    actual_ms = predict_intensity(model, simulated_samples, cells)[:, 0]
    expected_ms = simulated_samples["true_wind_ms"]
    baseline_error_ms = abs(expected_ms - np.median(expected_ms)).mean()
    assert abs(actual_ms - expected_ms).mean() < 0.7 * baseline_error_ms


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "mixed_precision"),
    [("cpu", False), ("cpu", True), pytest.param("cuda", True, marks=pytest.mark.cuda)],
)
def test_resumed_run_matches_uninterrupted_run(
    simulated_samples, tmp_path, monkeypatch, device, mixed_precision
):
    monkeypatch.setattr(loop, "CHECKPOINT_STEPS", 3)
    completed_steps = []

    def train_refiner(checkpoint_directory, interrupt_step=None):
        def record_progress(name, step, total):
            completed_steps.append(step)
            if step == interrupt_step:
                raise KeyboardInterrupt

        torch.manual_seed(0)
        model = CentreRefiner(CentreConfig())
        trainer = Trainer(
            checkpoint_directory,
            torch.device(device),
            progress=record_progress,
            mixed_precision=mixed_precision,
        )
        sampler = make_uniform_sampler(simulated_samples)
        trainer.fit_model("centre", model, sampler, compute_centre_loss, Schedule(6, 1e-3, 4))
        return torch.cat([parameter.detach().flatten() for parameter in model.parameters()])

    with pytest.raises(KeyboardInterrupt):
        train_refiner(tmp_path, interrupt_step=4)
    resumed = train_refiner(tmp_path)
    assert completed_steps == [1, 2, 3, 4, 4, 5, 6]
    tolerance = 1e-3 if device == "cuda" else 1e-6
    torch.testing.assert_close(resumed, train_refiner(None), atol=tolerance, rtol=0)
