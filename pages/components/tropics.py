"""The Storms page's overview of the tropics."""

from collections.abc import Callable

import streamlit as st

from engine.core.storm import Storm
from engine.core.units import format_cycle
from engine.monitoring.freshness import get_stale_reason
from engine.plotting.backends.plotly_map import build_map_figure
from engine.plotting.legend import render_legend_html
from engine.plotting.tropics import build_tropics_scene
from engine.products.formatting import tropics as tables
from engine.products.formatting.phrases import format_short_name
from engine.products.formatting.units import Units
from engine.remote.registry import list_credits, list_forecast_credits
from engine.views.tropics import load_tropics
from pages.components import display, live_status, sites
from pages.components.chart import render_chart
from pages.components.resources import get_download_cache, get_poller, get_service
from pages.components.shell import escape_markdown


def render_tropics(units: Units, open_on_desk: Callable[[Storm], None]) -> None:
    """Render a button for each current storm, the map, and the storm and genesis tables."""
    service = get_service()
    with st.container(horizontal=True, gap="xsmall"):
        for storm in service.current_storms:
            wind = units.format_wind(storm.track.to_one_minute_wind().wind_ms[-1])
            label = f"{format_short_name(storm)} · {wind}"
            if st.button(escape_markdown(label), icon=":material/cyclone:", key=f"open-{storm.id}"):
                open_on_desk(storm)
    with st.container(gap="xxsmall"):
        live_status.render_stale_notice()
        live_status.render_poll_warnings()
        sites.render_active_alerts()
    if clicked := st.session_state.pop("clicked", None):
        open_on_desk(service.get_storm(str(clicked)))
    tropics = load_tropics(service, get_download_cache())
    scene = build_tropics_scene(tropics, display.get_palette(), units)
    with st.container(key="globe", gap="xxsmall"):
        render_chart(
            build_map_figure(scene, view_key="now"),
            "world",
            on_click=lambda point: st.session_state.update(clicked=point.get("link")),
        )
        st.html(render_legend_html(scene))
    left, right = st.columns([6, 5])
    with left:
        if tropics.storms:
            rows = tables.build_storm_table(tropics.storms, tropics.forecasts, units)
            table = display.render_table(rows, on_select="rerun", selection_mode="single-cell")
            if table.selection.cells:
                open_on_desk(tropics.storms[table.selection.cells[0][0]])
        st.caption(
            escape_markdown(
                f"{_format_status(len(tropics.storms))} {live_status.format_poll_status()}"
            )
        )
    with right:
        genesis = tropics.formation
        rows = tables.build_formation_table(tropics.outlook, genesis.areas if genesis else [])
        if len(rows):
            display.render_table(rows, max_visible_rows=10)
        if genesis:
            run = f"{genesis.members} members of {' and '.join(genesis.models)}"
            st.caption(
                escape_markdown(
                    f"{run}, {format_cycle(genesis.cycle)}. {tables.format_formation_note(units)}"
                )
            )
        if tropics.outlook:
            st.caption(
                f"NHC's outlook is of {format_cycle(tropics.outlook[0].issued.floor('min'))}."
            )
    display.render_footer(
        list_forecast_credits(*tropics.forecasts.values())
        + list_credits(genesis.models if genesis else ())
    )


def _format_status(storm_count: int) -> str:
    if storm_count:
        return "Click a storm to open it."
    poller = get_poller()
    status, poll_cycle = poller.get_status(), poller.latest_cycle
    if not (status or poll_cycle):
        return "No storm here is active. The feeds have not been asked yet."
    is_fetching = poll_cycle and not poll_cycle.fetch.storms_fetched.is_set()
    if is_fetching or (
        status and (status.unavailable_basins or get_stale_reason(status, is_live=False))
    ):
        return "No storm is known."
    return "No storm is active."
