"""Migrations between versions of the weights format."""

from collections.abc import Callable

import numpy as np

from engine.utils.weights_file import WeightsFile

_LEADS_H = np.arange(0, 121, 6)
_V1_NAMES = {"heed": "transformer_weight", "tilt": "offset_factors"}
_V1_SETTING = """lead first_day no_seen_wind
    seen_wind seen_change_6h seen_change_12h seen_change_24h
    seen_depth_for_wind latitude poleward_travel land near_land land_12h land_48h land_at_start
    eastward_speed poleward_speed speed near_land_24h"""
_V1_WAVES = """season_sin_2 season_cos_2 lon_sin_1 lon_cos_1 lon_sin_2 lon_cos_2 lon_sin_3 lon_cos_3
    lon_sin_6 lon_cos_6"""
_V1_SIGNAL = """signal signal_change signal_past_peak signal_change_6h signal_change_12h
    signal_change_24h shortfall fading_shortfall log_signal_ratio recent_signal_change
    first_signal_change wind_for_depth wind_change wind_shortfall climate climate_change
    climate_over_signal scaled_signal signal_gain log_signal"""
_V1_FEATURES = {
    "climate_features": f"{_V1_SETTING} {_V1_WAVES}",
    "wind_features": f"{_V1_SETTING} no_pressure no_wind kept first_lead {_V1_SIGNAL}",
    "linear_features": _V1_SIGNAL,
    "track_features": """lead first_hours no_pressure starting_wind corrected_wind latitude
        recent_speed""",
}


def _migrate_from_v1(file: WeightsFile) -> WeightsFile:
    """Add the calibrator's feature names and the constants that version 1 had in the code."""
    arrays = {_V1_NAMES.get(name, name): values for name, values in file.arrays.items()}
    config = dict(file.card["config"])
    if file.card["kind"] == "calibrator":
        config |= {name: names.split() for name, names in _V1_FEATURES.items()}
        config |= {"networks": config.pop("members"), "track_width": 12, "cone_power": 0.0}
        config |= {"keeps": ["good", "fair"]}
        arrays["widening"] = _expand_v1_widening(arrays["widening"]).astype(np.float32)
        arrays["own_share"] = np.outer([0.5, 0], -np.expm1(-_LEADS_H / 18)).astype(np.float32)
    return file._replace(arrays=arrays, card=file.card | {"config": config, "version": 2})


def _expand_v1_widening(endpoint_factors: np.ndarray) -> np.ndarray:
    """Expand three classes' factors at the first and last lead to every class and lead."""
    corrected, passthrough, without_pressure = np.linspace(
        endpoint_factors[:, 0], endpoint_factors[:, 1], len(_LEADS_H), axis=1
    )
    scaled_classes = [
        corrected
        * np.column_stack([np.interp(_LEADS_H, leads, factors) for factors in (band, band, cone)])
        for leads, band, cone in (
            ((36, 96), (1.25, 1.25), (1, 1.5)),  # single runs
            ((6, 12, 24, 48, 72), (1, 1, 1.3, 1.6, 1.75), (1, 1.7, 2.7, 4, 4.3)),  # climatology
        )
    ]
    return np.array(
        [
            corrected,
            passthrough,
            without_pressure,
            *scaled_classes,
            corrected,
            without_pressure,
            scaled_classes[-1],
        ]
    )


_MIGRATIONS: dict[int, Callable[[WeightsFile], WeightsFile]] = {1: _migrate_from_v1}


def migrate_weights(file: WeightsFile) -> WeightsFile:
    """Return `file` migrated to the current version, with its checksum unchanged."""
    while file.card["version"] in _MIGRATIONS:
        file = _MIGRATIONS[file.card["version"]](file)
    return file
