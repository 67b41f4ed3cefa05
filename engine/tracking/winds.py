"""Wind diagnostics round each target's low. Each is NaN if the run lacks its variables."""

import math
from collections.abc import Container

from engine.core.fields import LEVELS_HPA
from engine.core.geodesy import KM_PER_DEGREE
from engine.tracking.windows import HalfSize, SearchWindows
from engine.utils.array_backend import Array

CORE_RADIUS_KM = 278.0  # ECMWF's radius for the vorticity and wind checks
STEERING_RADIUS_KM = 500.0
MIN_STEERING_LEVELS = 2  # a single level estimates the steering flow poorly


def _has_wind(variables: Container[str], level: int) -> bool:
    return f"u{level}" in variables and f"v{level}" in variables


def list_steering_levels(variables: Container[str]) -> list[int]:
    """Return the pressure levels for which `variables` has both wind components."""
    return [level for level in LEVELS_HPA if _has_wind(variables, level)]


class WindDisc:
    """The cells within `radius_km` of each target's `cell`. `cell` and `lat` are (target, 1)."""

    def __init__(
        self, windows: SearchWindows, cell: Array, lat: Array, radius_km: float, half_size: HalfSize
    ) -> None:
        self.windows, self.lat, self.xp = windows, lat, windows.backend.xp
        offsets, degrees = windows.get_stencil(half_size)
        self.cells, self.cos_lat = cell + offsets, self.xp.cos(self.xp.deg2rad(lat))
        radius_deg = max(radius_km / KM_PER_DEGREE, 1.01 * windows.grid.dlat)
        self.inside = degrees[:, 0] ** 2 + (degrees[:, 1] * self.cos_lat) ** 2 <= radius_deg**2

    def _compute_max(self, values: Array) -> Array:
        xp = self.xp
        peak = xp.amax(
            xp.where(self.inside & xp.isfinite(values), values, -math.inf), axis=1, keepdims=True
        )
        return xp.where(peak > -math.inf, peak, math.nan)

    def compute_max_wind_ms(self) -> Array:
        """Return the maximum 10 m wind speed, with shape (target, 1)."""
        if not _has_wind(self.windows.planes, 10):
            return self.lat * math.nan
        u, v = (self.windows.gather_values(name, self.cells) for name in ("u10", "v10"))
        return self.xp.sqrt(self._compute_max(u * u + v * v))

    def compute_max_vorticity(self) -> Array:
        """Return the maximum cyclonic vorticity at 850 hPa in 1/s, with shape (target, 1).

        Cyclonic vorticity is positive in both hemispheres.
        """
        if not _has_wind(self.windows.planes, 850):
            return self.lat * math.nan
        gather = self.windows.gather_values
        cells = self.cells
        grid = self.windows.grid
        row_stride = self.windows.cols
        dv_dx = (gather("v850", cells + 1) - gather("v850", cells - 1)) / (self.cos_lat * grid.dlon)
        du_dy = (
            gather("u850", cells + row_stride) - gather("u850", cells - row_stride)
        ) / grid.dlat
        return self._compute_max((dv_dx - du_dy) * self.xp.sign(self.lat)) / (2000 * KM_PER_DEGREE)

    def compute_steering_kmh(self) -> Array:
        """Return the mean (north, east) wind on pressure levels, with shape (target, 1, 2).

        It is NaN where fewer than `MIN_STEERING_LEVELS` levels have values.
        """
        xp = self.xp
        names = [
            f"{component}{level}"
            for level in list_steering_levels(self.windows.planes)
            for component in "vu"
        ]
        winds = xp.stack([self.windows.gather_values(name, self.cells) for name in names]).reshape(
            -1, 2, *self.cells.shape
        )
        is_valid = self.inside & xp.isfinite(winds[:, 0] + winds[:, 1])  # (level, target, cell)
        flow_ms = xp.where(is_valid[:, None], winds, 0).sum((0, 3)) / xp.asarray(
            is_valid.sum((0, 2)), dtype=winds.dtype
        )
        return xp.where(is_valid.any(2).sum(0) >= MIN_STEERING_LEVELS, 3.6 * flow_ms, math.nan).T[
            :, None
        ]
