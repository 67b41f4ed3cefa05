"""One cycle's forecast errors, compared with those of the other guidance."""

import pandas as pd
import streamlit as st

from engine.core.forecast import Forecast
from engine.core.storm import Storm
from engine.plotting.time_series import build_error_figure
from engine.products.formatting.units import Units
from engine.views.case_studies import collect_comparison_tracks
from pages.components import display
from pages.components.chart import render_chart
from pages.components.resources import get_service


def render_error_panels(forecast: Forecast, storm: Storm, units: Units) -> None:
    """Render the errors by lead, and their means, for `forecast` and its comparison tracks."""
    tracks = collect_comparison_tracks(get_service(), storm, forecast)
    if (result := build_error_figure(tracks, storm, display.get_palette(), units)) is None:
        st.info(
            "The best track has no fix at this cycle and a later valid time, so no error can be"
            " measured."
        )
        return
    figure, errors = result
    render_chart(figure, "errors", 300)
    means = (
        {
            "Model": model,
            "Mean track error": units.format_distance(rows.track_km.mean()),
            "n": len(rows),
            "Mean wind error": (
                units.format_wind(rows.wind_ms.abs().mean()) if rows.wind_ms.count() else "-"
            ),
            "Wind n": rows.wind_ms.count(),
        }
        for model, rows in errors.groupby("model", sort=False)
    )
    display.render_table(pd.DataFrame(means), width=640)
    caption = (
        "Mean errors are of the leads that all these models share, at every stage of the storm."
        " CLIPER is climatology and persistence."
    )
    if forecast.simulated:
        caption += " The run is simulated, so its errors are not real."
    st.caption(caption)
