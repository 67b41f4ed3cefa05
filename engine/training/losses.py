"""Loss functions of the centre refiner and the intensity network."""

import torch
from torch import Tensor
from torch.nn import functional

from engine.models.centre import (
    CentreOutput,
    CentreRefiner,
    compute_centre_error_km,
    compute_truncated_gaussian,
)
from engine.models.inputs import Batch, compute_cell_distances_km, compute_wind_speed_ms
from engine.models.intensity import IntensityNetwork, IntensityOutput
from engine.models.patches import PATCH_CELLS

TRUTH_SIGMA_KM = 18.0
TRUTH_RADIUS_KM = 60.0
ERROR_KM_PER_NAT = 2.0
RESIDUAL_SCALE_KM = 30
WIND_ERROR_SCALE_MS, PRESSURE_ERROR_SCALE_HPA = 5.0, 20.0
CORE_KM = 115.0  # regions within this distance are labelled with the storm's intensity
OUTER_WEIGHT, REFERENCE_WIND_MS = 0.3, 35.0
OUTER_KM = 250.0  # regions beyond this distance are labelled with the field's values


def compute_centre_loss(model: CentreRefiner, centres: CentreOutput, batch: Batch) -> Tensor:
    """Return the KL divergence from the true density (equation 3), plus any "miss-loss" term."""
    error_km = compute_centre_error_km(centres.centre, batch["true_centre"], batch["lat"])
    if model.config.residual:
        return (error_km / RESIDUAL_SCALE_KM).square().mean()
    truth = compute_truncated_gaussian(
        batch["true_centre"], batch["lat"], TRUTH_SIGMA_KM, TRUTH_RADIUS_KM
    )
    divergence = (torch.xlogy(truth, truth) - truth * centres.log_density.clamp(min=-25)).sum(
        (1, 2)
    )
    if "miss-loss" in model.config.additions:
        return (divergence + error_km / ERROR_KM_PER_NAT).mean()
    return divergence.mean()


def compute_intensity_loss(
    model: IntensityNetwork, regions: IntensityOutput, batch: Batch
) -> Tensor:
    """Return the weighted absolute error over regions.

    The "strong-weight" addition counters the regression of intense storms to the mean.
    """
    size, variables = model.config.region_cells, model.config.variables
    region_centres = (
        torch.arange(0, PATCH_CELLS, size, device=regions.wind_ms.device) + (size - 1) / 2
    )
    distances_km = compute_cell_distances_km(batch["centre"], batch["lat"], region_centres)
    core = distances_km <= max(CORE_KM, 25 * size)
    wind, pressure = batch["true_wind_ms"][:, None, None], batch["true_pressure_hpa"][:, None, None]
    field_hpa = -functional.max_pool2d(-batch["unmasked"][:, :1] / 100, size)[:, 0]
    field_ms = torch.full_like(field_hpa, torch.nan)
    if "u10" in variables:
        field_ms = functional.max_pool2d(
            compute_wind_speed_ms(batch["unmasked"], variables)[:, None], size
        )[:, 0]
    storm_weight = ((OUTER_KM - distances_km) / (OUTER_KM - CORE_KM)).clamp(0, 1).square()
    targets = (
        (
            regions.wind_ms,
            torch.where(core, wind, field_ms + storm_weight * (wind - field_ms)),
            WIND_ERROR_SCALE_MS,
        ),
        (
            regions.pressure_hpa,
            torch.where(core, pressure, field_hpa + storm_weight * (pressure - field_hpa)),
            PRESSURE_ERROR_SCALE_HPA,
        ),
    )
    weight = core / core.sum((1, 2), keepdim=True) + OUTER_WEIGHT * ~core / core[0].numel()
    if "strong-weight" in model.config.additions:
        weight = weight * (0.5 + wind / (2 * REFERENCE_WIND_MS))
    errors = (
        (prediction - truth.nan_to_num(0)).abs() * truth.isfinite() / scale
        for prediction, truth, scale in targets
    )
    return (sum(errors) * weight).sum((1, 2)).mean()
