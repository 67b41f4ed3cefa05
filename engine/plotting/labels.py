"""Collision-free placement of a map's labels, then of as many town names as fit.

Placement is in pixels at one scale, so a larger scale names more towns.
"""

from itertools import chain
from typing import NamedTuple, get_args
from unicodedata import east_asian_width

import numpy as np

from engine.core.geodesy import wrap_lon
from engine.geography.towns import load_towns
from engine.plotting.scene import Label, Scene, Shape, Side, from_mercator_y, to_mercator_y

CELL_PX = 4
MARGIN = 0.3  # fraction of the window added on each side, for screens of other aspect ratios
TRACK_CLEARANCE_PX, DOT_PX = 8, 4
CHARACTER_WIDTH, LINE_HEIGHT = 0.54, 1.45  # multiples of the font size
# Candidate gaps between a point and its label. The smallest free one is used.
GAPS_PX = (5, 12, 22, 36, 54, 80, 110)
TOWN_FONT_SIZE = 11.5
TOWN_CELL_PX = (96, 54)  # width and height of a cell in which only the largest town is named
MAX_TOWNS = 450
_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_DIRECTIONS = np.clip(np.sqrt(2) * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), -1, 1)
SIDES: dict[Side, tuple[int, int]] = dict(zip(get_args(Side), ((1, 0), (-1, 0), (0, 1), (0, -1))))


class Callout(NamedTuple):
    """A label whose centre is offset `right` and `up` from its point, in pixels."""

    label: Label
    right: float
    up: float


class Placement(NamedTuple):
    """The labels that were placed, and the text side for each placed row of the towns table."""

    callouts: list[Callout]
    towns: dict[int, Side]


def estimate_half_size_px(text: str, size: float) -> tuple[float, float]:
    """Estimate the half-width and half-height of `text` at font `size`."""
    column_count = (
        len(text)
        if text.isascii()
        else sum(1 + (east_asian_width(character) == "W") for character in text)
    )
    return (CHARACTER_WIDTH * size * column_count + 6) / 2, LINE_HEIGHT * size / 2


class _OccupancyGrid:
    """The occupied cells of a map. Coordinates are pixels from the lower left of its margin."""

    def __init__(self, scene: Scene, px_per_deg: float) -> None:
        window, self._scale = scene.window, px_per_deg
        size = np.array([window.width, window.top - window.bottom])
        self._origin = np.array([window.west, window.bottom]) - MARGIN * size
        self.visible_bounds = MARGIN * size * px_per_deg, (1 + MARGIN) * size * px_per_deg
        self.size = (1 + 2 * MARGIN) * size * px_per_deg
        self.label_boxes: list[tuple[float, ...]] = []  # (x, y, half-width, half-height)
        self._occupied = np.zeros(tuple((self.size // CELL_PX + 1).astype(int)), bool)

    def has_leader_collision(self, point: np.ndarray, x: float, y: float) -> bool:
        """Return whether the leader line from `point` to (`x`, `y`) crosses a placed label."""
        line, boxes = np.linspace(point, (x, y), 16)[:, None], np.reshape(self.label_boxes, (-1, 4))
        return bool((abs(line - boxes[:, :2]) < boxes[:, 2:]).all(axis=2).any())

    def to_pixels(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """Return the pixel coordinates of points, with shape (point, x y)."""
        return (np.column_stack([lon, to_mercator_y(lat)]) - self._origin) * self._scale

    def get_cells(self, x: float, y: float, half_width: float, half_height: float) -> np.ndarray:
        """Return a writable view of the cells under a box centred at (`x`, `y`)."""
        left, right = int((x - half_width) / CELL_PX), int((x + half_width) / CELL_PX) + 1
        low, high = int((y - half_height) / CELL_PX), int((y + half_height) / CELL_PX) + 1
        return self._occupied[max(left, 0) : max(right, 0), max(low, 0) : max(high, 0)]

    def reserve_line(self, points: np.ndarray, clearance_px: float) -> None:
        """Mark the cells within `clearance_px` of the polyline `points` as occupied."""
        arc_length = np.r_[0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
        steps = np.r_[np.arange(0, arc_length[-1], max(CELL_PX, clearance_px)), arc_length[-1]]
        x, y = (np.reshape(np.interp(steps, arc_length, axis), (-1, 1, 1)) for axis in points.T)
        offsets = np.arange(-clearance_px, clearance_px + 1, CELL_PX)
        xs, ys = np.broadcast_arrays(x + offsets[:, None], y + offsets)
        in_bounds = (xs >= 0) & (ys >= 0) & (xs < self.size[0]) & (ys < self.size[1])
        self._occupied[
            (xs[in_bounds] // CELL_PX).astype(int), (ys[in_bounds] // CELL_PX).astype(int)
        ] = True


def place_labels(scene: Scene, px_per_deg: float) -> Placement:
    """Place labels so that none covers another or a line of `scene.label_obstacles`.

    A label with no free position is omitted.
    """
    grid = _OccupancyGrid(scene, px_per_deg)
    for lat, lon in scene.label_obstacles:
        grid.reserve_line(grid.to_pixels(lat, lon), TRACK_CLEARANCE_PX)
    points = grid.to_pixels(*np.reshape([label[:2] for label in scene.labels], (-1, 2)).T)
    for x, y in points.tolist():
        grid.get_cells(x, y, DOT_PX / 2, DOT_PX / 2)[:] = True
    callouts: list[Callout] = []
    for label, point in zip(scene.labels, points):
        previous_offset = callouts[-1][1:] if callouts else (1, 0)
        if offset := _find_free_offset(grid, point, label, previous_offset):
            callouts.append(Callout(label, *offset))
    return Placement(callouts, _place_towns(scene, grid) if scene.show_towns else {})


def _find_free_offset(
    grid: _OccupancyGrid, point: np.ndarray, label: Label, previous_offset: tuple[float, float]
) -> tuple[float, float] | None:
    """Reserve the nearest free position, preferring the direction of `previous_offset`."""
    directions = _DIRECTIONS[np.argsort(-_DIRECTIONS @ previous_offset, kind="stable")]
    half_size, gaps = (
        estimate_half_size_px(label.text, label.size),
        GAPS_PX if label.is_required else GAPS_PX[:2],
    )
    centres = point + np.vstack([directions * np.add(half_size, gap) for gap in gaps])
    low, high = grid.visible_bounds
    if ((point > low) & (point < high)).all():
        centres = centres[((centres - half_size > low) & (centres + half_size < high)).all(axis=1)]
    candidates = (
        (x, y)
        for x, y in centres.tolist()
        if (cells := grid.get_cells(x, y, *half_size)).size and not np.count_nonzero(cells)
    )
    if not (nearest := next(candidates, None)):
        return None
    x, y = next(
        (
            candidate
            for candidate in chain([nearest], candidates)
            if not grid.has_leader_collision(point, *candidate)
        ),
        nearest,
    )
    grid.get_cells(x, y, *half_size)[:] = True
    grid.label_boxes.append((x, y, *half_size))
    grid.reserve_line(np.array([point, (x, y)]), 0)
    return round(x - float(point[0]), 1), round(y - float(point[1]), 1)


def _place_towns(scene: Scene, grid: _OccupancyGrid) -> dict[int, Side]:
    """Place town names by decreasing population, at most the `MAX_TOWNS` nearest the track."""
    table, centre_lon = load_towns(), scene.window.centre_lon
    south, north = from_mercator_y(
        np.add(scene.window[2:], np.ptp(scene.window[2:]) * np.array([-MARGIN, MARGIN]))
    )
    lat, east = table.lat.to_numpy(), wrap_lon(table.lon.to_numpy() - centre_lon)
    rows = np.flatnonzero(
        (lat > south) & (lat < north) & (abs(east) < (0.5 + MARGIN) * scene.window.width)
    )
    points = grid.to_pixels(lat[rows], centre_lon + east[rows])
    selected = np.sort(np.unique((points // TOWN_CELL_PX) @ [1e4, 1], return_index=True)[1])
    if len(selected) > MAX_TOWNS:
        track = grid.to_pixels(*scene.label_obstacles[0])
        distances_px = np.hypot(*(points[selected, None] - track).transpose(2, 0, 1)).min(axis=1)
        selected = np.sort(selected[np.argsort(distances_px)[:MAX_TOWNS]])
    sides: dict[int, Side] = {}
    labelled = {label.text for label in scene.labels}
    for row, name, (x, y) in zip(
        rows[selected].tolist(), table.name.iloc[rows[selected]].tolist(), points[selected].tolist()
    ):
        if name in labelled or np.count_nonzero(
            dot := grid.get_cells(x, y, DOT_PX / 2, DOT_PX / 2)
        ):
            continue
        half_width, half_height = estimate_half_size_px(name, TOWN_FONT_SIZE)
        for side, (right, up) in SIDES.items():
            cells = grid.get_cells(
                x + right * (half_width + DOT_PX),
                y + up * (half_height + DOT_PX),
                half_width,
                half_height,
            )
            if not np.count_nonzero(cells):
                cells[:], dot[:], sides[row] = True, True, side
                break
    return sides


def build_town_shapes(scene: Scene, sides: dict[int, Side]) -> list[Shape]:
    """Return the clickable markers and the names for the town rows in `sides`."""
    table, centre_lon, palette = (
        load_towns().iloc[list(sides)],
        scene.window.centre_lon,
        scene.palette,
    )
    lat, lon = table.lat.to_numpy(), centre_lon + wrap_lon(table.lon.to_numpy() - centre_lon)
    titles = table.title.tolist()
    return [
        Shape(
            "dots",
            lat,
            lon,
            palette.muted,
            DOT_PX,
            edge=palette.background,
            text=titles,
            links=titles,
        ),
        Shape(
            "text",
            lat,
            lon,
            palette.foreground,
            TOWN_FONT_SIZE,
            0.8,
            text=table.name.tolist(),
            sides=list(sides.values()),
        ),
    ]
