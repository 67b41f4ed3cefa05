"""Keeping a server's catalog up to date with its data directories."""

import logging
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from engine.catalog.cache import Catalog
from engine.catalog.feeds import FeedTracks
from engine.catalog.file_contents import ParsedFileCache
from engine.catalog.scanner import CatalogBuilder
from engine.exceptions import EyewallError
from engine.remote import feed_client
from engine.remote.cache import DownloadCache
from engine.storage.forecasts import ForecastStore
from engine.storage.uploads import RemovedInputs, UploadStore
from engine.utils.progress import ProgressCallback

# The directories are polled, because both modes of watchfiles 1.3 miss changes that a scan finds.
# Notifications missed 2 of 3 tested changes (a rewritten symlink target and a repointed directory
# symlink), and network file systems do not send them. Its polling missed 1 of 3 (a rewrite that
# preserves the mtime). It also rejects a directory that does not exist yet. A scan of 5,000
# unchanged files takes 0.08 s, and runs only while the catalog is being read.
RESCAN_INTERVAL_S = 5.0
PROGRESS_INTERVAL_S = 0.1


class CatalogMonitor:
    """Maintains the catalog of `directories`, `upload_store` and the feeds.

    The feeds are a separate layer over the catalog of the directories, so that a large archive does
    not slow a live update. Feed clients add their tracks to `feed_tracks`. Each scan also refreshes
    the index of `forecast_store`, and `removed_inputs`.
    """

    def __init__(
        self,
        directories: Sequence[Path],
        upload_store: UploadStore,
        file_cache: ParsedFileCache,
        download_cache: DownloadCache,
        forecast_store: ForecastStore,
    ) -> None:
        self.directories = tuple(directories)
        feed_directory = download_cache.directory / feed_client.FEEDS_DIRECTORY
        self.feed_tracks = FeedTracks(download_cache, file_cache)
        self._local_builder = CatalogBuilder(
            (*directories, upload_store.directory), file_cache, download_cache
        )
        self._feed_builder = CatalogBuilder([feed_directory], file_cache, download_cache)
        self._forecast_store = forecast_store
        self._upload_store = upload_store
        self.removed_inputs = RemovedInputs()
        self._local_catalog: Catalog | None = None
        self._catalog: Catalog | None = None  # _local_catalog plus the feeds
        self._last_scan_time = self._scan_fraction = 0.0
        self._scan_lock, self._feed_lock = threading.Lock(), threading.Lock()

    def get_catalog(self, progress: ProgressCallback | None = None) -> Catalog:
        """Return the latest catalog, and start a background rescan if it is stale.

        Only the first call blocks, and reports to `progress`.
        """
        if self._catalog is None:
            scan_thread = self._start_background_scan()
            while progress and scan_thread.is_alive():
                progress(self._scan_fraction)
                scan_thread.join(PROGRESS_INTERVAL_S)
            with self._scan_lock:
                return self._catalog or self._scan_directories()
        if self._is_stale() and not self._scan_lock.locked():
            self._start_background_scan()
        return self._catalog

    def rescan_directories(self) -> None:
        """Scan all directories, and block until the catalog is up to date."""
        with self._scan_lock:
            self._scan_directories()

    def _is_stale(self) -> bool:
        return time.monotonic() - self._last_scan_time > RESCAN_INTERVAL_S

    def _start_background_scan(self) -> threading.Thread:
        def scan_if_stale() -> None:
            with self._scan_lock:
                try:
                    if self._catalog is None or self._is_stale():
                        self._scan_directories()
                except EyewallError as error:
                    logging.getLogger("eyewall").warning("%s", error)

        (thread := threading.Thread(target=scan_if_stale, daemon=True)).start()
        return thread

    def merge_feed_tracks(self) -> Catalog:
        """Update the catalog with the tracks in `feed_tracks`, without scanning any directory."""
        if self._local_catalog is None:
            self.get_catalog()
        with self._feed_lock:
            self._catalog = self._feed_builder.build_catalog(
                self.feed_tracks.list_paths(), self._record_progress, self._local_catalog
            )
            return self._catalog

    def _scan_directories(self) -> Catalog:
        try:
            local_catalog = self._local_builder.scan_directories(self._record_progress)
            self.feed_tracks.restore_from_cache()
            self.removed_inputs = self._upload_store.collect_removed_inputs()
            self._local_catalog = local_catalog
            self._forecast_store.refresh_index()
            return self.merge_feed_tracks()
        finally:
            self._last_scan_time = time.monotonic()

    def _record_progress(self, fraction: float) -> None:
        self._scan_fraction = fraction
