"""Alert text and the table of monitored sites."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from engine.core.alert import Alert
from engine.core.storm import Storm
from engine.core.units import to_utc
from engine.geography.sites import Site
from engine.products.formatting.phrases import format_local_time, format_probability, format_time
from engine.products.formatting.units import Units

if TYPE_CHECKING:
    from engine.hazards.places import Outlook, WindProbability

type SiteOutlook = tuple[Site, "Outlook"]


def get_monitored_wind(site: Site, outlook: Outlook) -> WindProbability:
    """Return the item of `outlook.winds` for `site.threshold_kt`."""
    return next(wind for wind in outlook.winds if wind.threshold_kt == site.threshold_kt)


def is_over_threshold(site: Site, outlook: Outlook) -> bool:
    """Return whether the monitored wind's probability reaches `site.alert_probability`."""
    return get_monitored_wind(site, outlook).chance >= site.alert_probability


def format_site_outlook(site: Site, outlook: Outlook, units: Units) -> str:
    """Format the probability and the onset times of the wind that `site` monitors."""
    wind = get_monitored_wind(site, outlook)
    threshold = units.format_threshold(site.threshold_kt)
    text = f"{format_probability(wind.chance)} chance of {threshold} winds"
    if wind.earliest and wind.likeliest:
        text += (
            f", from as early as {format_time(wind.earliest)}"
            f" ({format_local_time(outlook, wind.earliest)}) and"
            f" likeliest {format_time(wind.likeliest)}"
        )
    return text


def format_threshold_crossing(
    site: Site, storm: Storm, outlook: Outlook, previous_probability: float | None, units: Units
) -> str:
    """Format the alert for a probability that has risen to, or fallen below, `site`'s threshold."""
    is_exceeded = is_over_threshold(site, outlook)
    previous_text = (
        ""
        if previous_probability is None
        else f" It was {format_probability(previous_probability)}."
    )
    return (
        f"{'Alert' if is_exceeded else 'Cleared'} for {outlook.place.name}, from {storm.title}:"
        f" {format_site_outlook(site, outlook, units)}.{previous_text}"
    )


def format_escalation(
    site: Site, storm: Storm, outlook: Outlook, last_alert: Alert, units: Units
) -> str:
    """Format the alert for a threat that has grown since `last_alert` was sent."""
    text = (
        f"Escalated for {outlook.place.name}, from {storm.title}:"
        f" {format_site_outlook(site, outlook, units)}."
        f" The last alert gave {format_probability(last_alert.chance or 0)}"
    )
    if last_alert.earliest:
        text += f", from as early as {format_time(to_utc(last_alert.earliest))}"
    return f"{text}."


def format_standing_alert(site: Site, storm: Storm, outlook: Outlook, units: Units) -> str:
    """Format the current figures of an alert that stands."""
    return (
        f"Alert for {outlook.place.name}, from {storm.title}:"
        f" {format_site_outlook(site, outlook, units)}."
    )


def build_site_table(outlooks: Sequence[SiteOutlook], units: Units) -> pd.DataFrame:
    """Return a row for each site, by decreasing ratio of probability to alert threshold."""
    rows = [(site, outlook, get_monitored_wind(site, outlook)) for site, outlook in outlooks]
    return pd.DataFrame(
        {
            "Site": outlook.place.name,
            "Wind": units.format_threshold(site.threshold_kt),
            "Chance": format_probability(wind.chance),
            "Limit": f"{site.alert_probability:.0%}"
            + (", reached" if wind.chance >= site.alert_probability else ""),
            "Earliest": format_time(wind.earliest) if wind.earliest else "-",
            "Likeliest": format_time(wind.likeliest) if wind.likeliest else "-",
        }
        for site, outlook, wind in sorted(
            rows, key=lambda row: -row[2].chance / row[0].alert_probability
        )
    )
