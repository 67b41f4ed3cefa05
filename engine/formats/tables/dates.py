"""Parsing of dates in ISO, day-first, month-first and Excel serial formats."""

import re
import warnings

import numpy as np
import pandas as pd

from engine.exceptions import EyewallError

_DAY_OR_MONTH_FIRST = re.compile(r"(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d{2})(?!\d)")
_EXCEL_EPOCH = np.datetime64("1899-12-30", "s")
_MINUTES_PER_DAY = 24 * 60
_MAX_FIX_GAP = np.timedelta64(20, "D")  # a longer gap suggests that day and month are swapped


def parse_times(texts: list[str], file: str, day_first: bool | None = None) -> np.ndarray:
    """Parse `texts` to UTC `datetime64[s]`, with NaT for any that is invalid.

    If `day_first` is None, the order of day and month is inferred from all of `texts` together.

    Raises:
        EyewallError: If that order is ambiguous. The message names `file`.
    """
    series = pd.Series(texts, dtype="str").str.strip()
    times = _to_datetime64(series.where(series.str.match(r"\d{4}-\d\d-\d\d")), "ISO8601")
    unparsed_indices = np.flatnonzero(np.isnat(times) & (series != "").to_numpy())
    if len(unparsed_indices):
        unparsed_texts = series.iloc[unparsed_indices].tolist()
        if day_first is None:
            times[unparsed_indices] = _resolve_date_order(
                _parse_non_iso(unparsed_texts, True),
                _parse_non_iso(unparsed_texts, False),
                unparsed_texts,
                file,
            )
        else:
            times[unparsed_indices] = _parse_non_iso(unparsed_texts, day_first)
    return times


def _to_datetime64(texts: pd.Series, date_format: str) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        parsed = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    return parsed.dt.tz_convert(None).to_numpy("datetime64[s]", copy=True)


def _parse_non_iso(texts: list[str], day_first: bool) -> np.ndarray:
    def to_year_first(text: str) -> str | None:
        if re.fullmatch(r"\d{5}([.,]\d+)?", text):
            serial_days = float(text.replace(",", "."))
            return str(_EXCEL_EPOCH + np.timedelta64(round(serial_days * _MINUTES_PER_DAY), "m"))
        if digits := re.fullmatch(r"(\d{8})[ T]?(\d\d):?(\d\d)?(?::?00)?Z?", text):
            return f"{digits[1]} {digits[2]}:{digits[3] or '00'}"
        if not (date := _DAY_OR_MONTH_FIRST.match(text)):
            return (
                text if re.search(r"\d{4}|\d.*[A-Za-z]{3}.*\d", text) and len(text) >= 8 else None
            )
        day, month = (date[1], date[2]) if day_first else (date[2], date[1])
        year = date[3] if len(date[3]) == 4 else ("19" if date[3] >= "50" else "20") + date[3]
        return f"{year}-{month:0>2}-{day:0>2}{text[date.end() :]}" if int(month) <= 12 else None

    return _to_datetime64(pd.Series([to_year_first(text) for text in texts], dtype="str"), "mixed")


def _resolve_date_order(
    day_first: np.ndarray, month_first: np.ndarray, texts: list[str], file: str
) -> np.ndarray:
    """Return the parse with fewer invalid dates or, on a tie, the only one without long gaps."""
    is_different = day_first.view("int64") != month_first.view("int64")
    if not is_different.any():
        return day_first

    def count_anomalies(times: np.ndarray) -> tuple[int, int]:
        valid_times = np.sort(times[~np.isnat(times)])
        gap_count = int((np.diff(valid_times) > _MAX_FIX_GAP).sum())
        return len(times) - len(valid_times), gap_count

    day_first_invalid, day_first_gaps = count_anomalies(day_first)
    month_first_invalid, month_first_gaps = count_anomalies(month_first)
    if day_first_invalid != month_first_invalid:
        return day_first if day_first_invalid < month_first_invalid else month_first
    if (day_first_gaps == 0) != (month_first_gaps == 0):
        return day_first if day_first_gaps == 0 else month_first
    example = texts[int(is_different.argmax())]
    raise EyewallError(
        f"In {file}, '{example}' is ambiguous: day or month may come first; write dates as"
        " 2024-07-01."
    )
