"""Tables of a blend's components and of its reference forecasts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from engine.core.forecast import FULL_LENGTH_H, Forecast
from engine.core.geodesy import compute_distance_km
from engine.core.units import format_cycle
from engine.products.formatting.phrases import format_model_with_age
from engine.products.formatting.units import Units

COMPARED_LEADS_H = (24, 48, 72, 120)
WEIGHTS_NOTE = "Weights are means over the leads. Each model's wind is corrected first."
REFERENCE_NOTE = "These are not in the blend. Each distance is from it."


def build_component_table(blend: Forecast) -> pd.DataFrame:
    """Return a row for each component of `blend`, in order of decreasing track weight."""

    def format_weight(weight: float) -> str:
        return f"{weight:.0%}" if weight >= 0.005 else "<1%" if weight >= 0.001 else "-"

    components = sorted(
        zip(blend.origin.parents, blend.shares), key=lambda component: component[1], reverse=True
    )
    return pd.DataFrame(
        {
            "Model": f"{origin.model} fields" if origin.kind == "run" else origin.model,
            "Run": format_cycle(origin.cycle),
            "Age h": f"{(blend.cycle - origin.cycle) / pd.Timedelta(hours=1):g}",
            "Members": str(share.members or "-"),
            "Track weight": format_weight(share.track),
            "Wind weight": format_weight(share.wind),
        }
        for origin, share in components
    )


def build_reference_table(
    blend: Forecast, references: Sequence[Forecast], units: Units
) -> pd.DataFrame:
    """Return each reference forecast's distance from `blend` by lead, and its peak wind."""

    def format_separation(reference: Forecast, lead_h: int) -> str:
        time = blend.cycle + pd.Timedelta(hours=lead_h)
        blend_fix, reference_fix = (
            blend.best.interpolate_to(time),
            reference.first.interpolate_to(time),
        )
        return (
            units.format_distance(
                compute_distance_km(
                    blend_fix.lat, blend_fix.lon, reference_fix.lat, reference_fix.lon
                )[0]
            )
            if blend_fix and reference_fix
            else "-"
        )

    def format_peak(reference: Forecast) -> str:
        track = reference.truncate_to_lead(FULL_LENGTH_H).first.to_one_minute_wind()
        wind_ms = np.fmax.reduce(track.wind_ms[track.time >= blend.cycle.to_datetime64()])
        return units.format_wind(wind_ms) if wind_ms > 0 else "-"

    return pd.DataFrame(
        {
            "Beside it": format_model_with_age(forecast, blend.cycle),
            "Kind": "official" if forecast.origin.kind == "official" else "consensus",
        }
        | {f"At {lead_h} h": format_separation(forecast, lead_h) for lead_h in COMPARED_LEADS_H}
        | {"Peak wind": format_peak(forecast)}
        for forecast in sorted(references, key=lambda forecast: forecast.origin.kind != "official")
    )
