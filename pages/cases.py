"""The case studies page: each case replayed on the best available run."""

import streamlit as st

from engine.catalog.case_studies import load_case_studies
from engine.core.units import format_cycle
from engine.forecasting.request import ForecastRequest
from engine.forecasting.selection import ForecastSelection
from engine.plotting.backends.plotly_map import build_map_figure
from engine.plotting.legend import render_legend_html
from engine.plotting.storm_map import build_storm_scene, compute_window
from engine.remote.registry import list_forecast_credits
from engine.views.case_studies import (
    format_case_narrative,
    list_cycle_entries,
    list_key_cycles,
    select_case_storms,
)
from engine.views.map_view import load_map_data
from engine.views.selection import format_cycle_id, format_model_label
from pages.components import (
    display,
    forecast_errors,
    forecast_selector,
    live,
    query_params,
    unit_selector,
)
from pages.components.chart import render_chart
from pages.components.resources import get_service
from pages.components.shell import escape_markdown

LAYERS = ("observed", "cone", "raw", "official", "neighbours")
NEARBY_STORM_KM = 3000
MAP_ASPECT_RATIO = 2.3

service = get_service()
with st.container(horizontal=True, vertical_alignment="center"):
    titles = {key: case.title for key, case in load_case_studies().items()}
    case_id = query_params.bind_select("Case", "case", titles, **query_params.SEGMENTED)
    case = load_case_studies()[case_id]
    units = unit_selector.select_units()
live.render_fetch_messages()
left, right = st.columns([3, 6], gap="medium")
left.subheader(escape_markdown(case.regime), anchor=False)
storms = select_case_storms(case, service.storms)
left.write(escape_markdown(format_case_narrative(case, storms, units)))
if not storms:
    with right:
        st.info(
            "This storm is later than the best tracks that ship with Eyewall. Fetch its track, or"
            " add it on the Data page."
        )
        live.render_fetch_button(
            "Fetch the track",
            lambda feeds: [feeds.fetch_deck("b", storm["id"]) for storm in case.storms],
            type="primary",
        )
    st.stop()

with left:
    cycles = {format_cycle_id(cycle): cycle for cycle in list_key_cycles(case, storms)}
    if not cycles:
        st.info("The track that is loaded does not reach this case's key cycles.")
        st.stop()
    labels = {key: f"{format_cycle(cycle)} · {case.cycles[cycle]}" for key, cycle in cycles.items()}
    cycle = cycles[query_params.bind_select("Key cycle", "at", labels, **query_params.NO_LABEL)]
    names = {key: storm.name or key for key, storm in storms.items() if storm.is_active_at(cycle)}
    storm_id = case.storm_id_by_cycle.get(cycle, "")
    if storm_id not in names:
        storm_id = next(iter(names))
    if len(names) > 1:
        storm_id = query_params.bind_select(
            "Storm", "of", names, storm_id, **query_params.SEGMENTED
        )
    storm = storms[storm_id]
    entries = list_cycle_entries(service, storm, cycle)
    models = {"best": f"Best at hand: {next(iter(entries))}"} | {
        name: format_model_label(name, entry) for name, entry in entries.items()
    }
    name = query_params.bind_select("Model", "run", models, **query_params.NO_LABEL)
    name = name if name in entries else next(iter(entries))
    selection = ForecastSelection(name, ForecastRequest(storm, entries[name]))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.page_link(
            "pages/desk.py",
            label="Open on the desk",
            icon=":material/cyclone:",
            query_params=query_params.build_desk_query(storm, selection.name, cycle),
        )
        if not any(entry.origin.model.endswith(" ENS") for entry in entries.values()):
            live.render_ensembles_button(
                storm, cycle, type="tertiary", icon=":material/cloud_download:"
            )
        if selection.entry.origin.kind == "simulated":
            st.button(
                "Use the real AIFS run",
                type="tertiary",
                icon=":material/cloud_download:",
                on_click=query_params.set_param,
                args=("run", "AIFS (online)"),
            )

with right:
    forecast = forecast_selector.load_forecast(selection)
    map_data = load_map_data(service, selection, forecast, LAYERS, truth=selection.get_truth())
    window = compute_window(map_data, MAP_ASPECT_RATIO, NEARBY_STORM_KM)
    scene = build_storm_scene(map_data, display.get_palette(), units, window, LAYERS)
    render_chart(build_map_figure(scene, view_key=f"{storm.id} {cycle}"), "case-map", 350)
    st.html(render_legend_html(scene))
display.render_source_line(forecast, units)
forecast_errors.render_error_panels(forecast, storm, units)
display.render_footer(list_forecast_credits(forecast))
