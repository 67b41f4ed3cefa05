"""Select the units, the wind averaging period and the intensity scale for all pages."""

import streamlit as st

from engine.geography.scales import SCALES
from engine.products.formatting.units import BASIN_SCALE, UNIT_CHOICES, Units
from engine.views.error_logging import log_and_skip
from pages.components import query_params
from pages.components.controls import render_control
from pages.components.resources import get_settings

PREFERENCE_LABELS = {
    "wind_unit": "Wind units",
    "distance_unit": "Distances",
    "period_min": "Averaging",
    "scale": "Categories",
}
OPTION_LABELS = {"1min": "1-minute", "10min": "10-minute", BASIN_SCALE: "The basin's own"} | {
    token: scale.name for token, scale in SCALES.items()
}


def select_units() -> Units:
    """Render the units menu, and return the units. The URL's `units` has `--units` syntax."""
    units = _read_units()
    _store_units(units)
    with st.popover(
        f"{units.wind_unit}, {units.distance_unit}",
        icon=":material/straighten:",
        help="Units",
        key="unit-menu",
    ):
        for preference, token in units.tokens.items():
            render_control(
                st.pills,
                PREFERENCE_LABELS[preference],
                preference,
                token,
                lambda token: _store_units(_read_units().with_spec(token)),
                options=UNIT_CHOICES[preference],
                format_func=lambda token: OPTION_LABELS.get(token, token),
                required=True,
                width=340,
            )
    return units


def _read_units() -> Units:
    defaults = Units.from_spec(get_settings().units)
    with log_and_skip("the URL's units"):
        return defaults.with_spec(query_params.get_param("units"))
    return defaults


def _store_units(units: Units) -> None:
    """Write the preferences that differ from the defaults to the URL."""
    defaults = Units.from_spec(get_settings().units).tokens
    overrides = (
        token for preference, token in units.tokens.items() if token != defaults[preference]
    )
    query_params.set_param("units", ",".join(overrides) or None)
