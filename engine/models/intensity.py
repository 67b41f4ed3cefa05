"""Stage 3, the region-aware intensity network (paper, sections 3.3 and 3.4, figure 2c)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.exceptions import EyewallError
from engine.models.inputs import (
    SCALAR_COUNT,
    Batch,
    TransformerBlock,
    build_channels,
    build_scalars,
    count_channels,
)
from engine.models.patches import CELL_DEG, PATCH_CELLS

TOKEN_CELLS = 2
WINDOW_SIZE = 4
REGION_SIZES_DEG = (0.5, 1.0, 2.0)
MIN_STORM_SEPARATION_DEG = 3.37  # in the West Pacific (paper, table 2)

INTENSITY_ADDITIONS = ("strong-weight",)  # the loss weights each sample by its intensity


def select_region_size_deg(min_separation_deg: float = MIN_STORM_SEPARATION_DEG) -> float:
    """Return the largest region size under a third of `min_separation_deg` (the paper's rule)."""
    return max(
        (size for size in REGION_SIZES_DEG if size < min_separation_deg / 3),
        default=REGION_SIZES_DEG[0],
    )


@dataclass(frozen=True)
class IntensityConfig:
    """The network's inputs and sizes. Field names are serialized in the weights card."""

    variables: tuple[str, ...] = ("msl", "u10", "v10")
    width: int = 24
    depth: int = 2
    region_deg: float = select_region_size_deg()
    additions: tuple[str, ...] = INTENSITY_ADDITIONS

    def __post_init__(self) -> None:
        if self.region_deg not in REGION_SIZES_DEG:
            raise EyewallError(
                f"region_deg must be one of {', '.join(map(str, REGION_SIZES_DEG))} degrees,"
                f" not {self.region_deg}."
            )

    @property
    def region_cells(self) -> int:
        """The number of cells along each side of a region."""
        return round(self.region_deg / CELL_DEG)


class IntensityOutput(NamedTuple):
    """Each region's maximum 1-minute wind and minimum pressure, as (sample, row, column)."""

    wind_ms: Tensor
    pressure_hpa: Tensor

    def locate_region(self, centre: Tensor) -> Tensor:
        """Return the row and column (sample, 2) of the region that contains each `centre`."""
        count = self.wind_ms.shape[-1]
        return ((centre + 0.5) * count / PATCH_CELLS).floor().long().clamp(0, count - 1)

    def get_values_at(self, centre: Tensor) -> tuple[Tensor, Tensor]:
        """Return the wind and pressure of the region that contains each `centre`."""
        index = (torch.arange(len(centre), device=centre.device), *self.locate_region(centre).T)
        return self.wind_ms[index], self.pressure_hpa[index]


class WindowBlock(nn.Module):
    """Attention within windows of tokens. Every other block shifts its windows by half (Swin)."""

    offsets: Tensor
    barrier: Tensor

    def __init__(self, width: int, side: int, shifted: bool) -> None:
        super().__init__()
        heads = max(1, width // 24)
        self.shift = WINDOW_SIZE // 2 * (shifted and side > WINDOW_SIZE)
        self.block = TransformerBlock(width, heads)
        self.bias = nn.Parameter(torch.zeros(heads, (2 * WINDOW_SIZE - 1) ** 2))
        row = torch.arange(WINDOW_SIZE**2) // WINDOW_SIZE
        col = torch.arange(WINDOW_SIZE**2) % WINDOW_SIZE
        offsets = (
            (row[:, None] - row + WINDOW_SIZE - 1) * (2 * WINDOW_SIZE - 1)
            + col[:, None]
            - col
            + WINDOW_SIZE
            - 1
        )
        wrapped = (torch.arange(side) >= side - self.shift).long()
        segment_ids = _partition_windows((2 * wrapped[:, None] + wrapped)[None, :, :, None])[
            0, :, :, 0
        ]
        self.register_buffer("offsets", offsets, persistent=False)
        self.register_buffer(
            "barrier",
            -1e4 * (segment_ids[:, None, :, None] != segment_ids[:, None, None]),
            persistent=False,
        )

    def forward(self, tokens: Tensor) -> Tensor:
        """Transform `tokens` of (sample, row, column, width)."""
        windows = _partition_windows(
            tokens.roll((-self.shift, -self.shift), (1, 2)) if self.shift else tokens
        )
        windows = self.block(windows, self.bias[:, self.offsets] + self.barrier)
        windows_per_side = tokens.shape[1] // WINDOW_SIZE
        tokens = (
            windows.view(
                len(tokens), windows_per_side, windows_per_side, WINDOW_SIZE, WINDOW_SIZE, -1
            )
            .transpose(2, 3)
            .reshape(tokens.shape)
        )
        return tokens.roll((self.shift, self.shift), (1, 2)) if self.shift else tokens


def _partition_windows(tokens: Tensor, size: int = WINDOW_SIZE) -> Tensor:
    """Reshape `tokens` from (sample, row, column, width) to (sample, window, token, width)."""
    count, side, _, width = tokens.shape
    return (
        tokens.view(count, side // size, size, side // size, size, width)
        .transpose(2, 3)
        .reshape(count, -1, size**2, width)
    )


class PatchMerging(nn.Module):
    """Merges each 2 x 2 group of tokens into one token of twice the width (Swin)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.reduce = nn.Sequential(nn.LayerNorm(4 * width), nn.Linear(4 * width, 2 * width))

    def forward(self, tokens: Tensor) -> Tensor:
        """Merge `tokens` of (sample, row, column, width)."""
        return self.reduce(_partition_windows(tokens, 2).flatten(2)).unflatten(
            1, (tokens.shape[1] // 2, -1)
        )


class IntensityNetwork(nn.Module):
    """Predicts intensity by region from one frame. Each patch merging doubles the region size."""

    def __init__(self, config: IntensityConfig) -> None:
        super().__init__()
        self.config = config
        width = config.width
        side = PATCH_CELLS // TOKEN_CELLS
        self.embed = nn.Conv2d(
            count_channels(config.variables) + 1, width, 3 * TOKEN_CELLS, TOKEN_CELLS, TOKEN_CELLS
        )
        self.context = nn.Linear(SCALAR_COUNT - 3, width)
        layers: list[nn.Module] = []
        for stage in range(round(math.log2(config.region_cells / TOKEN_CELLS)) + 1):
            if stage:
                layers.append(PatchMerging(width))
                width, side = 2 * width, side // 2
            layers += [
                WindowBlock(width, side, shifted=index % 2 == 1) for index in range(config.depth)
            ]
        self.layers = nn.Sequential(*layers)
        self.head = nn.Linear(width, 2)

    def forward(self, batch: Batch) -> IntensityOutput:
        """Return the wind and pressure of every region of each patch."""
        image = torch.cat(
            [build_channels(batch["now"], self.config.variables), batch["land"][:, None]], dim=1
        )
        tokens = (
            self.embed(image).permute(0, 2, 3, 1)
            + self.context(build_scalars(batch)[:, :-3])[:, None, None]
        )
        wind, deepening = self.head(self.layers(tokens.contiguous())).float().unbind(-1)
        field_hpa = -functional.max_pool2d(-batch["now"][:, :1] / 100, self.config.region_cells)[
            :, 0
        ]
        return IntensityOutput(25 * functional.softplus(wind), field_hpa - 15 * deepening)
