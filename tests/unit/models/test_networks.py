"""The building blocks of the centre refiner and the intensity network."""

import numpy as np
import pytest
import torch

from engine.models.centre import (
    CentreRefiner,
    compute_expectation_near_mode,
    compute_truncated_gaussian,
)
from engine.models.inputs import to_batch
from engine.models.intensity import (
    IntensityConfig,
    IntensityNetwork,
    WindowBlock,
    select_region_size_deg,
)
from engine.models.patches import extract_frames, smooth_centres
from engine.tracking.crops import CropReader
from engine.tracking.tracker import track_storms
from engine.training.presets import SHIPPED_PRESET
from engine.utils.device import CPU
from tests.support.storms import CYCLE, SURFACE_VARIABLES, make_run, make_straight_storm


def make_batch(storm, hours):
    run = make_run(storm, hours=hours)
    (raw,) = track_storms(run, [storm.known_at(CYCLE)])[0]
    with CropReader(run) as reader:
        return to_batch(extract_frames(reader, raw, SURFACE_VARIABLES), CPU)


def compute_untrained_entropy(additions):
    model = CentreRefiner(SHIPPED_PRESET.with_additions(additions).centre)
    return float(model(make_batch(make_straight_storm(hours=0), hours=0)).entropy.detach())


def compute_receptive_field(index):
    """Return the mask of input tokens that affect the token at (`index`, `index`)."""
    block = WindowBlock(8, 8, shifted=True)
    tokens = torch.randn(1, 8, 8, 8, requires_grad=True)
    (gradient,) = torch.autograd.grad(block(tokens)[0, index, index, 0], tokens)
    return gradient[0].abs().sum(-1) > 0


def test_prior_is_normalised_truncated_gaussian():
    (prior,) = compute_truncated_gaussian(torch.tensor([[16.0, 16.0]]), torch.zeros(1), 27.8, 60)
    assert prior.sum() == pytest.approx(1, abs=1e-3)
    assert prior[17, 16] / prior[16, 16] == pytest.approx(np.exp(-0.5), abs=1e-3)
    assert prior[19, 16] == 0


def test_expectation_near_mode_ignores_second_storm():
    centres = torch.tensor([[16.3, 8.0], [16.0, 24.0]])
    primary, secondary = compute_truncated_gaussian(centres, torch.zeros(2), 30, 90)
    density = 0.6 * primary + 0.4 * secondary
    (actual,) = compute_expectation_near_mode(density[None], torch.zeros(1))
    assert actual.tolist() == pytest.approx([16.3, 8], abs=0.02)


def test_untrained_refiner_without_additions_is_uniform():
    assert compute_untrained_entropy(()) == pytest.approx(np.log(32 * 32))


def test_centroid_addition_concentrates_untrained_density():
    assert compute_untrained_entropy(["centroid"]) < 4


def test_smooth_centres_damps_only_oscillation():
    lat, lon = smooth_centres(
        np.array([10, 12.0, 12]), np.array([179, 180.0, -179]), np.array([0, 6, 12]), 0.5
    )
    assert [*lat, *lon] == pytest.approx([10, 11.5, 12, 179, 180, -179])


@pytest.mark.parametrize(("separation_deg", "expected_deg"), [(3.37, 1), (1.2, 0.5), (16.37, 2)])
def test_region_size_follows_paper(separation_deg, expected_deg):
    assert select_region_size_deg(separation_deg) == expected_deg


@pytest.mark.parametrize(("region_deg", "region_count"), [(1.0, 8), (0.5, 16), (2.0, 4)])
def test_output_shape_follows_region_size(region_deg, region_count):
    batch = make_batch(make_straight_storm(18.12, -50.13, 0.31, -0.97), hours=6)
    output = IntensityNetwork(IntensityConfig(region_deg=region_deg))(batch)
    assert output.wind_ms.shape == (2, region_count, region_count)


def test_shifted_window_connects_adjacent_windows():
    assert compute_receptive_field(3)[4, 4]


def test_shifted_window_does_not_wrap_around_edges():
    assert compute_receptive_field(0).nonzero().tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
