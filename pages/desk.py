"""The forecast desk: headline tiles, the map, the intensity chart and the detail tabs."""

import streamlit as st

from engine.core.activity import is_current
from engine.geography.gazetteer import find_place
from engine.plotting.backends.plotly_map import build_map_figure, parse_clicked_place
from engine.plotting.legend import render_legend_html
from engine.plotting.shading import SHADINGS, format_shading_name
from engine.plotting.storm_map import DEFAULT_LAYERS, LAYERS, build_storm_scene, compute_window
from engine.plotting.style import escape_html
from engine.plotting.time_series import build_intensity_figure
from engine.products.formatting import phrases
from engine.products.formatting.headline import build_headline_tiles
from engine.remote import gibs
from engine.remote.registry import list_forecast_credits, list_track_credits
from engine.views.map_view import has_rainfall, load_map_data
from pages.components import (
    desk_tabs,
    display,
    fix_override,
    forecast_selector,
    live,
    live_status,
    query_params,
    sites,
    unit_selector,
)
from pages.components.chart import render_chart
from pages.components.resources import get_service
from pages.components.shell import display_errors, escape_markdown

MAP_ASPECT_RATIO = 2.0


def on_map_click(point: dict) -> None:
    """Show the outlook for the place that was clicked."""
    query_params.set_param("place", parse_clicked_place(point))
    query_params.set_param("tab", "places")


service = get_service()
with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    selection = forecast_selector.render_forecast_selector()
    units = unit_selector.select_units()
    with st.popover("Layers", icon=":material/layers:"):
        layers = query_params.bind_multiselect(
            "Show", "layers", LAYERS, DEFAULT_LAYERS, st.pills, selection_mode="multi", width=380
        )
    shadings = {
        name: format_shading_name(name, units)
        for name in SHADINGS
        if name != "rain" or has_rainfall(service, selection)
    }
    shading = query_params.bind_select(
        "Shading", "shading", shadings, width=235, label_visibility="collapsed"
    )
    show_truth = bool(selection.get_truth()) and query_params.bind_toggle("What happened", "truth")
    if is_current(selection.storm):
        live_status.render_live_toggle()

live.render_fetch_messages()
if selection.is_live:
    live_status.render_stale_notice(selection.storm)
    live_status.render_poll_warnings()
    sites.render_active_alerts(stale_only=True)
elif is_current(selection.storm):
    display.render_outdated_cycle_notice(selection.storm, units)
display.render_publication_notice(selection)
with display.show_track_preview(selection.storm.known_at(selection.cycle)):
    forecast = fix_override.load_forecast_with_override(selection)
places = []
with display_errors():
    if place_query := query_params.get_param("place"):
        places = [find_place(place_query, forecast.best)]
map_data = load_map_data(
    service,
    selection,
    forecast,
    [*layers, shading],
    truth=selection.get_truth() if show_truth else None,
    places=places,
    sites=sites.compute_site_outlooks(service.get_hazards(forecast)),
    infrared=live.load_infrared_image(selection, forecast) if "satellite" in layers else None,
)
palette = display.get_palette()

display.render_tiles(build_headline_tiles(map_data.hazards, map_data.previous, units))
display.render_source_line(
    forecast, units, live_status.format_poll_status() if selection.is_live else ""
)
sites.render_threshold_banner(list(map_data.sites), units)

scene = build_storm_scene(
    map_data,
    palette,
    units,
    compute_window(map_data, MAP_ASPECT_RATIO),
    layers,
    shading,
    animated=True,
)
with st.container(key="stage", gap="xxsmall"):
    left, right = st.columns([7, 3], gap="small")
    with left:
        render_chart(
            build_map_figure(scene, view_key=selection.storm.id),
            "map",
            on_click=on_map_click,
            sync_url=True,
        )
    with right:
        render_chart(
            build_intensity_figure(
                map_data.hazards, map_data.truth, palette, units, map_data.official, map_data.aids
            ),
            "strength",
        )
    st.html(render_legend_html(scene))
    for place in places:
        name = phrases.format_place_name(place)
        probabilities = phrases.format_wind_probabilities(map_data.hazards.at(place), units)
        st.html(f"<b>{escape_html(name)}</b>: {escape_html(probabilities)}")

display.render_discussion(forecast)
if forecast.simulated:
    st.button(
        "Use the real AIFS run",
        icon=":material/cloud_download:",
        on_click=query_params.change_param,
        args=("model", "AIFS (online)"),
    )
live.render_resume_download_button(selection, forecast)
if notes := forecast.notes:
    st.caption(escape_markdown(" ".join(notes)))
desk_tabs.render_tabs(selection, map_data, units)
data_credits = list_forecast_credits(forecast)
if map_data.infrared:
    data_credits = [*data_credits, gibs.CREDIT]
aid_tracks = [aid.track for aid in map_data.aids]
display.render_footer(data_credits + list_track_credits(*aid_tracks, *map_data.official))
