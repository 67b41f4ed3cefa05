"""Merging of records of the same storm, and matching of forecasts to storms."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from engine.core.forecast import Forecast
from engine.core.geodesy import compute_distance_km
from engine.core.storm import ATCF_ID, Storm, normalize_storm_name
from engine.core.track import Track
from engine.formats.tracks.fixes import SourceRank, is_reused_id

SAME_STORM_KM = 120  # the maximum median separation of two records of one storm
SAME_NAME_DISTANCE_SCALE = 4  # multiplies that limit for records with the same name
SAME_FORECAST_KM = 350  # a forecast this close to the storm with its id is of that storm
MAX_POSITION_MATCH_LEAD_H = 24  # a forecast that starts later is matched only by id
_TERMINAL_STATUSES = ("EX", "LO", "DB", "DS", "WV")
type RankedStorm = tuple[SourceRank, Storm]


def merge_storms(files: Sequence[Sequence[RankedStorm]]) -> list[Storm]:
    """Merge the records of each file into one `Storm` per system, sorted by start time.

    Records match by id, or across files by time and position. Storms that still share an id get
    their start time as a suffix. See docs/data.md for the precedence of sources.
    """
    records = [
        (rank, storm, file_index)
        for file_index, file_records in enumerate(files)
        for rank, storm in file_records
    ]
    records.sort(
        key=lambda record: (
            -record[0],
            -record[1].track.time[-1].astype(int),
            -len(record[1].track),
        )
    )
    groups: list[list[RankedStorm]] = []
    group_files: list[set[int]] = []
    by_id: dict[str, int] = {}
    by_month: dict[int, list[int]] = defaultdict(list)
    for rank, storm, file_index in records:
        ids = [
            name for name in (storm.id, *storm.aliases) if not is_reused_id(name) and len(name) > 4
        ]
        months = _get_month_range(storm.track)
        group_index = next(
            (
                by_id[name]
                for name in ids
                if name in by_id and _has_time_overlap(groups[by_id[name]][0][1], storm)
            ),
            None,
        )
        if group_index is None and len(files) > 1:
            candidates = (
                index
                for month in months
                for index in by_month[month]
                if file_index not in group_files[index]
            )
            group_index = next(
                (index for index in candidates if _is_same_storm(groups[index][0][1], storm)), None
            )
        if group_index is None:
            group_index = len(groups)
            groups.append([])
            group_files.append(set())
            for month in months:
                by_month[month].append(group_index)
        groups[group_index].append((rank, storm))
        if not is_reused_id(storm.id):
            group_files[group_index].add(file_index)
        by_id.update(dict.fromkeys(ids, group_index))
    storms = sorted(map(_merge_records, groups), key=lambda storm: storm.track.time[0])
    id_counts = Counter(storm.id for storm in storms)
    return [
        replace(
            storm, id=f"{storm.id}-{storm.track.start:%m%d%H}", aliases=(storm.id, *storm.aliases)
        )
        if id_counts[storm.id] > 1
        else storm
        for storm in storms
    ]


def _get_month_range(track: Track) -> range:
    """Return the months since 1970 that `track` spans, extended by one day at its end."""
    ends = track.time[[0, -1]] + np.array([0, 1], "timedelta64[D]")
    first, last = ends.astype("datetime64[M]").astype(int)
    return range(first, last + 1)


def _has_time_overlap(first: Storm, second: Storm, tolerance_days: int = 30) -> bool:
    tolerance = np.timedelta64(tolerance_days, "D")
    return bool(
        first.track.time[0] <= second.track.time[-1] + tolerance
        and second.track.time[0] <= first.track.time[-1] + tolerance
    )


def _is_same_storm(first: Storm, second: Storm) -> bool:
    """Return whether two records without a common id coincide in time and position."""
    if not _has_time_overlap(first, second, 1):
        return False
    are_numbered = all(
        ATCF_ID.match(storm.id) and not is_reused_id(storm.id) for storm in (first, second)
    )
    # Compare only the basin and number: near New Year, sources may disagree on the season.
    if are_numbered and first.id[:4] != second.id[:4]:
        return False
    first_name, second_name = normalize_storm_name(first.name), normalize_storm_name(second.name)
    has_same_name = bool(first.name) and first_name == second_name
    return (
        _compute_separation_km(first, second)
        < (SAME_NAME_DISTANCE_SCALE if has_same_name else 1) * SAME_STORM_KM
    )


def _compute_separation_km(first: Storm, second: Storm) -> float:
    """Return the median distance at common times or, without any, at the later track's start.

    The earlier track is extrapolated by up to a day; after a longer gap the result is infinite.
    """
    first_track, second_track = first.track, second.track
    _, first_indices, second_indices = np.intersect1d(
        first_track.time, second_track.time, assume_unique=True, return_indices=True
    )
    if len(first_indices):
        return float(
            np.median(
                compute_distance_km(
                    first_track.lat[first_indices],
                    first_track.lon[first_indices],
                    second_track.lat[second_indices],
                    second_track.lon[second_indices],
                )
            )
        )
    earlier_storm, later_track = (
        (first, second_track) if first_track.start < second_track.start else (second, first_track)
    )
    if later_track.start - earlier_storm.track.stop > pd.Timedelta(days=1):
        return np.inf
    past = replace(
        earlier_storm,
        track=earlier_storm.track.truncate_at(later_track.start) or earlier_storm.track,
    )
    return float(
        compute_distance_km(
            *past.extrapolate_position(later_track.start), later_track.lat[0], later_track.lon[0]
        )
    )


def _merge_records(records: list[RankedStorm]) -> Storm:
    """Merge `records`, sorted best first. The others extend and fill a working best record."""
    rank, best = records[0]
    if len(records) == 1:
        return best
    storms, track = [storm for _, storm in records], best.track
    later_sources = list(best.later_sources)
    is_extendable = rank <= SourceRank.PROVISIONAL or rank == SourceRank.B_DECK
    for other_rank, storm in records[1:] if is_extendable else ():
        if other_rank == SourceRank.OTHER_CENTRE != rank:
            continue
        has_ended = rank == SourceRank.B_DECK and track.status[-1] in _TERMINAL_STATUSES
        is_trusted = (
            other_rank == SourceRank.TABLE or storm.source.endswith("advisory") or not has_ended
        )
        is_newer = storm.track.time > track.time[-1]
        if is_newer.any() and is_trusted:
            later_sources.append(
                (
                    storm.track[is_newer].start.isoformat(),
                    storm.describe_source_at(storm.track.stop),
                )
            )
            track = _concatenate_tracks(track, storm.track[is_newer])
        if rank <= SourceRank.TABLE and storm.track.start < track.start:
            track = _concatenate_tracks(storm.track, track)
    for other in (storm.track for storm in storms[1:]):
        if rank <= SourceRank.PROVISIONAL or np.isnan(track.wind_ms).all():
            track = _fill_missing_intensity(track, other)
    ids = list(dict.fromkeys(name for storm in storms for name in (storm.id, *storm.aliases)))
    ids.sort(key=lambda name: (not ATCF_ID.fullmatch(name), is_reused_id(name)))
    names = [storm.name for storm in storms if storm.name]
    alternate_names = [name for name in dict.fromkeys(names[1:]) if name != names[0]]
    return Storm(
        ids[0],
        names[0] if names else "",
        track,
        (*ids[1:], *alternate_names),
        best.source,
        later_sources=tuple(later_sources),
    )


def _concatenate_tracks(first: Track, second: Track) -> Track:
    """Concatenate two tracks, converting winds to 1-minute means if their periods differ."""
    if first.wind_period_min == second.wind_period_min:
        return first.concatenate_with(second)
    return (
        first.to_one_minute_wind()
        .concatenate_with(second.to_one_minute_wind())
        .with_labels(wind_period_min=1)
    )


def _fill_missing_intensity(track: Track, other: Track) -> Track:
    """Fill the missing winds and pressures of `track` from the simultaneous fixes of `other`."""
    period = other.wind_period_min if np.isnan(track.wind_ms).all() else track.wind_period_min
    _, indices, other_indices = np.intersect1d(
        track.time, other.time, assume_unique=True, return_indices=True
    )
    wind, pressure = track.wind_ms.copy(), track.pressure_hpa.copy()
    if other.wind_period_min == period:
        wind[indices] = np.where(
            np.isnan(wind[indices]), other.wind_ms[other_indices], wind[indices]
        )
    pressure[indices] = np.where(
        np.isnan(pressure[indices]), other.pressure_hpa[other_indices], pressure[indices]
    )
    return replace(track, wind_ms=wind, pressure_hpa=pressure, wind_period_min=period)


class StormIndex:
    """An index that finds a forecast's storm by id, or else by time and position.

    The id alone is unreliable, because centres number storms differently.
    """

    def __init__(self, storms: Iterable[Storm]) -> None:
        self._by_id: dict[str, list[Storm]] = defaultdict(list)
        self._by_month: dict[int, list[Storm]] = defaultdict(list)
        self.find_storm = cache(self._find_storm)  # most aids of a cycle share a first fix
        for storm in storms:
            for name in (storm.id, *storm.aliases):
                self._by_id[name].append(storm)
            for month in _get_month_range(storm.track):
                self._by_month[month].append(storm)

    def find_by_track(self, track: Track) -> Storm | None:
        """Return the storm that matches the id and first fix of a forecast `track`, or None."""
        return self.find_storm(
            track.storm,
            track.base_time.to_datetime64(),
            track.time[0],
            track.lat[0],
            track.lon[0],
        )

    def find_by_forecast(self, forecast: Forecast) -> Storm | None:
        """Return the storm that matches the initial fix of `forecast`, or None."""
        cycle, storm = forecast.cycle.to_datetime64(), forecast.storm
        return self.find_storm(storm.id, cycle, cycle, *storm.extrapolate_position(forecast.cycle))

    def _find_storm(
        self, label: str, cycle: np.datetime64, time: np.datetime64, lat: float, lon: float
    ) -> Storm | None:
        """Return the storm for a forecast from `cycle` that starts at `time`, `lat` and `lon`."""
        lead_h = (time - cycle) / np.timedelta64(1, "h")

        def compute_offset_km(storm: Storm, tolerance_h: int) -> float:
            track, tolerance = storm.track, np.timedelta64(tolerance_h, "h")
            if not track.time[0] - tolerance <= cycle <= track.time[-1] + tolerance:
                return np.inf
            index = int(abs(track.time - time).argmin())
            return float(compute_distance_km(track.lat[index], track.lon[index], lat, lon))

        def find_nearest(
            storms: list[Storm], tolerance_h: int, max_distance_km: float
        ) -> tuple[float, Storm | None]:
            matches = [
                (km, candidate)
                for candidate in storms
                if (km := compute_offset_km(candidate, tolerance_h)) < max_distance_km
            ]
            return min(matches, key=lambda pair: pair[0], default=(np.inf, None))

        tolerance_h, distance_scale = (0, 1) if is_reused_id(label) else (240, 3)
        id_match_km, id_match = find_nearest(
            self._by_id.get(label, []), tolerance_h, distance_scale * SAME_FORECAST_KM + 15 * lead_h
        )
        if id_match_km < SAME_FORECAST_KM or lead_h > MAX_POSITION_MATCH_LEAD_H:
            return id_match
        # A storm that crosses Central America is verified separately under each basin's id.
        candidates = [
            candidate
            for candidate in self._by_month[int(cycle.astype("datetime64[M]").astype(int))]
            if {label[:2], candidate.id[:2]} != {"AL", "EP"}
        ]
        return find_nearest(candidates, 0, SAME_FORECAST_KM / 2 + 5 * lead_h)[1] or id_match
