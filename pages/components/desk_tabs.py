"""The tabs below the desk's map."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from engine.api import brief
from engine.core.activity import is_current
from engine.core.forecast import Forecast
from engine.core.units import format_cycle
from engine.forecasting.selection import ForecastSelection
from engine.formats.exports import write as exports
from engine.geography.gazetteer import list_nearby_town_titles
from engine.model_registry import CONSENSUS
from engine.plotting.environment import build_environment_figure
from engine.plotting.map_data import MapData
from engine.products import hazard_files
from engine.products.formatting import blend_tables, phrases, tables
from engine.products.formatting.alerts import build_site_table
from engine.products.formatting.units import Units
from engine.remote.model_tracks import WEATHER_LAB_FEED, fetch_tracks
from engine.remote.nhc_products import fetch_ships, has_ships, load_cached_ships
from engine.views.guidance import list_aids
from engine.views.selection import MIN_CONSENSUS_AIDS
from pages.components import display, fix_override, forecast_errors, live, query_params, sites
from pages.components.chart import render_chart
from pages.components.resources import get_download_cache, get_service
from pages.components.shell import display_errors, escape_markdown, is_dark_theme

TABS = {
    "table": "Forecast table",
    "blend": "In the blend",
    "places": "Towns and landfall",
    "sites": "Sites",
    "environment": "Environment",
    "errors": "Errors",
    "fix": "Correct the fix",
    "aids": "Other aids",
    "downloads": "Downloads",
}


def render_tabs(selection: ForecastSelection, map_data: MapData, units: Units) -> None:
    """Render the tab selector and the selected tab."""
    is_available = {
        "blend": map_data.hazards.forecast.shares,
        "sites": map_data.sites,
        "environment": has_ships(selection.storm) and is_current(selection.storm),
    }
    tab = query_params.bind_select(
        "Details",
        "tab",
        {name: title for name, title in TABS.items() if is_available.get(name, True)},
        widget=st.segmented_control,
        required=True,
        label_visibility="collapsed",
    )
    with display_errors():
        {
            "table": _render_table_tab,
            "blend": _render_blend_tab,
            "places": _render_places_tab,
            "sites": _render_sites_tab,
            "environment": _render_environment_tab,
            "errors": _render_errors_tab,
            "fix": _render_fix_tab,
            "aids": _render_aids_tab,
            "downloads": _render_downloads_tab,
        }[tab](selection, map_data, units)


def _render_table_tab(selection: ForecastSelection, map_data: MapData, units: Units) -> None:
    forecast = map_data.hazards.forecast
    display.render_table(tables.build_forecast_table(forecast, units))
    notes = []
    if forecast.best.end:
        notes.append(f"The track ends at {forecast.best.lead_h[-1]:g} h: {forecast.best.end}.")
    if "raw" in forecast.tracks:
        notes.append("Raw is the model's own wind and pressure.")
    notes += [f"{name.capitalize()}: {text}." for name, text in forecast.provenance.items()]
    st.caption(escape_markdown(" ".join(notes)))


def _render_blend_tab(selection: ForecastSelection, map_data: MapData, units: Units) -> None:
    forecast = map_data.hazards.forecast
    left, right = st.columns(2)
    with left:
        display.render_table(blend_tables.build_component_table(forecast))
        st.caption(blend_tables.WEIGHTS_NOTE)
    with right:
        if map_data.references:
            display.render_table(
                blend_tables.build_reference_table(forecast, map_data.references, units)
            )
            st.caption(blend_tables.REFERENCE_NOTE)
        else:
            st.caption("No official forecast or consensus aid is loaded for this cycle.")


def _render_places_tab(selection: ForecastSelection, map_data: MapData, units: Units) -> None:
    hazards = map_data.hazards
    query_params.bind_optional_select(
        "Town",
        "place",
        list_nearby_town_titles(hazards.track),
        accept_new_options=True,
        placeholder="Type a town, or click the map",
        width=360,
        label_visibility="collapsed",
    )
    for outlook in map(hazards.at, map_data.places):
        approach = phrases.format_closest_approach(outlook, units)
        st.write(escape_markdown(f"{phrases.format_place_name(outlook.place)}: {approach}"))
        display.render_table(tables.build_wind_table(outlook, units))
        if len(periods := tables.build_period_table(outlook, selection.cycle, units)):
            display.render_table(periods)
        st.caption(
            "If that wind comes, it arrives before the earliest time in one case out of ten, and by"
            " the likeliest in half."
        )
    if hazards.landfalls:
        st.subheader("Landfalls on the forecast track", anchor=False)
        display.render_table(tables.build_landfall_table(hazards.landfalls, units))
    if hazards.towns:
        st.subheader("Towns most exposed", anchor=False)
        display.render_table(tables.build_town_table(hazards.towns, units))
    elif not hazards.landfalls:
        st.caption("No town has a 5% chance of gales in this forecast.")


def _render_sites_tab(selection: ForecastSelection, map_data: MapData, units: Units) -> None:
    display.render_table(build_site_table(map_data.sites, units))
    sites.render_active_alerts()


def _render_environment_tab(selection: ForecastSelection, map_data: MapData, units: Units) -> None:
    if ships := load_cached_ships(get_download_cache(), selection.storm, selection.cycle):
        render_chart(
            build_environment_figure(ships, display.get_palette(), units), "environment", 260
        )
        st.caption(
            f"NHC's SHIPS of {format_cycle(ships.cycle)}, along its own track and not Eyewall's."
        )
    else:
        live.render_fetch_button(
            "Fetch SHIPS", lambda feeds: fetch_ships(feeds, selection.storm, selection.cycle)
        )


def _render_errors_tab(selection: ForecastSelection, map_data: MapData, units: Units) -> None:
    if not selection.get_truth():
        st.info(
            "There is no fix later than this cycle yet, so there is nothing to measure against."
        )
    elif not map_data.truth:
        st.info("The future is hidden in a replay.")
        st.button("Show what happened", on_click=query_params.set_param, args=("truth", "1"))
    else:
        forecast_errors.render_error_panels(map_data.hazards.forecast, selection.storm, units)


def _render_fix_tab(selection: ForecastSelection, map_data: MapData, units: Units) -> None:
    fix_override.render_fix_form(selection, map_data.hazards.forecast.storm, units)


def _render_aids_tab(selection: ForecastSelection, map_data: MapData, units: Units) -> None:
    storm, cycle = selection.storm, selection.cycle
    if aids := [aid.name for aid in list_aids(get_service(), storm, cycle)]:
        st.page_link("pages/guidance.py", label=f"See all {len(aids)} on the Guidance page")
        selected_aids = st.multiselect("Consensus of", aids, width=520)
        st.button(
            "Show the consensus",
            disabled=len(selected_aids) < MIN_CONSENSUS_AIDS,
            on_click=_show_consensus,
            args=(selected_aids,),
        )
    else:
        st.info(
            "No other guidance is loaded for this cycle. Fetch it, or add a-decks on the Data page."
        )
    with st.container(horizontal=True):
        live.render_ensembles_button(storm, cycle)
        if st.checkbox(
            "I accept Weather Lab's terms of use",
            help="They restrict data under 48 hours old, and bar some countries.",
        ):
            live.render_fetch_button(
                "Fetch Weather Lab's ensemble",
                lambda feeds: fetch_tracks(feeds, [WEATHER_LAB_FEED], cycle),
            )


def _show_consensus(aids: list[str]) -> None:
    query_params.change_param("model", CONSENSUS)
    query_params.set_param("aids", ",".join(aids))


def _render_downloads_tab(selection: ForecastSelection, map_data: MapData, units: Units) -> None:
    forecast = map_data.hazards.forecast
    with st.container(horizontal=True):
        for suffix, name in exports.FORMATS.items():
            _render_download_button(
                name, forecast, suffix, partial(exports.encode_forecasts, [forecast], suffix)
            )
        for suffix, name in hazard_files.FORMATS.items():
            build_content = partial(hazard_files.serialize_hazards, [map_data.hazards], suffix)
            _render_download_button(
                f"Hazards: {name}", forecast, f"_hazards{suffix}", build_content
            )
        render_briefing_downloads(map_data, units)


def render_briefing_downloads(map_data: MapData, units: Units) -> None:
    """Render a download button for each briefing format."""
    for suffix, name in brief.FORMATS.items():
        _render_download_button(
            f"Briefing: {name}",
            map_data.hazards.forecast,
            suffix,
            partial(brief.render_briefing, map_data, suffix, is_dark_theme(), units),
        )


def _render_download_button(
    label: str, forecast: Forecast, suffix: str, build_content: Callable[[], bytes]
) -> None:
    """Render a download button that calls `build_content` only when it is clicked."""
    st.download_button(
        label,
        build_content,
        exports.make_file_name(forecast, suffix),
        on_click="ignore",
        icon=":material/download:",
    )
