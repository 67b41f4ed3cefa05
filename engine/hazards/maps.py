"""Gridded probabilities, estimated from the sampled realisations."""

import math
from typing import NamedTuple

import numpy as np
import torch

from engine.core.geodesy import KM_PER_DEGREE
from engine.core.units import STRIKE_RADIUS_KM, WIND_THRESHOLDS_KT
from engine.hazards.sampling import Realisations

MAX_CELLS = 16_000
SAMPLE_BATCH_SIZE = 125
# The grid's margin around the sampled centres, in degrees and in gale radii.
MIN_MARGIN_DEG, MARGIN_RADII = 3.0, 1.8
ARRIVAL_CELLS, ARRIVAL_SAMPLES, ARRIVAL_STEP_H = 6000, 500, 3
MIN_ARRIVAL_PROBABILITY = 0.05  # arrival times are NaN below this gale probability


class ProbabilityMap(NamedTuple):
    """Probabilities from 0 to 1 on a regular latitude-longitude grid."""

    lat: np.ndarray
    lon: np.ndarray  # increasing and unwrapped
    values: np.ndarray  # (row, column)


class ArrivalMaps(NamedTuple):
    """Gridded hours from the cycle to gale onset; NaN where the gale probability is under 5%."""

    lat: np.ndarray
    lon: np.ndarray
    earliest_h: np.ndarray  # 10th percentile
    likeliest_h: np.ndarray  # median


def _compute_grid_axes(
    realisations: Realisations, max_cells: int = MAX_CELLS
) -> tuple[np.ndarray, np.ndarray, float]:
    levels = torch.tensor([0.003, 0.997], device=realisations.lat.device)
    spans = (
        tensor[:, :: 6 if tensor.shape[1] > 12 else 1].quantile(levels, dim=0)
        for tensor in (realisations.lat, realisations.lon)
    )
    gale_radii_km = realisations.radii_km[WIND_THRESHOLDS_KT[0]]
    margin_deg = max(
        MIN_MARGIN_DEG, MARGIN_RADII * float(gale_radii_km.mean(0).max()) / KM_PER_DEGREE
    )
    (south, north), (west, east) = (
        (float(span.min()) - margin_deg, float(span.max()) + margin_deg) for span in spans
    )
    step = max(math.sqrt((north - south) * (east - west) / max_cells), 0.1)
    return np.arange(max(south, -85), min(north, 85), step), np.arange(west, east, step), step


def compute_strike_map(realisations: Realisations) -> ProbabilityMap:
    """Return the probability that the centre passes within `STRIKE_RADIUS_KM` of each cell."""
    return _compute_swath_probability(
        realisations, STRIKE_RADIUS_KM * (realisations.wind_ms > 0)[..., None].expand(-1, -1, 4)
    )


def compute_wind_map(realisations: Realisations, threshold_kt: int) -> ProbabilityMap:
    """Return the probability of a sustained wind of `threshold_kt` at any time in the forecast."""
    return _compute_swath_probability(realisations, realisations.radii_km[threshold_kt])


def _compute_swath_probability(
    realisations: Realisations, radii_km: torch.Tensor
) -> ProbabilityMap:
    """Return the fraction of samples whose `radii_km` cover each cell at any step."""
    axes, tensors = _compute_grid_axes(realisations), (realisations.lat, realisations.lon, radii_km)
    chunks = zip(*(tensor.split(SAMPLE_BATCH_SIZE) for tensor in tensors))
    hits = torch.stack(
        [_rasterize_quadrants(axes, *chunk).sum(0, dtype=torch.int32) for chunk in chunks]
    )
    return ProbabilityMap(axes[0], axes[1], (hits.sum(0) / len(radii_km)).cpu().numpy())


def _rasterize_quadrants(
    axes: tuple[np.ndarray, np.ndarray, float],
    lat: torch.Tensor,
    lon: torch.Tensor,
    radii_km: torch.Tensor,
) -> torch.Tensor:
    """Return a (sample, row, column) mask that is 1 where any step's quadrants cover the cell.

    This is a scanline fill: each row gets +1 where a span starts and -1 where it ends, so the
    cumulative sum along the row is positive in covered cells.
    """
    lats, lons, step = axes
    row_count, column_count, device = len(lats), len(lons), lat.device
    edges = torch.zeros(len(lat) * row_count * (column_count + 1), dtype=torch.int32, device=device)
    sample, _ = active_indices = torch.nonzero(radii_km.amax(-1) > 0, as_tuple=True)
    if len(sample):
        row, col = (
            (tensor[active_indices][:, None] - axis[0]) / step
            for tensor, axis in ((lat, lats), (lon, lons))
        )
        radii_cells = radii_km[active_indices] / KM_PER_DEGREE / step
        max_radius_cells = math.ceil(float(radii_cells.max()))
        covered_rows = row.round() + torch.arange(
            -max_radius_cells, max_radius_cells + 1, device=device
        )
        north, (ne, se, sw, nw) = covered_rows - row, (radii_cells**2)[..., None].unbind(1)
        squares = [torch.where(north >= 0, *pair) - north**2 for pair in ((nw, sw), (ne, se))]
        west, east = (
            square.clamp(min=0).sqrt() / lat[active_indices].deg2rad().cos()[:, None]
            for square in squares
        )
        increments = (
            ((west + east > 0) & (covered_rows >= 0) & (covered_rows < row_count)).int().flatten()
        )
        row_offsets = (
            sample[:, None] * row_count + covered_rows.clamp(0, row_count - 1).long()
        ) * (column_count + 1)
        edges.scatter_add_(
            0,
            (row_offsets + (col - west).ceil().clamp(0, column_count).long()).flatten(),
            increments,
        )
        edges.scatter_add_(
            0,
            (row_offsets + (col + east + 1).floor().clamp(0, column_count).long()).flatten(),
            -increments,
        )
    return (
        edges.view(len(lat), row_count, column_count + 1)
        .cumsum_(2)
        .clamp_(max=1)[..., :column_count]
    )


def compute_arrival_maps(realisations: Realisations) -> ArrivalMaps:
    """Return the 10th and 50th percentiles of gale onset, over the samples that bring gales."""
    axes, lead_h = _compute_grid_axes(realisations, ARRIVAL_CELLS), realisations.track.lead_h
    stride = len(realisations.lat) // ARRIVAL_SAMPLES
    tensors = realisations.lat, realisations.lon, realisations.radii_km[WIND_THRESHOLDS_KT[0]]
    end_steps = np.unique(np.r_[0 : len(lead_h) : ARRIVAL_STEP_H, len(lead_h) - 1])
    shape, counts = (len(tensors[0][::stride]), len(axes[0]), len(axes[1])), []
    is_covered = torch.zeros(shape, dtype=torch.int32, device=tensors[0].device)
    for first, last in zip(np.r_[0, end_steps[:-1] + 1], end_steps):
        is_covered |= _rasterize_quadrants(
            axes, *(tensor[::stride, first : last + 1] for tensor in tensors)
        )
        counts.append(is_covered.sum(0, dtype=torch.int32))
    cumulative_probability = torch.stack(counts).cpu().numpy() / len(is_covered)
    times_h = []
    for level in (0.1, 0.5):
        # Each interval contributes the fraction of it that elapses before `level` is reached.
        shortfall = (level * cumulative_probability[-1] - cumulative_probability[:-1]) / np.maximum(
            np.diff(cumulative_probability, axis=0), 1e-9
        )
        hours = np.tensordot(np.diff(lead_h[end_steps]), shortfall.clip(0, 1), 1)
        times_h.append(
            np.where(cumulative_probability[-1] >= MIN_ARRIVAL_PROBABILITY, hours, np.nan)
        )
    return ArrivalMaps(axes[0], axes[1], *times_h)


def compute_position_density(
    realisations: Realisations, lead_h: float, cell_count: int = 48
) -> ProbabilityMap:
    """Return the smoothed probability of the centre in each cell at `lead_h`. It sums to 1."""
    step_index = int(abs(realisations.track.lead_h - lead_h).argmin())
    lat, lon = (
        realisations.lat[:, step_index].cpu().numpy(),
        realisations.lon[:, step_index].cpu().numpy(),
    )
    lat_edges, lon_edges = (
        np.linspace(
            np.quantile(values, 0.002) - values.std() - 0.05,
            np.quantile(values, 0.998) + values.std() + 0.05,
            cell_count + 1,
        )
        for values in (lat, lon)
    )
    kernel = np.exp(
        -0.5 * ((np.arange(cell_count)[:, None] - np.arange(cell_count)) / (cell_count / 24)) ** 2
    )
    density = kernel @ np.histogram2d(lat, lon, [lat_edges, lon_edges])[0] @ kernel
    return ProbabilityMap(
        (lat_edges[1:] + lat_edges[:-1]) / 2,
        (lon_edges[1:] + lon_edges[:-1]) / 2,
        density / density.sum(),
    )
