"""Training of the radii network on best tracks, treated as forecasts from each fix."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from engine.core.storm import Storm
from engine.models.calibrator.inputs import STEP_H, TRAINED_STEPS
from engine.models.inputs import Batch
from engine.models.radii.inputs import RadiiInputs, build_radii_inputs, mirror_quadrants
from engine.models.radii.network import RadiiConfig, RadiiNetwork
from engine.training.calibrator_batches import sample_examples
from engine.training.loop import Schedule, Trainer

RADII_SCHEDULE = Schedule(steps=2500, learning_rate=5e-3, batch_size=512, weight_decay=0.3)
RADII_DROPOUT, PRESSURE_DROPOUT, WIND_DROPOUT = 0.25, 0.15, 0.05  # of the observed fix
SMOOTH_L1_BETA_KM = 30.0  # the loss is quadratic below this error and linear above


def build_radii_examples(storms: Sequence[Storm]) -> RadiiInputs:
    """Return a row for each cycle and later fix with radii; "true_km" is NaN for an absent wind."""
    pairs = []
    for storm in storms:
        track = storm.track.to_one_minute_wind()
        is_usable = (track.time.astype("int64") % (STEP_H * 3600) == 0) & np.isfinite(track.wind_ms)
        if (track.radii_km[is_usable] > 0).any():
            track = track[is_usable]
            for index, cycle in enumerate(map(pd.Timestamp, track.time)):
                pairs.append(
                    (
                        track[index : index + TRAINED_STEPS].with_labels(
                            cycle=cycle, storm=storm.id
                        ),
                        storm.known_at(cycle),
                    )
                )
    rows = build_radii_inputs(pairs)
    true_km = np.concatenate([track.radii_km for track, _ in pairs])
    true_km = np.where((true_km > 0).any(axis=2, keepdims=True), true_km, np.nan)
    rows["true_km"] = mirror_quadrants(true_km, rows["seen_lat"] < 0)
    rows["storm"] = np.repeat(
        [track.storm for track, _ in pairs], [len(track) for track, _ in pairs]
    )
    return {name: values[np.isfinite(true_km).any(axis=(1, 2))] for name, values in rows.items()}


def fit_radii(
    examples: RadiiInputs, trainer: Trainer, schedule: Schedule = RADII_SCHEDULE
) -> RadiiNetwork:
    """Return a radii network trained on `examples`."""

    def sample_batch(count: int, rng: np.random.Generator) -> RadiiInputs:
        batch = sample_examples(examples, count, rng)
        for column, probability in (
            ("seen_radii_km", RADII_DROPOUT),
            ("seen_hpa", PRESSURE_DROPOUT),
            ("seen_ms", WIND_DROPOUT),
        ):
            batch[column][rng.random(count) < probability] = np.nan
        return batch

    def compute_loss(_: RadiiNetwork, radii_km: Tensor, batch: Batch) -> Tensor:
        true_km = batch["true_km"]
        radii_km = torch.where(true_km == 0, radii_km.clamp(min=0), radii_km)
        errors = torch.nn.functional.smooth_l1_loss(
            radii_km, true_km.nan_to_num(0), reduction="none", beta=SMOOTH_L1_BETA_KM
        )
        return (errors * true_km.isfinite()).sum() / true_km.isfinite().sum()

    torch.manual_seed(trainer.seed)
    model = RadiiNetwork(RadiiConfig())
    trainer.fit_model("radii", model, sample_batch, compute_loss, schedule)
    return model.eval()
