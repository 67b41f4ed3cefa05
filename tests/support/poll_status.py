"""Poll statuses of a given age, for tests of stale data."""

import pandas as pd

from engine.config import load_settings
from engine.core.units import get_utc_now
from engine.monitoring.poll_status import PollStatus, PollStatusStore
from engine.remote.feed_status import STORM_LIST_FEEDS, FeedStatus


def make_poll_status(age_min=0, failing=(), outage_min=5):
    """Return a poll of `age_min` ago. The `failing` feeds last responded `outage_min` before it."""
    time = get_utc_now() - pd.Timedelta(minutes=age_min)
    feeds = tuple(
        FeedStatus(name, time, time - pd.Timedelta(minutes=outage_min), f"{name} answered 503.")
        if name in failing
        else FeedStatus(name, time, time)
        for name in STORM_LIST_FEEDS
    )
    return PollStatus(time, feeds)


def open_status_store():
    return PollStatusStore(load_settings().data_directory)
