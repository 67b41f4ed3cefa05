"""The forecaster's correction of the initial fix: the URL's `fix`, valid for one cycle."""

import numpy as np
import streamlit as st

from engine.core.forecast import Forecast
from engine.core.storm import Storm
from engine.core.units import KNOT_MS
from engine.exceptions import EyewallError
from engine.forecasting.selection import ForecastSelection
from engine.products.formatting.units import Units
from engine.views.selection import format_fix, parse_fix
from pages.components import forecast_selector, query_params
from pages.components.shell import escape_markdown

MAX_WIND_KT = 250


def load_forecast_with_override(selection: ForecastSelection) -> Forecast:
    """Load the selected forecast, starting from the URL's `fix` if there is one.

    An unusable fix is reported on the page and ignored.
    """
    query_params.set_param("fix", text := query_params.get_param("fix") or None)
    if text and selection.entry.origin.kind == "edited":
        st.info("A published forecast is kept as it is, so your corrected fix is not used in it.")
    elif text:
        try:
            return forecast_selector.load_forecast(selection, parse_fix(text, selection.cycle))
        except EyewallError as error:
            st.error(escape_markdown(f"Your corrected fix is not used. {error}"))
    return forecast_selector.load_forecast(selection)


def render_fix_form(selection: ForecastSelection, storm: Storm, units: Units) -> None:
    """Render a form for the initial fix of `storm`."""
    lat, lon = storm.extrapolate_position(selection.cycle)
    observed_track = storm.track.to_one_minute_wind()
    wind_label = f"{units.period_min}-minute wind, {units.wind_unit}"
    # Each label maps to (initial value, minimum, maximum, step).
    fields = {
        "Latitude, °N": (lat, -90.0, 90.0, 0.1),
        "Longitude, °E": (lon, -180.0, 180.0, 0.1),
        wind_label: (
            units.convert_wind(observed_track.wind_ms[-1]),
            1.0,
            float(int(units.convert_wind(MAX_WIND_KT * KNOT_MS))),
            5.0,
        ),
        "Pressure, hPa": (observed_track.pressure_hpa[-1], 800.0, 1050.0, 1.0),
    }
    with st.form(f"fix-{storm.id}-{selection.cycle}-{query_params.get_param('fix')}", border=False):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            values = [
                st.number_input(
                    label,
                    low,
                    high,
                    None if np.isnan(value) else float(np.clip(round(value, 1), low, high)),
                    step,
                    "%.1f",
                    width=170,
                )
                for label, (value, low, high, step) in fields.items()
            ]
            submitted = st.form_submit_button("Recompute", type="primary")
        if submitted:
            lat, lon, display_wind, pressure_hpa = (
                np.nan if value is None else value for value in values
            )
            _apply_fix(
                format_fix(lat, lon, units.to_wind_ms(display_wind), pressure_hpa), selection
            )
    if query_params.get_param("fix"):
        st.button("Return to the observed fix", on_click=query_params.set_param, args=("fix", None))
    st.caption(
        "The position chooses which low is followed in a run. The wind and pressure anchor the"
        " corrected strength. It holds for every model of this cycle."
    )


def _apply_fix(text: str, selection: ForecastSelection) -> None:
    """Store the fix `text` in the URL if a forecast from it succeeds, or display the error."""
    try:
        forecast_selector.load_forecast(selection, parse_fix(text, selection.cycle))
    except EyewallError as error:
        st.error(escape_markdown(error))
        return
    query_params.set_param("fix", text)
    st.rerun()
