"""Batch sampling for the image networks, with augmentation that prevents shortcut learning."""

from collections.abc import Sequence

import numpy as np

from engine.models.patches import CORE_UNKNOWN, PATCH_CELLS, Frames
from engine.training.samples import MARGIN_CELLS, select_rows

TRAINING_KEYS = (
    *("now", "before", "land", "centre", "motion_ms", "lat", "core"),
    *("true_centre", "true_wind_ms", "true_pressure_hpa"),
)
WIND_DROPOUT = 0.3
PREVIOUS_FRAME_DROPOUT = 0.2
CORE_TYPE_DROPOUT = 0.12


def crop_samples(samples: Frames, corners: np.ndarray | None = None) -> Frames:
    """Crop patches from `samples` at `corners` (sample, 2); by default centred, as in inference."""
    corners = np.full((len(samples["lat"]), 2), MARGIN_CELLS) if corners is None else corners
    patches = {
        name: np.array(
            [
                sample[..., row : row + PATCH_CELLS, col : col + PATCH_CELLS]
                for sample, (row, col) in zip(samples[name], corners)
            ]
        )
        for name in ("now", "before", "land")
    }
    return samples | patches | {name: samples[name] - corners for name in ("centre", "true_centre")}


def sample_batch(
    pools: Sequence[tuple[Frames, np.ndarray, int]], rng: np.random.Generator
) -> Frames:
    """Draw from `pools` of (samples, probabilities, count), with random crops and dropout."""
    parts = [
        select_rows(samples, rng.choice(len(probabilities), count, p=probabilities))
        for samples, probabilities, count in pools
    ]
    batch = {name: np.concatenate([part[name] for part in parts]) for name in TRAINING_KEYS}
    count = len(batch["lat"])
    batch = crop_samples(batch, rng.integers(0, 2 * MARGIN_CELLS + 1, (count, 2)))
    batch["unmasked"] = batch["now"].copy()
    drop_wind, drop_previous_frame, drop_core_type = rng.random((3, count)) < [
        [WIND_DROPOUT],
        [PREVIOUS_FRAME_DROPOUT],
        [CORE_TYPE_DROPOUT],
    ]
    # In every preset, variables 1 and 2 are the 10 m wind.
    batch["now"][drop_wind, 1:3] = batch["before"][drop_wind, 1:3] = np.nan
    batch["before"][drop_previous_frame] = batch["motion_ms"][drop_previous_frame] = np.nan
    batch["core"][drop_core_type] = CORE_UNKNOWN
    return batch


def compute_sampling_probabilities(samples: Frames, weight_key: str) -> np.ndarray:
    """Return each sample's probability, proportional to `samples[weight_key]` within a storm.

    A storm's total probability grows as the square root of its total weight.
    """
    _, storm_index = np.unique(samples["storm"], return_inverse=True)
    weights = (
        samples[weight_key]
        / np.sqrt(np.maximum(np.bincount(storm_index, samples[weight_key]), 1e-9))[storm_index]
    )
    return weights / weights.sum()
