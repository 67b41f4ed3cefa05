"""The briefing page: a wall display that refreshes itself and rotates through active storms."""

import time

import streamlit as st

from engine.api.brief import build_briefing
from engine.core.activity import is_active
from engine.plotting.backends.plotly_map import build_map_figure
from engine.plotting.briefing import WALL_HEIGHT_PX
from engine.plotting.legend import render_legend_html
from engine.views.map_view import load_map_data
from pages.components import (
    fix_override,
    forecast_selector,
    live_status,
    query_params,
    sites,
    unit_selector,
)
from pages.components.browser import mount_component
from pages.components.chart import render_chart
from pages.components.desk_tabs import render_briefing_downloads
from pages.components.resources import get_service
from pages.components.shell import display_errors, is_dark_theme

ROTATION_INTERVAL_S = 20
FULL_SCREEN_CSS = """<style>
[data-testid="stHeader"], .st-key-account { display: none !important; }
[data-testid="stMainBlockContainer"] { padding-top: 1.2rem !important; }
.st-key-wall { min-height: 100vh; --menu: 0rem; }
</style>"""

wall = st.container()
controls = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
with controls:
    rotate_by_default = (
        query_params.get_param("storm") == "" or query_params.get_param("follow") == "1"
    )
    user_selection = forecast_selector.render_forecast_selector()
    units = unit_selector.select_units()
    if rotate_by_default and any(map(is_active, get_service().current_storms)):
        query_params.set_param("follow", "1")
    rotate_storms = query_params.bind_toggle("Active storms in turn", "follow")
    live_status.render_live_toggle()
    if query_params.bind_toggle(
        "Full screen", "wall", help="Hides the menu. Press F11 to hide the browser's too."
    ):
        st.html(FULL_SCREEN_CSS)


@st.fragment(run_every=ROTATION_INTERVAL_S)
def render_briefing() -> None:
    """Render the briefing of the next storm in the rotation, or of the user's selection."""
    with display_errors():
        service = get_service()
        active_storms = list(filter(is_active, service.current_storms)) if rotate_storms else []
        if active_storms:
            index = int(time.time() // ROTATION_INTERVAL_S) % len(active_storms)
            selection = service.select_best_forecast(active_storms[index])
            forecast = forecast_selector.load_forecast(selection)
        else:
            selection = user_selection
            forecast = fix_override.load_forecast_with_override(selection)
        outlooks = sites.compute_site_outlooks(service.get_hazards(forecast))
        map_data = load_map_data(service, selection, forecast, ("neighbours",), sites=outlooks)
        briefing = build_briefing(map_data, is_dark_theme(), units)
        with st.container(key="wall"):
            if rotate_storms or selection.is_live:
                live_status.render_stale_notice(selection.storm if selection.is_live else None)
            left, right = st.columns([62, 38], gap="medium")
            with left.container(gap="xxsmall"):
                render_chart(
                    build_map_figure(briefing.scene, f"{selection.storm.id} {selection.cycle}"),
                    "wall-map",
                    design_height_px=WALL_HEIGHT_PX,
                )
                st.html(render_legend_html(briefing.scene))
            with right.container(key="panel"):
                if rotate_storms or selection.is_live:
                    live_status.render_poll_warnings()
                    sites.render_active_alerts(stale_only=True)
                if rotate_storms and not active_storms:
                    st.info("No active storm is known. This is a past one.")
                mount_component(
                    "words",
                    '<div class="words"></div>',
                    "words",
                    {"html": briefing.to_panel_html()},
                    {},
                )
        with st.container(horizontal=True):
            render_briefing_downloads(map_data, units)


with wall:
    render_briefing()
