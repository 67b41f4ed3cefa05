"""State transitions: when an alert is raised, escalated or cleared, and when an alarm is."""

from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from engine.core.alert import Alert
from engine.core.forecast import Forecast
from engine.core.units import format_cycle, get_utc_now, to_utc
from engine.geography.sites import Site
from engine.products.formatting import alerts as formatting
from engine.products.formatting.phrases import list_caveats
from engine.products.formatting.units import Units
from engine.storage.alert_schema import AlertState

if TYPE_CHECKING:
    from engine.hazards.places import Outlook, WindProbability

# An alert clears only this far below its threshold, so that sampling noise cannot make it flap.
HYSTERESIS = 0.03
MAX_HYSTERESIS_FRACTION = 0.1  # of the threshold
ESCALATION_RISE = 0.2
MIN_DOUBLING_RISE = 0.1  # a probability that has doubled escalates after this smaller rise
ESCALATION_ADVANCE = pd.Timedelta(hours=6)  # of the earliest arrival
PROBABILITY_DECIMALS = 6  # a difference is rounded, so that 0.7 - 0.5 reaches 0.2
SITE_TABLE_TOPIC = "the table of sites"
ALERT_STORE_TOPIC = "the alert database"

type TransitionResult = tuple[AlertState, Alert | None]


class StormAssessment(NamedTuple):
    """A storm's best forecast, and how far one monitor can trust it.

    Attributes:
        forecast: The forecast.
        is_stale: Whether it is too old or incomplete to clear an alert.
        is_feed_available: Whether the feed of the storm's basin was fetched.
        is_replay: Whether it belongs to a replay, which only goes forward in time.
        monitor_key: The key of the monitor that evaluates it.
        units: The units of alert text.
    """

    forecast: Forecast
    is_stale: bool
    is_feed_available: bool
    is_replay: bool
    monitor_key: str
    units: Units


def evaluate_threshold(
    site: Site, outlook: Outlook, assessment: StormAssessment, previous: AlertState
) -> TransitionResult:
    """Return the new state of `site` for one storm, and any alert that is due."""
    cycle = _format_utc(assessment.forecast.cycle) or ""
    is_rollback = cycle < previous.cycle
    if is_rollback and not _can_roll_back(assessment, previous):
        return previous, None
    wind = formatting.get_monitored_wind(site, outlook)
    state = AlertState(cycle, wind.chance, monitor_key=assessment.monitor_key)
    limit, active_alert = site.alert_probability, previous.active_alert
    if not active_alert and wind.chance < limit:
        return state, None

    storm, units = assessment.forecast.storm, assessment.units
    figures = _build_alert(site, outlook, assessment)
    is_same_wind = not active_alert or active_alert.threshold_kt == site.threshold_kt
    last_probability = previous.probability if is_same_wind else None
    change = None if last_probability is None else round(wind.chance - last_probability, 3)
    crossing_text = formatting.format_threshold_crossing(
        site, storm, outlook, last_probability, units
    )
    crossing = figures._replace(text=_append_caveats(crossing_text, assessment), change=change)
    state_if_sent = state._replace(latest_figures=figures, peak_probability=wind.chance)
    if not active_alert or (not is_same_wind and wind.chance >= limit):
        return state_if_sent, crossing
    can_clear = not assessment.is_stale and (assessment.is_feed_available or not is_rollback)
    if can_clear and wind.chance < limit - min(HYSTERESIS, MAX_HYSTERESIS_FRACTION * limit):
        return state, crossing._replace(kind="cleared")

    peak = previous.peak_probability or active_alert.chance or 0
    if wind.chance >= limit and is_escalation(wind, peak, active_alert.earliest):
        text = formatting.format_escalation(site, storm, outlook, active_alert, units)
        escalation = crossing._replace(kind="escalated", text=_append_caveats(text, assessment))
        return state_if_sent._replace(peak_probability=max(peak, wind.chance)), escalation
    if is_rollback and can_clear:  # the peak may have come from a fix that was removed
        peak = min(peak, wind.chance)
    return state_if_sent._replace(active_alert=active_alert, peak_probability=peak), None


def is_escalation(
    wind: WindProbability, peak_probability: float, last_earliest: str | None
) -> bool:
    """Return whether `wind` is materially worse than what has been sent.

    The rise is measured from `peak_probability`, the highest that was sent, and the advance from
    `last_earliest`, the arrival in the last alert. An oscillating forecast therefore cannot
    escalate repeatedly.
    """
    rise = round(wind.chance - peak_probability, PROBABILITY_DECIMALS)
    if rise >= min(ESCALATION_RISE, max(peak_probability, MIN_DOUBLING_RISE)):
        return True
    if not (wind.earliest and last_earliest):
        return False
    return to_utc(last_earliest) - wind.earliest >= ESCALATION_ADVANCE


def _can_roll_back(assessment: StormAssessment, previous: AlertState) -> bool:
    """Return whether a forecast that is older than `previous.cycle` replaces that evaluation.

    It does if the later fix has been removed. It does not if another monitor has a later fix.
    """
    is_same_monitor = previous.monitor_key in ("", assessment.monitor_key)
    return not assessment.is_replay and (is_same_monitor or to_utc(previous.cycle) > get_utc_now())


def _build_alert(site: Site, outlook: Outlook, assessment: StormAssessment) -> Alert:
    forecast, wind = assessment.forecast, formatting.get_monitored_wind(site, outlook)
    text = formatting.format_standing_alert(site, forecast.storm, outlook, assessment.units)
    return Alert(
        kind="raised",
        text=_append_caveats(text, assessment),
        site=site.name,
        lat=outlook.place.lat,
        lon=outlook.place.lon,
        storm=forecast.storm.id,
        name=forecast.storm.name,
        model=forecast.model,
        cycle=_format_utc(forecast.cycle),
        threshold_kt=site.threshold_kt,
        chance=wind.chance,
        limit=site.alert_probability,
        earliest=_format_utc(wind.earliest),
        likeliest=_format_utc(wind.likeliest),
    )


def _append_caveats(text: str, assessment: StormAssessment) -> str:
    return " ".join([text, *list_caveats(assessment.forecast, assessment.units)])


def _format_utc(time: pd.Timestamp | None) -> str | None:
    return f"{time.isoformat()}Z" if time else None


def clear_ended_storm(previous: AlertState) -> TransitionResult:
    """Clear the active alert of a storm that has ended, if there is one."""
    if not (active_alert := previous.active_alert):
        return previous, None
    text = (
        f"Cleared for {active_alert.site}: {active_alert.name or active_alert.storm} has ended."
        f" It has had no fix since {format_cycle(to_utc(previous.cycle))}."
    )
    cleared_alert = active_alert._replace(
        kind="cleared", text=text, cycle=previous.cycle, earliest=None, likeliest=None
    )
    return AlertState(previous.cycle, 0.0), cleared_alert._replace(
        chance=0.0, change=-(previous.probability or 0)
    )


def evaluate_alarm(
    topic: str, text: str, cycle: pd.Timestamp | None, previous: AlertState
) -> TransitionResult:
    """Raise the alarm for `topic` with `text`, or clear it if `text` is empty.

    `cycle` is the time of a replay, or None. An alarm that stands is not sent again, unless it is
    about the table of sites and `text` names other rows.
    """
    timestamp = _format_utc(cycle or get_utc_now().floor("h")) or ""
    active_alert = previous.active_alert
    if not (text or active_alert) or (cycle and timestamp < previous.cycle):
        return previous, None
    if not text:
        is_fault = topic in (SITE_TABLE_TOPIC, ALERT_STORE_TOPIC)
        description = topic if is_fault else f"the data for {topic}"
        cleared_text = f"The alarm on {description} is over."
        return AlertState(timestamp), Alert("fresh", cleared_text, cycle=_format_utc(cycle))
    alarm = Alert("stale", text, cycle=_format_utc(cycle))
    is_due = not active_alert or (topic == SITE_TABLE_TOPIC and text != active_alert.text)
    return previous._replace(cycle=timestamp, latest_figures=alarm), alarm if is_due else None
