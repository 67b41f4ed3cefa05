"""Reader for a user's table of sites: a name, with a latitude and longitude unless it is a town."""

from pathlib import Path

import numpy as np

from engine.core.units import KNOT_MS, WIND_THRESHOLDS_KT
from engine.exceptions import EyewallError, UnknownFormatError
from engine.formats.files import check_utf8, detect_container, read_text, resolve_paths
from engine.formats.tables.workbook import read_sheets_as_csv
from engine.formats.tracks.sheet import Sheet
from engine.formats.tracks.sheet_numbers import read_positions
from engine.geography.sites import Site
from engine.geography.towns import make_point


def read_sites(path: Path) -> list[Site]:
    """Return one site per row. A site without a position holds a name to geocode.

    Raises:
        EyewallError: If the table is empty or any row is invalid. Rows are never skipped, because
            a missing site would look like a site that is not threatened.
    """
    sites_by_line, row_errors = read_site_rows(path)
    if row_errors:
        raise EyewallError(f"{path}, {row_errors[0]}")
    return list(sites_by_line.values())


def read_site_rows(path: Path) -> tuple[dict[int, Site], list[str]]:
    """Return the valid sites by line number, and a message, as "line 3: ...", for each invalid row.

    Raises:
        EyewallError: If `path` is not a table of sites, or has no rows.
    """
    try:
        sheet = Sheet(
            _read_table_text(resolve_paths(path)[0]),
            str(path),
            ({"lat", "lon"}, {"site"}, {"name"}),
        )
    except UnknownFormatError as error:
        raise EyewallError(
            f"{path} is not a CSV UTF-8 table with the headings name, lat and lon."
        ) from error
    row_count, roles = len(sheet.cells), sheet.roles
    if len({"lat", "lon"} & roles.keys()) == 1:
        raise EyewallError(
            f"{path} has a latitude or a longitude, but not both; name the columns lat and lon."
        )
    name_column = roles.get("name") or roles.get("site")
    names = sheet.read_strings(name_column) if name_column else [""] * row_count
    lats, lons = read_positions(sheet) if "lat" in roles else np.full((2, row_count), np.nan)
    sheet.reject_rows(np.isnan(lats) != np.isnan(lons), "it has only half a position")
    sheet.reject_rows(
        np.isnan(lats) & (np.asarray(names) == ""), "it has neither a name nor a position"
    )
    thresholds_kt, probabilities = _read_alert_thresholds(sheet)
    row_errors = [
        message.removeprefix(f"{path}, ").replace("skipped, as ", "", 1)
        for message in sheet.contents.skipped
    ]
    sites_by_line = {
        sheet.first_line + index: Site(
            name if np.isnan(lat) else make_point(float(lat), float(lon), name),
            int(threshold_kt),
            float(probability),
        )
        for index, (name, lat, lon, threshold_kt, probability) in enumerate(
            zip(names, lats, lons, thresholds_kt, probabilities)
        )
        if not sheet.rejected[index]
    }
    if not (sites_by_line or row_errors):
        raise EyewallError(f"{path} lists no site.")
    return sites_by_line, row_errors


def _read_table_text(path: Path) -> str:
    """Return the text of a CSV file, or the first sheet of a workbook as CSV."""
    if detect_container(path) == "xlsx":
        return next(iter(read_sheets_as_csv(path).values()), "")
    return check_utf8(read_text(path), str(path))


def _read_alert_thresholds(sheet: Sheet) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's wind threshold (kt) and alert probability, with defaults for blanks."""
    defaults, missing = Site(""), np.full(len(sheet.cells), np.nan)
    thresholds_kt, probabilities = (
        sheet.read_numbers(sheet.roles[role], _parse_number_or_percentage)
        if role in sheet.roles
        else missing
        for role in ("threshold", "chance")
    )
    unit = sheet.roles["threshold"].get_speed_unit() if "threshold" in sheet.roles else None
    if unit and not np.isclose(unit[1], KNOT_MS):
        raise EyewallError(f"{sheet.file} must give its thresholds in knots, as threshold_kt.")
    thresholds_kt = np.nan_to_num(thresholds_kt, nan=defaults.threshold_kt)
    probabilities = np.nan_to_num(probabilities, nan=defaults.alert_probability)
    sheet.reject_rows(
        ~np.isin(thresholds_kt, WIND_THRESHOLDS_KT), "its threshold_kt is not 34, 50 or 64"
    )
    sheet.reject_rows(
        (probabilities <= 0) | (probabilities > 1),
        "its chance is not above 0 and up to 1, as 0.3 or 30%",
    )
    return thresholds_kt, probabilities


def _parse_number_or_percentage(cell: str) -> float:
    text = "".join(cell.split()).replace(",", ".")
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)
