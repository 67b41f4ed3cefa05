"""The `Storm` type, and storm lookup by name or id."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from engine.core.basins import identify_basin
from engine.core.geodesy import (
    compute_destination,
    compute_distance_km,
    compute_offset_km,
    format_position,
    wrap_lon,
)
from engine.core.origin import FixKind
from engine.core.track import Track, mask_radii_by_intensity
from engine.core.units import KNOT_MS, format_cycle
from engine.exceptions import EyewallError

MAX_FIX_AGE = pd.Timedelta(hours=12)
# An entered fix within these tolerances of the observed fix is the observed fix, rounded.
POSITION_TOLERANCE_DEG, WIND_TOLERANCE_KT, PRESSURE_TOLERANCE_HPA = 0.051, 0.5, 0.5
MAX_CORRECTION_KM = 1000.0
MOTION_WINDOW_H = 12
MAX_LISTED_MATCHES = 12
ATCF_ID = re.compile(r"(AL|EP|CP|WP|IO|SH|SL)(\d\d)(\d{4})")
# The suffixes of short ids such as "09L", by ATCF basin.
_BASIN_LETTERS = {"AL": "L", "EP": "E", "CP": "C", "WP": "W", "IO": "AB", "SH": "SP", "SL": "Q"}
_CLASSIFICATION_PREFIX = re.compile(
    r"(?i)^\s*((major|super|severe|very|sub|post|tropical|cyclonic|hurricane|typhoon|cyclone|storm"
    r"|depression|invest|t[scdy])[\s-]+)+"
)


@dataclass(frozen=True, eq=False)
class Storm:
    """One storm and its observed track.

    Attributes:
        id: The ATCF id where it is known, such as "AL092022", or else another unique id.
        name: The storm's name, or an empty string.
        track: The fixes. For a disturbance, these are the models' initial positions.
        aliases: Other ids and names by which `find_storm` matches the storm.
        source: A description of the source of the fixes.
        fix: The kind of the last fix: "observed", "corrected", "typed" or "none".
        later_sources: The (ISO 8601 time of its first fix, description) of each source that
            continues the track.

    Raises:
        EyewallError: If `id` is empty.
    """

    id: str
    name: str
    track: Track
    aliases: tuple[str, ...] = ()
    source: str = ""
    fix: FixKind = "observed"
    later_sources: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        if not self.id:
            raise EyewallError("A storm's id must not be empty.")

    @classmethod
    def from_fix(
        cls,
        time: pd.Timestamp,
        lat: float,
        lon: float,
        wind_kt: float = np.nan,
        pressure_hpa: float = np.nan,
    ) -> Storm:
        """Build a storm from a single fix that the user entered.

        Args:
            time: The time of the fix, in naive UTC.
            lat: The latitude, in degrees north.
            lon: The longitude, in degrees east.
            wind_kt: The maximum 1-minute wind, or NaN.
            pressure_hpa: The central pressure, or NaN.

        Returns:
            A storm with `fix="typed"` and an id such as "FIX-14.6N-77.2W".

        Raises:
            EyewallError: If the position, wind or pressure is out of range.
        """
        if not (abs(lat) <= 90 and abs(lon) <= 360):
            raise EyewallError(
                f"A fix cannot lie at latitude {lat:g}, longitude {lon:g}; latitude comes first."
            )
        if wind_kt <= 0 or wind_kt > 250 or pressure_hpa < 800 or pressure_hpa > 1050:
            raise EyewallError(
                "A fix needs a wind of up to 250 kt and a pressure from 800 to 1050 hPa."
            )
        values = np.array([[lat], [lon], [wind_kt * KNOT_MS], [pressure_hpa]])
        track = Track(np.array([time.to_datetime64()]), *values)
        return cls(make_manual_fix_id(lat, lon), "", track, source="typed in", fix="typed")

    @classmethod
    def from_disturbance(cls, label: str, forecast_tracks: Iterable[Track]) -> Storm:
        """Build a system that has no observed fix, from forecasts of it.

        Args:
            label: The id. If it is empty, the id is "Disturbance".
            forecast_tracks: Tracks whose first points give the position at each of their cycles.

        Returns:
            A storm with `fix="none"`.
        """
        positions = {
            forecast_track.base_time.to_datetime64(): (forecast_track.lat[0], forecast_track.lon[0])
            for forecast_track in forecast_tracks
        }
        lat, lon = np.array([positions[time] for time in sorted(positions)]).T
        track = Track(np.array(sorted(positions)), lat, lon)
        return cls(label or "Disturbance", "", track, source="models' own positions", fix="none")

    @property
    def basin(self) -> str:
        """The code of the basin of genesis, such as "NA"."""
        return identify_basin(self.track.lat[0], self.track.lon[0], self.id)

    @property
    def season(self) -> int:
        """The year of the storm's season. A southern season takes the year in which it ends."""
        atcf = ATCF_ID.match(self.id)
        return int(atcf[3]) if atcf else compute_season(self.track.start, self.track.lat[0] < 0)

    @property
    def title(self) -> str:
        """The name and id, such as "Ian (AL092022)"."""
        return f"{self.name} ({self.id})" if self.name else self.id

    def is_active_at(self, time: pd.Timestamp) -> bool:
        """Check whether the storm exists at a time.

        Args:
            time: A time in naive UTC.

        Returns:
            True if `time` is between the first fix and 12 h after the last.
        """
        return self.track.start <= time <= self.track.stop + MAX_FIX_AGE

    def known_at(self, cycle: pd.Timestamp) -> Storm:
        """Drop the fixes after a cycle, so that a forecast cannot use later data.

        Args:
            cycle: The forecast's initial time, in naive UTC.

        Returns:
            The storm with only its fixes up to and including `cycle`.

        Raises:
            EyewallError: If there is no fix in the 12 h up to `cycle`.
        """
        return _truncate_cached(self, cycle)

    def _truncate_at(self, cycle: pd.Timestamp) -> Storm:
        past = self.track.truncate_at(cycle)
        if past is None:
            first_time = format_cycle(self.track.start)
            raise EyewallError(
                f"{self.title} has no fix by {format_cycle(cycle)}; its first is at {first_time}."
            )
        if cycle - past.stop > MAX_FIX_AGE:
            last_time = format_cycle(past.stop)
            raise EyewallError(
                f"{self.title} has no fix in the 12 h to {format_cycle(cycle)}; its last is at"
                f" {last_time}."
            )
        if past is self.track and not self.later_sources:
            return self
        return replace(
            self, track=past, source=self.describe_source_at(past.stop), later_sources=()
        )

    def describe_source_at(self, time: pd.Timestamp) -> str:
        """Describe the sources of the fixes up to a time.

        Args:
            time: A time in naive UTC.

        Returns:
            The source that is current at `time`, followed by `source` if that differs.
        """
        later_sources = [
            source for start, source in self.later_sources if start <= time.isoformat()
        ]
        return ", after ".join(dict.fromkeys([*later_sources[-1:], self.source]))

    def has_fix_for(self, cycle: pd.Timestamp) -> bool:
        """Check whether a forecast can start at a cycle.

        Args:
            cycle: The forecast's initial time, in naive UTC.

        Returns:
            True if there is a fix in the 12 h up to `cycle`.
        """
        time = cycle.to_datetime64()
        last_index = int(np.searchsorted(self.track.time, time, side="right")) - 1
        return last_index >= 0 and bool(
            time - self.track.time[last_index] <= MAX_FIX_AGE.to_timedelta64()
        )

    def with_fix(self, fix: Track) -> Storm:
        """Override the observed fix with a forecaster's.

        Args:
            fix: A track of one fix. A NaN wind takes the observed value, as does a NaN pressure if
                the wind is unchanged.

        Returns:
            The storm up to the time of `fix`, with `fix` as its last. If `fix` equals the observed
            fix within rounding, the result is the observed storm.

        Raises:
            EyewallError: If `fix` is over 1000 km from the observed position.
        """
        if not self.has_fix_for(fix.start):
            return replace(
                self,
                track=self.track.to_one_minute_wind().concatenate_with(fix),
                fix="corrected",
                later_sources=(),
            )
        observed = self.known_at(fix.start)
        past = observed.track.to_one_minute_wind()
        lat, lon = observed.extrapolate_position(fix.start)
        if compute_distance_km(lat, lon, fix.lat[0], fix.lon[0]) > MAX_CORRECTION_KM:
            raise EyewallError(
                f"{format_position(fix.lat[0], fix.lon[0])} is too far from the fix of"
                f" {self.title}, {format_position(lat, lon)}, to be the same storm."
                " West and south are negative."
            )
        wind_ms = np.where(np.isnan(fix.wind_ms), past.wind_ms[-1:], fix.wind_ms)
        same_wind = np.allclose(wind_ms, past.wind_ms[-1], 0, WIND_TOLERANCE_KT * KNOT_MS, True)
        inherits_pressure = same_wind and np.isnan(fix.pressure_hpa[0])
        pressure_hpa = past.pressure_hpa[-1:] if inherits_pressure else fix.pressure_hpa
        same_pressure = np.allclose(
            pressure_hpa, past.pressure_hpa[-1], 0, PRESSURE_TOLERANCE_HPA, True
        )
        same_position = (
            max(abs(fix.lat[0] - lat), abs(wrap_lon(fix.lon[0] - lon))) < POSITION_TOLERANCE_DEG
        )
        if same_position and same_wind and same_pressure:
            return observed
        corrected = replace(
            fix,
            wind_ms=wind_ms,
            pressure_hpa=pressure_hpa,
            status=past.status[-1:],
            radii_km=mask_radii_by_intensity(past.radii_km[-1:], wind_ms),
        )
        return replace(observed, track=past.concatenate_with(corrected), fix="corrected")

    def make_initial_fix(self, cycle: pd.Timestamp) -> Track:
        """Build hour 0 of a forecast.

        Args:
            cycle: The forecast's initial time, in naive UTC.

        Returns:
            The last fix, with a 1-minute wind and its position extrapolated to `cycle`.
        """
        lat, lon = np.array([self.extrapolate_position(cycle)]).T
        time, last_fix = np.array([cycle.to_datetime64()]), self.track.to_one_minute_wind()[-1:]
        return replace(last_fix, time=time, lat=lat, lon=lon, status=np.array(["observed"]))

    def estimate_motion_kmh(self) -> tuple[float, float] | None:
        """Estimate the motion over about the last 12 h of the track.

        Returns:
            The eastward and northward speeds in km/h, or None if there is only one fix.
        """
        track = self.track
        if len(track) < 2:
            return None
        hours = track.lead_h
        start_index = min(int(np.searchsorted(hours, hours[-1] - MOTION_WINDOW_H)), len(track) - 2)
        east, north = compute_offset_km(
            track.lat[-1], track.lon[-1], track.lat[start_index], track.lon[start_index]
        )
        return -float(east) / (hours[-1] - hours[start_index]), -float(north) / (
            hours[-1] - hours[start_index]
        )

    def extrapolate_position(self, time: pd.Timestamp) -> tuple[float, float]:
        """Extrapolate the last fix at the storm's recent motion.

        Args:
            time: The target time, in naive UTC.

        Returns:
            The latitude and longitude at `time`.
        """
        hours = (time - self.track.stop).total_seconds() / 3600
        if hours == 0:
            return float(self.track.lat[-1]), float(self.track.lon[-1])
        east, north = self.estimate_motion_kmh() or (0.0, 0.0)
        lat, lon = compute_destination(
            self.track.lat[-1], self.track.lon[-1], east * hours, north * hours
        )
        return float(lat), float(lon)


# With this cache, all the aids of one cycle share one `Storm`, and so the results cached for it.
_truncate_cached = lru_cache(2048)(Storm._truncate_at)


def make_manual_fix_id(lat: float, lon: float) -> str:
    """Return the id of a storm that has only an entered fix, such as "FIX-14.6N-77.2W"."""
    return "FIX-" + format_position(lat, lon).replace("°", "").replace(" ", "-")


def compute_season(time: pd.Timestamp, is_southern: bool) -> int:
    """Return the season's year. A southern season, July to June, takes the year of its end."""
    return time.year + 1 if is_southern and time.month >= 7 else time.year


def normalize_storm_name(name: str) -> str:
    """Return a name or id in upper case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", name).upper()


def find_storms_by_name(storms: Iterable[Storm], query: str) -> list[Storm]:
    """Return the storms that match `query`: "Ian", "Hurricane Ian", "Ian 2022", "9L" or an id."""
    base_name = normalize_storm_name(_CLASSIFICATION_PREFIX.sub("", query))
    keys = {
        normalize_storm_name(query),
        base_name,
        re.sub(r"^([A-Z]{2})?(\d)(?=[A-Z]|\d{4}$|$)", r"\g<1>0\2", base_name),
    } - {""}
    return [storm for storm in storms if keys & _list_search_keys(storm)]


def find_storm(storms: Iterable[Storm], query: str, cycles: Iterable[pd.Timestamp] = ()) -> Storm:
    """Find one storm by name or id.

    Args:
        storms: The storms to search, such as those from `read_storms`.
        query: A name ("Ian"), a name and year ("Ian 2022"), or any id ("AL092022", "9L").
        cycles: If several storms match, those that are active at any of these times are preferred.

    Returns:
        The matching storm.

    Raises:
        EyewallError: If no storm matches, or several do.
    """
    times, matches = list(cycles), find_storms_by_name(storms, query)
    if not matches:
        raise EyewallError(
            f"No storm is called '{query}' in the tracks given; `eyewall storms` lists them."
        )
    matches = [storm for storm in matches if any(map(storm.is_active_at, times))] or matches
    if len(matches) > 1:
        candidates = ", ".join(
            f"{storm.id} from {storm.track.start:%Y-%m-%d}"
            for storm in matches[-MAX_LISTED_MATCHES:]
        )
        raise EyewallError(
            f"'{query}' matches {len(matches)} storms ({candidates}); give the id or the cycle."
        )
    return matches[0]


def _list_search_keys(storm: Storm) -> set[str]:
    names = {
        storm.id,
        storm.name,
        f"{storm.name}{storm.season}" if storm.name else "",
        *storm.aliases,
    }
    if atcf := ATCF_ID.match(storm.id):
        letters = _BASIN_LETTERS[atcf[1]]
        numbers = [atcf[2] + letter + year for letter in letters for year in ("", atcf[3])]
        names |= {atcf[0], atcf[1] + atcf[2], *numbers}
    return {normalize_storm_name(name) for name in names}
