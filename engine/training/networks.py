"""Training and batched prediction for the centre refiner and the intensity network."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from engine.core.geodesy import compute_distance_km
from engine.exceptions import EyewallError
from engine.models.centre import CentreRefiner
from engine.models.inputs import Batch, to_batch
from engine.models.intensity import IntensityNetwork
from engine.models.patches import Frames, smooth_centres, to_lat_lon
from engine.training.batches import (
    TRAINING_KEYS,
    compute_sampling_probabilities,
    crop_samples,
    sample_batch,
)
from engine.training.loop import Trainer
from engine.training.losses import compute_centre_loss, compute_intensity_loss
from engine.training.presets import Preset, TrainingPlan
from engine.training.samples import select_rows

INFERENCE_BATCH_SIZE = 256
SMOOTHING_WEIGHT_GRID = np.linspace(0, 0.7, 8)


@dataclass
class NetworkTraining:
    """Pre-trains each network once, then fine-tunes a copy for each set of real samples."""

    preset: Preset
    simulated: Frames | None
    pretrainer: Trainer
    trainer: Trainer
    refiner_name: str = "centre"  # prefix of the refiner's checkpoint names

    def tune_networks(
        self, real_samples: Frames, name: str
    ) -> tuple[CentreRefiner, IntensityNetwork]:
        """Return both networks fine-tuned on `real_samples`, checkpointed under `name`."""
        intensity = copy.deepcopy(self._pretrained_intensity)
        self._tune_model(
            f"intensity-{name}",
            intensity,
            compute_intensity_loss,
            self.preset.intensity_plan,
            real_samples,
            "intensity_weight",
        )
        return self.tune_centre_refiner(real_samples, name), intensity

    def tune_centre_refiner(self, real_samples: Frames, name: str) -> CentreRefiner:
        """Return the refiner fine-tuned on `real_samples`, checkpointed under `name`."""
        model = copy.deepcopy(self._pretrained_centre)
        if self.preset.transformer_weight is not None:
            for parameter_name, parameter in model.named_parameters():
                parameter.requires_grad_(parameter_name in ("offset_factors", "widening"))
            model.transformer_weight.fill_(self.preset.transformer_weight)
        plan = self.preset.centre_plan
        self._tune_model(
            f"{self.refiner_name}-{name}",
            model,
            compute_centre_loss,
            plan,
            real_samples,
            "centre_weight",
        )
        if "steadying" in model.config.additions:
            model.steadying.fill_(
                _fit_smoothing_weight(real_samples, predict_centre_cells(model, real_samples))
            )
        return model

    def make_paper_variant(self, residual: bool) -> NetworkTraining:
        """Return a copy that trains the paper's refiner, or its `residual` ablation."""
        base_preset = self.preset.with_additions(())
        preset = replace(base_preset, centre=replace(base_preset.centre, residual=residual))
        return replace(self, preset=preset, refiner_name="residual" if residual else "plain")

    @cached_property
    def _pretrained_centre(self) -> CentreRefiner:
        return self._pretrain_model(
            self.refiner_name,
            CentreRefiner,
            self.preset.centre,
            compute_centre_loss,
            self.preset.centre_plan,
        )

    @cached_property
    def _pretrained_intensity(self) -> IntensityNetwork:
        preset = self.preset
        return self._pretrain_model(
            "intensity",
            IntensityNetwork,
            preset.intensity,
            compute_intensity_loss,
            preset.intensity_plan,
        )

    def _pretrain_model(
        self, name: str, model_class: Any, config: Any, compute_loss: Any, plan: TrainingPlan
    ) -> Any:
        torch.manual_seed(self.trainer.seed)
        model = model_class(config)
        if plan.pretraining and self.simulated:
            pool = self._make_uniform_pool(self.simulated)
            self.pretrainer.fit_model(
                f"{name}-simulated",
                model,
                lambda count, rng: sample_batch([(*pool, count)], rng),
                compute_loss,
                plan.pretraining,
            )
        return model.to(self.trainer.device)

    def _tune_model(
        self,
        name: str,
        model: Any,
        compute_loss: Any,
        plan: TrainingPlan,
        real_samples: Frames,
        weight_key: str,
    ) -> None:
        if not real_samples[weight_key].any():
            if plan.pretraining:
                return
            raise EyewallError(
                "Training the centre refiner requires analyses; forecasts label only intensity."
            )
        pools = [
            (
                {key: real_samples[key] for key in TRAINING_KEYS},
                compute_sampling_probabilities(real_samples, weight_key),
                1 - plan.replay_fraction,
            )
        ]
        if plan.replay_fraction and self.simulated:
            pools.append((*self._make_uniform_pool(self.simulated), plan.replay_fraction))

        def sample_pools(count: int, rng: np.random.Generator) -> Frames:
            return sample_batch(
                [
                    (samples, probabilities, round(fraction * count))
                    for samples, probabilities, fraction in pools
                ],
                rng,
            )

        self.trainer.fit_model(name, model, sample_pools, compute_loss, plan.tuning)

    @staticmethod
    def _make_uniform_pool(samples: Frames) -> tuple[Frames, np.ndarray]:
        return {key: samples[key] for key in TRAINING_KEYS}, np.full(
            len(samples["lat"]), 1 / len(samples["lat"])
        )


def _iter_batches(samples: Frames, model: torch.nn.Module) -> Iterator[tuple[np.ndarray, Batch]]:
    device = next(model.parameters()).device
    count = len(samples["lat"])
    for offset in range(0, count, INFERENCE_BATCH_SIZE):
        rows = np.arange(offset, min(offset + INFERENCE_BATCH_SIZE, count))
        yield rows, to_batch(crop_samples(select_rows(samples, rows)), device)


@torch.no_grad()
def predict_centre_cells(model: CentreRefiner, samples: Frames) -> np.ndarray:
    """Return the refined centre (sample, 2) in each sample's centred patch."""
    return np.concatenate(
        [model(batch).centre.cpu().numpy() for _, batch in _iter_batches(samples, model)]
    )


@torch.no_grad()
def predict_intensity(model: IntensityNetwork, samples: Frames, cells: np.ndarray) -> np.ndarray:
    """Return the wind and pressure (sample, 2) of the regions that contain `cells`."""
    parts = [
        torch.column_stack(
            model(batch).get_values_at(
                torch.as_tensor(cells[rows], dtype=torch.float32).to(batch["lat"].device)
            )
        )
        for rows, batch in _iter_batches(samples, model)
    ]
    return torch.cat(parts).cpu().numpy()


def compute_centre_errors_km(
    samples: Frames, cells: np.ndarray, smoothing_weight: float = 0
) -> np.ndarray:
    """Return the distance from each of `cells` to the best track, after along-track smoothing."""
    lat, lon = to_lat_lon(cells, *samples["raw_place"].T)
    if smoothing_weight:
        order = np.lexsort([samples["track_h"], samples["track"]])
        for rows in np.split(order, np.unique(samples["track"][order], return_index=True)[1][1:]):
            lat[rows], lon[rows] = smooth_centres(
                lat[rows], lon[rows], samples["track_h"][rows], smoothing_weight
            )
    return compute_distance_km(lat, lon, *samples["true_place"].T)


def _fit_smoothing_weight(samples: Frames, cells: np.ndarray) -> float:
    weight = samples["centre_weight"]
    return float(
        min(
            SMOOTHING_WEIGHT_GRID,
            key=lambda candidate: weight @ compute_centre_errors_km(samples, cells, candidate),
        )
    )
