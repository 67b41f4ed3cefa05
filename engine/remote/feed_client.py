"""Cached downloads of small feed files.

A download is parsed before it is cached, so the cache holds only valid files. If a refresh fails,
the last cached copy is used.
"""

import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

import pandas as pd

from engine.core.units import format_age, get_utc_now
from engine.exceptions import EyewallError
from engine.formats.tracks.fixes import TrackFileContents
from engine.formats.tracks.read import read_track_file
from engine.remote.cache import DownloadCache, get_age_s
from engine.remote.feed_status import FeedStatus, merge_statuses
from engine.remote.http_client import HttpClient, NotPublishedError, ServiceError, try_mirrors
from engine.remote.overflow import write_temporary_file
from engine.remote.track_archive import TrackArchive
from engine.remote.truncation import check_bufr_end, check_last_row, check_not_prefix

FEEDS_DIRECTORY = "feeds"  # in the cache; every dashboard's catalog includes its tracks
DEFAULT_MAX_AGE_S = 240
MAX_THREAD_COUNT = 64  # more than any call's tasks, so that none queues behind a hanging service
_ROW_FILE_SUFFIXES = (".atcf", ".dat", ".fst")  # ATCF and TCVitals

# Returns its argument if it parses, and raises `ServiceError` if it does not.
type Validator = Callable[[bytes], bytes]
# Downloads a file and passes it through the validator, so that it can fail over to a mirror.
type Downloader = Callable[[Validator], bytes]

logger = logging.getLogger("eyewall")


def run_concurrently[Result](tasks: Iterable[Callable[[], Result]]) -> list[Result | EyewallError]:
    """Run `tasks` on threads, and return the result or `EyewallError` of each, in order."""

    def run_task(task: Callable[[], Result]) -> Result | EyewallError:
        try:
            return task()
        except EyewallError as error:
            return error

    with ThreadPoolExecutor(MAX_THREAD_COUNT) as pool:
        return list(pool.map(run_task, tasks))


def filter_successes[Result](results: Iterable[Result | EyewallError]) -> list[Result]:
    """Return the `results` of `run_concurrently` that are not errors."""
    return [result for result in results if not isinstance(result, EyewallError)]


def filter_errors(results: Iterable[object]) -> list[EyewallError]:
    """Return the `results` of `run_concurrently` that are errors."""
    return [result for result in results if isinstance(result, EyewallError)]


class Feed(NamedTuple):
    """A group of files that share one `FeedStatus`.

    Attributes:
        name: Its name in reports.
        is_optional: Whether it is normal for a file not to be published.
        is_append_only: Whether a file that has lost its last rows is truncated.
    """

    name: str
    is_optional: bool = False
    is_append_only: bool = False


class TrackSink(Protocol):
    """A receiver of the tracks that a client fetches, such as a catalog."""

    def add_tracks(self, path: Path, contents: TrackFileContents) -> None:
        """Receive `contents`, which were just downloaded to `path`."""

    def add_cached_tracks(self, path: Path) -> TrackFileContents:
        """Receive an earlier download that is still in use, and return its tracks."""


@dataclass
class FeedClient:
    """A client for one refresh of the feeds.

    Attributes:
        http_client: The transport.
        cache: The download cache, or None to always download and to store nothing.
        track_sink: Receives every track file that is fetched into `cache`.
        track_archive: Stores the track files that their provider deletes.
        notes: Messages for the user about failures and stale fallbacks.
        fallback_ages_s: The age of each cache entry that was used because its download failed.
    """

    http_client: HttpClient
    cache: DownloadCache | None = None
    track_sink: TrackSink | None = None
    track_archive: TrackArchive | None = None
    notes: list[str] = field(default_factory=list)
    fallback_ages_s: dict[str, float] = field(default_factory=dict)
    _file_statuses: dict[str, FeedStatus] = field(default_factory=dict, init=False)  # by entry name

    def list_statuses(self) -> list[FeedStatus]:
        """Return the status of each feed that this client has fetched, by name. Thread-safe."""
        statuses_by_feed: dict[str, list[FeedStatus]] = {}
        for _, status in sorted(self._file_statuses.copy().items()):
            statuses_by_feed.setdefault(status.name, []).append(status)
        return [merge_statuses(statuses_by_feed[name]) for name in sorted(statuses_by_feed)]

    def log_notes(self) -> None:
        """Log each distinct note as a warning."""
        for note in dict.fromkeys(self.notes):
            logger.warning("%s", note)

    def build_urls(self, url_key: str, *paths: str) -> list[str]:
        """Return the URL of each of `paths` on each mirror of the service `url_key`."""
        return self.http_client.build_urls(url_key, *paths)

    def find_cached_tracks(self, name: str) -> Path | None:
        """Return the path of the track file `name` in the cache, whatever its age, or None."""
        return self._find_entry(f"{FEEDS_DIRECTORY}/{name}")

    def fetch_tracks(
        self, feed: Feed, name: str, urls: Sequence[str], max_age_s: float = DEFAULT_MAX_AGE_S
    ) -> TrackFileContents:
        """Return the track file that is cached as `name`, refreshed from the first valid URL.

        Raises:
            ServiceError: If the download fails and there is no cached copy.
        """
        download = partial(self.download_from_mirrors, urls)
        return self.fetch_tracks_with(feed, name, download, max_age_s)

    def fetch_tracks_with(
        self, feed: Feed, name: str, download: Downloader, max_age_s: float
    ) -> TrackFileContents:
        """Do as `fetch_tracks`, with a custom `download` function."""
        path, contents = self._fetch_cached(
            feed, f"{FEEDS_DIRECTORY}/{name}", download, _read_tracks, max_age_s
        )
        if path and contents is not None and self.track_sink:
            self.track_sink.add_tracks(path, contents)
        if contents is None and path and path.stat().st_size:
            read = self.track_sink.add_cached_tracks if self.track_sink else read_track_file
            return read(path)
        return contents or TrackFileContents()

    def fetch_file[Result](
        self, feed: Feed, name: str, urls: Sequence[str], parse: Callable[[Path], Result]
    ) -> Result:
        """Do as `fetch_tracks` for any other kind of file, and return what `parse` returns."""
        path, parsed = self._fetch_cached(
            feed, name, partial(self.download_from_mirrors, urls), parse, DEFAULT_MAX_AGE_S
        )
        return parsed if parsed is not None else parse(path or Path())

    def download_from_mirrors(self, urls: Sequence[str], validate: Validator) -> bytes:
        """Return the first response from `urls` that `validate` accepts, bypassing the cache."""
        return try_mirrors(
            urls, lambda url: validate(self.http_client.get_bytes(url, fail_fast=True))
        )

    def _find_entry(self, name: str) -> Path | None:
        return self.cache.find_entry(name) if self.cache else None

    def _fetch_cached[Result](
        self,
        feed: Feed,
        name: str,
        download: Downloader,
        parse: Callable[[Path], Result],
        max_age_s: float,
    ) -> tuple[Path | None, Result | None]:
        """Return the entry's path (None with no cache) and its content (None on a cache hit)."""
        filename = Path(name).name
        parsed: Result | None = None

        def validate(data: bytes) -> bytes:
            nonlocal parsed
            if filename.endswith(_ROW_FILE_SUFFIXES):
                data = check_last_row(data, filename) if data.strip() else b""
            elif filename.endswith(".bufr"):
                check_bufr_end(data, filename)
            if feed.is_append_only:
                check_not_prefix(data, filename, self._find_entry(name))
            parsed = _parse_download(data, filename, parse)
            return data

        path = None
        try:
            if self.cache is None:
                download(validate)
            else:
                path = self.cache.get_or_create_entry(
                    name, partial(download, validate), max_age_s, can_overflow=True
                )
        except EyewallError as error:  # from the service, or from a cache that cannot be written
            fallback_path = self._find_entry(name)
            self._record_failure(feed, name, error, fallback_path)
            if fallback_path is None:
                raise
            return fallback_path, None
        download_time = _get_download_time(path) if path else get_utc_now()
        self._file_statuses[name] = FeedStatus(feed.name, download_time, download_time)
        return path, parsed

    def _record_failure(
        self, feed: Feed, name: str, error: EyewallError, fallback_path: Path | None
    ) -> None:
        now = get_utc_now()
        if fallback_path:
            self.fallback_ages_s[name] = age_s = get_age_s(fallback_path)
            age = format_age(pd.Timedelta(seconds=age_s))
            self.notes.append(f"{error} Using {Path(name).name} as it was {age} ago.")
            status = FeedStatus(feed.name, now, _get_download_time(fallback_path), str(error))
        elif feed.is_optional and isinstance(error, NotPublishedError):
            status = FeedStatus(feed.name, now, now, has_data=False)
        else:
            status = FeedStatus(feed.name, now, None, str(error), has_data=False)
        self._file_statuses[name] = status


def _get_download_time(path: Path) -> pd.Timestamp:
    return get_utc_now() - pd.Timedelta(seconds=round(get_age_s(path)))


def _parse_download[Result](data: bytes, filename: str, parse: Callable[[Path], Result]) -> Result:
    """Return `parse` of a temporary file that holds `data`, or raise `ServiceError`."""
    with write_temporary_file(filename, data) as temporary_path:
        try:
            return parse(temporary_path)
        except EyewallError as error:
            raise ServiceError(f"The downloaded {filename} cannot be read.") from error


def _read_tracks(path: Path) -> TrackFileContents:
    """Read a track file. A tracker's output and TCVitals are empty when there is no storm."""
    may_be_empty = path.suffix == ".atcf" or path.name.startswith("tcvitals")
    is_empty = may_be_empty and not path.stat().st_size
    return TrackFileContents() if is_empty else read_track_file(path)
