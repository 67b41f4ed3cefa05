"""The server's Live switch, and the notices about the state of the feeds."""

import streamlit as st

from engine.core.storm import Storm
from engine.monitoring import freshness
from engine.plotting.style import escape_html
from pages.components import access, query_params
from pages.components.controls import render_control
from pages.components.resources import get_poller, get_settings
from pages.components.shell import display_errors, escape_markdown

LIVE_HELP = (
    "For all viewers, and until it is turned off: the server checks the feeds every five minutes,"
    " prepares each new run, and alerts your sites."
)


def is_live_enabled() -> bool:
    """Return whether Live is on for the server."""
    return get_poller().live_mode.is_enabled()


def _set_live_enabled(is_enabled: bool) -> None:
    with display_errors():
        access.require_write_access()
        get_poller().live_mode.set_enabled(is_enabled)
        get_poller().poll_if_live()


def apply_live_param() -> None:
    """Turn Live on for `live=1` in the URL, once this session may edit.

    The parameter is then removed, so that a reload does not undo a later switch to off.
    """
    if query_params.get_param("live") == "1" and access.has_write_access():
        query_params.set_param("live", None)
        _set_live_enabled(True)


def render_live_toggle() -> bool:
    """Render the switch of the server's Live setting, and return the setting."""
    is_enabled, denial_reason = is_live_enabled(), access.get_denial_reason()
    render_control(
        st.toggle,
        "Live",
        "live",
        is_enabled,
        _set_live_enabled,
        disabled=bool(denial_reason),
        help=denial_reason or LIVE_HELP,
    )
    return is_enabled


def get_server_stale_reason() -> str:
    """Return why the data has stopped updating although Live is on or `live=1` asks for it."""
    if is_live_enabled():
        return freshness.get_stale_reason(get_poller().get_status(), is_live=True)
    if query_params.get_param("live") != "1" or get_settings().offline:
        return ""
    status = get_poller().get_status()  # `eyewall watch` may be polling
    return freshness.get_stale_reason(status, False) if status else "Not updating: Live is off."


def render_server_stale_notice() -> None:
    """Display `get_server_stale_reason` in large type, on any page."""
    with st.container(key="stale"):  # always present, so that the page's elements keep their index
        _render_large_notice(get_server_stale_reason())


def render_stale_notice(storm: Storm | None = None) -> None:
    """In a view of the present, say in large type if the data of `storm`, or all data, is stale."""
    if get_server_stale_reason():  # which is already displayed
        return
    status, basin = get_poller().get_status(), storm.basin if storm else None
    _render_large_notice(freshness.get_stale_reason(status, is_live_enabled(), basin))


def _render_large_notice(text: str) -> None:
    if text:
        st.html(f'<div class="stale-notice" role="alert">{escape_html(text)}</div>')


def render_poll_warnings() -> None:
    """Display the failures of the feeds as one line that expands, and those of the alerts."""
    poller = get_poller()
    status, poll_cycle = poller.get_status(), poller.latest_cycle
    field_notes = poll_cycle.field_notes if poll_cycle else []
    if status and (summary := freshness.format_outage(status, field_notes)):
        with st.expander(escape_markdown(summary), icon=":material/cloud_off:", key="outage"):
            st.dataframe(freshness.build_feed_table(status), hide_index=True)
            st.caption(
                "  \n".join(
                    map(escape_markdown, freshness.list_outage_details(status, field_notes))
                )
            )
    if notes := dict.fromkeys(poller.alert_notes):
        st.warning(escape_markdown(" ".join(notes)), icon=":material/notifications_off:")


def render_feed_table() -> None:
    """Display when each feed was last requested, and when it last responded."""
    if (status := get_poller().get_status()) and not status.failed_feeds:
        with st.expander(freshness.format_check_time(status) or "Feeds", key="feed-times"):
            st.dataframe(freshness.build_feed_table(status), hide_index=True)


def format_poll_status() -> str:
    """Return when the feeds were checked, and what is still being fetched."""
    if get_settings().offline:
        return ""
    poller = get_poller()
    text = freshness.format_check_time(poller.get_status())
    if (poll_cycle := poller.latest_cycle) and (pending := poll_cycle.pending_description):
        return f"{text} Fetching {pending}…".strip()
    return text
