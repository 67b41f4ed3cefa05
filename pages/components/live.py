"""Widgets that start network requests."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from engine.core.forecast import Forecast
from engine.core.satellite import InfraredImage
from engine.core.storm import Storm
from engine.core.units import format_cycle, get_utc_now
from engine.exceptions import EyewallError
from engine.forecasting.guidance import fetch_storm_guidance
from engine.forecasting.selection import ForecastSelection
from engine.products.formatting.phrases import is_partial
from engine.remote.feeds import StormFeedClient
from engine.remote.source import RemoteRunEntry
from engine.views.selection import format_cycle_id
from pages.components import access, query_params
from pages.components.resources import get_poller, get_satellite_images, get_service, get_settings
from pages.components.shell import display_errors, escape_markdown, show_progress

FIRST_GUIDANCE_TIMEOUT_S = 2.5
STORM_LIST_TIMEOUT_S = 5.0  # after this, the page shows the lists that have arrived
MESSAGES_KEY = "fetch_messages"  # in the session state


def render_download_prompt(selection: ForecastSelection) -> None:
    """Offer to download the selected run, in place of its forecast."""
    run = selection.remote_run
    assert run, "only a remote run can need a download"
    source = run.service
    st.subheader(
        escape_markdown(f"{source.title}, {format_cycle(selection.entry.cycle)}"), anchor=False
    )
    if reason := access.get_denial_reason(needs_network=True):
        st.info(
            escape_markdown(
                f"This run is not in the cache. {reason} Or choose another model above."
            )
        )
        return
    st.write(
        "This run is not downloaded yet. Only the fields that a forecast needs are fetched, and"
        " they serve every storm of the cycle."
    )
    st.caption(escape_markdown(source.credit))
    if st.button("Download and forecast", type="primary", icon=":material/download:"):
        with display_errors():
            download_run(selection, run)
            st.rerun()


def render_resume_download_button(selection: ForecastSelection, forecast: Forecast) -> None:
    """Offer to fetch the rest of a run that was partly published or partly downloaded."""
    if not (run := selection.remote_run) or not is_partial(forecast):
        return
    if access.render_protected_button(
        "Fetch the later steps", needs_network=True, icon=":material/download:"
    ):
        with display_errors():
            download_run(selection, run)
            st.rerun()


def download_run(selection: ForecastSelection, run: RemoteRunEntry) -> None:
    """Download the selected run and save its storm's forecast.

    A live selection with no cached step gets the latest run that the source has.
    """
    with st.spinner("Asking what the run holds"):
        use_latest = selection.is_live and not run.is_downloaded
        plan = get_service().plan_download(run.service, None if use_latest else run.cycle)
    status_text = f"Downloading {plan.size_bytes / 1e6:.1f} MB"
    with show_progress(status_text) as report_progress, st.spinner(status_text):
        plan.fetch_fields(report_progress)
    with st.spinner("Forecasting"):
        downloaded_run = run.service.list_cached_runs(plan.cache)[plan.cycle]
        get_service().save_run_forecasts(downloaded_run, [selection.storm])
    if plan.cycle != selection.entry.cycle:
        query_params.change_param("cycle", format_cycle_id(plan.cycle))
    st.session_state[MESSAGES_KEY] = plan.warnings
    for note in plan.notes:
        st.toast(escape_markdown(note), duration="long")


def prepare_live_storm(storm: Storm) -> dict[str, str]:
    """Start polling, and return the desk's query parameters for a current storm.

    This waits up to `FIRST_GUIDANCE_TIMEOUT_S` for guidance. The rest loads in the background.
    """
    if not access.get_denial_reason(needs_network=True):
        with st.spinner("Fetching the models' tracks"):
            get_poller().ensure_polling(include_fields=True).fetch.guidance_fetched.wait(
                FIRST_GUIDANCE_TIMEOUT_S
            )
            get_service().merge_feed_tracks()
    return {"storm": storm.id}


def render_active_storms_button(**button_options: Any) -> bool:
    """Render a button that polls and waits for the storm list. Return whether it was pressed."""
    if pressed := access.render_protected_button(
        "Get active storms", needs_network=True, **button_options
    ):
        with st.spinner("Fetching"):
            get_poller().ensure_polling(force=True).fetch.storms_fetched.wait(STORM_LIST_TIMEOUT_S)
            get_service().merge_feed_tracks()
    return pressed


def render_ensembles_button(storm: Storm, cycle: pd.Timestamp, **button_options: Any) -> None:
    """Render a button that fetches the ensembles and aids of `cycle` from the archives."""
    render_fetch_button(
        "Fetch the ensembles and aids",
        lambda feeds: fetch_storm_guidance(get_settings(), feeds, storm, cycle),
        **button_options,
    )


def render_fetch_button(
    label: str, action: Callable[[StormFeedClient], object], **button_options: Any
) -> None:
    """Render a button that runs `action`, adds the fetched feeds to the catalog, and reruns.

    `render_fetch_messages` displays the outcome.
    """
    if access.render_protected_button(label, needs_network=True, **button_options):
        feeds = get_service().create_feed_client()
        with st.spinner("Fetching"):
            try:
                action(feeds)
            except EyewallError as error:
                feeds.notes.append(str(error))
            get_service().merge_feed_tracks()
        st.session_state[MESSAGES_KEY] = list(dict.fromkeys(feeds.notes)) or ["Fetched."]
        st.rerun()


def render_fetch_messages() -> None:
    """Display the messages of the last fetch, once."""
    for note in st.session_state.pop(MESSAGES_KEY, []):
        st.info(escape_markdown(note))


def load_infrared_image(selection: ForecastSelection, forecast: Forecast) -> InfraredImage | None:
    """Return the current infrared image, or a replay's. If there is none, display the reason."""
    if reason := access.get_denial_reason(needs_network=True):
        st.caption(escape_markdown(f"No satellite picture. {reason}"))
        return None
    lat, lon = forecast.storm.extrapolate_position(forecast.cycle)
    result = get_satellite_images().request_image(
        lat, lon, get_utc_now() if selection.is_live else selection.cycle
    )
    if not isinstance(result, InfraredImage):
        st.caption(
            escape_markdown(
                f"No satellite picture: {result}" if result else "Fetching the satellite picture…"
            )
        )
        return None
    return result
