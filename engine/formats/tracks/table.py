"""Conversion of DataFrame rows to storms and tracks, shared by every tabular format."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from engine.core.geodesy import format_position
from engine.core.quantiles import QUANTILES
from engine.core.storm import ATCF_ID, Storm, compute_season, normalize_storm_name
from engine.core.track import STAGES, Spread, Track
from engine.core.track_batch import TrackBatch
from engine.core.units import WIND_THRESHOLDS_KT
from engine.formats.tracks import fixes
from engine.formats.tracks.fixes import SourceRank, TrackFileContents
from engine.formats.tracks.status_codes import match_status_code

WIND_COLUMNS = [f"wind_q{round(100 * quantile):02d}_ms" for quantile in QUANTILES]
PRESSURE_COLUMNS = [f"pressure_q{round(100 * quantile):02d}_hpa" for quantile in QUANTILES]
SPREAD_COLUMNS = {  # by field of `Spread`
    "along_km": "along_km",
    "cross_km": "cross_km",
    "cone_km": "cone_km",
    "rapid": "rapid_chance",
}
QUADRANTS = [(kt, side) for kt in WIND_THRESHOLDS_KT for side in ("ne", "se", "sw", "nw")]
RADII_COLUMNS = [f"r{kt}_{side}_km" for kt, side in QUADRANTS]
ORIGIN_COLUMNS = ("kind", "fix", "source_model", "source_cycle")
TEXT_EXTRAS = ("end_reason", *ORIGIN_COLUMNS)
EXTRAS = (
    *TEXT_EXTRAS,
    "wind_period_min",
    "member_weight",
    *SPREAD_COLUMNS.values(),
    *WIND_COLUMNS,
    *PRESSURE_COLUMNS,
)
_TRACK_FIELDS = {
    "time": "time",
    "lat": "lat",
    "lon": "lon",
    "wind": "wind_ms",
    "pressure": "pressure_hpa",
    "status": "status",
    "radii": "radii_km",
}
_ALL_SPREAD_COLUMNS = {*SPREAD_COLUMNS.values(), *WIND_COLUMNS, *PRESSURE_COLUMNS}
_LABEL_COLUMNS = {
    "id",
    "model",
    "stage",
    "cycle",
    "member",
    "time",
    "lat",
    *EXTRAS,
} - _ALL_SPREAD_COLUMNS
_WIND_PERIOD_BY_AGENCY = {"hurdat_atl": 1, "hurdat_epa": 1, "cphc": 1, "atcf": 1, "newdelhi": 3}
_MAX_WIND_MS = 150
_SYNOPTIC_INTERVAL_S = 6 * 3600
_MAX_FIX_GAP = np.timedelta64(30, "D")  # a longer gap starts another storm with the same label
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_PREFIXES) else text


def unescape_formulas(cells: pd.Series) -> pd.Series:
    """Reverse `escape_formula` for each of `cells`."""
    return cells.str.replace(f"^'([{re.escape(''.join(_FORMULA_PREFIXES))}])", r"\1", regex=True)


def mask_invalid_wind(wind_ms: np.ndarray) -> np.ndarray:
    """Return `wind_ms` with NaN for physically impossible values."""
    return np.where((wind_ms > 0) & (wind_ms < _MAX_WIND_MS), wind_ms, np.nan)


def mask_invalid_pressure(pressure: np.ndarray) -> np.ndarray:
    """Return `pressure` in hPa, with NaN for impossible values. Pa is detected by magnitude."""
    hpa = np.where(pressure > 100 * fixes.MIN_PRESSURE_HPA, pressure / 100, pressure)
    return np.where((hpa >= fixes.MIN_PRESSURE_HPA) & (hpa <= fixes.MAX_PRESSURE_HPA), hpa, np.nan)


def _clean_columns(rows: pd.DataFrame, radii: np.ndarray) -> dict[str, np.ndarray]:
    """Return the columns as arrays, with NaN for invalid values and without fixes at 0N 0W."""
    has_position = ((rows.lat != 0) | (rows.lon != 0)).to_numpy()
    columns = {str(name): rows[name].to_numpy()[has_position] for name in rows}
    for name in {"wind", "wmo_wind"} & columns.keys():
        columns[name] = mask_invalid_wind(columns[name])
    for name in {"pressure", "wmo_pressure"} & columns.keys():
        columns[name] = mask_invalid_pressure(columns[name])
    columns["time"] = columns["time"].astype("datetime64[s]")
    columns["radii"] = np.where(radii >= 0, radii, np.nan)[has_position].reshape(-1, 3, 4)
    return columns


def _iter_row_groups(columns: dict[str, np.ndarray], keys: Sequence[str]) -> Iterator[np.ndarray]:
    """Return the row indices of each group with equal `keys`, sorted by time."""
    codes = [pd.factorize(columns[key], use_na_sentinel=False)[0] for key in keys]
    order = np.lexsort([columns["time"], *reversed(codes)])
    starts = np.flatnonzero(np.diff(np.array(codes)[:, order], prepend=-1).any(axis=0))
    return (order[first:last] for first, last in pairwise([*starts, len(order)]))


def _deduplicate_times(
    indices: np.ndarray, columns: dict[str, np.ndarray], conflict_times: list
) -> np.ndarray:
    """Return the last of `indices` at each time, appending any conflicts to `conflict_times`."""
    time = columns["time"][indices]
    if not np.count_nonzero(is_repeated := time[1:] == time[:-1]):
        return indices
    values = np.array([columns[name][indices] for name in ("lat", "lon", "wind", "pressure")])
    is_different = (abs(np.diff(values)) > 0).any(axis=0)
    conflict_times += time[:-1][is_different & is_repeated].tolist()
    return indices[np.append(~is_repeated, True)]


def build_guidance(
    rows: pd.DataFrame, radii: np.ndarray | None = None, conflict_times: list | None = None
) -> list[Track]:
    """Build one track per storm, model, origin, stage, cycle and member.

    Args:
        rows: A table whose columns are named by role.
        radii: Wind radii in km, of shape (row, 12). By default, the `RADII_COLUMNS` of `rows`.
        conflict_times: If given, receives each time at which a track has conflicting rows.
    """
    radii = rows.reindex(columns=RADII_COLUMNS).to_numpy(float) if radii is None else radii
    columns = _clean_columns(rows, radii)
    origin_columns = ORIGIN_COLUMNS if set(ORIGIN_COLUMNS) <= columns.keys() else ()
    groups = _iter_row_groups(columns, ("id", "model", *origin_columns, "stage", "cycle", "member"))
    conflict_times = [] if conflict_times is None else conflict_times
    track_rows = [_deduplicate_times(group, columns, conflict_times) for group in groups]
    if not track_rows:
        return []
    all_rows = np.concatenate(track_rows)
    batch = TrackBatch(
        np.array(list(map(len, track_rows))),
        **{field: columns[name][all_rows] for name, field in _TRACK_FIELDS.items()},
    )
    label_columns = {name: values for name, values in columns.items() if name in _LABEL_COLUMNS}
    return batch.to_tracks(
        _get_track_labels(
            {name: values[indices[0]] for name, values in label_columns.items()}, origin_columns
        )
        | {"spread": _build_spread(columns, indices)}
        for indices in track_rows
    )


def _get_track_labels(first_row: dict[str, Any], origin_columns: Sequence[str]) -> dict[str, Any]:
    """Return a track's labels. `origin_columns` is empty if the table has no origin."""
    period, storm = first_row.get("wind_period_min", 1), str(first_row["id"])
    if storm[:2] == "IO" and ATCF_ID.fullmatch(storm) and first_row["lat"] < 0:
        storm = fixes.make_atcf_id(
            "IO", int(storm[2:4]), int(first_row["time"].astype(int)), first_row["lat"]
        )
    return {
        "wind_period_min": int(period) if period in (0, 1, 2, 3, 10) else None,
        "storm": storm,
        "model": str(first_row["model"]),
        "cycle": fixes.to_timestamp(int(first_row["cycle"].astype("datetime64[s]").astype(int))),
        "member": int(first_row["member"]) if 0 <= first_row["member"] < 1e6 else None,
        "weight": weight if (weight := float(first_row.get("member_weight", 1))) > 0 else 1.0,
        "stage": first_row["stage"] if first_row["stage"] in STAGES else "",
        "end": str(first_row.get("end_reason", "")),
        "origin": fixes.parse_origin(*(str(first_row[name]) for name in origin_columns))
        if origin_columns
        else None,
    }


def _build_spread(columns: dict[str, np.ndarray], indices: np.ndarray) -> Spread | None:
    if not (columns.keys() >= _ALL_SPREAD_COLUMNS and np.isfinite(columns["cone_km"][indices[0]])):
        return None
    wind, pressure = (
        np.stack([columns[name][indices] for name in names], axis=1)
        for names in (WIND_COLUMNS, PRESSURE_COLUMNS)
    )
    return Spread(wind, pressure, *(columns[name][indices] for name in SPREAD_COLUMNS.values()))


def add_storms(
    contents: TrackFileContents,
    file: str,
    rows: pd.DataFrame,
    radii: np.ndarray,
    from_ibtracs: bool,
    period_min: int | None,
) -> None:
    """Append the storms in `rows` to `contents`, grouped by id, or by name, time and position.

    `radii` is in km, with shape (row, 12). `period_min` is the wind column's averaging period.
    """
    if from_ibtracs:  # non-synoptic rows are interpolated, so they leak the next fix
        synoptic = rows.time.to_numpy("datetime64[s]").astype("int64") % _SYNOPTIC_INTERVAL_S == 0
        mask = synoptic & ~rows.track_type.str.contains("spur", case=False).to_numpy(bool)
        rows, radii = rows[mask], radii[mask]
    status, nature = (
        rows[name].map(fixes.parse_status).to_numpy(object) for name in ("status", "nature")
    )
    names = rows.name.map(fixes.parse_storm_name)
    keys = rows.name.map(lambda name: normalize_storm_name(fixes.parse_storm_name(name)))
    columns = _clean_columns(
        rows.assign(name=names, key=keys, status=np.where(status == "", nature, status)), radii
    )
    columns["label"] = np.where(columns["id"] == "", columns["key"], columns["id"])
    conflict_times: list = []
    for group in _iter_row_groups(columns, ["label"]):
        time, lat, lon = (columns[name][group] for name in ("time", "lat", "lon"))
        label = columns["label"][group[0]]
        if not label or fixes.is_reused_id(label):
            systems = [
                group[indices] for indices in fixes.split_systems(time.astype("int64"), lat, lon)
            ]
        else:
            systems = np.split(group, 1 + np.flatnonzero(np.diff(time) > _MAX_FIX_GAP))
        contents.storms += [
            _build_storm(
                columns,
                _deduplicate_times(indices, columns, conflict_times),
                from_ibtracs,
                period_min,
                file,
            )
            for indices in systems
        ]
    contents.warn_conflicts(file, conflict_times)
    if unknown := [text for text in rows.status.unique() if match_status_code(text) is None]:
        unknown_text = ", ".join(f"'{text[:20]}'" for text in unknown[:5])
        contents.warnings.append(
            f"{file}: {unknown_text} is no known stage, so such fixes count as tropical."
        )


def _build_storm(
    columns: dict[str, np.ndarray],
    indices: np.ndarray,
    from_ibtracs: bool,
    period_min: int | None,
    file: str,
) -> tuple[SourceRank, Storm]:
    def get_last_value(name: str) -> str:
        return next(filter(None, columns[name][indices[::-1]]), "")

    wind, pressure = columns["wind"][indices], columns["pressure"][indices]
    if np.isnan(wind).all() and not np.isnan(columns["wmo_wind"][indices]).all():
        wind = columns["wmo_wind"][indices]
        agency = get_last_value("agency")
        period_min = _WIND_PERIOD_BY_AGENCY.get(agency, 10) if agency else None
    pressure = np.where(np.isnan(pressure), columns["wmo_pressure"][indices], pressure)
    time, lat, lon, status, radii = (
        columns[name][indices] for name in ("time", "lat", "lon", "status", "radii")
    )
    track = Track(time, lat, lon, wind, pressure, status, radii, period_min)
    name, table_id = get_last_value("name"), get_last_value("id")
    ids = list(dict.fromkeys(filter(None, [*columns["atcf"][indices], table_id])))
    if not ids:
        lon_text = format_position(lat[0], lon[0]).split()[1].replace("°", "")
        ids = [
            f"{name.upper()}-{compute_season(track.start, lat[0] < 0)}"
            if name
            else f"{track.start:%Y%m%d%H}-{lon_text}"
        ]
    rank, source = SourceRank.TABLE, Path(file).name
    if from_ibtracs and table_id:
        if "PROVISIONAL" in get_last_value("track_type").upper():
            rank, source = SourceRank.PROVISIONAL, "IBTrACS, provisional"
        else:
            rank, source = SourceRank.IBTRACS, "IBTrACS"
    return rank, Storm(ids[0], name, track, tuple(ids[1:]), source)


def normalize_exported_table(exported: pd.DataFrame) -> pd.DataFrame:
    """Convert a `forecast_table` to the column names and types that `build_guidance` expects."""
    rows = exported.rename(
        columns={"storm": "id", "valid_time": "time", "wind_ms": "wind", "pressure_hpa": "pressure"}
    )
    numeric_columns = {"lat", "lon", "wind", "pressure", "member", *EXTRAS} - set(TEXT_EXTRAS)
    rows = rows.astype({name: float for name in rows if name in numeric_columns})
    return rows.assign(
        **{
            name: pd.to_datetime(rows[name], utc=True).dt.tz_convert(None)
            for name in ("time", "cycle")
        }
    )
