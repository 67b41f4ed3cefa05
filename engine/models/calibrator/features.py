"""The calibrator's features, each with a name, a unit and normalisation constants.

A weights file lists the names of the features that it reads. Adding a feature therefore leaves
existing files valid, and renaming one does not.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import torch
from torch import Tensor

from engine.climatology.winds import estimate_deficit_hpa
from engine.climatology.winds import estimate_wind_ms as usual_wind_ms
from engine.models.calibrator.inputs import HISTORY_H, STEP_H, TRAINED_LEAD_H
from engine.models.inputs import Batch

AMBIENT_HPA = 1012.0
MAX_FEATURE_VALUE = 6.0  # after normalisation
MAX_SCALED_WIND_MS = 85.0
ERA_YEARS = (1998, 2024)  # track errors halved over these years
SPREAD_START_KM, SPREAD_KM_PER_H = 25.0, 2.0  # typical ensemble spread


def estimate_wind_ms(pressure_hpa: Tensor) -> Tensor:
    """Return the climatological wind for a central pressure."""
    return usual_wind_ms((AMBIENT_HPA - pressure_hpa).clamp(min=0.5))


def estimate_pressure_hpa(wind_ms: Tensor) -> Tensor:
    """Return the climatological central pressure for a wind."""
    return AMBIENT_HPA - estimate_deficit_hpa(wind_ms.clamp(min=1))


def fill_nan(values: Tensor, fallback: Tensor | float) -> Tensor:
    """Return `values` with NaN replaced by `fallback`."""
    return torch.where(values.isnan(), fallback, values)


def compute_change(values: Tensor, hours: int) -> Tensor:
    """Return the change over the `hours` before each lead, or since hour 0 at earlier leads."""
    steps = torch.arange(values.shape[1], device=values.device)
    return values - values[:, (steps - hours // STEP_H).clamp(min=0)]


def subtract_initial(values: Tensor) -> Tensor:
    """Return the change in `values` since hour 0."""
    return values - values[:, :1]


def compute_exponential_mean(values: Tensor, decay_h: float) -> Tensor:
    """Return the exponential moving average at each lead, with e-folding time `decay_h`."""
    steps = torch.arange(values.shape[1], device=values.device)
    decay_steps = decay_h / STEP_H
    age = steps - steps[:, None]
    return (
        values.nan_to_num(0)
        @ (torch.exp(-age.clamp(min=0) / decay_steps) * (age >= 0))
        / decay_steps
    )


class FeatureContext:
    """The inputs and derived quantities of features. Tensors broadcast to (forecast, lead)."""

    climate_ms: Tensor  # the climate network's wind; set by `Calibrator.forward`
    corrected_ms: Tensor  # the corrected wind; set by `Calibrator.forward`

    def __init__(self, inputs: Batch) -> None:
        self.inputs = inputs
        self.wind_ms = inputs["wind"]
        self.pressure_hpa = inputs["pressure"]
        self.lat = inputs["lat"].abs()
        self.land = inputs["land"]
        self.near_land = inputs["near_land"]
        self.lead_h = STEP_H * torch.arange(self.lat.shape[1], device=self.lat.device)[None].float()
        self.trained_lead_h = self.lead_h.clamp(max=TRAINED_LEAD_H)
        self.speed_ms = torch.hypot(inputs["east_ms"], inputs["poleward_ms"])
        self.observed_hpa = inputs["seen_pressure"][:, :1]
        self._history_ms = fill_nan(inputs["seen_wind"], estimate_wind_ms(inputs["seen_pressure"]))
        self.observed_ms = self._history_ms[:, :1]
        # A passthrough wind with no hour 0 is interpolated from the observed wind.
        observed_weight = (1 - self.lead_h / self.get_scalar("first_h").clamp(min=1)).clamp(min=0)
        observed_weight = (
            observed_weight * self.get_scalar("kept") * (self.get_scalar("first_h") > 0)
        )
        self.wind_ms = self.wind_ms + (
            observed_weight * (self.observed_ms - self.wind_ms)
        ).nan_to_num(0)

    def get_scalar(self, name: str) -> Tensor:
        """Return the per-forecast input `name` as (forecast, 1)."""
        return self.inputs[name][:, None]

    def compute_observed_change_ms(self, hours: int) -> Tensor:
        """Return the observed wind change over the `hours` before the cycle."""
        return self.observed_ms - self._history_ms[:, HISTORY_H.index(hours), None]

    @cached_property
    def signal_ms(self) -> Tensor:
        """The model's intensity as a wind, derived from pressure, which transfers between models.

        A model of "fair" intensity uses its own wind, except at hour 0, which only repeats the fix.
        """
        from_pressure = fill_nan(estimate_wind_ms(self.pressure_hpa), self.wind_ms)
        model_wind_ms = fill_nan(self.wind_ms, from_pressure)
        repeats_fix = (self.lead_h == 0) & (self.get_scalar("age_h") == 0)
        model_wind_ms = torch.where(repeats_fix, model_wind_ms[:, 1:2], model_wind_ms)
        return torch.where(self.get_scalar("fair") > 0, model_wind_ms, from_pressure)

    @cached_property
    def log_spread_ratio(self) -> Tensor:
        """The log ratio of the members' position spread to the typical spread at that lead."""
        typical_km = SPREAD_START_KM + SPREAD_KM_PER_H * (self.lead_h + self.get_scalar("age_h"))
        return ((self.inputs["spread_km"] + SPREAD_START_KM) / (typical_km + SPREAD_START_KM)).log()

    @cached_property
    def signal_ratio(self) -> Tensor:
        """The ratio of `signal_ms` to its value at hour 0."""
        return self.signal_ms / self.signal_ms[:, :1]

    @cached_property
    def initial_deficit_ms(self) -> Tensor:
        """The observed wind minus `signal_ms` at hour 0; NaN at leads with no model intensity."""
        return self.observed_ms - self.signal_ms[:, :1] + 0 * self.signal_ms


class Feature(NamedTuple):
    """A network input, normalised as (value - centre) / scale."""

    unit: str
    centre: float
    scale: float
    value: Callable[[FeatureContext], Tensor]


def _make_harmonic_feature(
    function: Callable, angle: Callable[[FeatureContext], Tensor], cycles: int
) -> Feature:
    return Feature("", 0, 1, lambda s: function(cycles * angle(s)))


def _compute_longitude_rad(state: FeatureContext) -> Tensor:
    return state.inputs["lon"].deg2rad()


def _compute_season_rad(state: FeatureContext) -> Tensor:
    return state.get_scalar("day") / 365.25 * 2 * math.pi


def _compute_era_year(state: FeatureContext) -> Tensor:
    """Return the year clamped to `ERA_YEARS`; the first for climatology, which does not improve."""
    return torch.where(
        state.get_scalar("climatology") > 0,
        ERA_YEARS[0],
        state.get_scalar("year").clamp(*ERA_YEARS),
    )


# Lead, observed intensity and trend, latitude, land fraction and motion.
STORM_FEATURES = {
    "lead": Feature("h", 48, 48, lambda s: s.trained_lead_h),
    "first_day": Feature("", 0, 1, lambda s: torch.exp(-s.trained_lead_h / 18)),
    "no_seen_wind": Feature("flag", 0, 1, lambda s: s.observed_ms.isnan()),
    "seen_wind": Feature("m/s", 30, 15, lambda s: s.observed_ms),
    "seen_change_6h": Feature("m/s", 0, 3, lambda s: s.compute_observed_change_ms(6)),
    "seen_change_12h": Feature("m/s", 0, 5, lambda s: s.compute_observed_change_ms(12)),
    "seen_change_24h": Feature("m/s", 0, 8, lambda s: s.compute_observed_change_ms(24)),
    "seen_depth_for_wind": Feature(
        "m/s", 0, 5, lambda s: estimate_wind_ms(s.observed_hpa) - s.observed_ms
    ),
    "latitude": Feature("degrees", 20, 8, lambda s: s.lat),
    "poleward_travel": Feature("degrees", 0, 5, lambda s: subtract_initial(s.lat)),
    "land": Feature("share", 0, 1 / 2, lambda s: s.land),
    "near_land": Feature("share", 0, 1 / 2, lambda s: s.near_land),
    "land_12h": Feature("share", 0, 1 / 2, lambda s: compute_exponential_mean(s.land, 12)),
    "land_48h": Feature("share", 0, 1 / 3, lambda s: compute_exponential_mean(s.land, 48)),
    "land_at_start": Feature("share", 0, 1 / 2, lambda s: s.land[:, :1]),
    "eastward_speed": Feature("m/s", 0, 4, lambda s: s.inputs["east_ms"]),
    "poleward_speed": Feature("m/s", 0, 3, lambda s: s.inputs["poleward_ms"]),
    "speed": Feature("m/s", 4, 4, lambda s: s.speed_ms),
    "near_land_24h": Feature(
        "share", 0, 1 / 3, lambda s: compute_exponential_mean(s.near_land, 24)
    ),
}
# The seasonal period is half a year, which makes the features symmetric about the equator.
HARMONIC_FEATURES = {
    f"{name}_{shape.__name__}_{cycles}": _make_harmonic_feature(shape, angle, cycles)
    for name, angle, harmonics in (
        ("season", _compute_season_rad, (2,)),
        ("lon", _compute_longitude_rad, (1, 2, 3, 6)),
    )
    for cycles in harmonics
    for shape in (torch.sin, torch.cos)
}
# The quantities that the aid provides.
AID_FEATURES = {
    "no_pressure": Feature("flag", 0, 1, lambda s: s.pressure_hpa.isnan()),
    "no_wind": Feature("flag", 0, 1, lambda s: s.wind_ms.isnan()),
    "kept": Feature("flag", 0, 1, lambda s: s.get_scalar("kept")),
    "first_lead": Feature("h", 0, 12, lambda s: s.get_scalar("first_h")),
}
# The model's intensity and its changes, relative to the observed intensity and climatology.
SIGNAL_FEATURES = {
    "signal": Feature("m/s", 25, 12, lambda s: s.signal_ms),
    "signal_change": Feature("m/s", 0, 8, lambda s: subtract_initial(s.signal_ms)),
    "signal_past_peak": Feature("m/s", 0, 6, lambda s: s.signal_ms.cummax(1).values - s.signal_ms),
    "signal_change_6h": Feature("m/s", 0, 2, lambda s: compute_change(s.signal_ms, 6)),
    "signal_change_12h": Feature("m/s", 0, 4, lambda s: compute_change(s.signal_ms, 12)),
    "signal_change_24h": Feature("m/s", 0, 6, lambda s: compute_change(s.signal_ms, 24)),
    "shortfall": Feature("m/s", 0, 10, lambda s: s.initial_deficit_ms),
    "fading_shortfall": Feature(
        "m/s", 0, 6, lambda s: s.initial_deficit_ms * torch.exp(-s.lead_h / 36)
    ),
    "log_signal_ratio": Feature("", 0, 1 / 2, lambda s: s.signal_ratio.log()),
    "recent_signal_change": Feature(
        "m/s", 0, 6, lambda s: compute_exponential_mean(subtract_initial(s.signal_ms), 24)
    ),
    "first_signal_change": Feature("m/s", 0, 3, lambda s: subtract_initial(s.signal_ms)[:, 1:2]),
    "wind_for_depth": Feature("m/s", 0, 8, lambda s: s.wind_ms - s.signal_ms),
    "wind_change": Feature("m/s", 0, 8, lambda s: subtract_initial(s.wind_ms)),
    "wind_shortfall": Feature("m/s", 0, 10, lambda s: s.observed_ms - s.wind_ms[:, :1]),
    "climate": Feature("m/s", 30, 12, lambda s: s.climate_ms),
    "climate_change": Feature("m/s", 0, 8, lambda s: s.climate_ms - s.observed_ms),
    "climate_over_signal": Feature("m/s", 0, 10, lambda s: s.climate_ms - s.signal_ms),
    "scaled_signal": Feature(
        "m/s", 30, 15, lambda s: (s.observed_ms * s.signal_ratio).clamp(max=MAX_SCALED_WIND_MS)
    ),
    "signal_gain": Feature("m/s", 0, 6, lambda s: subtract_initial(s.signal_ms).clamp(min=0)),
    "log_signal": Feature("log m/s", math.log(20), 1 / 2, lambda s: s.signal_ms.log()),
}
# The model's registry entry, the forecast's origin and the ensemble spread.
SOURCE_FEATURES = {
    **{
        name: Feature("flag", 0, 1, partial(FeatureContext.get_scalar, name=name))
        for name in ("fair", "sharp", "smooth", "climatology", "refined", "is_mean", "is_member")
    },
    "usual_wind_error": Feature("m/s", 11, 4, lambda s: s.get_scalar("usual_ms")),
    "age": Feature("h", 0, 12, lambda s: s.get_scalar("age_h")),
    "wind_spread": Feature("m/s", 2.5, 2, lambda s: s.inputs["spread_ms"]),
    "surviving": Feature("share", 1, 0.3, lambda s: s.inputs["surviving"]),
}
# Additional inputs of the track-spread network.
TRACK_FEATURES = {
    "first_hours": Feature("", 0, 1, lambda s: torch.exp(-s.lead_h / 12)),
    "starting_wind": Feature(
        "m/s", 30, 15, lambda s: fill_nan(s.observed_ms, s.corrected_ms[:, :1])
    ),
    "corrected_wind": Feature("m/s", 30, 15, lambda s: s.corrected_ms),
    "usual_track_error": Feature(
        "log km", math.log(130), 0.5, lambda s: s.get_scalar("usual_km").log()
    ),
    "era": Feature("year", ERA_YEARS[1], 12, _compute_era_year),
    "track_spread": Feature("log ratio", 0, 0.5, lambda s: s.log_spread_ratio),
    "recent_speed": Feature("m/s", 4, 4, lambda s: compute_exponential_mean(s.speed_ms, 18)),
}
FEATURES = (
    STORM_FEATURES
    | HARMONIC_FEATURES
    | AID_FEATURES
    | SIGNAL_FEATURES
    | SOURCE_FEATURES
    | TRACK_FEATURES
)


def compute_features(state: FeatureContext, names: Sequence[str]) -> Tensor:
    """Return the normalised features `names` as (forecast, lead, feature), with NaN set to 0."""
    definitions = [FEATURES[name] for name in names]
    columns = [
        ((feature.value(state).float() - feature.centre) / feature.scale).expand_as(state.lat)
        for feature in definitions
    ]
    return torch.stack(columns, dim=-1).nan_to_num(0).clamp(-MAX_FEATURE_VALUE, MAX_FEATURE_VALUE)
