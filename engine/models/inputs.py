"""Conversion of patches to network inputs, and the transformer block that both networks use."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.core.geodesy import KM_PER_DEGREE
from engine.models.patches import CELL_DEG, CORE_SHARP, CORE_SMOOTH
from engine.utils.array_backend import ArrayBackend

type Batch = dict[str, Tensor]
CELL_KM = CELL_DEG * KM_PER_DEGREE
SCALAR_COUNT = 8
# Typical magnitude of each variable's anomaly from its patch mean.
_ANOMALY_SCALES = {
    "z": 200.0,
    "t": 2.0,
    "d": 2.0,
    "w": 1.0,
    "q": 0.002,
    "sp": 1500.0,
    "tcw": 10.0,
    "tcwv": 10.0,
}
_WIND_SCALE_MS = 15.0


def to_batch(frames: Mapping[str, np.ndarray], device: torch.device) -> Batch:
    """Return the numeric arrays in `frames` as tensors on `device`."""
    to_device = ArrayBackend(torch, device).to_device
    return {
        name: to_device(values) for name, values in frames.items() if values.dtype.kind in "fiub"
    }


def count_channels(variables: Sequence[str]) -> int:
    """Return the number of channels that `build_channels` produces for `variables`."""
    return len(variables) + 2 + ("u10" in variables)


def compute_deficit_hpa(frame: Tensor) -> Tensor:
    """Return the mean pressure on the patch's edge minus the pressure, as (sample, row, column)."""
    pressure = frame[:, 0] / 100 - 1000
    edge = torch.cat(
        [pressure[:, 0], pressure[:, -1], pressure[:, :, 0], pressure[:, :, -1]], dim=1
    )
    return edge.mean(1)[:, None, None] - pressure


def build_channels(frame: Tensor, variables: Sequence[str]) -> Tensor:
    """Return the normalised channels of `frame` as (sample, channel, row, column).

    The first of `variables` must be pressure. Missing fields become zero.
    """
    deficit = compute_deficit_hpa(frame)
    max_deficit = deficit.amax((1, 2), keepdim=True)
    planes = [
        torch.asinh(deficit / 3) / 2,
        deficit / 25,
        torch.exp((deficit - max_deficit) / (0.25 * max_deficit.abs() + 0.5)),
    ]
    for index, name in enumerate(variables[1:], 1):
        values = frame[:, index]
        if name[0] in "uv":
            planes.append(values / _WIND_SCALE_MS)
        else:
            planes.append(
                (values - values.mean((1, 2), keepdim=True))
                / (_ANOMALY_SCALES.get(name) or _ANOMALY_SCALES[name[0]])
            )
    if "u10" in variables:
        planes.append(compute_wind_speed_ms(frame, variables) / _WIND_SCALE_MS)
    return torch.stack(planes, dim=1).nan_to_num(0)


def compute_wind_speed_ms(frame: Tensor, variables: Sequence[str]) -> Tensor:
    """Return the 10 m wind speed as (sample, row, column)."""
    return torch.hypot(frame[:, variables.index("u10")], frame[:, variables.index("v10")])


def build_scalars(batch: Batch) -> Tensor:
    """Return latitude, mean pressure, core type, input flags and motion: (sample, SCALAR_COUNT)."""
    current_frame, core = batch["now"], batch["core"]
    present = current_frame[:, 1:, 0, 0].isfinite().all(1), batch["motion_ms"][:, 0].isfinite()
    columns = [
        batch["lat"] / 15 - 1.3,
        (current_frame[:, 0].mean((1, 2)) / 100 - 1005) / 6,
        core == CORE_SMOOTH,
        core == CORE_SHARP,
        *present,
    ]
    motion = batch["motion_ms"].nan_to_num(0).clamp(-12, 12) / 5
    return torch.cat([torch.stack([column.float() for column in columns], dim=1), motion], dim=1)


def compute_cell_distances_km(centre: Tensor, lat: Tensor, cells: Tensor) -> Tensor:
    """Return (sample, row, column) distances from `centre` to the grid `cells` x `cells`."""
    north = cells[None, :, None] - centre[:, 0, None, None]
    east = (cells[None, None, :] - centre[:, 1, None, None]) * lat.deg2rad().cos()[:, None, None]
    return CELL_KM * torch.sqrt(north**2 + east**2 + 1e-9)


class TransformerBlock(nn.Module):
    """Layer norm, multi-head self-attention, layer norm, feed-forward."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)
        self.mix = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor, bias: Tensor | None = None) -> Tensor:
        """Transform `tokens` of (..., token, width).

        `bias` is added to the attention scores, and broadcasts to (..., head, token, token).
        """
        query, key, value = (
            self.project(self.norm(tokens))
            .unflatten(-1, (3, self.heads, -1))
            .movedim(-3, 0)
            .transpose(-2, -3)
        )
        scores = query @ key.mT * query.shape[-1] ** -0.5
        attended = functional.softmax(scores if bias is None else scores + bias, dim=-1) @ value
        tokens = tokens + self.mix(attended.transpose(-2, -3).flatten(-2))
        return tokens + self.feed(tokens)
