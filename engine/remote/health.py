"""Health checks. Each sends real requests, bypassing the cache, and parses the response."""

import platform
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import Literal, NamedTuple
from urllib.request import getproxies

import pandas as pd

from engine.config import DEFAULT_MIRRORS, Settings
from engine.core.storm import Storm
from engine.core.units import format_cycle, get_utc_now
from engine.exceptions import EyewallError
from engine.formats.tracks.fixes import TrackFileContents
from engine.remote import gibs, model_tracks, nhc_products, warning_centres
from engine.remote.feeds import StormFeedClient
from engine.remote.http_client import HttpClient, NotPublishedError, OfflineError
from engine.remote.noaa_tracks import list_hafs_feeds
from engine.remote.registry import SERVICES, SOURCES
from engine.remote.track_feed import TrackFeed
from engine.utils.package_version import get_package_version

ARCHIVED_STORM_ID = "AL022024"  # Beryl, whose b-deck exists whether or not a storm is active
SATELLITE_PROBE_POSITION = (20, -70)  # latitude and longitude, in view of GOES-East

type HealthCheck = Callable[[], str]  # returns a summary, or raises `EyewallError`


class HealthReport(NamedTuple):
    """The result of one health check."""

    name: str
    state: Literal["works", "FAILS", "untried"]
    seconds: float
    detail: str


class _CheckSkippedError(EyewallError):
    """A check does not apply at present."""


def build_health_checks(settings: Settings) -> dict[str, HealthCheck]:
    """Return the check for each source, by its name in reports."""
    sources = SOURCES.values() if settings.watch_directories else SERVICES
    checks: dict[str, HealthCheck] = {
        source.name: partial(source.check_health, settings) for source in sources
    }
    feeds = (*model_tracks.PRIMARY_FEEDS, *model_tracks.MEMBER_FEEDS, model_tracks.WEATHER_LAB_FEED)
    storms_lock = threading.Lock()
    fetch_storms_once = cache(_create_feed_client(settings).fetch_active_storms)

    def fetch_active_storms() -> list[Storm]:
        with storms_lock:
            return fetch_storms_once()

    for feed in feeds:
        checks[feed.title] = partial(_check_track_feed, settings, feed, fetch_active_storms)
    checks["HAFS tracks"] = partial(_check_hafs, settings, fetch_active_storms)
    for name, check in _FEED_CHECKS.items():
        checks[name] = partial(check, _create_feed_client(settings))
    checks["GIBS"] = partial(_check_satellite, settings)
    return checks


def check_sources(settings: Settings) -> list[HealthReport]:
    """Run every check concurrently, or raise `OfflineError`."""
    if settings.offline:
        raise OfflineError
    checks = build_health_checks(settings)
    with ThreadPoolExecutor(len(checks)) as pool:
        return list(pool.map(run_health_check, checks, checks.values()))


def run_health_check(name: str, check: HealthCheck) -> HealthReport:
    """Run and time `check`. An `EyewallError` becomes the report's `detail`."""
    start = time.monotonic()
    state: Literal["works", "FAILS", "untried"]
    try:
        state, detail = "works", check()
    except _CheckSkippedError as error:
        state, detail = "untried", str(error)
    except EyewallError as error:
        state, detail = "FAILS", str(error)
    return HealthReport(name, state, time.monotonic() - start, detail)


def describe_installation(settings: Settings) -> str:
    """Return the versions and network configuration for a bug report, with no URL or path."""
    has_proxy = bool(getproxies().keys() - {"no"})
    description = (
        f"Eyewall {get_package_version()}, Python {platform.python_version()},"
        f" {platform.system()}"
        f" {platform.machine()}, at {format_cycle(get_utc_now())}."
        f" {'A' if has_proxy else 'No'} proxy is set."
    )
    overridden_keys = [
        url_key
        for url_key, default_urls in DEFAULT_MIRRORS.items()
        if settings.get_mirrors(url_key) != default_urls
    ]
    if overridden_keys:
        description += f" Custom mirrors are set for {', '.join(overridden_keys)}."
    return description


def _create_feed_client(settings: Settings) -> StormFeedClient:
    return StormFeedClient(HttpClient(settings, retry_delays_s=()), cache=None)


def _summarize_contents(*files: TrackFileContents) -> str:
    counts = {
        "storms": sum(len(contents.storms) for contents in files),
        "tracks": sum(len(contents.guidance) for contents in files),
        "unreadable rows": sum(len(contents.skipped) for contents in files),
    }
    return ", ".join(f"{name}: {count}" for name, count in counts.items() if count) or "no storm"


def _check_track_feed(
    settings: Settings, feed: TrackFeed, fetch_active_storms: Callable[[], list[Storm]]
) -> str:
    if feed is model_tracks.WEATHER_LAB_FEED and not settings.weatherlab:
        raise _CheckSkippedError("Weather Lab's terms have not been accepted.")
    client = _create_feed_client(settings)
    try:
        cycle, contents = feed.fetch_latest(client, get_utc_now())
    except NotPublishedError as error:
        if storms := fetch_active_storms():
            raise NotPublishedError(
                f"No recent run is published, although {storms[0].title} is active."
            ) from error
        raise _CheckSkippedError("No recent run is published, and there is no storm.") from error
    if client.notes:
        raise EyewallError(client.notes[0])
    return f"run of {format_cycle(cycle)}; {_summarize_contents(contents)}"


def _check_hafs(settings: Settings, fetch_active_storms: Callable[[], list[Storm]]) -> str:
    for feed in (feed for storm in fetch_active_storms() for feed in list_hafs_feeds(storm)):
        with suppress(NotPublishedError):  # it is not run for every storm
            return _check_track_feed(settings, feed, fetch_active_storms)
    raise _CheckSkippedError("No active storm has a recent run.")


def _fetch_nhc_storm(client: StormFeedClient) -> Storm:
    for _, storm in warning_centres.fetch_nhc_storms(client).storms:
        return storm
    raise _CheckSkippedError("NHC has no active storm.")


def _check_nhc_forecast(client: StormFeedClient) -> str:
    return _summarize_contents(warning_centres.fetch_nhc_forecast(client, _fetch_nhc_storm(client)))


def _check_ships(client: StormFeedClient) -> str:
    environment = nhc_products.fetch_ships(client, _fetch_nhc_storm(client), get_utc_now())
    return f"run of {format_cycle(environment.cycle)}"


def _check_vitals(client: StormFeedClient) -> str:
    year = (get_utc_now() - pd.Timedelta(days=warning_centres.YEAR_OVERLAP_DAYS)).year
    return _summarize_contents(warning_centres.fetch_ucar_vitals(client, year))


def _check_satellite(settings: Settings) -> str:
    image = gibs.fetch_infrared(settings, *SATELLITE_PROBE_POSITION, get_utc_now())
    return f"image of {format_cycle(image.time)}"


_FEED_CHECKS: dict[str, Callable[[StormFeedClient], str]] = {
    "NHC storms": lambda client: _summarize_contents(warning_centres.fetch_nhc_storms(client)),
    "NHC forecasts": _check_nhc_forecast,
    "NHC decks": lambda client: _summarize_contents(client.fetch_deck("b", ARCHIVED_STORM_ID)),
    "NHC SHIPS": _check_ships,
    "NHC outlook": lambda client: f"{len(nhc_products.fetch_outlook(client))} areas",
    "JTWC": lambda client: _summarize_contents(*warning_centres.fetch_jtwc_bulletins(client)),
    "JMA": lambda client: _summarize_contents(*warning_centres.fetch_jma_forecasts(client)),
    "UCAR": _check_vitals,
    "IBTrACS": lambda client: _summarize_contents(client.fetch_ibtracs()),
}
