"""The catalog's side of the live feeds."""

import threading
from pathlib import Path

from engine.catalog.file_contents import ParsedFileCache
from engine.config import Settings
from engine.formats.files import list_files
from engine.formats.tracks.fixes import TrackFileContents
from engine.remote.cache import DownloadCache
from engine.remote.feed_client import FEEDS_DIRECTORY, TrackSink
from engine.remote.feeds import StormFeedClient
from engine.remote.http_client import HttpClient
from engine.remote.track_archive import TrackArchive


class FeedTracks:
    """The `TrackSink` that collects the feeds' parsed tracks for a catalog.

    Tracks are keyed by the path of their copy in `download_cache`. They expire
    when that copy is replaced or evicted.
    """

    def __init__(self, download_cache: DownloadCache, file_cache: ParsedFileCache) -> None:
        self._download_cache = download_cache
        self._file_cache = file_cache
        self._paths: set[Path] = set()
        self._lock = threading.Lock()

    def add_tracks(self, path: Path, contents: TrackFileContents) -> None:
        """Add `contents`, which were just downloaded to `path`."""
        self._file_cache.store_tracks(path, contents)
        with self._lock:
            self._paths.add(path)

    def add_cached_tracks(self, path: Path) -> TrackFileContents:
        """Add and return the tracks of an earlier download, parsing `path` only if it is new."""
        contents = self._file_cache.read_tracks(path)
        with self._lock:
            self._paths.add(path)
        return contents

    def restore_from_cache(self) -> None:
        """Add the files that an earlier or a concurrent process has downloaded."""
        directories = (root / FEEDS_DIRECTORY for root in self._download_cache.list_roots())
        paths = [
            path
            for directory in directories
            if directory.exists()
            for path in list_files(directory)
        ]
        with self._lock:
            self._paths.update(paths)

    def list_paths(self) -> list[Path]:
        """Return the paths of the non-empty, unexpired files, in the order of `list_files`."""
        with self._lock:
            self._paths = set(filter(_has_content, self._paths))
            return sorted(self._paths, key=lambda path: (path.parent.parts, path.name))


def _has_content(path: Path) -> bool:
    try:
        return path.stat().st_size > 0
    except FileNotFoundError:
        return False


def create_feed_client(
    settings: Settings, http_client: HttpClient | None = None, track_sink: TrackSink | None = None
) -> StormFeedClient:
    """Return a client that uses the download cache. `http_client` defaults to a new one."""
    return StormFeedClient(
        http_client or HttpClient(settings),
        DownloadCache.from_settings(settings),
        track_sink,
        TrackArchive.from_settings(settings),
    )
