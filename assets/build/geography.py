"""Build land.npz and outlines.npz from Natural Earth (public domain).

Run `python assets/build/geography.py /usr/share/magics`. Debian's libmagics++-data installs that
directory.
"""

import sys
from pathlib import Path

import numpy as np
import shapefile
import shapely
from scipy import ndimage

from engine.geography.land import COARSE_CELLS_PER_DEGREE, FINE_CELLS_PER_DEGREE
from engine.utils.paths import ASSETS


def read_shapes(path: Path) -> np.ndarray:
    """Return every ring or line of the shapefile at `path`, as line strings."""
    shapes = shapefile.Reader(path).shapes()
    parts = [
        part
        for shape in shapes
        if shape.points
        for part in np.split(np.array(shape.points), shape.parts[1:])
    ]
    return np.array([shapely.LineString(part) for part in parts if len(part) > 1])


def build_mask(land: np.ndarray) -> None:
    """Write the land mask, at its three resolutions."""
    lat = (np.arange(180 * FINE_CELLS_PER_DEGREE) + 0.5) / FINE_CELLS_PER_DEGREE - 90
    lon = (np.arange(360 * FINE_CELLS_PER_DEGREE) + 0.5) / FINE_CELLS_PER_DEGREE - 180
    fine = np.zeros((len(lat), len(lon)), dtype=bool)
    for polygon in land:
        west, south, east, north = polygon.bounds
        rows = slice(*np.searchsorted(lat, [south, north]))
        cols = slice(*np.searchsorted(lon, [west, east]))
        shapely.prepare(polygon)
        fine[rows, cols] |= shapely.contains_xy(polygon, lon[None, cols], lat[rows, None])
    fine = np.roll(fine, len(lon) // 2, axis=1)
    step = FINE_CELLS_PER_DEGREE // COARSE_CELLS_PER_DEGREE
    fractions = {}
    for name, size in (("cell", step + 1), ("wide", 8 * step)):
        fraction = ndimage.uniform_filter(fine.astype(np.float32), size, mode=("nearest", "wrap"))
        fractions[name] = np.rint(
            np.vstack([fraction[::step, ::step], fraction[-1:, ::step]]) * 255
        ).astype(np.uint8)
    np.savez_compressed(ASSETS / "land.npz", bits=np.packbits(fine, axis=1), **fractions)


def build_outlines(directory: Path, land: np.ndarray) -> None:
    """Write each layer's points in hundredths of a degree, and the start index of each line."""
    layers = {
        "land": shapely.get_exterior_ring(shapely.simplify(land, 0.015)),
        "borders": shapely.simplify(
            read_shapes(directory / "50m/ne_50m_admin_0_boundary_lines_land.shp"), 0.02
        ),
        "states": shapely.simplify(
            read_shapes(directory / "10m/ne_10m_admin_1_states_provinces_lines.shp"), 0.05
        ),
    }
    layers["states"] = layers["states"][shapely.length(layers["states"]) > 1.5]
    arrays = {}
    for name, lines in layers.items():
        arrays[name] = np.rint(shapely.get_coordinates(lines) * 100).astype(np.int16)
        arrays[f"{name}_first"] = np.r_[0, np.cumsum(shapely.get_num_coordinates(lines))].astype(
            np.int32
        )
    np.savez_compressed(ASSETS / "outlines.npz", allow_pickle=False, **arrays)


if __name__ == "__main__":
    natural_earth = Path(sys.argv[1])
    rings = read_shapes(natural_earth / "10m/ne_10m_land.shp")
    polygons = np.array([shapely.Polygon(ring.coords) for ring in rings[~shapely.is_ccw(rings)]])
    build_mask(polygons)
    build_outlines(natural_earth, polygons)
