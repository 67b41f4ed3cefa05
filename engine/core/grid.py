"""Regular latitude-longitude grids, and rectangular crops of their planes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from engine.core import limits
from engine.core.geodesy import wrap_lon
from engine.exceptions import EyewallError


@dataclass(frozen=True)
class Grid:
    """A regular grid. Rows run north from `south`, and columns run east from `west`."""

    south: float
    west: float
    dlat: float
    dlon: float
    rows: int
    cols: int

    def __post_init__(self) -> None:
        if min(self.rows, self.cols) < 3 or not min(self.dlat, self.dlon) > 0:
            raise EyewallError(
                "A grid needs at least 3 rows and 3 columns, with positive spacing; got"
                f" rows={self.rows}, cols={self.cols}, dlat={self.dlat:g}, dlon={self.dlon:g}."
            )
        north = self.south + self.dlat * (self.rows - 1)
        if self.south < -90.01 or north > 90.01:
            raise EyewallError(
                f"A grid's latitudes must lie between 90 S and 90 N, not {self.south:g} to"
                f" {north:g}."
            )
        limits.check_size_limit(self.rows * self.cols, limits.MAX_GRID_POINTS, "points in one grid")

    @classmethod
    def from_bounds(
        cls, south: float, north: float, west: float, east: float, rows: int, cols: int
    ) -> Grid:
        """Build a grid from its bounds, rounded so that equivalent encodings compare equal."""
        dlat = (north - south) / max(rows - 1, 1)
        dlon = ((east - west) % 360 or 360) / max(cols - 1, 1)
        return cls(
            round(south, 3),
            round(float(wrap_lon(west)), 3),
            round(dlat, 6),
            round(dlon, 6),
            rows,
            cols,
        )

    @property
    def lat(self) -> np.ndarray:
        """The latitude of each row."""
        return self.south + self.dlat * np.arange(self.rows)

    @property
    def lon(self) -> np.ndarray:
        """The longitude of each column. It increases monotonically, so it may exceed 180."""
        return self.west + self.dlon * np.arange(self.cols)

    @cached_property
    def period(self) -> int:
        """The number of columns in 360 degrees, or 0 for a regional grid."""
        count = round(360 / self.dlon)
        return count if self.cols >= count else 0

    def locate_point[Coordinate: (float, np.ndarray)](
        self, lat: Coordinate, lon: Coordinate
    ) -> tuple[Coordinate, Coordinate]:
        """Return the fractional (row, column) of a point.

        For a point outside a regional grid, the column is extrapolated from the nearer edge.
        """
        half_width_deg = (self.cols - 1) * self.dlon / 2
        east_deg = (lon - self.west - half_width_deg + 180) % 360 - 180 + half_width_deg
        return (lat - self.south) / self.dlat, east_deg / self.dlon

    def contains_point(self, lat: Any, lon: Any, margin: float = 0) -> Any:
        """Return whether each point is at least `margin` cells inside the grid's edges."""
        row, col = self.locate_point(lat, lon)
        inside = (row >= margin) & (row <= self.rows - 1 - margin)
        return inside if self.period else inside & (col >= margin) & (col <= self.cols - 1 - margin)

    def count_cells(self, lat_deg: float, lon_deg: float) -> tuple[int, int]:
        """Return the numbers of rows and columns that span at least `lat_deg` and `lon_deg`."""
        return math.ceil(lat_deg / self.dlat), math.ceil(lon_deg / self.dlon)

    def make_box(self, lat: float, lon: float, half_lat: float, half_lon: float) -> Box:
        """Return the box that extends at least `half_lat` and `half_lon` degrees from a point."""
        row, col = self.locate_point(lat, lon)
        rows, cols = self.count_cells(half_lat, half_lon)
        return Box(round(row) - rows, round(col) - cols, 2 * rows + 1, 2 * cols + 1)


class Box(NamedTuple):
    """A rectangle of cells, from its south-west corner.

    Beyond the grid, columns wrap on a global grid, and otherwise the edge cells are repeated.
    """

    row: int
    col: int
    rows: int
    cols: int


class Crop(NamedTuple):
    """Part or all of a plane, with the row and column of its south-west corner."""

    values: np.ndarray
    row: int = 0
    col: int = 0

    def get_view(self, box: Box, grid: Grid) -> np.ndarray | None:
        """Return a view of the values in `box`, or None if the crop does not contain it."""
        row, col = box.row - self.row, box.col - self.col
        if grid.period:
            col %= grid.period
        rows, cols = self.values.shape
        if row < 0 or col < 0 or row + box.rows > rows or col + box.cols > cols:
            return None
        return self.values[row : row + box.rows, col : col + box.cols]


def extract_box(plane: np.ndarray, box: Box, grid: Grid) -> np.ndarray:
    """Return the values of `plane` in `box`. `plane` may omit rows south of `box`."""
    first_row = grid.rows - len(plane)
    view = Crop(plane, first_row).get_view(box, grid)
    if view is not None:
        return view
    rows = np.clip(np.arange(box.row, box.row + box.rows), 0, grid.rows - 1) - first_row
    cols = np.arange(box.col, box.col + box.cols)
    return plane[
        rows[:, None], cols % grid.period if grid.period else np.clip(cols, 0, grid.cols - 1)
    ]
