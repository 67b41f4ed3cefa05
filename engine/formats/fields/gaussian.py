"""Regridding of regular and reduced Gaussian grids, as MARS delivers, to a regular grid."""

from typing import NamedTuple

import numpy as np

from engine.core.grid import Grid

STEPS_DEG = np.array([0.1, 0.25, 0.5, 1.0])  # the nearest to the source spacing is used


class GaussianRows(NamedTuple):
    """The rows of a Gaussian grid from south to north, and the regular `grid` to regrid to."""

    lat: np.ndarray
    row_slices: list[slice]  # into the message's values
    lon: np.ndarray  # of every point
    grid: Grid

    @classmethod
    def from_points(cls, lat: np.ndarray, lon: np.ndarray) -> GaussianRows:
        """Build the rows from the coordinates of each point of a message, in file order."""
        edges = [0, *(np.flatnonzero(np.diff(lat)) + 1).tolist(), len(lat)]
        row_slices = sorted(map(slice, edges, edges[1:]), key=lambda row: lat[row.start])
        lats = np.array([lat[row.start] for row in row_slices])
        step = float(STEPS_DEG[abs(np.log(STEPS_DEG / np.median(np.diff(lats)))).argmin()])
        longest_row_lons = np.unwrap(
            lon[max(row_slices, key=lambda row: row.stop - row.start)], period=360
        )
        is_global = np.ptp(longest_row_lons) + 1.5 * np.diff(longest_row_lons).mean() > 360
        south, west = np.ceil(np.array([lats[0], longest_row_lons[0]]) / step) * step
        row_count = int((lats[-1] - south) / step) + 1
        column_count = (
            round(360 / step) if is_global else int((longest_row_lons[-1] - west) / step) + 1
        )
        north, east = south + step * (row_count - 1), west + step * (column_count - 1)
        return cls(
            lats,
            row_slices,
            lon,
            Grid.from_bounds(south, north, west, east, row_count, column_count),
        )

    def regrid_values(self, values: np.ndarray, first_row: int) -> np.ndarray:
        """Interpolate `values` to the rows of `grid` from `first_row` northwards.

        Interpolation is linear in longitude, then in latitude.
        """
        lat, lon = self.grid.lat[first_row:], self.grid.lon
        fractional_index = np.interp(lat, self.lat, np.arange(len(self.lat)))
        lower_index = np.minimum(fractional_index.astype(int), len(self.lat) - 2)
        interpolated_rows = np.array(
            [
                np.interp(lon, self.lon[row], values[row], period=360)
                for row in self.row_slices[lower_index[0] :]
            ],
            np.float32,
        )
        weight = (fractional_index - lower_index).astype(np.float32)[:, None]
        index = lower_index - lower_index[0]
        return interpolated_rows[index] * (1 - weight) + interpolated_rows[index + 1] * weight
