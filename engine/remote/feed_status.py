"""The status of each feed, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

NHC_STORMS, JTWC, JMA, TCVITALS = "NHC storms", "JTWC", "JMA", "TCVitals"
# Requested on every poll, so their `last_success` shows whether the data is still updating.
STORM_LIST_FEEDS = (NHC_STORMS, JTWC, JMA, TCVITALS)


@dataclass(frozen=True)
class FeedStatus:
    """The outcome of the requests for one feed. Times are naive UTC.

    A cache hit sends no request, so both of its times are those of the cached download.

    Attributes:
        name: The feed's name in reports, such as "NHC storms" or "IFS tracks".
        last_attempt: When the service was last requested.
        last_success: When it last gave a valid response, or None if no cached file records one.
        error: Why the last attempt failed, or "" if it succeeded.
        has_data: Whether a file is in use. It is False, without an `error`, if the service has
            published none, as when there is no storm.
    """

    name: str
    last_attempt: pd.Timestamp
    last_success: pd.Timestamp | None
    error: str = ""
    has_data: bool = True


def merge_statuses(statuses: Sequence[FeedStatus]) -> FeedStatus:
    """Merge the `statuses` of one feed's files. After an error, the oldest success counts."""
    error = next((status.error for status in statuses if status.error), "")
    success_times = [status.last_success for status in statuses if status.last_success]
    return FeedStatus(
        statuses[0].name,
        max(status.last_attempt for status in statuses),
        min(success_times, default=None) if error else max(success_times, default=None),
        error,
        any(status.has_data for status in statuses),
    )
