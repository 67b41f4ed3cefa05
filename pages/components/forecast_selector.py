"""Select a storm, a model and a cycle, and load that forecast."""

import pandas as pd
import streamlit as st

from engine.catalog.availability import (
    EntriesByCycle,
    select_default_cycle,
)
from engine.core.forecast import Forecast
from engine.core.storm import Storm
from engine.core.track import Track
from engine.core.units import format_cycle, to_utc
from engine.exceptions import EyewallError
from engine.forecasting.selection import ForecastSelection
from engine.model_registry import DUTY_FORECAST
from engine.remote.source import NotDownloadedError
from engine.views.selection import (
    build_consensus_entries,
    format_cycle_id,
    format_model_label,
    resolve_cycle,
    resolve_selection,
    should_follow_default,
)
from pages.components import live, query_params
from pages.components.resources import get_service
from pages.components.shell import escape_markdown, show_progress


def load_forecast(selection: ForecastSelection, fix: Track | None = None) -> Forecast:
    """Return the selected forecast, or offer to download its run and stop the page."""
    try:
        with (
            show_progress("Following the storm through the run") as report_progress,
            st.spinner("Forecasting"),
        ):
            return get_service().get_forecast(selection.request._replace(fix=fix), report_progress)
    except NotDownloadedError:
        live.render_download_prompt(selection)
        st.stop()


def render_forecast_selector() -> ForecastSelection:
    """Render the storm, model and cycle selectors in the current container.

    If the URL names one that does not exist, a toast reports the fallback.
    """
    service = get_service()
    storm, warning = _select_storm()
    available = service.list_forecasts(storm)
    consensus_aids = list(filter(None, query_params.get_param("aids").split(",")))
    if consensus_entries := build_consensus_entries(available, consensus_aids):
        query_params.set_param("aids", query_params.get_param("aids"))  # persist it across pages
        available |= consensus_entries
    if (requested_name := query_params.get_param("model")) and requested_name not in available:
        warning = f"There is no {requested_name} forecast of {storm.title} here."
    labels = {
        name: format_model_label(name, next(iter(entries.values())))
        for name, entries in available.items()
    }
    _follow_default(storm, "model", next(iter(available)))
    name = query_params.bind_select("Model", "model", labels, width=205, **query_params.NO_LABEL)
    cycle, cycle_warning = _select_cycle(storm, name, available[name])
    if warning or cycle_warning:
        fallback_text = f"Showing {storm.title}, {name}, {format_cycle(cycle)}."
        st.toast(escape_markdown(f"{warning or cycle_warning} {fallback_text}"), duration="long")
    return resolve_selection(service, storm, available, name, cycle, consensus_aids)


def _follow_default(storm: Storm, parameter: str, default: str, *scope: str) -> None:
    """Move `parameter` to `default` if it was at the previous default for `storm` and `scope`."""
    state_key, value = f"default-{parameter}", query_params.get_param(parameter)
    was_default = st.session_state.get(state_key) == (storm.id, *scope, value)
    has_edits = bool(query_params.get_param("fix") or query_params.get_param("draft"))
    if was_default and should_follow_default(storm, default, has_edits):
        if default not in (value, DUTY_FORECAST):
            query_params.set_param("cycle", None)
        query_params.set_param(parameter, default)
    st.session_state[state_key] = storm.id, *scope, default


def _select_storm() -> tuple[Storm, str]:
    """Render the storm selector. Return the storm, and a warning if the URL's is unknown."""
    service, warning = get_service(), ""
    storms = dict(service.storms)
    if (query := query_params.get_param("storm")) and query not in storms:
        cycle_id = query_params.get_param("cycle")
        try:
            storm = service.get_storm(query, [to_utc(cycle_id)] if cycle_id else [])
            storms = {storm.id: storm} | storms
            query_params.set_param("storm", storm.id)
        except EyewallError:
            warning = f"The link's storm, {query}, is not in this server's data."
            query_params.change_param("storm", None)
    titles = {storm_id: storm.title for storm_id, storm in storms.items()}
    storm_id = query_params.bind_select(
        "Storm", "storm", titles, width=215, **query_params.NO_LABEL
    )
    return storms[storm_id], warning


def _select_cycle(storm: Storm, model: str, entries: EntriesByCycle) -> tuple[pd.Timestamp, str]:
    """Render the cycle selector. Return the cycle, and a warning if the URL's is unavailable."""
    default = select_default_cycle(storm, entries)
    _follow_default(storm, "cycle", format_cycle_id(default), model)
    resolved, warning = resolve_cycle(entries, query_params.get_param("cycle"), default)
    if warning and query_params.get_param("fix"):
        query_params.set_param("fix", None)
        warning += " Your corrected fix was for that cycle, and is dropped."
    cycles = {format_cycle_id(cycle): cycle for cycle in entries}
    labels = {cycle_id: format_cycle(cycle) for cycle_id, cycle in cycles.items()}
    cycle_ids = list(cycles)
    index = cycle_ids.index(format_cycle_id(resolved))
    previous_id = cycle_ids[index - 1] if index else None
    next_id = cycle_ids[index + 1] if index + 1 < len(cycle_ids) else None
    with st.container(horizontal=True, gap="xxsmall", width="content"):
        _render_step_button("previous", "chevron_left", previous_id)
        selected_id = query_params.bind_select(
            "Cycle", "cycle", labels, cycle_ids[index], width=150, **query_params.NO_LABEL
        )
        _render_step_button("next", "chevron_right", next_id)
    return cycles[selected_id], warning


def _render_step_button(direction: str, icon: str, cycle_id: str | None) -> None:
    st.button(
        f":material/{icon}:",
        key=direction,
        help=f"{direction.capitalize()} cycle",
        disabled=cycle_id is None,
        on_click=query_params.change_param,
        args=("cycle", cycle_id),
    )
