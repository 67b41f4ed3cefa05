"""The data page: uploads, data directories, remote sources and the download cache."""

import pandas as pd
import streamlit as st

from engine.remote.cache import DownloadCache
from engine.remote.health import check_sources, describe_installation
from engine.remote.http_client import OfflineError
from engine.remote.registry import SERVICES, list_credits
from engine.views.data_sources import build_run_table, build_source_table
from pages.components import access, display, live, live_status, uploads
from pages.components.resources import (
    get_download_cache,
    get_forecast_store,
    get_poller,
    get_service,
    get_settings,
)
from pages.components.shell import escape_markdown

MAX_LISTED_ERRORS = 200


@st.dialog("Clear the cache?")
def confirm_clear_cache(cache: DownloadCache) -> None:
    """List what clearing the cache deletes, and ask for confirmation."""
    cached_runs = [
        f"{len(runs)} of {source.title}"
        for source in SERVICES
        if (runs := source.list_cached_runs(cache))
    ]
    st.write(
        f"This deletes {cache.get_size_bytes() / 1e6:,.0f} MB for every viewer: the downloaded runs"
        f" ({', '.join(cached_runs) or 'none'}), and the fetched storms, tracks and decks."
        " NCEP keeps AIGFS fields for only two days; its tracks stay in the data directory."
    )
    st.write(
        "Uploads, alerts and saved forecasts stay, and the desk falls back on those forecasts."
    )
    with st.container(horizontal=True):
        if access.render_protected_button("Clear it", type="primary"):
            cache.clear_entries()
            get_poller().reset_status()
            get_service().rescan_directories()
            st.rerun()
        if st.button("Keep it"):
            st.rerun()


service, settings = get_service(), get_settings()
cache, forecast_store = get_download_cache(), get_forecast_store()
live.render_fetch_messages()
left, right = st.columns(2, gap="large")

with left:
    if denial_reason := access.get_denial_reason():
        st.info(
            escape_markdown(
                f"You may view, but not upload, remove, download or clear. {denial_reason}"
            )
        )
    else:
        st.subheader("Add files", anchor=False)
        uploads.render_upload_form()
    st.subheader("Uploads", anchor=False)
    uploads.render_upload_list()
    st.subheader("Your directories", anchor=False)
    if st.button("Look again", icon=":material/refresh:"):
        with st.spinner("Reading your directories"):
            service.rescan_directories()
    catalog = service.catalog
    directories = (
        ", ".join(map(str, service.directories))
        or "No directory was given; start with eyewall serve --data DIRECTORY"
    )
    counts = (
        f"{len(catalog.storms):,} storms, {len(catalog.runs)} runs,"
        f" {sum(map(len, catalog.aids.values())):,} aids"
    )
    st.write(
        escape_markdown(
            f"{directories}. With the cases, uploads and feeds there are {counts}, and"
            f" {len(forecast_store.list_rows()):,} saved forecasts."
        )
    )
    if catalog.runs:
        display.render_table(build_run_table(catalog.runs), max_visible_rows=8)
    if load_errors := catalog.errors + forecast_store.list_load_errors():
        with st.expander(f"{len(load_errors)} files or rows could not be read"):
            st.text(access.redact_for_viewer("\n".join(load_errors[:MAX_LISTED_ERRORS])))

with right:
    st.subheader("Sources", anchor=False)
    if settings.offline:
        st.info(escape_markdown(OfflineError()))
    with st.container(horizontal=True):
        check_requested = access.render_protected_button("Check every source", needs_network=True)
        live.render_active_storms_button()
        live.render_fetch_button("Get recent IBTrACS", lambda feeds: feeds.fetch_ibtracs())
    live_status.render_poll_warnings()
    live_status.render_feed_table()
    if check_requested:
        with st.spinner("Asking each service"):
            st.session_state["health_check"] = (
                check_sources(settings),
                describe_installation(settings),
            )
    if not denial_reason and (health_check := st.session_state.get("health_check")):
        statuses, installation = health_check
        rows = [(status.name, status.state, status.detail) for status in statuses]
        display.render_table(pd.DataFrame(rows, columns=["Source", "State", "Detail"]))
        st.caption(escape_markdown(installation))
    else:
        display.render_table(build_source_table(SERVICES, cache))
    st.subheader("Cache", anchor=False)
    with st.container(horizontal=True, vertical_alignment="center"):
        if access.render_protected_button("Clear the cache"):
            confirm_clear_cache(cache)
        st.write(f"{cache.get_size_bytes() / 1e6:,.0f} MB of {cache.limit_bytes / 1e9:g} GB")
display.render_footer(list_credits((source.model for source in SERVICES), ("NHC", "IBTrACS")))
