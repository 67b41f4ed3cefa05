"""NHC's SHIPS diagnostics and tropical weather outlooks."""

from contextlib import suppress
from functools import partial

import pandas as pd

from engine.core.environment import Environment, OutlookArea
from engine.core.storm import ATCF_ID, Storm
from engine.core.units import get_utc_now
from engine.formats.outlook import read_outlook
from engine.formats.ships import read_ships
from engine.remote.cache import DownloadCache
from engine.remote.feed_client import (
    Feed,
    FeedClient,
    filter_errors,
    filter_successes,
    run_concurrently,
)
from engine.remote.http_client import NotPublishedError
from engine.remote.warning_centres import NHC_BASINS

SHIPS_CYCLE_COUNT = 3
OUTLOOK_FILENAMES = ("gtwo_atl.kmz", "gtwo_pac.kmz")
OUTLOOK_MAX_AGE = pd.Timedelta(hours=24)  # NHC issues one every six hours
_SHIPS_FEED = Feed("NHC SHIPS", is_optional=True)
_OUTLOOK_FEED = Feed("NHC outlook")


def _list_ships_filenames(storm: Storm, until: pd.Timestamp) -> list[str]:
    """Return the candidate filenames, newest first, or none outside NHC's basins."""
    if not (match := ATCF_ID.match(storm.id)) or match[1] not in NHC_BASINS:
        return []
    cycles = pd.date_range(end=until.floor("6h"), periods=SHIPS_CYCLE_COUNT, freq="6h")[::-1]
    return [f"{cycle:%y%m%d%H}{match[1]}{match[2]}{match[3][2:]}_ships.txt" for cycle in cycles]


def has_ships(storm: Storm) -> bool:
    """Return whether NHC runs SHIPS in the basin of `storm`."""
    return bool(_list_ships_filenames(storm, storm.track.stop))


def fetch_ships(client: FeedClient, storm: Storm, until: pd.Timestamp) -> Environment:
    """Return the latest SHIPS run up to `until`, or raise `NotPublishedError`."""
    for filename in _list_ships_filenames(storm, until):
        with suppress(NotPublishedError):  # try the previous cycle
            return client.fetch_file(
                _SHIPS_FEED,
                f"ships/{filename}",
                client.build_urls("NHC_ATCF", f"stext/{filename}"),
                read_ships,
            )
    raise NotPublishedError(
        f"NHC has published no SHIPS for {storm.title} in the last three cycles."
    )


def load_cached_ships(
    cache: DownloadCache, storm: Storm, until: pd.Timestamp
) -> Environment | None:
    """Return the latest cached SHIPS run up to `until`, or None."""
    filenames = _list_ships_filenames(storm, until)
    cached_paths = filter(None, (cache.find_entry(f"ships/{name}") for name in filenames))
    return next(map(read_ships, cached_paths), None)


def fetch_outlook(client: FeedClient) -> list[OutlookArea]:
    """Return the Atlantic and Pacific outlook areas. It raises if either download fails."""
    results = run_concurrently(
        partial(
            client.fetch_file,
            _OUTLOOK_FEED,
            f"outlooks/{filename}",
            client.build_urls("NHC", f"xgtwo/{filename}"),
            read_outlook,
        )
        for filename in OUTLOOK_FILENAMES
    )
    if errors := filter_errors(results):
        raise errors[0]
    return [area for areas in filter_successes(results) for area in areas]


def load_cached_outlook(cache: DownloadCache) -> list[OutlookArea]:
    """Return the cached outlook areas that were issued within `OUTLOOK_MAX_AGE`."""
    cached_paths = filter(
        None, (cache.find_entry(f"outlooks/{filename}") for filename in OUTLOOK_FILENAMES)
    )
    areas = (area for path in cached_paths for area in read_outlook(path))
    return [area for area in areas if get_utc_now() - area.issued < OUTLOOK_MAX_AGE]
