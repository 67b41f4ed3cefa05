"""The result type, cell parsers and track builders that the track readers share."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import IntEnum
from functools import lru_cache
from math import nan
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from engine.core.forecast import Forecast
from engine.core.geodesy import compute_distance_km
from engine.core.origin import Origin
from engine.core.storm import Storm
from engine.core.track import Track
from engine.core.track_batch import TrackBatch
from engine.core.units import format_cycle, to_utc
from engine.exceptions import EyewallError
from engine.formats.tracks.status_codes import match_status_code

logger = logging.getLogger("eyewall")

NO_RADII = (nan,) * 12  # three thresholds by four quadrants
MAX_RADIUS_NM = 1200
MIN_PRESSURE_HPA, MAX_PRESSURE_HPA = 800, 1070
# A fix continues a system if it is within a time limit, and a distance that grows with the gap.
_MAX_SYSTEM_GAP_H = 72
_BASE_LINK_KM, _MAX_LINK_KM = 150, 1300
_MAX_SYSTEM_SPEED_KMH = 100
_PLACEHOLDER_NAME = re.compile(
    r"|UNNAMED|NOT.NAMED|NONAME|NAMELESS|\(NAMELESS\)|INVEST|GENESIS\d*|\d+[A-Z]?|NAN|UKN"
)
_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()


class SourceRank(IntEnum):
    """The precedence of a storm record's source. The highest value wins a merge."""

    OTHER_CENTRE = 0  # a working fix from a centre whose winds are not 1-minute means
    WORKING = 1
    TABLE = 2
    PROVISIONAL = 3
    AGENCY = 4
    B_DECK = 5
    IBTRACS = 6
    HURDAT = 7


@dataclass
class TrackFileContents:
    """The tracks in a file, and the messages for its read report."""

    storms: list[tuple[SourceRank, Storm]] = field(default_factory=list)
    guidance: list[Track] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # one message per invalid row
    saved_forecasts: list[Forecast] = field(default_factory=list)  # each includes its storm
    notes: list[str] = field(default_factory=list)  # how columns were interpreted
    warnings: list[str] = field(default_factory=list)  # ignored data that may affect a result

    def extend(self, other: TrackFileContents) -> None:
        """Append every list of `other` to the corresponding list of this object."""
        for name, items in vars(other).items():
            getattr(self, name).extend(items)

    def warn_conflicts(self, file: str, times: Sequence[object]) -> None:
        """Add a warning if there are `times` at which a track has conflicting rows."""
        if len(times):
            first = format_cycle(pd.Timestamp(times[0]))
            self.warnings.append(
                f"{file}: rows differ from another of the same time, first at {first}; only one of"
                f" each is used ({len(times)} left out)."
            )

    def skip_row(self, file: str, line_number: int, reason: object) -> None:
        """Record that a row was skipped. `reason` is a clause or the parser's exception."""
        reason = "it has too few fields" if isinstance(reason, IndexError) else reason
        self.skipped.append(f"{file}, line {line_number}: skipped, as {reason}.")


class Fix(NamedTuple):
    """One row of a track file."""

    epoch_s: int  # Unix time
    lat: float
    lon: float
    wind_ms: float
    pressure_hpa: float
    status: str = ""
    radii_km: Sequence[float] = NO_RADII


def build_track(fixes: Iterable[Fix], **labels: Any) -> Track:
    """Build a track with `labels` from unsorted `fixes`. The last fix at each time wins."""
    return build_tracks([{fix.epoch_s: fix for fix in fixes}], [labels])[0]


def build_tracks(
    groups: Sequence[Mapping[int, Fix]], labels: Iterable[Mapping[str, Any]]
) -> list[Track]:
    """Build one track per item of `groups`, which maps `epoch_s` to fixes, and of `labels`.

    Raises:
        EyewallError: If a group is empty.
    """
    ordered = [group[epoch_s] for group in groups for epoch_s in sorted(group)]
    if not all(groups):
        raise EyewallError("A track needs at least one fix.")
    if not ordered:
        return []
    epoch_s, lat, lon, wind_ms, pressure_hpa, status, radii = zip(*ordered)
    radii_index_by_value: dict[tuple, int] = {}
    radii_indices = [
        radii_index_by_value.setdefault(tuple(fix_radii), len(radii_index_by_value))
        for fix_radii in radii
    ]
    return TrackBatch(
        np.array(list(map(len, groups))),
        np.array(epoch_s).astype("datetime64[s]"),
        np.array(lat, float),
        np.array(lon, float),
        np.array(wind_ms, float),
        np.array(pressure_hpa, float),
        np.array(status),
        np.array(list(radii_index_by_value), float).reshape(-1, 3, 4)[radii_indices],
    ).to_tracks(labels)


@lru_cache(4096)
def to_timestamp(epoch_s: int) -> pd.Timestamp:
    """Convert Unix seconds to a naive UTC timestamp."""
    return pd.Timestamp(np.datetime64(epoch_s, "s"))


def find_conflict_times(rows: Iterable[Fix]) -> list[np.datetime64]:
    """Return the time of each row that conflicts with the first row at the same time."""
    first_fixes: dict[int, Fix] = {}
    return [
        np.datetime64(row.epoch_s, "s")
        for row in rows
        if is_conflicting(first_fixes.setdefault(row.epoch_s, row), row)
    ]


def is_conflicting(first: Fix, second: Fix) -> bool:
    """Return whether two fixes differ in position, wind or pressure, ignoring NaN."""
    return first[1:5] != second[1:5] and any(
        abs(a - b) > 0 for a, b in zip(first[1:5], second[1:5])
    )


@lru_cache(65536)
def parse_epoch_s(text: str) -> int:
    """Parse YYYYMMDDHH or YYYYMMDDHHMM to Unix seconds. Raise `ValueError` if it is invalid."""
    text = text.strip()
    try:
        hour, minute = int(text[8:10]), int(text[10:] or 0)
        if len(text) not in (10, 12) or not text.isdigit() or hour > 24 or minute > 59:
            raise ValueError
        day = date(int(text[:4]), int(text[4:6]), int(text[6:8])).toordinal() - _EPOCH_ORDINAL
    except ValueError:
        raise ValueError(f"'{text[:20]}' is not a date and time") from None
    return day * 86400 + hour * 3600 + minute * 60


@lru_cache(65536)
def parse_degrees(text: str, hemispheres: str, units_per_degree: int = 1) -> float:
    """Parse a latitude (`hemispheres` is "NS") or longitude ("EW") to signed degrees.

    A number without a decimal point is divided by `units_per_degree`, so 250N in tenths is 25.0N.

    Raises:
        ValueError: If `text` is not a number or is out of range.
    """
    token = text.strip().upper()
    try:
        value = float(token.strip(hemispheres).rstrip("° ")) / (
            1 if "." in token else units_per_degree
        )
        value = -abs(value) if hemispheres[1] in (token[:1], token[-1:]) else value
    except ValueError:
        value = nan
    if not abs(value) <= (90 if hemispheres == "NS" else 360):
        raise ValueError(
            f"'{text.strip()[:20]}' is not a {'latitude' if hemispheres == 'NS' else 'longitude'}"
        )
    return value


@lru_cache(65536)
def parse_quantity(
    text: str, factor: float = 1.0, minimum: float = 1, maximum: float = 300
) -> float:
    """Parse `text` and multiply it by `factor`.

    Return NaN for a blank, or for a value outside `minimum` to `maximum`, such as the sentinels 0,
    -99 and -999.

    Raises:
        ValueError: If `text` is not a number.
    """
    try:
        value = float(text) if text.strip() else nan
    except ValueError:
        raise ValueError(f"'{text.strip()[:20]}' is not a number") from None
    return value * factor if minimum <= value <= maximum else nan


@lru_cache(4096)
def parse_pressure_hpa(text: str) -> float:
    """Parse a central pressure in hPa, with NaN for a blank or out-of-range value."""
    return parse_quantity(text, 1.0, MIN_PRESSURE_HPA, MAX_PRESSURE_HPA)


@lru_cache(4096)
def parse_status(text: str) -> str:
    """Return the ATCF status code for `text`, or "" if it is unknown, so that the fix is scored."""
    return match_status_code(text) or ""


@lru_cache(4096)
def parse_storm_name(text: str) -> str:
    """Return a display name: Kong-rey for KONG-REY, and "" for a placeholder such as INVEST.

    A mixed-case name is unchanged, unless it is a single word.
    """
    name = "".join(filter(str.isprintable, " ".join(normalize("NFKC", text).split())))
    if _PLACEHOLDER_NAME.fullmatch(name.upper()):
        return ""
    return name.capitalize() if name.isupper() or name.isalpha() else name


def make_atcf_id(basin: str, number: int, epoch_s: int, lat: float) -> str:
    """Return the ATCF id of a storm with a fix at `epoch_s` and `lat`.

    The id's year is the season, which differs from the calendar year in the Southern Hemisphere and
    around New Year.
    """
    return _make_atcf_id(basin, number, epoch_s // 86400, lat < 0)


@lru_cache(65536)
def _make_atcf_id(basin: str, number: int, day: int, is_southern: bool) -> str:
    fix_date = date.fromordinal(day + _EPOCH_ORDINAL)
    basin = {"AA": "IO", "BB": "IO", "SI": "SH", "SP": "SH"}.get(basin, basin)
    basin = "SH" if basin == "IO" and is_southern else basin
    is_late_season_number, year = 3 < number < 50, fix_date.year
    if basin == "SH":
        year += (fix_date.month >= 7 and not (fix_date.month == 7 and is_late_season_number)) or (
            fix_date.month == 6 and number == 1
        )
    else:
        year += (basin == "WP" and fix_date.month == 12 and number == 1) - (
            fix_date.month == 1 and is_late_season_number
        )
    return f"{basin}{number:02d}{year}"


def is_reused_id(storm_id: str) -> bool:
    """Return whether `storm_id` has a number from 50 to 99, which is reused within a season.

    Those numbers label invests and lows that a model generates.
    """
    return bool(re.match(r"[A-Z]{2}[5-9]\d{5}", storm_id))


def split_systems(epoch_s: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> list[np.ndarray]:
    """Split fixes that share a label into distinct systems, and return each one's row indices.

    Each fix, in time order, joins the nearest system that could have reached it.
    """
    systems: list[list[int]] = []
    active_systems: list[list[int]] = []
    for row in np.argsort(epoch_s, kind="stable").tolist():
        active_systems = [
            rows
            for rows in active_systems
            if epoch_s[row] - epoch_s[rows[-1]] <= _MAX_SYSTEM_GAP_H * 3600
        ]
        last_rows = [rows[-1] for rows in active_systems]
        travel_km = _MAX_SYSTEM_SPEED_KMH * (epoch_s[row] - epoch_s[last_rows]) / 3600
        max_distance_km = np.minimum(_BASE_LINK_KM + travel_km, _MAX_LINK_KM)
        relative_distance = (
            compute_distance_km(lat[last_rows], lon[last_rows], lat[row], lon[row])
            / max_distance_km
        )
        if active_systems and relative_distance.min() <= 1:
            active_systems[int(relative_distance.argmin())].append(row)
        else:
            systems.append([row])
            active_systems.append(systems[-1])
    return [np.array(rows) for rows in systems]


def build_numbered_storms(storm_id: str, name: str, fixes: list[Fix], source: str) -> list[Storm]:
    """Build the storm `storm_id` or, if that id is reused, one storm per distinct system."""
    groups = [fixes]
    if is_reused_id(storm_id):
        epoch_s, lat, lon = (np.array(column) for column in list(zip(*fixes))[:3])
        groups = [[fixes[row] for row in rows] for rows in split_systems(epoch_s, lat, lon)]
    return [Storm(storm_id, name, build_track(group), source=source) for group in groups]


@lru_cache(4096)
def parse_origin(kind: Any, fix: Any, model: str, cycle: str) -> Origin | None:
    """Parse the origin cells of an Eyewall export, or return None if they are not an origin."""
    try:
        return Origin(model, kind, to_utc(cycle), fix) if kind else None
    except EyewallError as error:  # another tool's columns may have the same names
        logger.debug("Ignoring the origin kind=%r, fix=%r, cycle=%r: %s", kind, fix, cycle, error)
        return None
