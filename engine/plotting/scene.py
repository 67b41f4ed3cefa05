"""The backend-independent description of a map, as a list of simple shapes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from engine.core.geodesy import FloatArrayLike, wrap_lon
from engine.core.satellite import InfraredImage
from engine.exceptions import EyewallError
from engine.plotting.style import Dash, Palette

MAX_MERCATOR_LAT = 84

type Outline = tuple[np.ndarray, np.ndarray]  # (lat, lon), with NaN between paths
Side = Literal["middle right", "middle left", "top center", "bottom center"]
type Symbol = Literal["circle", "diamond", "x", "circle-open"]


def to_mercator_y(lat: FloatArrayLike) -> np.ndarray:
    """Return the Mercator y of `lat`, in the same units as longitude."""
    lat_rad = np.radians(np.clip(lat, -MAX_MERCATOR_LAT, MAX_MERCATOR_LAT))
    y_rad = np.arcsinh(np.tan(lat_rad))
    return np.degrees(y_rad)


def from_mercator_y(y: FloatArrayLike) -> np.ndarray:
    """Return the latitude of Mercator `y`."""
    y_rad = np.radians(np.asarray(y))
    lat_rad = np.arctan(np.sinh(y_rad))
    return np.degrees(lat_rad)


@dataclass(frozen=True)
class Shape:
    """An area, line, set of markers or set of texts.

    Longitudes are unwrapped, NaN separates the paths of a line or area, and sizes are in pixels.
    """

    kind: Literal["area", "line", "dots", "text"]
    lat: np.ndarray
    lon: np.ndarray
    colour: str | list[str]
    size: float | list[float] = 1.0
    opacity: float = 1.0
    edge: str = ""  # outline colour of an area or marker, or halo colour of text
    dash: Dash = "solid"
    symbol: Symbol = "circle"
    # The displayed texts, or the markers' hover texts. Lines are separated by "\n".
    text: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)  # the value that a click on each marker returns
    legend: str = ""
    name: str = ""  # shapes with one name are highlighted together, on every map and chart
    sides: list[Side] = field(default_factory=list)  # each text's position; above by default


class Label(NamedTuple):
    """Text attached to a point. `engine.plotting.labels` chooses its offset."""

    lat: float
    lon: float
    text: str
    colour: str
    size: float = 12.0
    name: str = ""  # as `Shape.name`
    is_required: bool = True  # if False, it is omitted when no position near its point is free


class Frame(NamedTuple):
    """One lead of an animation. All frames have the same kinds of shape in the same order."""

    caption: str
    valid_time: pd.Timestamp
    shapes: list[Shape]


class Window(NamedTuple):
    """The initial view of a map, in longitude and Mercator y."""

    west: float
    east: float
    bottom: float
    top: float

    @classmethod
    def from_points(
        cls, lat: np.ndarray, lon: np.ndarray, aspect: float, min_height: float = 13.0
    ) -> Window:
        """Return a window of `aspect` around some points, at least `min_height` degrees high."""
        y = to_mercator_y(lat)
        height = max(1.16 * np.ptp(y) + 1, (1.16 * np.ptp(lon) + 1) / aspect, min_height)
        centre_x, centre_y = (lon.min() + lon.max()) / 2, (y.min() + y.max()) / 2
        return cls.from_centre(float(centre_x), float(centre_y), float(height), aspect)

    @classmethod
    def from_extent(cls, extent: Sequence[float], reference_lon: float, aspect: float) -> Window:
        """Return the smallest window of `aspect` that contains (west, east, south, north).

        `extent` may cross 180°; the result is unwrapped towards `reference_lon`. An invalid
        `extent` raises `EyewallError`.
        """
        if (
            len(extent) != 4
            or not np.isfinite(extent).all()
            or extent[0] == extent[1]
            or not -90 <= extent[2] < extent[3] <= 90
        ):
            raise EyewallError("An extent is WEST,EAST,SOUTH,NORTH in degrees, as -90,-75,20,33.")
        west, east, (bottom, top) = extent[0], extent[1], to_mercator_y(extent[2:]).tolist()
        width = (east - west) % 360 or 360
        centre_lon = reference_lon + float(wrap_lon(west + width / 2 - reference_lon))
        return cls.from_centre(
            centre_lon, (bottom + top) / 2, max(top - bottom, width / aspect), aspect
        )

    @classmethod
    def from_centre(cls, x: float, y: float, height: float, aspect: float) -> Window:
        """Return the window of `height` and `aspect` centred at (`x`, `y`)."""
        return cls(x - aspect * height / 2, x + aspect * height / 2, y - height / 2, y + height / 2)

    @property
    def centre_lon(self) -> float:
        """The longitude of the centre."""
        return (self.west + self.east) / 2

    @property
    def width(self) -> float:
        """The width in degrees of longitude."""
        return self.east - self.west


@dataclass
class Scene:
    """A map as shapes and labels, which the plotly and matplotlib backends both render."""

    window: Window
    palette: Palette
    shapes: list[Shape] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)  # in order of decreasing priority
    label_obstacles: list[Outline] = field(default_factory=list)  # lines that no label may cover
    show_towns: bool = False  # name towns in the space that the labels leave
    # (label, colour) entries by title.
    legends: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    frames: list[Frame] = field(default_factory=list)
    frame_insert_index: int = 0  # index in `shapes` at which a frame's areas and lines are inserted
    initial_frame: int = 0
    banner: str = ""  # text at the top of the map
    infrared: InfraredImage | None = None  # drawn below all shapes

    def stack_shapes(self, frame_index: int) -> tuple[list[Shape], list[int]]:
        """Return all shapes at `frame_index`, bottom first, and the indices of the frame's own."""
        frame_shapes = self.frames[frame_index].shapes if self.frames else []
        underlay_count, index = (
            sum(shape.kind != "dots" for shape in frame_shapes),
            self.frame_insert_index,
        )
        shapes = [
            *self.shapes[:index],
            *frame_shapes[:underlay_count],
            *self.shapes[index:],
            *frame_shapes[underlay_count:],
        ]
        return shapes, [
            *range(index, index + underlay_count),
            *range(len(self.shapes) + underlay_count, len(shapes)),
        ]


def join_paths(paths: Iterable[Any]) -> Outline:
    """Join arrays of shape (point, lon lat) into one NaN-separated outline."""
    gap = np.full((1, 2), np.nan)
    lon, lat = np.vstack([np.empty((0, 2)), *(part for path in paths for part in (path, gap))]).T
    return lat, lon


def compute_graticule(window: Window) -> tuple[np.ndarray, list[str], np.ndarray, list[str]]:
    """Return the meridians, their labels, the parallels and their labels."""
    step = next((step for step in (2, 5, 10, 20) if window.width / step <= 11), 30)
    lons = step * (round(window.centre_lon / step) + np.arange(-180 // step, 180 // step + 1))
    lats = np.arange(-80 // step + 1, 80 // step + 1) * step
    lon_labels = [
        f"{abs(lon):.0f}°{'' if lon % 180 == 0 else 'E' if lon > 0 else 'W'}"
        for lon in wrap_lon(lons)
    ]
    return (
        lons,
        lon_labels,
        lats,
        [f"{abs(lat)}°{'' if lat == 0 else 'N' if lat > 0 else 'S'}" for lat in lats],
    )
