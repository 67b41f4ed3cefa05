"""Decode a run's planes ahead of use on threads, and cache only the crops round its storms."""

import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Self, cast

import numpy as np
from cachetools import LRUCache

from engine.core.fields import Fields, PlaneKey, decode_plane
from engine.core.grid import Box, Crop, extract_box
from engine.tracking.missing_values import mask_invalid_values
from engine.utils.process import DECODER_THREAD_COUNT, raise_mmap_threshold

MAX_CACHE_BYTES = 350_000_000
MAX_PREFETCH_BYTES = 100_000_000
# Large enough for the search, the networks and the map, wherever the storm is in its search box.
CROP_HALF_DEG = 11.0
# The southward motion that prefetching allows for. A faster storm's planes are decoded again.
SOUTHWARD_DEG_PER_H = 0.25

raise_mmap_threshold()


class CropCache:
    """A thread-safe LRU cache of crops, limited to `MAX_CACHE_BYTES`."""

    def __init__(self) -> None:
        self._crops: LRUCache[tuple[str, PlaneKey], list[Crop]] = LRUCache(
            MAX_CACHE_BYTES, getsizeof=lambda crops: sum(crop.values.nbytes for crop in crops)
        )
        self._lock = threading.Lock()

    def get_crops(self, fields: Fields, key: PlaneKey) -> list[Crop]:
        """Return the cached crops of plane `key` of `fields`."""
        with self._lock:
            return self._crops.get((fields.identity, key), [])

    def add_crop(self, fields: Fields, key: PlaneKey, crop: Crop) -> None:
        """Cache `crop`, evicting the least recently used planes' crops if over the limit."""
        cache_key = fields.identity, key
        with self._lock, suppress(ValueError):  # raised if one plane's crops exceed the limit
            self._crops[cache_key] = [*self._crops.get(cache_key, []), crop]

    def clear(self) -> None:
        """Remove every crop."""
        with self._lock:
            self._crops.clear()


# Process-wide, so that MAX_CACHE_BYTES bounds the whole process, and every reader of a run shares
# its crops. Entries are keyed on the files' identity, so the cache cannot change a result.
CROP_CACHE = CropCache()


class CropReader:
    """Reads boxes from a run, prefetching planes in the expected access `order`."""

    def __init__(self, fields: Fields, order: Iterable[PlaneKey] = ()) -> None:
        self.fields = fields
        self.incomplete_planes: set[PlaneKey] = (
            set()
        )  # planes with missing values in a search window
        self._order = [key for key in order if callable(fields.planes.get(key))]
        self._order_index = {key: index for index, key in enumerate(self._order)}
        self._prefetch_count = max(
            1,
            min(
                6 * DECODER_THREAD_COUNT,
                MAX_PREFETCH_BYTES // (4 * fields.grid.rows * fields.grid.cols),
            ),
        )
        self._futures: dict[PlaneKey, Future[np.ndarray]] = {}
        self._first_row = fields.grid.rows - 1  # the southernmost row requested so far
        self._pool = ThreadPoolExecutor(DECODER_THREAD_COUNT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        self.fields.close()

    def read_boxes(self, key: PlaneKey, boxes: Sequence[Box]) -> list[np.ndarray]:
        """Return the values of plane `key` in each of `boxes`. Do not modify the arrays.

        The plane is decoded only if some box is in no cached crop.
        """
        grid, plane = self.fields.grid, self.fields.planes[key]
        if isinstance(plane, np.ndarray):
            return [
                mask_invalid_values(key.variable, extract_box(plane, box, grid)) for box in boxes
            ]
        views = [self._find_cached_view(key, box) for box in boxes]
        if missing := [index for index, view in enumerate(views) if view is None]:
            self._first_row = max(
                min(self._first_row, *(self._expand_box(boxes[index]).row for index in missing)), 0
            )
            values = self._decode_with_prefetch(key)
            if len(values) < grid.rows - self._first_row:
                values = decode_plane(plane, self._first_row)
            for index in missing:
                view = self._find_cached_view(key, boxes[index])
                views[index] = self._cache_crop(key, values, boxes[index]) if view is None else view
        return cast(list[np.ndarray], views)

    def _find_cached_view(self, key: PlaneKey, box: Box) -> np.ndarray | None:
        views = (
            crop.get_view(box, self.fields.grid) for crop in CROP_CACHE.get_crops(self.fields, key)
        )
        return next((view for view in views if view is not None), None)

    def _expand_box(self, box: Box) -> Box:
        rows = max(2, int(CROP_HALF_DEG / self.fields.grid.dlat) - box.rows // 2)
        cols = max(2, int(CROP_HALF_DEG / self.fields.grid.dlon) - box.cols // 2)
        return Box(box.row - rows, box.col - cols, box.rows + 2 * rows, box.cols + 2 * cols)

    def _cache_crop(self, key: PlaneKey, plane: np.ndarray, box: Box) -> np.ndarray:
        expanded = self._expand_box(box)
        values = mask_invalid_values(key.variable, extract_box(plane, expanded, self.fields.grid))
        CROP_CACHE.add_crop(self.fields, key, Crop(values, expanded.row, expanded.col))
        return values[box.row - expanded.row :, box.col - expanded.col :][: box.rows, : box.cols]

    def _decode_with_prefetch(self, key: PlaneKey) -> np.ndarray:
        if key not in self._order_index:
            return decode_plane(self.fields.planes[key], self._first_row)
        upcoming = self._order[
            self._order_index[key] : self._order_index[key] + self._prefetch_count
        ]
        for stale_key in self._futures.keys() - set(upcoming):
            self._futures.pop(stale_key).cancel()
        for next_key in upcoming:
            if next_key not in self._futures:
                drift_deg = SOUTHWARD_DEG_PER_H * (
                    abs(next_key.time - key.time).total_seconds() / 3600 + 6
                )
                first_row = max(self._first_row - int(drift_deg / self.fields.grid.dlat), 0)
                self._futures[next_key] = self._pool.submit(
                    decode_plane, self.fields.planes[next_key], first_row
                )
        return self._futures.pop(key).result()
