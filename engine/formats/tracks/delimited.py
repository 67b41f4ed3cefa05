"""Reader for tables of fixes or guidance: IBTrACS, Weather Lab, agency, Eyewall and user CSV."""

from math import nan
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from engine.core.units import KNOT_MS
from engine.exceptions import EyewallError
from engine.formats.tables import time_zones
from engine.formats.tables.columns import Column, normalize_heading
from engine.formats.tracks import table
from engine.formats.tracks.fixes import TrackFileContents
from engine.formats.tracks.sheet import Sheet
from engine.formats.tracks.sheet_numbers import is_negated, parse_number, read_positions
from engine.formats.tracks.sheet_times import TIME_ROLES, read_column_times, read_row_times
from engine.utils.text import format_truncated_list

_TEXT_ROLES = ("id", "atcf", "name", "status", "nature", "agency", "track_type", "model", "stage")
_SITE_ROLES = ("site", "threshold", "chance")
_FORECAST_ROLES = ("model", "stage", "member", "lead")
_MISSING_SENTINELS = (99, 999, 9999, 99999)  # values <= 0 are also missing
MAX_DUPLICATE_TIME_FRACTION = 0.5  # of fixes that repeat a date, if all times are midnight
MAX_LISTED_COLUMNS = 12  # in a message


def read_delimited(text: str, file: str) -> TrackFileContents:
    """Parse a table as guidance if it has a cycle column, and otherwise as fixes.

    Raises:
        UnknownFormatError: If it has no position or time columns.
        EyewallError: If its times, hemispheres or wind unit are ambiguous.
    """
    sheet = Sheet(text, file)
    roles, contents, is_guidance = sheet.roles, sheet.contents, "cycle" in sheet.roles
    if (
        "stage" in roles
        and not is_guidance
        and ("status" not in roles or roles["status"].is_inferred)
    ):
        roles["status"] = roles.pop("stage")
    for role in _SITE_ROLES if is_guidance else _SITE_ROLES + _FORECAST_ROLES:
        sheet.drop_role(role)
    from_ibtracs = _apply_agency_conventions(sheet)
    rows, radii = _read_rows(sheet)
    if is_guidance:
        if "model" not in roles:  # Weather Lab's file names start with the model
            model = Path(file).name.split("_")[0].split(".")[0]
            rows["model"] = model + np.where(rows.member >= 0, " ENS", "")
        rows["model"] = _unify_names(rows.model)
        conflict_times: list = []
        contents.guidance = table.build_guidance(rows, radii, conflict_times)
        contents.warn_conflicts(file, conflict_times)
    else:
        _check_time_of_day(sheet, rows)
        period_min = roles["wind"].period_min if "wind" in roles else None
        table.add_storms(
            contents, file, rows, radii, from_ibtracs, period_min or (1 if from_ibtracs else None)
        )
    _report_column_mapping(sheet)
    return contents


def _unify_names(names: pd.Series) -> pd.Series:
    """Replace names that differ only in case or Unicode form with their first occurrence."""
    canonical_names: dict[str, str] = {}
    return names.map(
        {
            name: canonical_names.setdefault(normalize("NFKC", name).casefold(), name)
            for name in names.unique()
        }
    )


def _apply_agency_conventions(sheet: Sheet) -> bool:
    """Set the wind units and periods that agencies' tables imply. Return whether it is IBTrACS."""
    roles, headings = sheet.roles, set(map(normalize_heading, sheet.headings))
    if wind := roles.get("wind"):
        if normalize_heading(wind.heading) == "usawind":
            roles["wind"] = wind._replace(qualifiers=(*wind.qualifiers, "kt"))
        elif {"disturbanceid", "maxwindspd"} <= headings:  # BoM; TYPE is not a status
            roles["wind"] = wind._replace(qualifiers=(*wind.qualifiers, "m/s"), period_min=10)
            sheet.drop_role("status")
        elif any(name.startswith("serialnumberofsystem") for name in headings):  # IMD
            roles["wind"] = wind._replace(period_min=wind.period_min or 3)
    return "degreesnorth" in map(normalize_heading, sheet.units) or "isotime" in headings


def _read_rows(sheet: Sheet) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the valid rows, and their wind radii in km with shape (row, 12)."""
    roles, rows = sheet.roles, pd.DataFrame({"time": read_row_times(sheet)})
    rows["lat"], rows["lon"] = read_positions(sheet)
    for role in _TEXT_ROLES:
        rows[role] = sheet.read_strings(roles[role]) if role in roles else ""
    wind_factor = _resolve_wind_factor(sheet)
    for role in ("pressure", "wmo_pressure", "wind", "wmo_wind", "member"):
        rows[role] = sheet.read_numbers(roles[role], parse_number) if role in roles else nan
    wind, pressure = rows.wind.to_numpy(), rows.pressure.to_numpy()
    _warn_out_of_range(sheet, "wind", wind, table.mask_invalid_wind(wind * wind_factor))
    _warn_out_of_range(sheet, "pressure", pressure, table.mask_invalid_pressure(pressure))
    rows["wind"] *= wind_factor
    rows["wmo_wind"] *= KNOT_MS
    for name, column in sheet.extras.items():
        rows[name] = (
            sheet.read_strings(column)
            if name in table.TEXT_EXTRAS
            else sheet.read_numbers(column, parse_number)
        )
    radii = np.full((len(rows), len(table.QUADRANTS)), nan)
    for index, (column, factor) in sheet.radii.items():
        radii[:, index] = sheet.read_numbers(column, parse_number) * factor
    sheet.reject_rows(rows.time.isna().to_numpy(), "it has no date and time that can be read")
    sheet.reject_rows((rows.lat.isna() | rows.lon.isna()).to_numpy(), "it has no position")
    if "cycle" in roles:
        rows["cycle"] = read_column_times(sheet, roles["cycle"])
        sheet.reject_rows(rows.cycle.isna().to_numpy(), "its cycle cannot be read")
    return rows[~sheet.rejected], radii[~sheet.rejected]


def _resolve_wind_factor(sheet: Sheet) -> float:
    """Return the wind column's factor to m/s.

    A column without units is dropped if it is inferred or empty, and is an error otherwise.
    """
    if (column := sheet.roles.get("wind")) is None:
        return 1.0
    units = (
        column._replace(qualifiers=(qualifier,)).get_speed_unit() for qualifier in column.qualifiers
    )
    factors = {round(unit[1], 9): unit[1] for unit in units if unit}
    if len(factors) == 1:
        return factors.popitem()[1]
    if factors or not (column.is_inferred or (sheet.read_strings(column) == "").all()):
        raise EyewallError(
            f"The unit of '{column.heading}' in {sheet.file} is ambiguous; name the column wind_kt,"
            " wind_ms or wind_kmh."
        )
    sheet.drop_role("wind")
    return 1.0


def _warn_out_of_range(
    sheet: Sheet, role: str, raw_values: np.ndarray, masked_values: np.ndarray
) -> None:
    """Warn about values that were masked as impossible, other than missing-value sentinels."""
    invalid_indices = np.flatnonzero(
        (raw_values > 0) & np.isnan(masked_values) & ~np.isin(raw_values, _MISSING_SENTINELS)
    )
    if len(invalid_indices):
        suffix = f", as are {len(invalid_indices) - 1} more" if len(invalid_indices) > 1 else ""
        first_index = invalid_indices[0]
        sheet.contents.warnings.append(
            f"{sheet.file}, line {sheet.first_line + first_index}: {raw_values[first_index]:g}"
            f" cannot be a {role}, and is left out{suffix}."
        )


def _check_time_of_day(sheet: Sheet, rows: pd.DataFrame) -> None:
    """Raise if a storm has several fixes at each midnight: the time column was not recognised."""
    if not (rows.time == rows.time.dt.floor("D")).all():
        return
    key_columns = ["id", "name", "time"]
    if (
        rows.drop_duplicates([*key_columns, "lat", "lon"]).duplicated(key_columns).mean()
        >= MAX_DUPLICATE_TIME_FRACTION
    ):
        unused = f" These columns were not understood: {_format_headings(sheet.unused_headings)}."
        raise EyewallError(
            f"{sheet.file} has several fixes a day, but no time of day; name that column"
            f" 'time'.{unused if sheet.unused_headings else ''}"
        )


def _format_headings(headings: list[str]) -> str:
    return format_truncated_list(
        [f"'{' '.join(name.split())[:60]}'" for name in headings], MAX_LISTED_COLUMNS
    )


def _describe_role(role: str, column: Column) -> str:
    """Describe a column's role for the read report, with its hemisphere or unit."""
    if role in ("lat", "lon") and is_negated(role, column):
        return "lat (south)" if role == "lat" else "lon (west)"
    if role == "wind" and (unit := column.get_speed_unit()):
        period = f"{column.period_min}-minute" if column.period_min else "averaging not stated"
        return f"wind ({unit[0]}, {period})"
    return "stage" if role == "status" else role.replace("_", " ")


def _report_column_mapping(sheet: Sheet) -> None:
    """Add notes on each column's role, and a warning if unused columns may hold the intensity."""
    roles, contents = sheet.roles, sheet.contents
    time_columns = [column for role, column in roles.items() if role in TIME_ROLES]
    zone = next(
        (
            qualifier
            for column in time_columns
            for qualifier in column.qualifiers
            if time_zones.is_time_zone(qualifier)
        ),
        "UTC unless stated",
    )
    columns_by_meaning = {f"time ({zone})": time_columns} | {
        _describe_role(role, column): [column]
        for role, column in roles.items()
        if role not in TIME_ROLES
    }
    mappings = (
        f"{_format_headings([column.heading for column in columns])} as {meaning}"
        for meaning, columns in columns_by_meaning.items()
        if columns
    )
    contents.notes.append(f"It reads {'; '.join(mappings)}.")
    missing_roles = [
        role for role in ("wind", "pressure") if not {role, f"wmo_{role}"} & roles.keys()
    ]
    if sheet.unused_headings and missing_roles:
        contents.warnings.append(
            f"{sheet.file} gives no {' or '.join(missing_roles)}. These columns are left out:"
            f" {_format_headings(sheet.unused_headings)}. One headed wind_kt, wind_ms or"
            " pressure_hpa is read."
        )
    elif sheet.unused_headings:
        contents.notes.append(f"It leaves out {_format_headings(sheet.unused_headings)}.")
