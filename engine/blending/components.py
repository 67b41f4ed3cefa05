"""A blend's component forecasts, as arrays on common leads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from engine.blending.paths import compute_median_path_km, interpolate_to_leads
from engine.blending.selection import has_track_forecast
from engine.blending.weights import LEADS_H
from engine.core.forecast import Forecast
from engine.core.geodesy import to_cartesian_km
from engine.core.quantiles import MEDIAN_INDEX
from engine.core.track import Track
from engine.model_registry import get_model_info

TRACK_ONLY_WIND_WEIGHT = 1e-4  # so a climatological wind matters only if no model forecasts one


def has_intensity_forecast(aid: Forecast) -> bool:
    """Return whether `aid` forecasts intensity, rather than taking it from climatology."""
    return (
        get_model_info(aid.origin.model).find_last_intensity_lead_h(
            aid.tracks[aid.uncorrected_stage]
        )
        >= 0
    )


class ComponentArrays(NamedTuple):
    """Arrays of shape (blend, model, lead, ...), with NaN after a model's track ends."""

    position_km: np.ndarray  # (..., 3): Earth-centred coordinates
    depth_shift_km: np.ndarray  # (..., 3): the shift of an ensemble's path for a deeper storm
    offset_km: np.ndarray  # (blend, model, 1, 3): from the run's initial position to the fix
    wind_ms: np.ndarray
    pressure_hpa: np.ndarray
    wind_offsets_ms: np.ndarray  # (..., quantile): quantiles minus the median
    pressure_offsets_hpa: np.ndarray
    scales_km: np.ndarray  # (..., 3): cone radius, and along-track and cross-track scales
    rapid: np.ndarray
    age_h: np.ndarray  # (blend, model, 1)
    eligibility: np.ndarray  # (blend, model, 2): factors on the track and wind weights
    same_family: np.ndarray  # (blend, model, model): whether two models are of one family

    @classmethod
    def from_forecasts(cls, components: Sequence[Forecast]) -> ComponentArrays:
        """Build the arrays of one blend, from corrected, unshifted `components` of one cycle."""
        fix = components[0].storm.make_initial_fix(components[0].cycle)
        model_infos = [get_model_info(component.origin.model) for component in components]
        families = np.array([info.family or info.model for info in model_infos])
        has_intensity = list(map(has_intensity_forecast, components))
        columns = [
            np.array(column)
            for column in zip(
                *(_extract_component_arrays(component, fix) for component in components)
            )
        ]
        eligibility = np.column_stack(
            [
                list(map(has_track_forecast, components)),
                np.where(has_intensity, 1, TRACK_ONLY_WIND_WEIGHT),
            ]
        )
        same_family = families[:, None] == families
        return cls(*(values[None] for values in (*columns, eligibility, same_family)))


def _extract_component_arrays(component: Forecast, fix: Track) -> tuple:
    """Return one component's values for the `ComponentArrays` fields up to `age_h`."""
    final, spread = component.best, component.best.required_spread
    stage = component.uncorrected_stage
    position_km, depth_shift_km = compute_median_path_km(
        component.tracks[stage], component.ensemble.get(stage, ()), fix
    )
    series = (
        final.wind_ms,
        final.pressure_hpa,
        spread.wind_ms - spread.wind_ms[:, MEDIAN_INDEX, None],
        spread.pressure_hpa - spread.pressure_hpa[:, MEDIAN_INDEX, None],
        np.column_stack([spread.cone_km, spread.along_km, spread.cross_km]),
        np.nan_to_num(spread.rapid),
    )
    wind_ms, pressure_hpa, *rest = (interpolate_to_leads(values, final.lead_h) for values in series)
    if final.lead_h[0] > 0:
        before_first_lead = final.lead_h[0] > LEADS_H
        for values, observed in ((wind_ms, fix.wind_ms[0]), (pressure_hpa, fix.pressure_hpa[0])):
            values[before_first_lead] += np.nan_to_num(observed - values[0]) * (
                1 - LEADS_H[before_first_lead] / final.lead_h[0]
            )
    age_h = (component.cycle - component.origin.cycle) / pd.Timedelta(hours=1)
    offset_km = to_cartesian_km(fix.lat, fix.lon) - position_km[:1]
    return (
        position_km,
        depth_shift_km - depth_shift_km[:1],
        offset_km,
        wind_ms,
        pressure_hpa,
        *rest,
        [age_h],
    )
