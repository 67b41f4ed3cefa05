"""Parsing of table cells that hold positions, winds and pressures, in any common notation."""

import re
from functools import partial
from unicodedata import normalize

import numpy as np

from engine.exceptions import EyewallError
from engine.formats.tables.columns import Column, normalize_heading
from engine.formats.tracks import fixes
from engine.formats.tracks.sheet import Sheet

_AXES = {"lat": ("NS", "south"), "lon": ("EW", "west")}
_DMS_PATTERN = re.compile(r"(-?)(\d+)°(\d+(?:\.\d+)?)['′](?:(\d+(?:\.\d+)?)(?:\"|′′)?)?([NSEW]?)")
MAX_SIGN_CHANGE_DISTANCE_DEG = 30  # from 0 or 180 degrees, where a track may change sign


def read_positions(sheet: Sheet) -> list[np.ndarray]:
    """Return the signed latitudes and longitudes of `sheet`, in degrees.

    A hemisphere is applied once, even if the cell, heading and a separate column all specify it.

    Raises:
        EyewallError: If they specify conflicting hemispheres.
    """
    return [_read_signed_degrees(sheet, role) for role in _AXES]


def is_negated(role: str, column: Column) -> bool:
    """Return whether the qualifiers of `column` specify degrees south or west."""
    letters, negative_direction = _AXES[role]
    return any(
        re.fullmatch(
            f"(deg(rees)?)?({letters[1].lower()}|{negative_direction})",
            normalize_heading(qualifier),
        )
        for qualifier in column.qualifiers
    )


def _read_signed_degrees(sheet: Sheet, role: str) -> np.ndarray:
    column, (letters, negative_direction) = sheet.roles[role], _AXES[role]
    values = sheet.read_numbers(column, partial(_parse_degrees_cell, hemispheres=letters))
    hemisphere_column = sheet.roles.get(f"{role}_hemisphere")
    if not (hemisphere_column or is_negated(role, column)):
        return values
    parse_sign = partial(_parse_hemisphere_sign, letters=letters)
    cell_sign = sheet.read_numbers(column, parse_sign)
    column_sign = (
        np.nan_to_num(sheet.read_numbers(hemisphere_column, parse_sign))
        if hemisphere_column
        else np.full(len(values), -1.0)
    )
    is_conflicting = (cell_sign * column_sign < 0) | ((column_sign > 0) & (values < 0))
    # Among unsigned values under "°W", a negative one is east: the track has crossed a meridian.
    has_crossed = (
        (values < 0)
        & (cell_sign == 0)
        & (not hemisphere_column)
        & ((values > 0) & (cell_sign == 0)).any()
    )
    meridian_distance_deg = np.minimum(abs(values), 180 - abs(values))
    is_conflicting |= has_crossed & (meridian_distance_deg > MAX_SIGN_CHANGE_DISTANCE_DEG)
    if is_conflicting.any():
        line_number = sheet.first_line + is_conflicting.argmax()
        raise EyewallError(
            f"{sheet.file}, line {line_number}: '{column.heading}' has conflicting hemispheres"
            f" ({negative_direction} and its opposite); specify the hemisphere once."
        )
    return np.where(
        column_sign == 0, values, np.where(has_crossed, -column_sign, column_sign) * abs(values)
    )


def _parse_hemisphere_sign(cell: str, letters: str) -> float:
    """Return 1 if `cell` contains `letters[0]`, -1 if `letters[1]`, and otherwise 0."""
    return float((letters[0] in cell.upper()) - (letters[1] in cell.upper()))


def _normalize_number(cell: str) -> str:
    """Remove whitespace, and convert parentheses or a trailing minus to a leading minus."""
    cell = "".join(normalize("NFKC", cell).replace("−", "-").split()).lstrip("'")
    return f"-{cell.strip('()-')}" if len(cell) > 1 and cell[-1] in ")-" else cell


def _parse_degrees_cell(cell: str, hemispheres: str) -> float:
    """Parse decimal degrees, or degrees, minutes and seconds, to signed degrees."""
    text = _normalize_number(cell.replace("º", "°")).replace(",", ".").upper()
    if match := _DMS_PATTERN.fullmatch(text):
        degrees = int(match[2]) + float(match[3]) / 60 + float(match[4] or 0) / 3600
        text = f"{match[1]}{degrees:f}{match[5]}"
    return fixes.parse_degrees(text, hemispheres)


def parse_number(cell: str) -> float:
    """Parse a wind or pressure with a decimal point or comma.

    Neither quantity is ever near 1, so the separator in 1.004 or 1,004 is a thousands separator.
    """
    cell = _normalize_number(cell).replace("'", "")
    if grouped := re.fullmatch(r"1([.,])(0\d\d)((?!\1)[.,]\d+)?", cell):
        cell = "1" + grouped[2] + (grouped[3] or "")
    return float(cell.replace(",", "."))
