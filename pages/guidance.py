"""The guidance page: one cycle's tracks and winds, the aids' ranking and the blend weights."""

from dataclasses import replace

import streamlit as st

from engine.plotting.backends.plotly_map import build_map_figure
from engine.plotting.storm_map import build_storm_scene, compute_window
from engine.plotting.style import get_line_style
from engine.plotting.time_series import build_guidance_figure
from engine.products.formatting import blend_tables, phrases
from engine.products.formatting.score_tables import build_ranking_table
from engine.remote.registry import list_forecast_credits, list_track_credits
from engine.views.guidance import (
    align_initial_fix,
    list_aids,
    load_track_lines,
    make_track_line,
    rank_aids,
    select_ensembles,
)
from engine.views.map_view import load_map_data, load_previous_forecasts
from pages.components import (
    display,
    fix_override,
    forecast_selector,
    line_legend,
    live,
    live_status,
    query_params,
    unit_selector,
)
from pages.components.chart import render_chart
from pages.components.line_legend import LegendEntry
from pages.components.resources import get_service
from pages.components.shell import display_errors, escape_markdown

LINE_MODES = {"aids": "Aids", "members": "Members", "runs": "Last runs"}
STAGE_LABELS = {"raw": "Raw", "corrected": "Corrected"}
PREVIOUS_RUN_COUNT = 6
MAP_ASPECT_RATIO = 1.7

service, palette = get_service(), display.get_palette()
with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    selection = forecast_selector.render_forecast_selector()
    units = unit_selector.select_units()
    line_mode = query_params.bind_select("Lines", "lines", LINE_MODES, **query_params.SEGMENTED)
    stage = query_params.bind_select("Stage", "stage", STAGE_LABELS, **query_params.SEGMENTED)
    corrected = stage == "corrected"
    show_truth = bool(selection.get_truth()) and query_params.bind_toggle("What happened", "truth")
live.render_fetch_messages()
if selection.is_live:
    live_status.render_stale_notice(selection.storm)
forecast = fix_override.load_forecast_with_override(selection)
map_data = load_map_data(
    service, selection, forecast, (), truth=selection.get_truth() if show_truth else None
)

if line_mode == "runs":
    runs = {
        phrases.format_time(run.cycle): run
        for run in load_previous_forecasts(service, selection, PREVIOUS_RUN_COUNT)
    }
    lines = [
        LegendEntry(name, "Earlier runs", *get_line_style(index), True)
        for index, name in enumerate(runs)
    ]
    visible_names = line_legend.get_visible_names(lines)
    track_lines = [
        make_track_line(run, name, *get_line_style(index), corrected)
        for index, (name, run) in enumerate(runs.items())
        if name in visible_names
    ]
    empty_message = f"{selection.name} has no run at hand from the three days before this cycle."
else:
    aids = list_aids(service, selection.storm, selection.cycle)
    if line_mode == "members":
        aids = select_ensembles(service, aids)
    lines = [
        LegendEntry(aid.name, aid.group, aid.colour, aid.dash, aid.is_default, aid.description)
        for aid in aids
    ]
    visible_names = line_legend.get_visible_names(lines)
    visible_aids = align_initial_fix([aid for aid in aids if aid.name in visible_names], forecast)
    track_lines = load_track_lines(
        service, visible_aids, corrected, include_members=line_mode == "members"
    )
    empty_message = (
        f"No {'ensemble' if line_mode == 'members' else 'guidance'} is loaded for this cycle."
    )

display.render_source_line(forecast, units)
map_data = replace(map_data, aids=track_lines)
window = compute_window(
    map_data,
    MAP_ASPECT_RATIO,
    extra_tracks=[line.track for line in track_lines if line_mode == "runs"],
)
scene = build_storm_scene(
    map_data, palette, units, window, ("observed", "aids"), label_threats=False
)
main_line = make_track_line(
    forecast, f"{forecast.model}, final", palette.foreground, "solid", corrected=True
)
main_line = main_line._replace(track=map_data.hazards.track)
with st.container(key="guidance", gap="xxsmall"):
    left, right = st.columns([6, 4], gap="small")
    with left:
        render_chart(build_map_figure(scene, view_key=selection.storm.id), "map", sync_url=True)
    with right:
        wind_figure = build_guidance_figure(
            [*track_lines, main_line],
            forecast.storm,
            forecast.cycle,
            map_data.truth,
            palette,
            units,
        )
        wind_figure["layout"]["showlegend"] = False
        render_chart(wind_figure, "winds")
    if lines:
        line_legend.render_legend(lines)
    else:
        st.info(escape_markdown(empty_message))
        live.render_ensembles_button(selection.storm, selection.cycle)
st.caption(
    escape_markdown(
        f"The thick line is {forecast.model}, corrected; the grey is observed. Click a name to"
        " switch it, or a group for all of it. An aid with no wind of its own has no raw line on"
        " the chart."
    )
)

left, right = st.columns(2)
with left, display_errors():
    st.subheader("Best on this storm so far", anchor=False)
    if len(ranking := rank_aids(service, selection.storm, selection.cycle)):
        display.render_table(build_ranking_table(ranking, units), max_visible_rows=10)
        st.caption(
            "Earlier cycles as published, against the fixes known by now. Gain is over the median"
            " aid on the same cases; aids with few cases come last. One storm is a small sample."
        )
    else:
        st.caption("No earlier forecast of this storm can be measured yet.")
with right, display_errors():
    st.subheader("The blend's weights", anchor=False)
    blend = forecast if forecast.shares else service.get_blend(selection.storm, selection.cycle)
    if blend:
        display.render_table(blend_tables.build_component_table(blend), max_visible_rows=10)
        st.caption(blend_tables.WEIGHTS_NOTE)
    else:
        st.caption("A blend needs two or more models.")
display.render_footer(
    list_forecast_credits(forecast) + list_track_credits(*(line.track for line in track_lines))
)
