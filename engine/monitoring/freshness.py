"""Whether the live data is still updating, for the pages and the health endpoint."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from engine.core.units import format_cycle, get_utc_now
from engine.monitoring.poll_status import POLL_INTERVAL_S, PollStatus
from engine.remote.feed_status import JTWC, NHC_STORMS, STORM_LIST_FEEDS, TCVITALS
from engine.remote.feeds import NHC_BASIN_CODES
from engine.utils.text import format_count, format_truncated_list

MAX_DATA_AGE = pd.Timedelta(seconds=3 * POLL_INTERVAL_S)  # tolerates one or two failed polls
MAX_NAMED_FEEDS = 3


def get_stale_reason(status: PollStatus | None, is_live: bool, basin: str | None = None) -> str:
    """Return why the data has stopped updating, or "" if it has not, or was never fetched.

    With a `basin` code, only the storm lists that cover that basin count.
    """
    if not status:
        return ""
    names: tuple[str, ...] = STORM_LIST_FEEDS
    if basin:
        names = (NHC_STORMS,) if basin in NHC_BASIN_CODES else (JTWC, TCVITALS)
    feeds = [feed for feed in status.feeds if feed.name in names]
    last_success = max((feed.last_success for feed in feeds if feed.last_success), default=None)
    if last_success and get_utc_now() - last_success <= MAX_DATA_AGE:
        return ""
    last_attempt = max([status.time, *(feed.last_attempt for feed in feeds)])
    if get_utc_now() - last_attempt > MAX_DATA_AGE:
        cause = "no poll has finished" if is_live else "Live is off"
    elif basin:
        cause = f"no data from {' or '.join(names)}"
    else:
        cause = "no data from any warning centre"
    since = f" since {format_cycle(last_success)}" if last_success else ""
    return f"Not updating{since}: {cause}."


def format_outage(status: PollStatus, extra_notes: Sequence[str] = ()) -> str:
    """Return one line about the failures in `status` and `extra_notes`, or "" if there is none."""
    failed_feeds = sorted(status.failed_feeds, key=lambda feed: feed.name not in STORM_LIST_FEEDS)
    if not (names := [feed.name for feed in failed_feeds]):
        notes = [*status.notes, *extra_notes]
        return f"The feeds have {len(notes)} warnings." if len(notes) > 1 else "".join(notes)
    if len(names) == len(status.feeds):
        return "Every feed is failing."
    verb = "is" if len(names) == 1 else "are"
    listed_names = format_truncated_list(names, MAX_NAMED_FEEDS)
    return f"{format_count(len(names), 'feed')} {verb} failing: {listed_names}."


def list_outage_details(status: PollStatus, extra_notes: Sequence[str] = ()) -> list[str]:
    """Return the notes, followed by each feed's error that none of them includes."""
    notes = list(dict.fromkeys([*status.notes, *extra_notes]))
    return notes + [
        f"{feed.name}: {feed.error}"
        for feed in status.failed_feeds
        if not any(feed.error in note for note in notes)
    ]


def format_check_time(status: PollStatus | None) -> str:
    """Return when the storm lists that responded were downloaded, and how many feeds failed."""
    feeds = [feed for feed in status.feeds if feed.name in STORM_LIST_FEEDS] if status else []
    if not status or not feeds:
        return ""
    if not (times := [feed.last_attempt for feed in feeds if not feed.error]):
        return f"No storm list could be fetched at {_format_time(feeds[0].last_attempt)}."
    failure_count = len(status.failed_feeds)
    exception = f", except {failure_count} that failed" if failure_count else ""
    return f"Feeds checked at {_format_time(min(times))}{exception}."


def build_feed_table(status: PollStatus) -> pd.DataFrame:
    """Return a row for each feed, with the failing ones first."""
    rows = [
        (
            feed.name,
            _format_time(feed.last_attempt),
            _format_time(feed.last_success) if feed.last_success else "never",
            "failing" if feed.error else "OK" if feed.has_data else "nothing published",
        )
        for feed in sorted(status.feeds, key=lambda feed: not feed.error)
    ]
    return pd.DataFrame(rows, columns=["Feed", "Last request", "Last success", "State"])


def build_health_report(
    status: PollStatus | None, is_live: bool, has_alert_errors: bool
) -> dict[str, Any]:
    """Return the health endpoint's JSON. It is public, so it omits error messages.

    `status` in it is "stale" if Live is on and the data has stopped updating, "degraded" if a feed
    or the alerting is failing, and "ok" otherwise.
    """
    stale_reason = get_stale_reason(status, is_live)
    is_degraded = has_alert_errors or bool(status and status.failed_feeds)
    return {
        "status": "stale" if is_live and stale_reason else "degraded" if is_degraded else "ok",
        "live": is_live,
        "stale_reason": stale_reason or None,
        "alerts_failing": has_alert_errors,
        "last_poll": _format_iso(status.time if status else None),
        "feeds": {
            feed.name: {
                "last_attempt": _format_iso(feed.last_attempt),
                "last_success": _format_iso(feed.last_success),
                "failing": bool(feed.error),
            }
            for feed in (status.feeds if status else ())
        },
    }


def _format_time(time: pd.Timestamp) -> str:
    is_today = time.date() == get_utc_now().date()
    return f"{time:%H:%M}Z" if is_today else f"{time:%Y-%m-%d %H:%M}Z"


def _format_iso(time: pd.Timestamp | None) -> str | None:
    return f"{time.isoformat()}Z" if time else None
