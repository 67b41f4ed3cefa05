"""Storm-centred quarter-degree patches, mirrored so that rows always run poleward."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from engine.core.fields import PlaneKey
from engine.core.geodesy import compute_offset_km, wrap_lon
from engine.core.track import Track
from engine.geography.land import get_land_fraction
from engine.model_registry import get_model_info
from engine.tracking.crops import CropReader
from engine.tracking.missing_values import fill_missing_values

CELL_DEG = 0.25
PATCH_CELLS = 32
FRAME_GAP_H = 6  # the previous frame is the latest one at least this much older
MAX_FRAME_GAP_H = 12

# How sharply a model resolves a storm's core. AI models are trained on ERA5, and are equally
# smooth.
CORE_UNKNOWN, CORE_SMOOTH, CORE_SHARP = range(3)

type Frames = dict[str, np.ndarray]


def get_core_type(model: str) -> int:
    """Return the `CORE_*` code of `model`."""
    return {"sharp": CORE_SHARP, "smooth": CORE_SMOOTH}.get(
        get_model_info(model).core, CORE_UNKNOWN
    )


def compute_patch_axes(
    lat: float, lon: float, cells: int = PATCH_CELLS
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row latitudes (running poleward) and column longitudes of a patch.

    The grid point nearest to (`lat`, `lon`) is at index `cells // 2`.
    """
    steps = (np.arange(cells) - cells // 2) * CELL_DEG
    middle_lat, middle_lon = (
        round(angle / CELL_DEG) * CELL_DEG for angle in (lat, float(wrap_lon(lon)))
    )
    return middle_lat + (-steps if lat < 0 else steps), middle_lon + steps


def to_cell_coordinates(
    lat: float, lon: float, axes: tuple[np.ndarray, np.ndarray]
) -> tuple[float, float]:
    """Return the fractional row and column of (`lat`, `lon`) in the patch with `axes`."""
    return (lat - axes[0][0]) / (axes[0][1] - axes[0][0]), float(
        wrap_lon(lon - axes[1][0])
    ) / CELL_DEG


def to_lat_lon(
    cell: np.ndarray, lat: np.ndarray, lon: np.ndarray, cells: int = PATCH_CELLS
) -> tuple[np.ndarray, np.ndarray]:
    """Return the latitude and longitude of each `cell` (fix, 2) in patches at `lat`, `lon`."""
    north, east = (cell.T - cells // 2) * CELL_DEG
    middle_lat, middle_lon = (
        np.round(angle / CELL_DEG) * CELL_DEG for angle in (lat, wrap_lon(lon))
    )
    return middle_lat + np.where(lat < 0, -north, north), middle_lon + east


def smooth_centres(
    lat: np.ndarray, lon: np.ndarray, lead_h: np.ndarray, weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """Move each centre by `weight` towards the midpoint of the centres 6 h before and after.

    Model lows oscillate about their path, whereas best tracks are smooth.
    """
    before, after = (
        np.minimum(np.searchsorted(lead_h, lead_h + gap), len(lat) - 1)
        for gap in (-FRAME_GAP_H, FRAME_GAP_H)
    )
    pull_weight = (
        weight
        * ((lead_h - lead_h[before] == FRAME_GAP_H) & (lead_h[after] - lead_h == FRAME_GAP_H))
        / 2
    )
    second_difference_lon = wrap_lon(lon[before] - lon) + wrap_lon(lon[after] - lon)
    return lat + pull_weight * (
        lat[before] + lat[after] - 2 * lat
    ), lon + pull_weight * second_difference_lon


@lru_cache(1024)
def _build_resampling_matrix(start: float, stride: float, cells: int, size: int) -> np.ndarray:
    """Return (cells, size) weights for cubic interpolation to positions `start + stride * k`.

    The kernel is widened when `stride` exceeds 1, to average a finer grid.
    """
    distance = abs((start + stride * np.arange(cells))[:, None] - np.arange(size)) / max(
        1, abs(stride)
    )
    near = (1.5 * distance - 2.5) * distance**2 + 1
    far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    weights = np.where(distance <= 1, near, np.where(distance < 2, far, 0))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def extract_patch(
    cropper: CropReader,
    variables: Sequence[str],
    time: pd.Timestamp,
    member: int,
    lat: float,
    lon: float,
    cells: int,
) -> np.ndarray:
    """Return the patch at `lat`, `lon` as (variable, row, column); NaN for a missing variable."""
    grid = cropper.fields.grid
    (lats, lons) = compute_patch_axes(lat, lon, cells)
    half_width_deg = (cells // 2 + 3) * CELL_DEG
    box = grid.make_box(lat, lon, half_width_deg + 2 * grid.dlat, half_width_deg + 2 * grid.dlon)
    row, col = grid.locate_point(lat, lon)
    first_row = row - box.row + (lats[0] - lat) / grid.dlat
    first_col = col - box.col + float(wrap_lon(lons[0] - lon)) / grid.dlon
    row_weights = _build_resampling_matrix(
        round(first_row, 3), (lats[1] - lats[0]) / grid.dlat, cells, box.rows
    )
    column_weights = _build_resampling_matrix(
        round(first_col, 3), CELL_DEG / grid.dlon, cells, box.cols
    ).T
    patch = np.full((len(variables), cells, cells), np.nan, dtype=np.float32)
    for index, variable in enumerate(variables):
        if (key := PlaneKey(variable, time, member)) in cropper.fields.planes:
            values = cropper.read_boxes(key, [box])[0].astype(np.float32, copy=False)
            values = fill_missing_values(
                values, max(values.shape) * bool(np.isfinite(values).any())
            )
            offset = np.fmax.reduce(values, axis=None)  # subtracted to preserve float32 precision
            patch[index] = row_weights @ (values - offset) @ column_weights + offset
            patch[index] *= -1 if lat < 0 and variable[0] == "v" else 1
    return patch


def find_previous_frames(track: Track) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each fix's previous frame, and the motion since it (NaN if none)."""
    lead_h = track.lead_h
    previous_index = np.searchsorted(lead_h, lead_h - FRAME_GAP_H, side="right") - 1
    gap_h = lead_h - lead_h[previous_index]
    gap_h[(previous_index < 0) | (gap_h > MAX_FRAME_GAP_H)] = np.nan
    east_km, north_km = compute_offset_km(
        track.lat[previous_index], track.lon[previous_index], track.lat, track.lon
    )
    return previous_index, (
        np.c_[east_km, north_km * np.sign(track.lat)] / gap_h[:, None] / 3.6
    ).astype(np.float32)


def extract_frames(
    cropper: CropReader, track: Track, variables: Sequence[str], cells: int = PATCH_CELLS
) -> Frames:
    """Return the networks' inputs along a raw `track`, with one row for each fix.

    "now" and "before" are (variable, row, column), each centred on the raw centre at its own time;
    "before" is NaN if there is no previous frame. "centre" is the raw centre's row and column, and
    "motion_ms" is eastward and poleward.
    """
    member = cropper.fields.members[0] if track.member is None else track.member
    positions = list(zip(track.lat.tolist(), track.lon.tolist()))
    current_frames = np.array(
        [
            extract_patch(cropper, variables, pd.Timestamp(time), member, *point, cells)
            for time, point in zip(track.time, positions)
        ]
    )
    axes = [compute_patch_axes(*position, cells) for position in positions]
    previous_index, motion_ms = find_previous_frames(track)
    lats, lons = np.transpose(axes, (1, 0, 2))
    return {
        "now": current_frames,
        "before": np.where(
            np.isnan(motion_ms[:, 0, None, None, None]), np.nan, current_frames[previous_index]
        ),
        "land": get_land_fraction(lats[:, :, None], lons[:, None, :]),
        "centre": np.array(
            [to_cell_coordinates(*position, axis) for position, axis in zip(positions, axes)],
            dtype=np.float32,
        ),
        "motion_ms": motion_ms,
        "lat": abs(track.lat).astype(np.float32),
        "core": np.full(len(track), get_core_type(track.model)),
    }


def concatenate_frames(parts: Sequence[Mapping[str, np.ndarray]]) -> Frames:
    """Concatenate each array of `parts` along its first axis."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
