"""The radii network, which scales climatological radii and adds the decayed observed anomaly."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from engine.climatology.radii import estimate_wind_radii_km
from engine.core.units import KNOT_MS, WIND_THRESHOLDS_KT
from engine.models.calibrator.features import MAX_FEATURE_VALUE, estimate_wind_ms, fill_nan
from engine.models.inputs import Batch

MAX_LEAD_H = 120.0
RADII_SHAPE = (len(WIND_THRESHOLDS_KT), 4)


class Feature(NamedTuple):
    """A network input of (row,) or (row, n), normalised as (value - centre) / scale."""

    unit: str
    centre: float
    scale: float
    value: Callable[[Batch], Tensor]


def _compute_threshold_excess(wind_ms: Tensor) -> Tensor:
    """Return (row, threshold) values from -1 well below each threshold to 1 well above it."""
    thresholds_kt = torch.tensor(WIND_THRESHOLDS_KT, device=wind_ms.device)
    return torch.tanh((wind_ms[:, None] / KNOT_MS - thresholds_kt) / 12)


def _compute_radii_anomaly_km(rows: Batch) -> Tensor:
    """Return observed minus climatological radii (row, threshold, quadrant); 0 if unobserved."""
    observed_km = rows["seen_radii_km"]
    climatology_km = estimate_wind_radii_km(
        fill_nan(rows["seen_ms"], rows["wind_ms"]), rows["seen_lat"], torch
    )
    return (
        (observed_km - climatology_km[..., None]) * (observed_km.amax(-1, keepdim=True) > 0)
    ).nan_to_num(0)


def _encode_longitude(rows: Batch) -> Tensor:
    angles = rows["lon"].deg2rad()[:, None] * torch.arange(1, 4, device=rows["lon"].device)
    return torch.cat([angles.sin(), angles.cos()], dim=1)


FEATURES = {
    "lead": Feature("h", 48, 40, lambda r: r["lead_h"].clamp(max=MAX_LEAD_H)),
    "first_day": Feature("", 0, 0.5, lambda r: torch.exp(-r["lead_h"] / 18)),
    "wind": Feature("m/s", 30, 12, lambda r: r["wind_ms"]),
    "wind_surplus": Feature("", 0, 1, lambda r: _compute_threshold_excess(r["wind_ms"])),
    "wind_change": Feature("m/s", 0, 12, lambda r: r["wind_ms"] - r["seen_ms"]),
    "past_its_peak": Feature(
        "m/s", 0, 10, lambda r: r["peak_ms"].fmax(r["past_peak_ms"]) - r["wind_ms"]
    ),
    "latitude": Feature("degrees", 24, 10, lambda r: r["lat"].abs()),
    "poleward_travel": Feature("degrees", 0, 7, lambda r: r["lat"].abs() - r["seen_lat"].abs()),
    "longitude": Feature("", 0, 2, _encode_longitude),
    "eastward_speed": Feature("m/s", 0, 5, lambda r: r["east_ms"]),
    "poleward_speed": Feature("m/s", 2, 3, lambda r: r["poleward_ms"]),
    "land": Feature("share", 0, 0.5, lambda r: r["land"]),
    "quadrant_land": Feature("share", 0, 0.5, lambda r: r["quadrant_land"]),
    "not_tropical": Feature("flag", 0, 1, lambda r: r["not_tropical"]),
    "seen_surplus": Feature("", 0, 1, lambda r: _compute_threshold_excess(r["seen_ms"])),
    "seen_depth_for_wind": Feature(
        "m/s", 0, 4, lambda r: estimate_wind_ms(r["seen_hpa"]) - r["seen_ms"]
    ),
    "no_seen_radii": Feature("flag", 0, 1, lambda r: r["seen_radii_km"][:, 0, 0].isnan()),
    "seen_size": Feature("km", 0, 70, lambda r: _compute_radii_anomaly_km(r).flatten(1)),
}


@dataclass(frozen=True)
class RadiiConfig:
    """The network's size and feature names. Field names are serialized in the weights card."""

    width: int = 64
    reads: tuple[str, ...] = tuple(FEATURES)
    inputs: int = 41  # total width of the features in `reads`


class RadiiNetwork(nn.Module):
    """Predicts northern-hemisphere radii, conditional on the storm reaching each threshold."""

    def __init__(self, config: RadiiConfig) -> None:
        super().__init__()
        self.config = config
        self.features = [FEATURES[name] for name in config.reads]
        self.layers = nn.Sequential(
            nn.Linear(config.inputs, config.width),
            nn.SiLU(),
            nn.Linear(config.width, config.width),
            nn.SiLU(),
            nn.Linear(config.width, 2 * RADII_SHAPE[0] * RADII_SHAPE[1]),
        )

    def forward(self, rows: Batch) -> Tensor:
        """Return km as (row, threshold, quadrant); negative where that wind is unlikely."""
        columns = [
            (feature.value(rows).float() - feature.centre) / feature.scale
            for feature in self.features
        ]
        features = (
            torch.column_stack(columns).nan_to_num(0).clamp(-MAX_FEATURE_VALUE, MAX_FEATURE_VALUE)
        )
        relative_change, persistence_logit = (
            self.layers(features).float().unflatten(1, (2, *RADII_SHAPE)).unbind(1)
        )
        climatology_km = estimate_wind_radii_km(rows["wind_ms"], rows["lat"], torch)[..., None]
        return climatology_km * (
            1 + relative_change
        ) + persistence_logit.sigmoid() * _compute_radii_anomaly_km(rows)
