"""Reader for ATCF a-decks and b-decks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import isnan, nan
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from engine.core.track import STAGES, Track
from engine.core.units import KNOT_MS, NAUTICAL_MILE_KM
from engine.formats.tracks import fixes
from engine.formats.tracks.fixes import (
    Fix,
    SourceRank,
    TrackFileContents,
    parse_degrees,
    parse_quantity,
)
from engine.model_registry import parse_member_id

SIGNATURE = re.compile(
    r"^[ \"]*[A-Za-z]{2}[ \"]*, *\"? *(\d\d?[ \"]*, *\"? *\d{10}[ \"]*,|\w+, *\d{10}_F)",
    re.MULTILINE,
)
_BASINS = {"AL", "EP", "CP", "WP", "IO", "SH", "SL", "AA", "BB", "SI", "SP"}
_RADII_OFFSETS = {"34": 0, "50": 4, "64": 8}
_SOURCES = {
    "BEST": (SourceRank.B_DECK, "b-deck"),
    "CARQ": (SourceRank.WORKING, "operational fixes"),
}
_FIX_TECHS = (*_SOURCES, "history")
_MIN_FIELDS = 8  # up to the longitude
_MAX_SPLITS = 18  # the radii end before the last split
_PADDING = [""] * _MAX_SPLITS
_BLOCK_CHARACTERS = 1_000_000
# A larger change in wind at constant pressure means that the pressure is not a forecast.
_MAX_ISOBARIC_WIND_CHANGE_MS = 14.5 * KNOT_MS
_NAME_INDEX = 27
_USER_FIELDS_INDEX = 35  # the first user-defined field


def read_atcf(text: str, file: str) -> TrackFileContents:
    """Parse a deck. BEST and CARQ rows become storms, and other aids become guidance.

    Invalid rows are skipped, and reported under the name `file`.
    """
    contents = TrackFileContents()
    groups: dict[tuple, dict[int, Fix]] = defaultdict(dict)
    names: dict[str, str] = {}
    first_cycles: dict[str, int] = {}
    conflict_times, has_labels = [], "eyewall" in text
    for line_number, line in enumerate(_iter_lines(text.replace('"', "")), 1):
        try:
            storm, tech, cycle, fix = _parse_row(row := line.split(",", _MAX_SPLITS))
        except (ValueError, IndexError) as reason:
            if not line.startswith("#") and line.strip(", \t"):
                contents.skip_row(file, line_number, reason)
            continue
        if fix.lat == 0 == fix.lon or tech == "WRNG":
            continue
        if tech in ("BEST", "CARQ"):
            # ADCIRC's fort.22 counts leads from its first row, even when its dates advance.
            if tech == "BEST" and first_cycles.setdefault(storm, cycle) != cycle:
                fix = fix._replace(epoch_s=cycle + (fix.epoch_s - cycle) % 3600)
            group = groups[storm, "history" if fix.epoch_s < cycle else tech, 0, ()]
            name = "".join(",".join(row).split(",")[_NAME_INDEX : _NAME_INDEX + 1])
            names[storm] = fixes.parse_storm_name(name) or names.get(storm, "")
        elif fix.epoch_s >= cycle:
            group = groups[
                storm, tech, cycle, _extract_user_fields(line.split(",")) if has_labels else ()
            ]
        else:
            continue
        if (first := group.setdefault(fix.epoch_s, fix)) is not fix:
            if fix.epoch_s >= cycle and fixes.is_conflicting(first, fix):
                conflict_times.append(pd.Timestamp(fix.epoch_s, unit="s"))
            if fix.radii_km is not fixes.NO_RADII:
                group[fix.epoch_s] = Fix(*first[:-1], _merge_radii(first.radii_km, fix.radii_km))
    contents.warn_conflicts(file, conflict_times)
    _add_storms(contents, groups, names)
    aid_groups = {key: group for key, group in groups.items() if key[1] not in _FIX_TECHS}
    labels_by_tech = {tech: _get_aid_labels(tech) for tech in {key[1] for key in aid_groups}}
    contents.guidance = fixes.build_tracks(
        list(aid_groups.values()),
        (
            {"storm": storm, "cycle": fixes.to_timestamp(cycle)}
            | (_parse_user_fields(labels) if labels else labels_by_tech[tech])
            for storm, tech, cycle, labels in aid_groups
        ),
    )
    contents.guidance = list(map(_mask_repeated_pressure, contents.guidance))
    return contents


def _mask_repeated_pressure(track: Track) -> Track:
    """Set pressure after lead 0 to NaN if it only repeats the fix's, as in older official aids."""
    first_hpa = track.pressure_hpa[0]
    if (
        track.pressure_hpa[-1] != first_hpa
        or track.origin
        or (track.pressure_hpa != first_hpa).any()
    ):
        return track
    wind_range_ms = np.fmax.reduce(track.wind_ms) - np.fmin.reduce(track.wind_ms)
    if not wind_range_ms > _MAX_ISOBARIC_WIND_CHANGE_MS:  # also true for NaN
        return track
    return track.replace_unchecked(pressure_hpa=np.r_[first_hpa, np.full(len(track) - 1, np.nan)])


def _iter_lines(text: str) -> Iterator[str]:
    """Yield lines block by block: splitting a large deck at once takes three times its size."""
    start = 0
    while start < len(text):
        stop = text.find("\n", start + _BLOCK_CHARACTERS) % (len(text) + 1)
        yield from text[start:stop].split("\n")
        start = stop + 1


def _add_storms(
    contents: TrackFileContents, groups: dict[tuple, dict[int, Fix]], names: dict[str, str]
) -> None:
    for (storm, tech, *_), group in groups.items():
        if tech in _SOURCES:
            rows, (rank, source) = list(group.values()), _SOURCES[tech]
            # CARQ rows with negative leads may be revised later, so they only extend backwards.
            history = groups.get((storm, "history", 0, ()), {}) if tech == "CARQ" else {}
            start = min(group)
            rows += [fix for fix in history.values() if fix.epoch_s < start]
            contents.storms += [
                (rank, system)
                for system in fixes.build_numbered_storms(storm, names[storm], rows, source)
            ]


def _parse_row(row: list[str]) -> tuple[str, str, int, Fix]:
    """Return a row's storm id, aid, cycle (Unix seconds) and fix.

    Most cells repeat between rows, so each group of cells has a cached parser.
    """
    genesis_id = row.pop(2).strip() if "_F" in row[2] else ""  # an extra field in genesis rows
    (
        basin,
        number,
        cycle_field,
        minutes,
        tech,
        lead,
        lat_field,
        lon_field,
        wind,
        hpa,
        status,
        *rest,
    ) = row + _PADDING[len(row) :]
    if len(row) < _MIN_FIELDS:
        raise IndexError
    storm, tech, cycle, start = _parse_row_prefix(
        basin, number, cycle_field, minutes, tech, genesis_id, "S" in lat_field or "s" in lat_field
    )
    intensity = _parse_intensity(wind, hpa, status)
    fix = (
        start + _parse_lead_s(lead),
        _parse_coordinate(lat_field, "NS"),
        _parse_coordinate(lon_field, "EW"),
        *intensity,
        _parse_radii(*rest[:6]),
    )
    return storm, tech, cycle, tuple.__new__(Fix, fix)  # skips NamedTuple's slower constructor


@lru_cache(4096)
def _parse_row_prefix(
    basin: str,
    number: str,
    cycle_field: str,
    minutes: str,
    tech: str,
    genesis_id: str,
    is_southern: bool,
) -> tuple[str, str, int, int]:
    """Return a row's storm id, aid, cycle and the time of lead 0, both in Unix seconds."""
    number = number.strip().rstrip(ascii_uppercase) if genesis_id else number.strip()
    basin, tech = basin.strip().upper(), tech.strip().upper()
    is_model_genesis = bool(genesis_id) and basin not in _BASINS
    if not (is_model_genesis or basin in _BASINS) or not tech or not number.isdigit():
        raise ValueError("it does not begin with a basin, a number, a time and an aid")
    cycle = fixes.parse_epoch_s(cycle_field)
    has_minutes = tech == "BEST" and minutes.strip().isdigit() and int(minutes) < 60
    storm = (
        genesis_id
        if is_model_genesis
        else fixes.make_atcf_id(basin, int(number), cycle, -1 if is_southern else 1)
    )
    return storm, tech, cycle, cycle + (60 * int(minutes) if has_minutes else 0)


@lru_cache(1024)
def _parse_lead_s(text: str) -> int:
    lead_s = parse_quantity(text, 3600, minimum=-999, maximum=999)
    if isnan(lead_s):
        raise ValueError("it has no lead")
    return int(lead_s)


@lru_cache(16384)
def _parse_coordinate(text: str, hemispheres: str) -> float:
    value = parse_degrees(text.strip() or "0", hemispheres, units_per_degree=10)
    if value and text.rstrip()[-1].isdigit():
        raise ValueError("its position has no hemisphere")
    return value


@lru_cache(65536)
def _parse_intensity(wind: str, pressure: str, status: str) -> tuple[float, float, str]:
    return (
        parse_quantity(wind, KNOT_MS),
        fixes.parse_pressure_hpa(pressure),
        fixes.parse_status(status),
    )


def _merge_radii(old: Sequence[float], new: Sequence[float]) -> tuple[float, ...]:
    """Overlay the non-NaN values of `new` on `old`. Each row of a fix has one threshold's radii."""
    return tuple([old_km if isnan(new_km) else new_km for old_km, new_km in zip(old, new)])


@lru_cache(65536)
def _parse_radii(threshold: str, code: str, *quadrants: str) -> Sequence[float]:
    """Return all 12 radii in km, NaN except for the four quadrants of `threshold`."""
    offset, is_full_circle = _RADII_OFFSETS.get(threshold.strip()), code.strip() == "AAA"
    if offset is None or not (is_full_circle or code.strip() == "NEQ"):
        return fixes.NO_RADII
    radii = tuple(
        parse_quantity(text, NAUTICAL_MILE_KM, 0, fixes.MAX_RADIUS_NM)
        for text in (quadrants[:1] * 4 if is_full_circle else quadrants)
    )
    return (nan,) * offset + radii + (nan,) * (8 - offset)


def _get_aid_labels(tech: str) -> dict[str, Any]:
    model, member = parse_member_id(tech) or (tech, None)
    return {"model": model, "member": member}


def _extract_user_fields(row: list[str]) -> tuple[str, ...]:
    """Return the four user-defined fields of an Eyewall export, or () for any other row."""
    if len(row) < _USER_FIELDS_INDEX + 2 or row[_USER_FIELDS_INDEX].strip() != "eyewall":
        return ()
    return tuple(field.strip() for field in row[_USER_FIELDS_INDEX : _USER_FIELDS_INDEX + 4])


def _parse_user_fields(user_fields: tuple[str, ...]) -> dict[str, Any]:
    """Return the model, stage, member and origin in an Eyewall export's user-defined fields."""
    value_by_key = dict(zip(user_fields[::2], user_fields[1::2]))
    model, stage, member = [*value_by_key["eyewall"].split("/"), "", ""][:3]
    return {
        "model": model,
        "stage": stage if stage in STAGES else "",
        "member": int(member) if member.isdigit() else None,
        "origin": fixes.parse_origin(*[*value_by_key.get("origin", "").split("/"), "", "", ""][:4]),
    }
