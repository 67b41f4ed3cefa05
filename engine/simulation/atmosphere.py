"""A synthetic atmosphere at one time: vortices, random background waves and land effects."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from engine.core.geodesy import KM_PER_DEGREE, wrap_lon
from engine.core.grid import Grid
from engine.core.units import GRAVITY
from engine.geography.land import get_land_fraction
from engine.simulation.vortex import (
    AIR_DENSITY,
    EARTH_ROTATION_RATE,
    Resolution,
    Vortex,
    compute_radial_profile,
)

AMBIENT_HPA = 1010.0
INFLOW_RAD = math.radians(20)
VORTEX_HALF_WIDTH_KM = 2000  # each vortex is evaluated only in a square of this half-width
# By pressure level: height (m), temperature (K), specific humidity (kg/kg), and the fraction of the
# vortex's amplitude.
_LEVELS = {
    850: (1510, 291, 0.012, 1.0),
    700: (3150, 283, 0.007, 0.85),
    500: (5870, 268, 0.003, 0.6),
}


class BackgroundWaves:
    """Seeded travelling waves at a broad and a fine scale, periodic in longitude."""

    def __init__(self, seed: int | Sequence[int]) -> None:
        rng = np.random.default_rng(seed)
        self.mean_pa = 100 * (AMBIENT_HPA + rng.normal(0, 1.5))
        self._basis_cache: dict[tuple[str, Grid], tuple[np.ndarray, np.ndarray]] = {}
        self._waves = {
            name: (
                np.rint(rng.normal(0, 360 / wavelength_deg, count)),
                rng.normal(0, 360 / wavelength_deg, count),
                rng.normal(0, 2 * np.pi / period_h, count),
                np.sqrt(2 / count) * np.exp(2j * np.pi * rng.random((4, count))),
            )
            for name, wavelength_deg, period_h, count in (
                ("broad", 45, 250, 12),
                ("fine", 4, 12, 48),
            )
        }

    def compute_field(
        self, scale: str, field_index: int, grid: Grid, hour: float, derivative: str = ""
    ) -> np.ndarray:
        """Return one of four independent unit-variance fields, by `field_index`.

        `scale` is "broad" or "fine". With `derivative` "x" or "y", return the field's gradient per
        degree.
        """
        zonal, meridional, speed, phases = self._waves[scale]
        if (scale, grid) not in self._basis_cache:
            rows = np.exp(1j * np.outer(np.radians(grid.lat), meridional)).astype(np.complex64)
            zonal_phase = np.outer(zonal, np.radians(grid.lon))
            self._basis_cache[scale, grid] = (
                rows,
                np.stack([np.cos(zonal_phase), -np.sin(zonal_phase)], 1, dtype=np.float32),
            )
        rows, cols = self._basis_cache[scale, grid]
        factor = {"": 1, "x": 1j * np.radians(zonal), "y": 1j * np.radians(meridional)}[derivative]
        rows = rows * (phases[field_index] * np.exp(1j * speed * hour) * factor).astype(
            np.complex64
        )
        # The real part of the complex product.
        return rows.view(np.float32) @ cols.reshape(-1, grid.cols)


def _find_true_slice(mask: np.ndarray) -> slice:
    """Return the slice from the first true element of `mask` to the last."""
    return slice(mask.argmax(), len(mask) - mask[::-1].argmax()) if mask.any() else slice(0)


class AtmosphereState:
    """The fields of `VARIABLES` on one grid, at one time."""

    def __init__(
        self,
        grid: Grid,
        hour: float,
        vortices: Sequence[Vortex],
        background: BackgroundWaves,
        resolution: Resolution,
    ):
        self.grid = grid
        self.hour = hour
        self.vortices = vortices
        self.background = background
        self.resolution = resolution

    def _compute_waves(self, scale: str, field_index: int, derivative: str = "") -> np.ndarray:
        return self.background.compute_field(scale, field_index, self.grid, self.hour, derivative)

    @cached_property
    def _land_fraction(self) -> np.ndarray:
        return get_land_fraction(self.grid.lat[:, None], self.grid.lon)

    @cached_property
    def _vortex_fields(self) -> np.ndarray:
        """The sum over vortices of eight fields, with shape (8, row, column).

        They are the pressure deficit (Pa), the gradient wind (u, v), the inflow (u, v), the
        steering flow (u, v) and a proximity weight.
        """
        total = np.zeros((8, self.grid.rows, self.grid.cols), dtype=np.float32)
        for vortex in self.vortices:
            north = (self.grid.lat - vortex.lat) * KM_PER_DEGREE
            east = (
                wrap_lon(self.grid.lon - vortex.lon)
                * KM_PER_DEGREE
                * np.cos(np.radians(vortex.lat))
            )
            rows, cols = (
                _find_true_slice(abs(axis_km) < VORTEX_HALF_WIDTH_KM) for axis_km in (north, east)
            )
            north, east = north[rows, None].astype(np.float32), east[cols].astype(np.float32)
            radius = np.maximum(np.sqrt(east**2 + north**2), 1e-3)
            radial = compute_radial_profile(vortex, self.resolution)
            deficit, speed = (
                np.interp(radius, radial.radius_km, values).astype(np.float32)
                for values in radial[1:]
            )
            hemisphere = math.copysign(1, vortex.lat)
            proximity = np.exp(-np.square(np.square(radius / 1000)))
            # The steering flow is in geostrophic balance with a pressure gradient, which makes the
            # vortex asymmetric.
            coriolis = 2 * EARTH_ROTATION_RATE * math.sin(math.radians(vortex.lat))
            slope = 600 * AIR_DENSITY * coriolis * (vortex.north_ms * east - vortex.east_ms * north)
            deficit = deficit - slope * np.exp(-((radius / 800) ** 2))
            radial_u, radial_v = speed * east / radius, speed * north / radius
            steering = vortex.east_ms * proximity, vortex.north_ms * proximity
            for accumulator, term in zip(
                total,
                (
                    deficit,
                    -hemisphere * radial_v,
                    hemisphere * radial_u,
                    -radial_u,
                    -radial_v,
                    *steering,
                    proximity,
                ),
            ):
                accumulator[rows, cols] += term
        total[5:7] /= np.maximum(total[7], 1)
        return total

    def _compute_background_wind(self, axis: int) -> np.ndarray:
        """Return the u (`axis` 0) or v (`axis` 1) background wind.

        It is roughly geostrophic with the broad pressure waves, and becomes the steering flow near
        each vortex.
        """
        hemisphere = np.tanh(self.grid.lat / 8).astype(np.float32)[:, None]
        flow = (
            16
            * hemisphere
            * (
                self._compute_waves("broad", 0, "x")
                if axis
                else -self._compute_waves("broad", 0, "y")
            )
        )
        return (
            flow * (1 - 0.7 * np.minimum(self._vortex_fields[7], 1)) + self._vortex_fields[5 + axis]
        )

    def compute_plane(self, variable: str) -> np.ndarray:
        """Return `variable` in SI units, with shape (row, column)."""
        deficit_hpa = self._vortex_fields[0] / 100
        if variable in ("msl", "sp"):
            noise = (
                self.resolution.noise_pa
                * (1 + 1.5 * self._land_fraction)
                * self._compute_waves("fine", 0)
            )
            values = (
                self.background.mean_pa
                + 150 * self._compute_waves("broad", 0)
                + noise
                - self._vortex_fields[0]
            )
            values = values - (2500 * self._land_fraction if variable == "sp" else 0)
        elif variable in ("u10", "v10"):
            axis = "uv".index(variable[0])
            vortex_wind = (
                math.cos(INFLOW_RAD) * self._vortex_fields[1 + axis]
                + math.sin(INFLOW_RAD) * self._vortex_fields[3 + axis]
            )
            gusts = self.resolution.noise_pa / 20 * self._compute_waves("fine", 1 + axis)
            values = (
                self.resolution.surface_wind_factor * vortex_wind
                + 0.6 * self._compute_background_wind(axis)
                + gusts
            ) * (1 - 0.45 * self._land_fraction)
        elif variable[0] in "uv":
            axis = "uv".index(variable[0])
            values = _LEVELS[int(variable[1:])][3] * self._vortex_fields[
                1 + axis
            ] + self._compute_background_wind(axis)
        else:
            values = self._compute_thermodynamic_plane(variable, deficit_hpa)
        return values.astype(np.float32)

    def _compute_thermodynamic_plane(self, variable: str, deficit_hpa: np.ndarray) -> np.ndarray:
        """Return `variable` for warm, moist, rising cores in air that cools and dries poleward."""
        cooling = 45 * np.sin(np.radians(self.grid.lat))[:, None] ** 4 + self._compute_waves(
            "broad", 1
        )
        moisture = np.exp(-cooling / 16) * (
            1 + 0.1 * self._compute_waves("broad", 2) + 0.4 * np.tanh(deficit_hpa / 8)
        )
        if variable in ("t2m", "d2m"):
            surface_k = 301 - cooling + 2 * self._land_fraction
            if variable == "t2m":
                return surface_k
            return surface_k - (4 + 4 * self._land_fraction - 2 * np.tanh(deficit_hpa))
        if variable in ("tcw", "tcwv"):
            return 48 * moisture * (1.02 if variable == "tcw" else 1)
        height_m, temperature_k, humidity, vortex_fraction = _LEVELS[int(variable[1:])]
        if variable[0] == "z":
            return GRAVITY * (
                height_m * (1 - cooling / 300)
                + 12 * self._compute_waves("broad", 0)
                - 8.5 * vortex_fraction * deficit_hpa
            )
        if variable[0] == "t":
            return temperature_k - cooling + (0.3 - 0.2 * vortex_fraction) * deficit_hpa
        if variable[0] == "q":
            return humidity * moisture
        return 0.1 * self._compute_waves("fine", 3) - 0.0015 * (
            self._vortex_fields[1] ** 2 + self._vortex_fields[2] ** 2
        )
