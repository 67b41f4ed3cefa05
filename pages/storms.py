"""The storms page: the current tropics, or all storms on a map and in a table."""

from collections.abc import Sequence

import streamlit as st

from engine.core.activity import is_active, is_current
from engine.core.basins import BASINS
from engine.core.storm import Storm
from engine.core.units import format_averaging_period
from engine.plotting.backends.plotly_map import build_map_figure
from engine.plotting.legend import render_legend_html
from engine.plotting.world import build_world_scene
from engine.remote import storm_names
from engine.remote.registry import list_credits
from engine.utils.text import format_count
from engine.views.storms import ALL, build_storm_table, filter_storms, search_archive, search_storms
from pages.components import (
    access,
    display,
    live,
    live_status,
    query_params,
    tropics,
    unit_selector,
)
from pages.components.chart import render_chart
from pages.components.resources import get_service, get_settings
from pages.components.shell import display_errors, escape_markdown

MAX_PLOTTED_STORMS = 400
MAX_ACTIVE_STORMS = 50  # active storms are listed first, so only this many are checked
VIEWS = {"now": "Now", "all": "All storms"}


def open_on_desk(storm: Storm) -> None:
    """Switch to the desk for `storm`, first fetching its guidance if it is current."""
    link = live.prepare_live_storm(storm) if is_current(storm) else {"storm": storm.id}
    st.switch_page("pages/desk.py", query_params=link)


def fetch_missing_names(storms: Sequence[Storm], query: str) -> None:
    """Fetch the archive's storm names if they are not cached and `query` matches no storm."""
    if storm_names.has_storm_names(get_settings()) or search_storms(
        [*storms, *storm_names.load_named_archive(get_settings())], query
    ):
        return
    if reason := access.get_denial_reason(needs_network=True):
        st.info(
            escape_markdown(
                f"The names of past storms have yet to be fetched from IBTrACS. {reason}"
            )
        )
    elif st.session_state.get("last_name_query") != query:
        st.session_state["last_name_query"] = query
        with display_errors(), st.spinner("Fetching the names of past storms from IBTrACS"):
            storm_names.fetch_storm_names(get_settings())
            st.rerun()


service = get_service()
with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    view_slot = st.container(width="content")
    filters = st.container(
        width="content", horizontal=True, gap="xsmall", vertical_alignment="center"
    )
    units = unit_selector.select_units()
    if live.render_active_storms_button(type="primary", icon=":material/refresh:"):
        query_params.set_param("show", "now")
    is_live = live_status.render_live_toggle()
with view_slot:
    is_searching = any(query_params.get_param(name) for name in ("name", "season", "archive"))
    default_view = "now" if (is_live or service.current_storms) and not is_searching else "all"
    view = query_params.bind_select("Show", "show", VIEWS, default_view, **query_params.SEGMENTED)
if view == "now":
    tropics.render_tropics(units, open_on_desk)
    st.stop()
with filters:
    query = query_params.bind_text_input(
        "Name or id", "name", placeholder="Name or id", width=190, **query_params.NO_LABEL
    )
    basin = query_params.bind_select(
        "Basin", "basin", {ALL: "All basins"} | BASINS, width=160, **query_params.NO_LABEL
    )
    season_slot = st.container(width="content")
    archive = query_params.bind_toggle(
        "IBTrACS 1980–2024", "archive", help="The archive that ships with Eyewall."
    )
    if archive and not storm_names.has_storm_names(get_settings()):
        live.render_fetch_button(
            "Fetch the storms' names", lambda _: storm_names.fetch_storm_names(get_settings())
        )
live.render_fetch_messages()

loaded_storms = list(service.storms.values())
storms = list(storm_names.load_named_archive(get_settings())[::-1]) if archive else loaded_storms
if query:
    storms = search_storms(storms, query)
    fetch_missing_names(loaded_storms, query)
    if not archive:
        storms += search_archive(
            storm_names.load_named_archive(get_settings())[::-1], loaded_storms, query
        )
seasons = {ALL: "All seasons"} | {
    str(year): str(year) for year in sorted({storm.season for storm in storms}, reverse=True)
}
with season_slot:
    season = query_params.bind_select(
        "Season", "season", seasons, width=130, **query_params.NO_LABEL
    )
storms = filter_storms(storms, season, basin)
active = [storm for storm in storms[:MAX_ACTIVE_STORMS] if is_active(storm)]
if not storms:
    st.info(
        "No storm matches. Clear the filters, get the active storms, or add tracks on the Data"
        " page."
    )
    st.stop()

scene = build_world_scene(storms[:MAX_PLOTTED_STORMS], active, display.get_palette(), units)
with st.container(key="globe", gap="xxsmall"):
    figure = build_map_figure(scene, view_key=f"{basin} {season} {query} {archive}")
    render_chart(
        figure, "world", on_click=lambda point: st.session_state.update(clicked=point.get("link"))
    )
    st.html(render_legend_html(scene))
if clicked := st.session_state.pop("clicked", None):
    open_on_desk(service.get_storm(str(clicked)))

rows = build_storm_table(storms, service.catalog.aids, units)
truncation_note = (
    f" The map shows the first {MAX_PLOTTED_STORMS}." if len(storms) > MAX_PLOTTED_STORMS else ""
)
st.caption(
    f"{format_count(len(storms), 'storm')}, {len(active)} of them active. Peaks are in"
    f" {format_averaging_period(units.period_min)}. Click a dot or a row to open one."
    f"{truncation_note}"
)
table = display.render_table(
    rows, max_visible_rows=12, on_select="rerun", selection_mode="single-cell"
)
if cells := table.selection.cells:
    open_on_desk(storms[cells[0][0]])
display.render_footer(list_credits((), sorted({storm.source for storm in storms})))
