"""Rerun an open page when files, feeds, satellite images, alerts or publications change."""

import streamlit as st

from engine.core.basins import BASINS
from engine.monitoring.freshness import get_stale_reason
from engine.storage.alerts import AlertStore
from engine.storage.sites import SiteStore
from engine.utils.hashing import compute_digest
from engine.utils.paths import compute_fingerprint
from pages.components.browser import mount_component
from pages.components.resources import (
    get_forecast_store,
    get_poller,
    get_satellite_images,
    get_service,
    get_settings,
)

# After a lost connection, Streamlit reruns only a page that has a timer.
RECONNECT_TIMER_S = 3600


def compute_data_version() -> str:
    """Return a digest that changes whenever the data behind any page changes."""
    alerts_path = AlertStore(get_settings().data_directory).path
    return compute_digest(
        get_service().catalog.identity,
        _get_poll_state(),
        get_satellite_images().completed_count,
        get_forecast_store().count_publications(),
        SiteStore(get_settings().data_directory).compute_version(),
        alerts_path.exists() and compute_fingerprint(alerts_path),
    )


def _get_poll_state() -> tuple:
    """Return all that the pages display about polling, including what changes with time alone."""
    poller = get_poller()
    status, is_live = poller.get_status(), poller.live_mode.is_enabled()
    poll_cycle = poller.latest_cycle
    return (
        is_live,
        status,
        [get_stale_reason(status, is_live, basin) for basin in (None, *BASINS)],
        poll_cycle and (poll_cycle.pending_description, len(poll_cycle.field_notes)),
        poller.alert_notes,
    )


def enable_auto_refresh() -> None:
    """Rerun the page when the data version changes."""
    with st.container(key="auto-refresh"):
        _watch_data_version(compute_data_version())


@st.fragment(run_every=RECONNECT_TIMER_S)
def _watch_data_version(rendered_version: str) -> None:
    """Mount the script that polls the data version.

    This is a fragment, so that the script's event waits for a running page and does not interrupt
    it.
    """

    def on_check(_: object) -> None:
        if compute_data_version() != rendered_version:
            st.rerun()

    data = {"version": rendered_version}
    mount_component(
        "auto_refresh", "<span></span>", "auto-refresh-script", data, {"check": on_check}
    )
