"""Alert rules: each site's wind probability from each storm, and the freshness of the data."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd

from engine.config import Settings
from engine.core.activity import is_active, is_invest
from engine.core.basins import BASINS
from engine.core.forecast import FULL_LENGTH_H, Forecast
from engine.core.storm import MAX_FIX_AGE, Storm
from engine.core.units import format_age, get_utc_now, to_utc
from engine.exceptions import EyewallError
from engine.forecasting.service import ForecastService
from engine.geography.sites import Site
from engine.model_registry import get_model_info
from engine.monitoring.transitions import StormAssessment, clear_ended_storm, evaluate_threshold
from engine.products.formatting.phrases import is_partial
from engine.products.formatting.units import Units
from engine.storage.alert_schema import AlertState, AlertSubject
from engine.storage.alerts import StateTransition

MAX_RUN_AGE = pd.Timedelta(hours=20)  # a run is due every 6 h, up to 8 h after its cycle
MAX_ALARM_DISTANCE_KM = 2000  # a storm that stays further from every site raises no alarm


def evaluate_rules(
    settings: Settings,
    service: ForecastService,
    sites: Sequence[Site],
    states: Mapping[AlertSubject, AlertState],
    monitor_key: str,
    unavailable_basins: Mapping[str, str],
    cycle: pd.Timestamp | None,
) -> tuple[dict[AlertSubject, StateTransition], dict[str, str]]:
    """Return the transition of each site for each storm, and the text of each alarm by topic.

    `cycle` is the time of a replay, or None for the present. `unavailable_basins` maps each basin
    whose feed failed to the reason. Stale or missing data never clears an alert.
    """
    units = Units.from_spec(settings.units)
    storms = list_monitored_storms(service, cycle)
    transitions: dict[AlertSubject, StateTransition] = {}
    alarms = {} if cycle else _collect_data_alarms(settings, service, unavailable_basins)
    evaluated_ids = {subject.topic for subject in states}
    for storm in storms:
        try:
            forecast = service.get_forecast(service.select_best_forecast(storm, cycle).request)
        except EyewallError as error:
            alarms[storm.id] = f"{storm.title} has no forecast. {error}"
            continue
        # A storm whose ID has changed continues under the ID of its existing alerts.
        topic = next(filter(evaluated_ids.__contains__, (storm.id, *storm.aliases)), storm.id)
        stale_reason = _get_stale_reason(forecast, cycle or get_utc_now())
        can_alarm = stale_reason and (cycle or is_active(storm))
        assessment = StormAssessment(
            forecast,
            is_stale=bool(stale_reason),
            is_feed_available=storm.basin not in unavailable_basins,
            is_replay=cycle is not None,
            monitor_key=monitor_key,
            units=units,
        )
        for site in sites:
            outlook = service.get_hazards(forecast).at(site.place)
            if can_alarm and outlook.closest_km < MAX_ALARM_DISTANCE_KM:
                alarms[storm.id] = stale_reason
            transitions[AlertSubject(site.key, topic)] = partial(
                evaluate_threshold, site, outlook, assessment
            )

    monitored_ids = {storm_id for storm in storms for storm_id in (storm.id, *storm.aliases)}
    site_keys = {site.key for site in sites}
    for subject, state in states.items():
        is_unmonitored = subject.site in site_keys and subject.topic not in monitored_ids
        if (
            is_unmonitored
            and state.active_alert
            and _has_ended(
                settings, service, subject.topic, to_utc(state.cycle), unavailable_basins, cycle
            )
        ):
            transitions[subject] = clear_ended_storm
    return transitions, alarms


def list_monitored_storms(
    service: ForecastService, cycle: pd.Timestamp | None = None
) -> list[Storm]:
    """Return the numbered storms at `cycle`, or at present, including post-tropical ones."""
    if cycle is None:
        candidates = service.current_storms
    else:
        observed = (storm for storm in service.storms.values() if storm.fix == "observed")
        candidates = [storm for storm in observed if storm.has_fix_for(cycle)]
    return [storm for storm in candidates if not is_invest(storm)]


def _get_stale_reason(forecast: Forecast, time: pd.Timestamp) -> str:
    """Return why `forecast` is too old or incomplete to trust at `time`, or an empty string."""
    storm, origins = forecast.storm, forecast.origin.parents or (forecast.origin,)
    if (age := time - storm.track.stop) > MAX_FIX_AGE:
        return f"The last fix of {storm.title} is {format_age(age)} old."
    if get_model_info(forecast.origin.model).role == "climatology":
        return f"{storm.title} has no recent guidance, so its forecast is only climatology."
    if (age := time - max(origin.cycle for origin in origins)) > MAX_RUN_AGE:
        return f"The newest guidance for {storm.title} is {format_age(age)} old."
    return f"{storm.title} has only a partial run." if is_partial(forecast) else ""


def _collect_data_alarms(
    settings: Settings, service: ForecastService, unavailable_basins: Mapping[str, str]
) -> dict[str, str]:
    """Return the text of each alarm about missing feeds, by topic."""
    if not settings.offline:
        basins_by_reason = defaultdict(list)
        for basin, reason in unavailable_basins.items():
            basins_by_reason[reason].append(BASINS[basin])
        return {", ".join(basins): reason for reason, basins in basins_by_reason.items()}
    if service.current_storms:
        return {}
    latest_fix_time = max(storm.track.stop for storm in service.storms.values())
    age = format_age(get_utc_now() - latest_fix_time)
    return {"any storm": f"Eyewall is offline, and the newest fix that it has is {age} old."}


def _has_ended(
    settings: Settings,
    service: ForecastService,
    storm_id: str,
    last_evaluated: pd.Timestamp,
    unavailable_basins: Mapping[str, str],
    cycle: pd.Timestamp | None,
) -> bool:
    """Return whether a storm with no recent fix has ended, as opposed to its feed having failed."""
    if cycle:
        return cycle > last_evaluated
    if get_utc_now() - last_evaluated > pd.Timedelta(hours=FULL_LENGTH_H):
        return True
    storm = service.storms.get(storm_id)
    is_feed_available = storm.basin not in unavailable_basins if storm else not unavailable_basins
    return is_feed_available and not settings.offline
