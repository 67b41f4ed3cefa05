"""The diagnostics page: the intermediate outputs of the two networks at each lead."""

from typing import Any

import streamlit as st

from engine.plotting.network_diagnostics import build_diagnostic_figures, build_stage_tiles
from engine.products.formatting import phrases
from engine.remote.registry import list_forecast_credits
from engine.views.diagnostics import load_diagnostics, select_source_run
from pages.components import (
    display,
    fix_override,
    forecast_selector,
    live_status,
    query_params,
    unit_selector,
)
from pages.components.chart import render_chart
from pages.components.resources import get_service

DEFAULT_LEAD = "24"
MAX_TRUTH_GAP_H = 6
PANELS = {
    "1. The tracker's prior": "The grid point of least pressure, softened into a Gaussian.",
    "2. Centre density": (
        "Where the centre is within this run. It is not where the storm will be: for that, see the"
        " desk's forecast density."
    ),
    "3. Wind by region": (
        "The peak 1-minute wind in each region. The outlined one holds the refined centre, and"
        " gives the refined strength, which the calibrator then corrects."
    ),
}

service = get_service()
with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    desk_selection = forecast_selector.render_forecast_selector()
    selection = select_source_run(desk_selection)
    units = unit_selector.select_units()
    show_truth = bool(selection.get_truth()) and query_params.bind_toggle("What happened", "truth")
    lead_slot = st.container()

if desk_selection.is_live:
    live_status.render_stale_notice(desk_selection.storm)
desk_forecast = fix_override.load_forecast_with_override(desk_selection)
forecast = (
    desk_forecast
    if desk_forecast.cycle == selection.cycle
    else forecast_selector.load_forecast(selection)
)
fields = service.get_fields(selection.request)
if fields is None:
    st.info(
        "The networks read a run's fields, and this forecast is a track alone. Choose a model"
        " marked run, online or demonstration."
    )
    st.stop()

diagnostics_by_lead = load_diagnostics(service, fields, forecast)
lead_labels = {lead: f"+{lead} h" for lead in diagnostics_by_lead}
with lead_slot:
    widget: Any = st.select_slider if len(lead_labels) > 1 else st.selectbox
    default_lead = DEFAULT_LEAD if DEFAULT_LEAD in lead_labels else None
    lead = query_params.bind_select(
        "Lead", "lead", lead_labels, default_lead, widget, **query_params.NO_LABEL
    )
diagnostics = diagnostics_by_lead[lead]
valid_time = diagnostics.raw.time
truth = None
if show_truth:
    observed_track = selection.storm.track.to_one_minute_wind()
    truth = observed_track.interpolate_to(valid_time, max_gap_h=MAX_TRUTH_GAP_H)
palette = display.get_palette()
final_track = service.get_hazards(desk_forecast).track.interpolate_to(valid_time)
display.render_tiles(build_stage_tiles(diagnostics, final_track, truth, palette, units))
display.render_source_line(forecast, units)
with st.container(key="panels"):
    for column, (title, caption), figure in zip(
        st.columns(3), PANELS.items(), build_diagnostic_figures(diagnostics, truth, palette, units)
    ):
        with column:
            st.subheader(title, anchor=False)
            render_chart(figure, f"panel-{title[0]}")
            st.caption(caption)
note = (
    f"Valid {phrases.format_time(valid_time[0], True)}. Thin lines are isobars every 4 hPa. The"
    f" centre density's entropy is {diagnostics.entropy_nats:.2f} nats; lower is sharper."
)
if forecast.members:
    note += " For an ensemble, the first three stages are of its first member."
st.caption(note)
display.render_footer(list_forecast_credits(forecast))
