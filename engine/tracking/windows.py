"""The fields round every target at one step, copied to the device as one array."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from engine.core.fields import PlaneKey
from engine.core.geodesy import KM_PER_DEGREE
from engine.core.grid import Box, Grid
from engine.tracking.crops import CropReader
from engine.tracking.missing_values import fill_missing_values, is_centre_missing
from engine.utils.array_backend import Array, ArrayBackend

type HalfSize = tuple[int, int]  # rows and columns on each side of a central cell


class SearchTarget(NamedTuple):
    """A target to search for at this step: its batch row, its member and its first guess."""

    row: int
    member: int
    lat: float
    lon: float


class Stencil(NamedTuple):
    """The offsets of a block of cells from its central cell, in row-major order."""

    offsets: Array  # (cell,): in a flattened window
    degrees: Array  # (cell, 2): north and east


def compute_half_size(grid: Grid, radius_km: float, lat: float) -> HalfSize:
    """Return the half-size that covers `radius_km` at `lat`, in 5-degree latitude bands."""
    north_deg, band = radius_km / KM_PER_DEGREE, min(5 * math.ceil(abs(lat) / 5), 70)
    return grid.count_cells(north_deg, north_deg / math.cos(math.radians(band)))


@lru_cache(128)
def _build_stencil(
    half_size: HalfSize, cols: int, dlat: float, dlon: float, backend: ArrayBackend
) -> Stencil:
    cells = np.indices((2 * half_size[0] + 1, 2 * half_size[1] + 1)).reshape(2, -1).T - half_size
    return Stencil(
        backend.to_device(cells @ [cols, 1]),
        backend.to_device(cells * np.array([dlat, dlon], float)),
    )


class SearchWindows:
    """One window of each variable for each target. A cell is an index in a flattened window.

    Values are NaN for a plane that a member lacks, and for a target that is not searched. A target
    whose central pressure values are missing has a NaN `centre`, and is not searched.
    """

    def __init__(
        self,
        reader: CropReader,
        time: pd.Timestamp,
        variables: Sequence[str],
        searches: Sequence[SearchTarget],
        target_count: int,
        half_size: HalfSize,
        backend: ArrayBackend,
    ) -> None:
        self.grid, self.half_size, self.backend = reader.fields.grid, half_size, backend
        self.rows, self.cols = shape = 2 * half_size[0] + 1, 2 * half_size[1] + 1
        centres = np.full((target_count, 1, 2), np.nan)
        boxes_by_member: dict[int, dict[int, Box]] = defaultdict(dict)
        for index, member, lat, lon in searches:
            row, col = self.grid.locate_point(lat, lon)
            boxes_by_member[member][index] = Box(
                round(row) - half_size[0], round(col) - half_size[1], *shape
            )
            centres[index] = (
                lat + (round(row) - row) * self.grid.dlat,
                lon + (round(col) - col) * self.grid.dlon,
            )
        values = np.full((len(variables), target_count, *shape), np.nan, np.float32)
        for member, boxes in boxes_by_member.items():
            for plane, name in zip(values, variables):
                if (key := PlaneKey(name, time, member)) in reader.fields.planes:
                    for index, view in zip(boxes, reader.read_boxes(key, list(boxes.values()))):
                        plane[index] = view
                        if math.isnan(plane[index].min()):
                            reader.incomplete_planes.add(key)
                            plane[index] = fill_missing_values(view)
                            if name == "msl" and is_centre_missing(view, self.grid):
                                centres[index] = np.nan
        self.centre = backend.to_device(centres)  # (target, 1, 2)
        self.planes = dict(zip(variables, backend.to_device(values)))  # each (target, row, column)
        # (target, 1): for indexing one column in each row.
        self.row_index = backend.xp.arange(target_count, device=backend.device)[:, None]
        self._first_cell = self.row_index * (self.rows * self.cols)

    def get_stencil(self, half_size: HalfSize) -> Stencil:
        """Return the stencil that extends `half_size` cells on each side."""
        return _build_stencil(half_size, self.cols, self.grid.dlat, self.grid.dlon, self.backend)

    def get_position(self, cell: Array) -> Array:
        """Return the latitude and longitude of `cell` (target, n), with shape (target, n, 2)."""
        return self.centre + self.get_stencil(self.half_size).degrees[cell]

    def gather_values(self, variable: str, cell: Array) -> Array:
        """Return the values of `variable` at `cell`, with shape (target, n)."""
        return self.planes[variable].reshape(-1)[self._first_cell + cell]
