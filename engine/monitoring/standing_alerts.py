"""The alerts that stand now, in the order in which a page displays them."""

from collections.abc import Sequence

import pandas as pd

from engine.core.alert import Alert
from engine.core.units import get_utc_now, to_utc
from engine.geography.sites import Site
from engine.storage.alerts import AlertStore

MAX_UNCONFIRMED_ALARM_AGE = pd.Timedelta(hours=6)  # after this, its monitor has stopped


def list_standing_alerts(alert_store: AlertStore, sites: Sequence[Site]) -> list[Alert]:
    """Return the standing alerts for `sites`, worst and then newest first, and then the alarms.

    Each has the `kind`, `id` and `time` of the alert that was last sent, and the text and figures
    of the last evaluation. The worst has the highest wind threshold, and then probability.
    """
    site_keys = {site.key for site in sites}
    site_alerts, alarms_by_text = [], {}
    for subject, state in alert_store.load_states().items():
        if not (sent := state.active_alert):
            continue
        alert = (state.latest_figures or sent)._replace(kind=sent.kind, id=sent.id, time=sent.time)
        if subject.site in site_keys:
            site_alerts.append(alert._replace(chance=state.probability))
        elif sent.kind == "stale" and (
            get_utc_now() - to_utc(state.cycle or sent.time) < MAX_UNCONFIRMED_ALARM_AGE
        ):
            alarms_by_text[alert.text] = alert
    alerts = [*site_alerts, *alarms_by_text.values()]
    return sorted(alerts, key=_get_severity, reverse=True)


def _get_severity(alert: Alert) -> tuple[int, float, str]:
    return alert.threshold_kt or 0, round(alert.chance or 0, 2), alert.time
