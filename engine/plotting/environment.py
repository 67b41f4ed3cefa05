"""Charts of shear, sea surface temperature and humidity along a storm's track."""

import numpy as np

from engine.core.environment import Environment
from engine.core.units import HOUR
from engine.plotting.backends.plotly_map import Figure
from engine.plotting.charts import build_panel_figure, make_line_trace
from engine.plotting.style import Palette
from engine.products.formatting.units import Units

# Empirical limits beyond which a storm seldom intensifies.
MAX_FAVOURABLE_SHEAR_MS, MIN_FAVOURABLE_SST_C, MIN_FAVOURABLE_HUMIDITY_PCT = 10.3, 26.0, 50.0


def build_environment_figure(environment: Environment, palette: Palette, units: Units) -> Figure:
    """Return a panel for each variable, with a dashed line at its limit for intensification."""
    times = (environment.cycle.to_datetime64() + environment.lead_h * HOUR).astype("datetime64[s]")
    series = {
        f"Shear, {units.wind_unit}": (
            units.convert_speed(environment.shear_ms),
            units.convert_speed(MAX_FAVOURABLE_SHEAR_MS),
        ),
        "Sea temperature, °C": (environment.sst_c, MIN_FAVOURABLE_SST_C),
        "Humidity at 700–500 hPa, %": (environment.humidity_pct, MIN_FAVOURABLE_HUMIDITY_PCT),
    }
    traces_by_title = {
        title: [
            make_line_trace(times, values, "SHIPS", palette.accent, markers=True, precise=True),
            make_line_trace(
                times[[0, -1]],
                np.full(2, limit),
                "Hostile beyond this",
                palette.raw,
                1.2,
                "dash",
                hoverinfo="skip",
                hovertemplate=None,
            ),
        ]
        for title, (values, limit) in series.items()
    }
    return build_panel_figure(traces_by_title, palette, 3, {"type": "date", "tickformat": "%a %-d"})
