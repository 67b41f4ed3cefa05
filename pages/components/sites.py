"""The user's sites and their active alerts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import streamlit as st

from engine.core.alert import Alert
from engine.core.units import format_cycle, to_utc
from engine.monitoring.site_tables import load_dashboard_table
from engine.monitoring.standing_alerts import list_standing_alerts
from engine.products.formatting.alerts import (
    SiteOutlook,
    format_site_outlook,
    get_monitored_wind,
    is_over_threshold,
)
from engine.products.formatting.units import Units
from engine.storage.alerts import AlertStore
from pages.components.resources import get_settings
from pages.components.shell import display_errors, escape_markdown

if TYPE_CHECKING:
    from engine.hazards.hazards import Hazards

MAX_DISPLAYED_ALERTS = 3
MAX_DISPLAYED_PROBLEMS = 3


def compute_site_outlooks(hazards: Hazards) -> list[SiteOutlook]:
    """Return each valid site with its outlook, and display the rows that are not monitored."""
    with display_errors():
        table = load_dashboard_table(get_settings())
        _render_table_problems(table.problems)
        return [(site, hazards.at(site.place)) for site in table.sites]
    return []


def _render_table_problems(problems: Sequence[str]) -> None:
    if problems:
        text = " ".join(f"{problem.rstrip('.')}." for problem in problems[:MAX_DISPLAYED_PROBLEMS])
        if (overflow_count := len(problems) - MAX_DISPLAYED_PROBLEMS) > 0:
            text += f" And {overflow_count} more."
        st.warning(escape_markdown(f"Not monitored: {text}"), icon=":material/location_off:")


def render_threshold_banner(site_outlooks: list[SiteOutlook], units: Units) -> None:
    """Display the sites whose probability threshold the forecast reaches, worst first."""
    exceeded = sorted(
        (item for item in site_outlooks if is_over_threshold(*item)),
        key=lambda item: (item[0].threshold_kt, get_monitored_wind(*item).chance),
        reverse=True,
    )
    messages = [
        f"{site.name}: {format_site_outlook(site, outlook, units)}."
        for site, outlook in exceeded[:MAX_DISPLAYED_ALERTS]
    ]
    if (overflow_count := len(exceeded) - MAX_DISPLAYED_ALERTS) > 0:
        messages.append(f"And {overflow_count} more, under Sites.")
    if messages:
        st.error(escape_markdown(" ".join(messages)), icon=":material/notifications_active:")


def render_active_alerts(stale_only: bool = False) -> list[Alert]:
    """Display the alarms and, unless `stale_only`, the sites' standing alerts. Return both.

    With `stale_only`, invalid rows are left for `compute_site_outlooks` to display.
    """
    with display_errors():
        settings = get_settings()
        table = load_dashboard_table(settings)
        alerts = list_standing_alerts(AlertStore(settings.data_directory), table.sites)
        alarm_texts = [
            alert.text
            for alert in alerts
            if alert.kind == "stale"
            and not any(problem.rstrip(".") in alert.text for problem in table.problems)
        ]
        if alarm_texts:
            st.warning(escape_markdown(" ".join(alarm_texts)), icon=":material/history:")
        if not stale_only:
            _render_table_problems(table.problems)
            _render_site_alerts([alert for alert in alerts if alert.kind != "stale"])
        return alerts
    return []


def _render_site_alerts(alerts: Sequence[Alert]) -> None:
    lines = [
        escape_markdown(
            f"{alert.kind.capitalize()} at {format_cycle(to_utc(alert.time))}. {alert.text}"
        )
        for alert in alerts
    ]
    if lines:
        st.error("  \n".join(lines[:MAX_DISPLAYED_ALERTS]), icon=":material/notifications_active:")
    if overflow := lines[MAX_DISPLAYED_ALERTS:]:
        st.expander(f"More alerts: {len(overflow)}").write("  \n".join(overflow))
