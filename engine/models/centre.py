"""Stage 2, the probabilistic centre refiner (paper, sections 3.1.2 and 3.1.3, figure 2b)."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.models.inputs import (
    CELL_KM,
    SCALAR_COUNT,
    Batch,
    TransformerBlock,
    build_channels,
    build_scalars,
    compute_cell_distances_km,
    compute_deficit_hpa,
    count_channels,
)
from engine.models.patches import PATCH_CELLS

PRIOR_SIGMA_KM = 60.0
PRIOR_RADIUS_KM = 200.0
DECODE_RADIUS_KM = 250.0
CENTROID_SCALE_HPA = 3.0  # e-folding pressure rise of a cell's weight in the centroid
MIN_SIGMA_KM = 16.0  # a narrower density's expectation would snap to the grid
TOKEN_CELLS = 4
MAX_SHIFT_CELLS = 4.0  # cells
SHIFT_STEP = 0.3  # cells for each unit of the transformer's output
MAX_LOG_WIDENING = 3.0
MIN_LOG_DENSITY = -40.0
# Eyewall's additions to the paper's refiner. The names are serialized in the weights card.
CENTRE_ADDITIONS = (
    "centroid",  # add the logits of a Gaussian at the pressure-weighted centroid
    "core-offset",  # shift that Gaussian by the offset of the maximum curvature
    "steadying",  # smooth each centre towards the midpoint of its neighbours
    "near-mode",  # take the expectation only near the density's mode
    "miss-loss",  # add the decoded centre's error to the KL divergence
)


@dataclass(frozen=True)
class CentreConfig:
    """The refiner's inputs and size. Field names are serialized in the weights card."""

    variables: tuple[str, ...] = ("msl", "u10", "v10")
    width: int = 48
    depth: int = 2
    heads: int = 3
    # Regress an offset in place of a density: the paper's ablation in table 3.
    residual: bool = False
    additions: tuple[str, ...] = CENTRE_ADDITIONS


class CentreOutput(NamedTuple):
    """The refiner's output for a batch of patches."""

    centre: Tensor  # (sample, 2): row and column
    log_density: Tensor  # (sample, row, column)
    prior: Tensor  # (sample, row, column)

    @property
    def entropy(self) -> Tensor:
        """The entropy of each density, in nats."""
        return torch.special.entr(self.log_density.exp()).sum((1, 2))


def compute_truncated_gaussian(
    centre: Tensor, lat: Tensor, sigma_km: float, radius_km: float
) -> Tensor:
    """Return a normalised truncated Gaussian as (sample, row, column): equations 1 and 2."""
    distances_km = compute_cell_distances_km(
        centre, lat, torch.arange(PATCH_CELLS, device=centre.device)
    )
    weights = torch.exp(-(distances_km**2) / (2 * sigma_km**2)) * (distances_km <= radius_km)
    return weights / weights.sum((1, 2), keepdim=True)


def compute_centroid(weights: Tensor) -> Tensor:
    """Return the mean row and column under `weights`, as (sample, 2)."""
    cells = torch.arange(PATCH_CELLS, device=weights.device)
    return (
        torch.stack([(weights.sum(axis) * cells).sum(1) for axis in (2, 1)], dim=1)
        / weights.sum((1, 2))[:, None]
    )


def compute_pressure_centroid(
    deficit: Tensor, mask: Tensor, scale_hpa: float = CENTROID_SCALE_HPA
) -> Tensor:
    """Return the centroid (sample, 2) of the cells in `mask`, with softmax(deficit / scale_hpa)."""
    return compute_centroid(
        (deficit / scale_hpa).masked_fill(~mask, -1e4).flatten(1).softmax(1).view_as(deficit)
    )


def compute_expectation_near_mode(density: Tensor, lat: Tensor) -> Tensor:
    """Return the mean position (sample, 2) of `density` within `DECODE_RADIUS_KM` of its mode.

    The radius prevents a second storm in the patch from biasing the result.
    """
    cells = torch.arange(PATCH_CELLS, device=density.device)
    peak = density.flatten(1).argmax(1)
    mode = torch.stack([peak // PATCH_CELLS, peak % PATCH_CELLS], dim=1)
    return compute_centroid(
        density * (compute_cell_distances_km(mode, lat, cells) <= DECODE_RADIUS_KM)
    )


def locate_max_curvature(deficit: Tensor, mask: Tensor) -> Tensor:
    """Return the position (sample, 2) of maximum pressure curvature within `mask`.

    Shear and a background pressure gradient separate this point from the low's centroid. Both also
    displace an analysed low from the true centre, so the offset between the two points predicts
    that displacement.
    """
    cells = torch.arange(PATCH_CELLS, device=deficit.device)
    blur_kernels = (
        -0.5
        * (
            (cells - cells[:, None])
            / torch.tensor([1.0, 2.0], device=deficit.device)[:, None, None, None]
        )
        ** 2
    ).softmax(-1)
    with torch.autocast(deficit.device.type, enabled=False):
        fine, broad = blur_kernels @ deficit @ blur_kernels.mT
    return compute_centroid(((fine - broad).clamp(min=0) + 1e-6) * mask)


class CentreRefiner(nn.Module):
    """Predicts a probability density of the centre from two frames and the kinematic prior.

    With no additions this is the paper's model: the expectation of a softmax over the transformer's
    logits. With "centroid", the transformer also shifts and widens a Gaussian at the pressure
    centroid, and the untrained model returns that Gaussian.
    """

    transformer_weight: Tensor
    steadying: Tensor

    def __init__(self, config: CentreConfig) -> None:
        super().__init__()
        self.config = config
        width = config.width
        self.embed = nn.Conv2d(
            2 * count_channels(config.variables) + 2, width, TOKEN_CELLS, TOKEN_CELLS
        )
        self.position = nn.Parameter(0.02 * torch.randn((PATCH_CELLS // TOKEN_CELLS) ** 2, width))
        self.context = nn.Linear(SCALAR_COUNT, width)
        self.blocks = nn.Sequential(
            *(TransformerBlock(width, config.heads) for _ in range(config.depth)),
            nn.LayerNorm(width),
        )
        self.logits = nn.Linear(width, TOKEN_CELLS**2)
        self.adjust = nn.Linear(width, 3)
        # Coefficients of the shift along and across the core offset.
        self.offset_factors = nn.Parameter(torch.zeros(2))
        self.widening = nn.Parameter(torch.zeros(()))
        # Weight of the transformer's shift and logits.
        self.register_buffer("transformer_weight", torch.ones(()))
        # The `weight` passed to `smooth_centres`.
        self.register_buffer("steadying", torch.zeros(()))
        for head in (self.logits, self.adjust):
            for parameter in head.parameters():
                nn.init.zeros_(parameter)

    def forward(self, batch: Batch) -> CentreOutput:
        """Return the centre's density in each patch, and its expectation."""
        lat = batch["lat"]
        variables = self.config.variables
        context = build_scalars(batch)
        prior = compute_truncated_gaussian(batch["centre"], lat, PRIOR_SIGMA_KM, PRIOR_RADIUS_KM)
        maps = torch.stack([prior / prior.amax((1, 2), keepdim=True), batch["land"]], dim=1)
        image = torch.cat(
            [
                build_channels(batch["now"], variables),
                build_channels(batch["before"], variables),
                maps,
            ],
            dim=1,
        )
        tokens = self.blocks(
            self.embed(image).flatten(2).mT + self.position + self.context(context)[:, None]
        )
        token_weights = functional.avg_pool2d(
            prior[:, None], TOKEN_CELLS, divisor_override=1
        ).flatten(1)
        adjustment = self.adjust((tokens * token_weights[..., None]).sum(1)).float()
        if self.config.residual:
            return CentreOutput(
                batch["centre"] + SHIFT_STEP * adjustment[:, :2], prior.log(), prior
            )
        learned_logits = (
            self.logits(tokens).float().mT.unflatten(2, (-1, PATCH_CELLS // TOKEN_CELLS))
        )
        logits = (
            self.transformer_weight * functional.pixel_shuffle(learned_logits, TOKEN_CELLS)[:, 0]
        )
        if "centroid" in self.config.additions:
            logits = logits + self._compute_centroid_logits(batch, prior > 0, adjustment)
        log_density = logits.flatten(1).log_softmax(1).view_as(prior)
        if "near-mode" in self.config.additions:
            return CentreOutput(
                compute_expectation_near_mode(log_density.exp(), lat), log_density, prior
            )
        return CentreOutput(compute_centroid(log_density.exp()), log_density, prior)

    def _compute_centroid_logits(self, batch: Batch, mask: Tensor, adjustment: Tensor) -> Tensor:
        """Return the logits of the centroid's Gaussian, shifted and widened by `adjustment`."""
        lat = batch["lat"]
        deficit = compute_deficit_hpa(batch["now"])
        pressure_centroid = compute_pressure_centroid(deficit, mask)
        shift = SHIFT_STEP * self.transformer_weight * adjustment[:, :2]
        if "core-offset" in self.config.additions:
            along = locate_max_curvature(deficit, mask) - pressure_centroid
            across = torch.stack([-along[:, 1], along[:, 0]], dim=1)
            shift = shift + self.offset_factors[0] * along + self.offset_factors[1] * across
        log_widening = (adjustment[:, 2] + self.widening).clamp(-MAX_LOG_WIDENING, MAX_LOG_WIDENING)
        sigma_km = MIN_SIGMA_KM * (1 + log_widening.exp())
        cells = torch.arange(PATCH_CELLS, device=lat.device)
        distances_km = compute_cell_distances_km(
            pressure_centroid + shift.clamp(-MAX_SHIFT_CELLS, MAX_SHIFT_CELLS), lat, cells
        )
        return (-0.5 * (distances_km / sigma_km[:, None, None]) ** 2).clamp(min=MIN_LOG_DENSITY)


def compute_centre_error_km(centre: Tensor, truth: Tensor, lat: Tensor) -> Tensor:
    """Return the distance between `centre` and `truth`, both (sample, 2) in patch cells."""
    north, east = (centre - truth).T
    return CELL_KM * torch.sqrt(north**2 + (east * lat.deg2rad().cos()) ** 2 + 1e-4)
