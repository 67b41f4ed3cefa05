"""Conversion of an Excel workbook's sheets to CSV text."""

import csv
import io
import warnings
import zipfile
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

from engine.core import limits
from engine.exceptions import EyewallError


def read_sheets_as_csv(path: Path) -> dict[str, str]:
    """Return each visible, non-empty sheet as CSV, by title. Formulas give their cached values.

    Raises:
        EyewallError: If the workbook is corrupt or exceeds the size limit.
    """
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(item.file_size for item in archive.infolist())
        limits.check_size_limit(
            size, limits.MAX_COMPRESSED_TEXT_BYTES, f"unpacked bytes in {path.name}"
        )
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            texts = {
                sheet.title: _format_sheet(sheet)
                for sheet in workbook.worksheets
                if sheet.sheet_state == "visible"
            }
    except EyewallError:
        raise
    except Exception as error:  # openpyxl propagates its ZIP and XML readers' exceptions
        raise EyewallError(f"{path} is a damaged workbook ({error}).") from error
    return {title: text for title, text in texts.items() if text.strip(',"\n')}


def _format_sheet(sheet: Any) -> str:
    sheet.reset_dimensions()  # some writers record incorrect dimensions
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
        map(_format_cell, row) for row in sheet.iter_rows(values_only=True)
    )
    return text.getvalue()


def _format_cell(value: object) -> str:
    """Format a cell. Times are rounded to the minute, as Excel stores inexact day fractions."""
    if isinstance(value, time):
        value = datetime.combine(datetime.min, value) - datetime.min
    if isinstance(value, timedelta):
        return "{:02d}:{:02d}".format(*divmod(round(value.total_seconds() / 60), 60))
    if isinstance(value, datetime):
        return f"{value + timedelta(seconds=30):%Y-%m-%d %H:%M}"
    return "" if value is None else " ".join(str(value).split())
