"""Fetch satellite images in the background, since one request can take 30 s."""

import threading
import time
from typing import NamedTuple

import pandas as pd
from cachetools import FIFOCache

from engine.config import Settings
from engine.core.satellite import InfraredImage
from engine.exceptions import EyewallError
from engine.remote.gibs import IMAGE_INTERVAL, fetch_infrared

MAX_CACHED_IMAGES = 12
RETRY_DELAY_S = 60
type ImageKey = tuple[int, int, pd.Timestamp]  # latitude and longitude in whole degrees, time
type ImageResult = InfraredImage | EyewallError | None  # None while the request is pending


class _CacheEntry(NamedTuple):
    updated_at_s: float
    result: ImageResult

    @property
    def should_retry(self) -> bool:
        is_expired = time.monotonic() - self.updated_at_s > RETRY_DELAY_S
        return isinstance(self.result, EyewallError) and is_expired


class SatelliteImageCache:
    """A non-blocking cache of infrared images. `completed_count` includes failed requests."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._entries: FIFOCache[ImageKey, _CacheEntry] = FIFOCache(MAX_CACHED_IMAGES)
        self._lock = threading.Lock()
        self.completed_count = 0

    def request_image(self, lat: float, lon: float, until: pd.Timestamp) -> ImageResult:
        """Return the latest image up to `until`, or the error of the request for it.

        A missing image is requested in the background, and a failed one again after
        `RETRY_DELAY_S`. Meanwhile the result is an earlier image of the same position, or None.
        """
        key = round(lat), round(lon), until.floor(IMAGE_INTERVAL)
        with self._lock:
            entry = self._entries.get(key)
            if entry is None or entry.should_retry:
                entry = self._entries[key] = _CacheEntry(time.monotonic(), None)
                threading.Thread(target=self._fetch_image, args=(key,), daemon=True).start()
            return entry.result or self._find_earlier_image(key)

    def _find_earlier_image(self, key: ImageKey) -> InfraredImage | None:
        for cached_key, (_, result) in reversed(list(self._entries.items())):
            if cached_key[:2] == key[:2] and cached_key < key and isinstance(result, InfraredImage):
                return result
        return None

    def _fetch_image(self, key: ImageKey) -> None:
        result: ImageResult
        try:
            result = fetch_infrared(self._settings, *key)
        except EyewallError as error:
            result = error
        with self._lock:
            self._entries[key] = _CacheEntry(time.monotonic(), result)
            self.completed_count += 1
