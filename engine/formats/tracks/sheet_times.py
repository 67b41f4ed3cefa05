"""Assembly of each row's UTC time from a table's date, time and zone columns."""

import re

import numpy as np
import pandas as pd

from engine.core.units import HOUR
from engine.exceptions import EyewallError, UnknownFormatError
from engine.formats.tables import time_zones
from engine.formats.tables.columns import Column
from engine.formats.tables.dates import parse_times
from engine.formats.tracks.sheet import Sheet
from engine.formats.tracks.sheet_numbers import parse_number

TIME_ROLES = ("time", "date", "hour", "minute", "year", "month", "day", "zone")
_TIME_OF_DAY_ROLES: tuple[str, ...] = ("time", "hour")  # may contain a time without a date


def read_row_times(sheet: Sheet) -> np.ndarray:
    """Return each row's UTC valid time, or NaT, and drop the time roles that are unused.

    Raises:
        UnknownFormatError: If `sheet` has no time column.
        EyewallError: If the date order or time zone is ambiguous or conflicting.
    """
    roles = sheet.roles
    if not {"time", "date", "year"} & roles.keys() and {"cycle", "lead"} <= roles.keys():
        return (
            read_column_times(sheet, roles["cycle"])
            + sheet.read_numbers(roles["lead"], parse_number) * HOUR
        )
    texts, used_roles = _assemble_time_strings(sheet)
    for role in {*TIME_ROLES} - {*used_roles, "zone"}:
        sheet.drop_role(role)
    return _convert_to_utc(sheet, texts, [roles[role] for role in used_roles])


def read_column_times(sheet: Sheet, column: Column) -> np.ndarray:
    """Return the UTC times in `column`, with NaT for an invalid cell."""
    return _convert_to_utc(sheet, sheet.read_strings(column), [column])


def _assemble_time_strings(sheet: Sheet) -> tuple[pd.Categorical, list[str]]:
    """Return each row's date and time of day as one string, and the roles that were used."""
    roles = sheet.roles

    def read_role(role: str) -> pd.Series:
        return pd.Series(sheet.read_strings(roles[role])).astype("str")

    date_roles: list[str] = [
        role for role in ("time", "date") if role in roles and _has_dates(sheet, roles[role])
    ]
    if "time" in date_roles and not (
        "hour" in roles and _is_date_only(sheet.read_strings(roles["time"]).categories)
    ):
        return sheet.read_strings(roles["time"]), ["time"]
    time_of_day_roles = [
        role for role in _TIME_OF_DAY_ROLES if role in roles and role not in date_roles
    ][:1]
    if day_roles := date_roles[-1:] or [role for role in ["date"] if role in roles]:
        dates = read_role(day_roles[0])
    elif {"year", "month", "day"} <= roles.keys() and time_of_day_roles:
        day_roles = ["year", "month", "day"]
        dates = (
            read_role("year")
            + "-"
            + read_role("month").str.zfill(2)
            + "-"
            + read_role("day").str.zfill(2)
        )
    elif "time" in roles:
        return sheet.read_strings(roles["time"]), ["time"]
    else:
        raise UnknownFormatError(
            f"{sheet.file} has positions but no column of times; name one 'time'."
        )
    if not time_of_day_roles:
        return pd.Categorical(dates), day_roles
    time_of_day = read_role(time_of_day_roles[0])
    if "minute" in roles:
        time_of_day_roles.append("minute")
        time_of_day = time_of_day.str.zfill(2) + read_role("minute").str.zfill(2)
    # A merged date cell is exported only in its first row, so fill forwards.
    dates = dates.mask((dates == "") & (time_of_day != "")).ffill().fillna("")
    dates = dates.str.replace(r"[ T]0?0:00(:00)?$", "", regex=True)
    date_times = (dates + " " + _normalize_time_of_day(time_of_day)).where(time_of_day != "", "")
    return pd.Categorical(date_times), day_roles + time_of_day_roles


def _has_dates(sheet: Sheet, column: Column) -> bool:
    texts = sheet.read_strings(column).categories[:1000]
    return any(
        re.search(
            r"\d{5}|\d[/-]\d+[/-]\d|\d\.\d+\.\d|[A-Za-z]{3}.*\d{4}",
            time_zones.ZONE_SUFFIX_PATTERN.sub("", text),
        )
        for text in texts
    )


def _is_date_only(texts: pd.Index) -> bool:
    return not any(re.search(r"[1-9]\d?:\d\d|\d{10}", text) for text in texts)


def _normalize_time_of_day(time_of_day: pd.Series) -> pd.Series:
    """Convert hours, or HHMM with or without leading zeros, to HH:MM."""
    parts = time_of_day.str.extract(r"^(\d{1,4})(?:\.0)?(\s*[A-Za-z].*)?$")
    digits, suffix = parts[0], parts[1].fillna("")
    padded = digits.str.zfill(4) if digits.str.len().max() > 2 else digits.str.zfill(2) + "00"
    return (padded.str[:2] + ":" + padded.str[2:] + suffix).fillna(time_of_day)


def _convert_to_utc(sheet: Sheet, texts: pd.Categorical, columns: list[Column]) -> np.ndarray:
    """Parse `texts` and subtract the zone offset.

    The offset is applied once, whether a heading, the units row, a column or the cells specify it.
    """
    qualifiers = [qualifier for column in columns for qualifier in column.qualifiers]
    qualifiers += [column.heading for column in columns if column.heading.upper() in ("UTC", "GMT")]
    cells = [
        time_zones.ZONE_SUFFIX_PATTERN.split(text, maxsplit=1)[:2] for text in texts.categories
    ]
    local_times = parse_times(
        [_expand_compact_hour(*cell) for cell in cells], sheet.file, _detect_day_first(qualifiers)
    )
    offsets_min = [
        np.full(len(texts), time_zones.parse_offset_min(zone_name, sheet.file))
        for zone_name in filter(time_zones.is_time_zone, qualifiers)
    ]
    cell_offsets_min = [
        time_zones.parse_offset_min(cell[1], sheet.file) if cell[1:] else np.nan for cell in cells
    ]
    offsets_min.append(np.array(cell_offsets_min, float)[texts.codes])
    if "zone" in sheet.roles:
        offsets_min.append(
            sheet.read_numbers(
                sheet.roles["zone"], lambda zone: time_zones.parse_offset_min(zone, sheet.file)
            )
        )
    min_offset, max_offset = np.fmin.reduce(offsets_min), np.fmax.reduce(offsets_min)
    if (min_offset < max_offset).any():
        line_number = sheet.first_line + (min_offset < max_offset).argmax()
        raise EyewallError(
            f"{sheet.file}, line {line_number}: the time has two zones that conflict; specify one."
        )
    return local_times[texts.codes] - np.nan_to_num(min_offset).astype("timedelta64[m]")


def _expand_compact_hour(text: str, zone: str = "") -> str:
    """Expand a trailing HH or HHMM to HH:MM if a `zone` followed it.

    Once the Z is removed, pandas would not parse the 18 of "4 Jul 2031 18Z" as an hour.
    """
    if not zone:
        return text
    return re.sub(r"(?<= )(\d\d)(\d\d)?$", lambda hour: f"{hour[1]}:{hour[2] or '00'}", text)


def _detect_day_first(qualifiers: list[str]) -> bool | None:
    """Return whether a qualifier such as DD-MM-YYYY puts the day first, or None if none says."""
    matches = (
        re.match(r"(?i)(dd?\W?mm?|mm?\W?dd?)\W?yy", qualifier.strip()) for qualifier in qualifiers
    )
    return next((match[1][0] in "dD" for match in matches if match), None)
