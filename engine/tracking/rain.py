"""A run's uncorrected rainfall along a storm's track."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from engine.core.fields import RAIN, Fields, PlaneKey
from engine.core.geodesy import KM_PER_DEGREE, compute_distance_km, unwrap_lon
from engine.core.grid import extract_box
from engine.core.track import Track
from engine.exceptions import EyewallError

SWATH_RADIUS_KM = 600.0  # rain further from the track is masked
PACKING_TOLERANCE_M = 1e-4  # GRIB packing can decrease an accumulation by this much


class RainSwath(NamedTuple):
    """Accumulated rainfall near a track, on the run's grid.

    Attributes:
        lat: The latitude of each row.
        lon: The longitude of each column. It increases monotonically, so it may exceed 180.
        mm: The rainfall since the cycle, with shape (row, column). It is NaN far from the track.
        until: The end of the accumulation.
    """

    lat: np.ndarray
    lon: np.ndarray
    mm: np.ndarray
    until: pd.Timestamp


def has_rain(fields: Fields) -> bool:
    """Return whether `fields` has a precipitation plane after its cycle."""
    return any(key.variable in RAIN and key.time > fields.cycle for key in fields.planes)


def rain_swath(fields: Fields, track: Track) -> RainSwath:
    """Accumulate a run's own rainfall within 600 km of a track.

    Args:
        fields: A run with total or 6-hourly precipitation. For an ensemble, the first member is
            used.
        track: The storm's track.

    Returns:
        The rainfall from the run's cycle to the end of `track`. A sum of intervals ends at the
        first missing step.

    Raises:
        EyewallError: If `fields` has no precipitation that can be accumulated from its cycle.
    """
    grid, resampled_track = fields.grid, track.resample_every(3)
    lon = unwrap_lon(resampled_track.lon)
    margin_deg = SWATH_RADIUS_KM / KM_PER_DEGREE
    mid_lat, mid_lon = ((axis.min() + axis.max()) / 2 for axis in (resampled_track.lat, lon))
    box = grid.make_box(
        mid_lat,
        mid_lon,
        np.ptp(resampled_track.lat) / 2 + margin_deg,
        np.ptp(lon) / 2 + 1.5 * margin_deg,
    )
    rows, cols = box.row + np.arange(box.rows), box.col + np.arange(box.cols)
    lats, lons = grid.south + rows * grid.dlat, unwrap_lon(grid.west + cols * grid.dlon, lon[0])
    in_swath = (
        compute_distance_km(lats[:, None, None], lons[:, None], resampled_track.lat, lon).min(
            axis=2
        )
        < SWATH_RADIUS_KM
    )
    is_valid = in_swath & grid.contains_point(lats[:, None], lons)
    for name in RAIN:
        keys = [
            key for key in fields.planes if key.variable == name and key.member == fields.members[0]
        ]
        times = sorted(key.time for key in keys if fields.cycle < key.time <= track.stop)
        planes = [
            extract_box(fields.read_plane(PlaneKey(name, time, fields.members[0])), box, grid)
            for time in times
        ]
        if total := _accumulate_rain_m(fields, name, times, planes):
            return RainSwath(lats, lons, np.where(is_valid, 1000 * total[0], np.nan), total[1])
    raise EyewallError(
        f"There is no rainfall in {fields.title} that can be accumulated from its cycle."
    )


def _accumulate_rain_m(
    fields: Fields, name: str, times: list[pd.Timestamp], planes: list[np.ndarray]
) -> tuple[np.ndarray, pd.Timestamp] | None:
    """Return the total precipitation and its end time, or None if it cannot be accumulated.

    A forecast's `tp` that never decreases is already accumulated from the cycle. Any other series
    is summed, up to the first gap.
    """
    if not times:
        return None
    if (
        name == "tp"
        and not fields.analysis
        and not (np.diff(planes, axis=0) < -PACKING_TOLERANCE_M).any()
    ):
        return planes[-1], times[-1]
    if name == "tp6":
        interval = pd.Timedelta(hours=6)
    elif fields.analysis:
        interval = pd.Timedelta(hours=1)
    else:
        interval = times[0] - fields.cycle
    by_time, increments = dict(zip(times, planes)), list[np.ndarray]()
    while (time := fields.cycle + interval * (len(increments) + 1)) in by_time:
        increments.append(by_time[time])
    return (np.sum(increments, axis=0), time - interval) if increments else None
