"""The feeds of NHC, JTWC and JMA, and TCVitals: storm lists, fixes and official forecasts."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from engine.core.activity import is_current
from engine.core.storm import Storm
from engine.core.units import get_utc_now
from engine.exceptions import EyewallError
from engine.formats.files import read_text
from engine.formats.tracks.fixes import TrackFileContents
from engine.formats.tracks.read import read_track_file, read_track_text
from engine.remote import feed_status
from engine.remote.feed_client import (
    DEFAULT_MAX_AGE_S,
    Feed,
    FeedClient,
    filter_errors,
    filter_successes,
    run_concurrently,
)
from engine.remote.http_client import NotPublishedError, OfflineError, ServiceError

NHC_BASINS = ("AL", "EP", "CP")
NHC_LIST_ENTRY = "CurrentStorms.json"
JTWC_LIST_ENTRY = "lists/jtwc.rss"
NCEP_VITALS_CYCLE_COUNT = 3
YEAR_OVERLAP_DAYS = 20  # early in January, a storm can be in the previous year's TCVitals file
_NHC_STORMS_FEED = Feed(feed_status.NHC_STORMS)
_NHC_FORECASTS_FEED = Feed("NHC forecasts", is_optional=True)
_JTWC_FEED = Feed(feed_status.JTWC)
_JTWC_EAST_PACIFIC_FEED = Feed(feed_status.JTWC, is_optional=True)
_JTWC_RELAY_FEED = Feed("JTWC relay")
_JMA_FEED = Feed(feed_status.JMA)
_UCAR_VITALS_FEED = Feed(feed_status.TCVITALS)
_NCEP_VITALS_FEED = Feed("NCEP TCVitals", is_optional=True)
_RELAY_FILENAMES = [
    f"wt{area}{number}.pgtw..txt" for area in ("pn", "io", "ps", "xs") for number in range(51, 56)
]


def fetch_nhc_storms(client: FeedClient) -> TrackFileContents:
    """Return the storms on which NHC is issuing advisories."""
    return client.fetch_tracks(
        _NHC_STORMS_FEED, NHC_LIST_ENTRY, client.build_urls("NHC", NHC_LIST_ENTRY)
    )


def fetch_nhc_forecast(client: FeedClient, storm: Storm) -> TrackFileContents:
    """Return NHC's latest official forecast for `storm`."""
    filename = f"{storm.id.lower()}.fst"
    return client.fetch_tracks(
        _NHC_FORECASTS_FEED, filename, client.build_urls("NHC_ATCF", f"fst/{filename}")
    )


def fetch_ucar_vitals(client: FeedClient, year: int) -> TrackFileContents:
    """Return the operational fixes of `year` in all basins, from UCAR's TCVitals archive."""
    path = f"tcvitals_open/combined_tcvitals.{year}.dat"
    # The file of a new year may not exist before its first storm.
    is_early_in_year = get_utc_now().day_of_year <= YEAR_OVERLAP_DAYS
    feed = _UCAR_VITALS_FEED._replace(is_optional=is_early_in_year)
    return client.fetch_tracks(feed, f"tcvitals-{year}.dat", client.build_urls("UCAR", path))


def fetch_ncep_vitals(client: FeedClient) -> TrackFileContents:
    """Return the operational fixes of the latest GFS cycle."""
    latest_cycle = get_utc_now().floor("6h")
    cycles = pd.date_range(end=latest_cycle, periods=NCEP_VITALS_CYCLE_COUNT, freq="6h")[::-1]
    paths = (
        f"gfs.{cycle:%Y%m%d/%H}/atmos/gfs.t{cycle:%H}z.syndata.tcvitals.tm00" for cycle in cycles
    )
    return client.fetch_tracks(
        _NCEP_VITALS_FEED, "tcvitals-ncep.dat", client.build_urls("GFS", *paths)
    )


def fetch_jtwc_bulletins(client: FeedClient) -> list[TrackFileContents]:
    """Return JTWC's warnings and formation alerts, or NOAA's relayed warnings if JTWC fails."""
    try:
        filenames = client.fetch_file(
            _JTWC_FEED,
            JTWC_LIST_ENTRY,
            client.build_urls("JTWC", "rss/jtwc.rss"),
            _parse_jtwc_filenames,
        )
    except OfflineError:
        raise
    except ServiceError:
        tasks = (partial(_fetch_relayed_bulletin, client, name) for name in _RELAY_FILENAMES)
        if relayed := filter_successes(run_concurrently(tasks)):
            return relayed
        raise
    return _fetch_listed_files(
        client, [partial(_fetch_jtwc_bulletin, client, filename) for filename in filenames]
    )


def _parse_jtwc_filenames(path: Path) -> list[str]:
    """List the bulletins in JTWC's RSS feed."""
    if "</rss>" not in (text := read_text(path)):
        raise EyewallError(f"{path} is not JTWC's feed.")
    return sorted(set(re.findall(r"/products/((?:wp|io|sh|ep|cp)\d{4}\.tcw)", text)))


def _fetch_jtwc_bulletin(client: FeedClient, filename: str) -> list[TrackFileContents]:
    """Return the bulletin `filename` as a list, which is empty if it only repeats NHC's advisory.

    A storm that crosses 180 degrees keeps its EP or CP id, so its position must be read first. That
    download is cached outside `FEEDS_DIRECTORY`, where no catalog includes it.
    """
    urls = client.build_urls("JTWC", f"products/{filename}")
    if filename[:2].upper() not in NHC_BASINS:
        return [client.fetch_tracks(_JTWC_FEED, filename, urls)]
    try:
        data, contents = client.fetch_file(
            _JTWC_EAST_PACIFIC_FEED,
            f"lists/{filename}",
            urls,
            lambda path: (path.read_bytes(), read_track_file(path)),
        )
    except NotPublishedError:
        return []
    if not any(has_left_nhc_area(storm) for _, storm in contents.storms):
        return []
    return [client.fetch_tracks_with(_JTWC_FEED, filename, lambda validate: validate(data), 0)]


def has_left_nhc_area(storm: Storm) -> bool:
    """Return whether `storm` has an EP or CP id and its last fix is west of 180 degrees."""
    return storm.id[:2] in ("EP", "CP") and bool(0 < storm.track.lon[-1] % 360 <= 180)


def _fetch_relayed_bulletin(client: FeedClient, filename: str) -> TrackFileContents:
    """Fetch one relayed warning, and cache it only if it is current: they stay online for years."""
    data = client.download_from_mirrors(client.build_urls("JTWC_RELAY", filename), bytes)
    contents = read_track_text(data.decode("latin-1"), filename)
    if not any(is_current(storm) for _, storm in contents.storms):
        raise NotPublishedError(f"{filename} has no current storm.")
    return client.fetch_tracks_with(
        _JTWC_RELAY_FEED, filename, lambda validate: validate(data), DEFAULT_MAX_AGE_S
    )


def fetch_jma_forecasts(client: FeedClient) -> list[TrackFileContents]:
    """Return JMA's analysis and forecast of each typhoon."""
    names = client.fetch_file(
        _JMA_FEED, "lists/jma.json", client.build_urls("JMA", "targetTc.json"), _parse_jma_ids
    )
    return _fetch_listed_files(
        client, [partial(_fetch_jma_forecast, client, name) for name in names]
    )


def _fetch_jma_forecast(client: FeedClient, name: str) -> list[TrackFileContents]:
    urls = client.build_urls("JMA", f"{name}/specifications.json")
    return [client.fetch_tracks(_JMA_FEED, f"jma-{name}.json", urls)]


def _parse_jma_ids(path: Path) -> list[str]:
    try:
        names = [item["tropicalCyclone"] for item in json.loads(read_text(path))]
        return [name for name in names if re.fullmatch(r"TC\w{1,8}", name)]
    except (ValueError, LookupError, TypeError) as error:
        raise EyewallError(f"{path} is not JMA's list of typhoons.") from error


def _fetch_listed_files(
    client: FeedClient, tasks: Sequence[Callable[[], list[TrackFileContents]]]
) -> list[TrackFileContents]:
    """Concatenate the results of `tasks`. Each failure adds a note, or raises if none has data."""
    results = run_concurrently(tasks)
    failures = filter_errors(results)
    all_contents = [contents for result in filter_successes(results) for contents in result]
    if failures and not all_contents:
        raise failures[0]
    client.notes += (f"{error} A storm or its forecast may be missing." for error in failures)
    return all_contents
