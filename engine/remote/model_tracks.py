"""Track feeds: the output of the modelling centres' own trackers, which is small to download."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd

from engine.config import Settings
from engine.core.storm import Storm
from engine.core.units import get_utc_now, to_utc
from engine.exceptions import EyewallError
from engine.formats.tracks.fixes import TrackFileContents
from engine.remote.cache import DownloadCache
from engine.remote.ecmwf import AifsService, IfsService
from engine.remote.feed_client import (
    FEEDS_DIRECTORY,
    FeedClient,
    filter_successes,
    run_concurrently,
)
from engine.remote.http_client import NotPublishedError
from engine.remote.noaa_tracks import CmcTrackFeed, NcepMemberFeed, NcepTrackFeed, list_hafs_feeds
from engine.remote.source import CYCLE_DIRECTORY_GLOB
from engine.remote.track_feed import LIVE_RETENTION, TrackFeed

ECMWF_FIXED_LENGTH_START = to_utc("2026-05-12")  # earlier files have either of two run lengths


class EcmwfTrackFeed(TrackFeed):
    """ECMWF's BUFR tracks. BUFR names no model, so the filename in the cache identifies it."""

    @property
    def first_cycle(self) -> pd.Timestamp:
        """The first cycle of the model's open data."""
        return {"AIFS": AifsService.first_cycle, "AIFS ENS": to_utc("2025-07-01")}.get(
            self.model, IfsService.first_cycle
        )

    @property
    def filename(self) -> str:
        """The model's name as a slug, such as "aifs-ens.bufr"."""
        return f"{self.model.lower().replace(' ', '-')}.bufr"

    def build_urls(self, client: FeedClient, cycle: pd.Timestamp) -> list[str]:
        """Return a URL for each possible run length, which is part of the filename."""
        ifs_directory = IfsService().get_directory(cycle)
        directory = {
            "IFS": ifs_directory,
            "IFS ENS": f"{ifs_directory.rpartition('/')[0]}/enfo",
            "AIFS": AifsService().get_directory(cycle),
            "AIFS ENS": "aifs-ens/0p25/enfo",
        }[self.model]
        lengths_h = (144, 90) if cycle.hour % 12 and self.model.startswith("IFS") else (360, 240)
        stem = f"{cycle:%Y%m%d/%H}z/{directory}/{cycle:%Y%m%d%H}0000"
        stream = directory.rpartition("/")[2]
        candidate_lengths_h = lengths_h[: 1 if cycle > ECMWF_FIXED_LENGTH_START else 2]
        return client.build_urls(
            "ECMWF", *(f"{stem}-{hours}h-{stream}-tf.bufr" for hours in candidate_lengths_h)
        )


class WeatherLabFeed(TrackFeed):
    """Google's Weather Lab ensemble. Its terms restrict recent data, so users must opt in."""

    @property
    def first_cycle(self) -> pd.Timestamp:
        """The first cycle of the reforecasts."""
        return to_utc("2022-01-01")

    @property
    def filename(self) -> str:
        """The filename of the a-deck in the cache."""
        return "weather-lab.dat"

    def build_urls(self, client: FeedClient, cycle: pd.Timestamp) -> list[str]:
        """Return a URL for each name under which the model has been published."""
        filename = f"{cycle:%Y_%m_%dT%H}_00_atcf_a_deck.txt"
        names = ("FNV3", "OPER", "WNV3", "FNV3P2")
        return client.build_urls(
            "WEATHERLAB", *(f"{name}/ensemble/paired/atcf/{name}_{filename}" for name in names)
        )


# Sufficient for an initial blend; about 2 MB in total.
PRIMARY_FEEDS: tuple[TrackFeed, ...] = (
    *map(EcmwfTrackFeed, ("IFS", "AIFS", "IFS ENS", "AIFS ENS")),
    NcepTrackFeed("GFS", "avno"),
    NcepTrackFeed("AIGFS", "agfs"),
    NcepTrackFeed("GEFS", "aemn"),
    NcepTrackFeed("AIGEFS", "aimn"),
    CmcTrackFeed("CMC", "cmc"),
)
MEMBER_FEEDS: tuple[TrackFeed, ...] = (
    NcepMemberFeed("GEFS", "ac00", tuple(f"ap{number:02d}" for number in range(1, 31))),
    NcepMemberFeed("AIGEFS", "a000", tuple(f"a{number:03d}" for number in range(1, 31))),
)
WEATHER_LAB_FEED = WeatherLabFeed("FNV3 ENS")


def list_secondary_feeds(settings: Settings, storms: Iterable[Storm] = ()) -> tuple[TrackFeed, ...]:
    """Return the feeds that follow the initial blend: the ensembles, and HAFS for `storms`."""
    feeds = (*MEMBER_FEEDS, *(feed for storm in storms for feed in list_hafs_feeds(storm)))
    return (*feeds, WEATHER_LAB_FEED) if settings.weatherlab else feeds


def fetch_tracks(
    client: FeedClient, feeds: Sequence[TrackFeed], until: pd.Timestamp
) -> list[TrackFileContents]:
    """Return each feed's latest run up to `until`. Failures become notes, grouped by cause."""
    feeds = [feed for feed in feeds if feed.list_cycles(client, until)]
    results = run_concurrently(partial(feed.fetch_latest, client, until) for feed in feeds)
    client.notes += _describe_missing_feeds(feeds, results)
    return [contents for _, contents in filter_successes(results)]


def _describe_missing_feeds(feeds: Sequence[TrackFeed], results: Sequence[object]) -> Iterator[str]:
    causes = {
        feed: str(result)
        for feed, result in zip(feeds, results)
        if isinstance(result, EyewallError)
        and (feed.is_always_run or not isinstance(result, NotPublishedError))
    }
    for cause in dict.fromkeys(causes.values()):
        titles = (feed.title for feed, feed_cause in causes.items() if feed_cause == cause)
        yield f"{', '.join(dict.fromkeys(titles))} are missing: {cause}"


def delete_expired_tracks(cache_directory: Path) -> None:
    """Delete live tracks older than `LIVE_RETENTION`. Archived tracks, for replays, remain."""
    live_directory = cache_directory / FEEDS_DIRECTORY / "live"
    for directory in live_directory.glob(CYCLE_DIRECTORY_GLOB):
        if directory.name < f"{get_utc_now() - LIVE_RETENTION:%Y%m%d%H}":
            DownloadCache(directory).clear_entries()
            with suppress(OSError):  # it holds another program's file
                directory.rmdir()
