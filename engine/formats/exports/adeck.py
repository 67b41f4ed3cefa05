"""Writer for ATCF a-decks.

Each track's aid id is independent of the rest of the deck, and starts with a digit so that it
cannot collide with a centre's id. The user-defined fields hold the full labels and the origin.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, count
from zlib import crc32

import numpy as np

from engine.core.basins import ATCF_CODE_BY_BASIN
from engine.core.forecast import Forecast
from engine.core.storm import ATCF_ID
from engine.core.track import Track
from engine.core.units import KNOT_MS, NAUTICAL_MILE_KM, WIND_THRESHOLDS_KT
from engine.exceptions import EyewallError
from engine.model_registry import get_model_info, list_atcf_codes

FALLBACK_STORM_NUMBERS = range(79, 69, -1)  # for storms without an ATCF id
AID_ID_RADIX = 36
# The first character of an aid id, by stage: (central track, ensemble member).
_GUIDANCE_ID_PREFIXES = {"raw": ("1", "6"), "final": ("2", "7")}
_RUN_ID_PREFIXES = {"raw": ("3", "8"), "refined": ("4", "9"), "final": ("5", "0")}


def make_aid_id(track: Track, forecast: Forecast) -> str:
    """Return a 4-character aid id: a digit for the source and stage, then a model code.

    The code is the registry's, or a checksum of the name for an unregistered model. For a member it
    is one letter for the ensemble and two base-36 digits for the member number.
    """
    prefixes = _RUN_ID_PREFIXES if "refined" in forecast.tracks else _GUIDANCE_ID_PREFIXES
    central_prefix, member_prefix = prefixes[track.stage or "raw"]
    model_info = get_model_info(track.model)
    is_registered = model_info.model.upper() == track.model.upper()
    if track.member is None:
        code = model_info.atcf if is_registered else ""
        return central_prefix + (code or _make_fallback_code(track.model))
    letter = (model_info.atcf_members if is_registered else "") or _make_fallback_letter(track)
    member_digits = np.base_repr(track.member % AID_ID_RADIX**2, AID_ID_RADIX).zfill(2)
    return member_prefix + letter + member_digits


def _make_fallback_code(model: str) -> str:
    """Return a 3-character checksum of `model` that differs from every registered code."""
    checksums = (crc32(f"{model.upper()} {attempt}".encode()) for attempt in count())
    codes = (np.base_repr(checksum, AID_ID_RADIX).zfill(3)[-3:] for checksum in checksums)
    return next(code for code in codes if code not in list_atcf_codes())


def _make_fallback_letter(member: Track) -> str:
    """Return an ensemble letter, by checksum, from those unused by the shipped registry."""
    letters = "0123456789BHJKLMOPQRTVWXZ"
    return letters[crc32(member.model.upper().encode()) % len(letters)]


def iter_adeck_chunks(forecasts: Sequence[Forecast]) -> Iterator[str]:
    """Yield the a-deck lines of each stage and member of each forecast, one track at a time.

    Raises:
        EyewallError: If two models map to the same aid id.
    """
    model_by_aid_id: dict[str, str] = {}
    fallback_numbers: dict[str, int] = {}
    for forecast in forecasts:
        if id_match := ATCF_ID.match(forecast.storm.id):
            storm = f"{id_match[1]}, {id_match[2]}"
        else:
            fallback_number = FALLBACK_STORM_NUMBERS[
                len(fallback_numbers) % len(FALLBACK_STORM_NUMBERS)
            ]
            number = fallback_numbers.setdefault(forecast.storm.id, fallback_number)
            storm = f"{ATCF_CODE_BY_BASIN[forecast.storm.basin]}, {number}"
        for track in forecast.all_tracks:
            tech = make_aid_id(track, forecast)
            existing_model = model_by_aid_id.setdefault(tech, track.model)
            if existing_model.upper() != track.model.upper():
                raise EyewallError(
                    f"{existing_model} and {track.model} would share the id {tech}; give one its "
                    "own atcf and atcf_members in your models.csv."
                )
            yield "".join(
                _iter_deck_lines(_prepend_initial_fix(track, forecast), storm, tech, forecast)
            )


def _prepend_initial_fix(track: Track, forecast: Forecast) -> Track:
    """Prepend the fix to a final track that lacks lead 0, which ATCF readers expect."""
    if track.stage != "final" or track.start == forecast.cycle:
        return track
    return (
        forecast.storm.make_initial_fix(forecast.cycle)
        .fill_missing_from(track[:1])
        .concatenate_with(track)
    )


def _round_to_ints(values: np.ndarray) -> list:
    """Round `values` to nested lists of ints, with ATCF's 0 for a missing value."""
    return np.where(np.isfinite(values), values, 0).round().astype(int).tolist()


def _sanitize_text(text: str) -> str:
    return re.sub(r"[^\w .-]", "", text, flags=re.ASCII).lstrip("-")


def _iter_deck_lines(track: Track, storm: str, tech: str, forecast: Forecast) -> Iterator[str]:
    """Yield one line for each fix and wind threshold that has radii, or one if none has."""
    origin = forecast.origin
    member = "" if track.member is None else track.member
    user_fields = (
        f"eyewall, {_sanitize_text(track.model)}/{track.stage}/{member}, origin, "
        f"{origin.kind}/{origin.fix}/{_sanitize_text(origin.model)}/{origin.cycle:%Y%m%d%H}, "
    )
    storm_name = _sanitize_text(forecast.storm.name).upper()[:10]
    line_suffix = f"{', ' * 10}{storm_name:>10}, {', ' * 7}{user_fields}\n"
    line_prefix = f"{storm}, {forecast.cycle:%Y%m%d%H}, 03, {tech}"
    numbers = (track.lead_h, abs(track.lat) * 10, abs(track.lon) * 10, track.wind_ms / KNOT_MS)
    fixes = zip(
        _round_to_ints(np.column_stack([*numbers, track.pressure_hpa])),
        track.lat.tolist(),
        track.lon.tolist(),
        _round_to_ints(track.radii_km / NAUTICAL_MILE_KM),
        np.count_nonzero(track.radii_km > 0, axis=2).tolist(),
    )
    for (lead, lat_tenths, lon_tenths, wind_kt, pressure_hpa), lat, lon, radii, has_radii in fixes:
        position = (
            f"{lat_tenths:3d}{'S' if lat < 0 else 'N'}, {lon_tenths:4d}{'W' if lon < 0 else 'E'}"
        )
        fix = f"{lead:3d}, {position}, {wind_kt:3d}, {pressure_hpa:4d}, XX"
        radii_fields = [
            f"{kt:3d}, NEQ, {ne:4d}, {se:4d}, {sw:4d}, {nw:4d}"
            for kt, (ne, se, sw, nw) in compress(zip(WIND_THRESHOLDS_KT, radii), has_radii)
        ]
        for radii_field in radii_fields or ["  0,    ,    0,    0,    0,    0"]:
            yield f"{line_prefix}, {fix}, {radii_field}, {line_suffix}"
