"""Natural Earth land and borders, simplified more with distance from the window."""

from functools import cache, lru_cache

import numpy as np

from engine.core.geodesy import wrap_lon
from engine.plotting.scene import Outline, Shape, Window, from_mercator_y
from engine.plotting.style import Palette
from engine.utils.paths import ASSETS

MAX_CELL_DEG = 1.2
CELLS_PER_WINDOW = 1100  # simplification cells across the window
# Three nested zones: the view, the margin that a tall screen adds, and the range of a pan. Each has
# x and y half-extents in window widths, and a factor on the cell size.
DETAIL_ZONES, ZONE_CELL_FACTORS, MARGIN_DEG = (
    ((0.4, 0.22), (0.55, 0.35), (0.9, 0.6)),
    (1, 3, 8),
    3.0,
)
GLOBAL_WIDTH_DEG = 200  # a window at least this wide gets the whole world in uniform detail
THIN_BORDERS_DEG = 120
MAX_STATE_BORDERS_DEG = 90
MAX_ISLET_POINTS, MAX_FAR_ISLET_POINTS = 3, 9  # islands with no more points than this are omitted


@cache
def _load_layer(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a layer's (lon, lat) points, each point's path index and each path's centre lon."""
    with np.load(ASSETS / "outlines.npz") as file:
        points, offsets = file[name] / 100, file[f"{name}_first"]
    centre_lons = (
        np.minimum.reduceat(points[:, 0], offsets[:-1])
        + np.maximum.reduceat(points[:, 0], offsets[:-1])
    ) / 2
    return points, np.repeat(np.arange(len(offsets) - 1), np.diff(offsets)), centre_lons


@lru_cache(64)
def _simplify_outline(name: str, centre_lon: float, lat: float, width: float) -> Outline:
    """Return a layer's outline, keeping each point at which its path enters a new grid cell."""
    points, path_ids, centre_lons = _load_layer(name)
    shifts = [centre_lon + wrap_lon(centre_lons - centre_lon) - centre_lons]
    if width >= GLOBAL_WIDTH_DEG:
        shifts = [np.full(len(centre_lons), offset) for offset in (-360.0, 0.0, 360.0)]
    parts = []
    for shift in shifts:
        lon = points[:, 0] + shift[path_ids]
        in_view, in_margin, in_pan_range = (
            (abs(lon - centre_lon) < min(x_extent * width + MARGIN_DEG, GLOBAL_WIDTH_DEG))
            & (abs(points[:, 1] - lat) < y_extent * width + MARGIN_DEG)
            for x_extent, y_extent in DETAIL_ZONES
        )
        cell_factor = np.select(
            [in_view | (width >= GLOBAL_WIDTH_DEG), in_margin],
            ZONE_CELL_FACTORS[:2],
            ZONE_CELL_FACTORS[2],
        )
        cell_deg = np.where(
            in_pan_range,
            np.minimum(width / CELLS_PER_WINDOW * cell_factor, MAX_CELL_DEG),
            MAX_CELL_DEG,
        )
        cells = np.floor(np.column_stack([lon, points[:, 1]]) / cell_deg[:, None])
        is_endpoint = np.diff(path_ids, prepend=-1).astype(bool) | np.diff(
            path_ids, append=-1
        ).astype(bool)
        point_mask = np.diff(cells, axis=0, prepend=cells[:1]).any(axis=1) | is_endpoint
        path_mask = np.bincount(path_ids, in_pan_range) > 0
        if name == "land":
            is_close = np.bincount(path_ids, in_margin | (width >= GLOBAL_WIDTH_DEG)) > 0
            is_large = np.bincount(path_ids, point_mask) > np.where(
                is_close, MAX_ISLET_POINTS, MAX_FAR_ISLET_POINTS
            )
            path_mask = is_large & (path_mask | (width < GLOBAL_WIDTH_DEG))
        point_mask &= path_mask[path_ids]
        breaks = np.flatnonzero(np.diff(path_ids[point_mask], append=-1)) + 1
        parts.append(
            np.insert(np.array([points[point_mask, 1], lon[point_mask]]), breaks, np.nan, axis=1)
        )
    lats, lons = np.hstack(parts)
    return lats, lons


def build_land_shapes(window: Window, palette: Palette) -> list[Shape]:
    """Return the land shape, then the border shapes.

    The window is quantised, so that similar windows share a cached outline.
    """
    lat = float(from_mercator_y((window.bottom + window.top) / 2))
    view = (
        5.0 * round(window.centre_lon / 5),
        5.0 * round(lat / 5),
        float(1.3 ** np.ceil(np.log(window.width) / np.log(1.3))),
    )
    shapes = [
        Shape("area", *_simplify_outline("land", *view), palette.land, 0.7, edge=palette.coast)
    ]
    if window.width < MAX_STATE_BORDERS_DEG:
        shapes.append(Shape("line", *_simplify_outline("states", *view), palette.border, 0.5, 0.7))
    return [
        *shapes,
        Shape(
            "line",
            *_simplify_outline("borders", *view),
            palette.border,
            1.0 if window.width < THIN_BORDERS_DEG else 0.5,
        ),
    ]
