"""Units, time parsing and formatting, and wind averaging periods."""

from datetime import date
from functools import lru_cache

import numpy as np
import pandas as pd

from engine.exceptions import EyewallError

KNOT_MS = 1852 / 3600
NAUTICAL_MILE_KM = 1.852
STATUTE_MILE_KM = 1.609344
GRAVITY = 9.80665
HOUR = np.timedelta64(3600, "s")
SPEED_UNITS = {"kt": KNOT_MS, "m/s": 1.0, "km/h": 1 / 3.6, "mph": STATUTE_MILE_KM / 3.6}
DISTANCE_UNITS = {"km": 1.0, "nmi": NAUTICAL_MILE_KM, "mi": STATUTE_MILE_KM}
WIND_THRESHOLDS_KT = (34, 50, 64)
RAPID_INTENSIFICATION_MS = 29.5 * KNOT_MS  # 30 kt in 24 h, less half a knot for rounding

RAPID_INTENSIFICATION_H = 24
STRIKE_RADIUS_KM = 120.0  # a centre that passes within this distance of a point is a strike
# A site's wind probabilities are also given for each period of this length.
PROBABILITY_PERIOD_H = 12
MAX_CENTRAL_PRESSURE_HPA = 1030.0  # upper bound on forecast central pressure
MODEL_WIND_PERIOD = 0  # sentinel averaging period of a model's 10 m wind

type TimeLike = str | date | np.datetime64
type TimeRange = tuple[pd.Timestamp, pd.Timestamp]


def compute_averaging_factor(period_min: int | None) -> float:
    """Return the ratio of the peak `period_min` wind to the peak 1-minute wind.

    WMO gives 0.93 for 10 minutes at sea, and other periods are interpolated in the logarithm of the
    period. The ratio is 1 for None and for `MODEL_WIND_PERIOD`.
    """
    return 1 - 0.07 * float(np.log10(period_min)) if period_min else 1.0


def format_averaging_period(period_min: int | None) -> str:
    """Describe a wind averaging period, such as "10-minute wind"."""
    if period_min is None:
        return "wind of unstated averaging"
    return (
        "the model's own 10 m wind"
        if period_min == MODEL_WIND_PERIOD
        else f"{period_min}-minute wind"
    )


def to_utc(time: TimeLike) -> pd.Timestamp:
    """Convert `time` to a naive UTC timestamp, with a resolution of one second.

    A string is ISO 8601 (2022-09-25T00) or an ATCF date-time group (2022092500). Raises
    `EyewallError` for any other string.
    """
    try:
        if isinstance(time, str):
            text = time.strip()
            time = pd.to_datetime(
                text, format="%Y%m%d%H" if text.isdigit() and len(text) == 10 else "ISO8601"
            )
        timestamp = pd.Timestamp(time)
    except ValueError:
        timestamp = pd.NaT
    if timestamp is pd.NaT:
        raise EyewallError(f"'{time}' is not a time; write it as 2022-09-25T00.")
    return (timestamp.tz_convert(None) if timestamp.tzinfo else timestamp).as_unit("s")


def parse_time_range(start: TimeLike | None, end: TimeLike | None) -> TimeRange:
    """Return (start, end) in UTC. None is unbounded, and an `end` date includes that day."""
    is_date = isinstance(end, str) and len(end.strip()) <= len("2024-08-20") and "-" in end
    rest_of_day = pd.Timedelta("23:59:00" if is_date else 0)
    return to_utc(start or "1800-01-01"), to_utc(end or "2200-01-01") + rest_of_day


def get_utc_now() -> pd.Timestamp:
    """Return the current time, in naive UTC."""
    return to_utc(pd.Timestamp.now("UTC"))


@lru_cache(1024)
def format_cycle(time: TimeLike) -> str:
    """Format `time` as "2022-09-25 00Z", with minutes only if they are not zero."""
    timestamp = pd.Timestamp(time)
    return f"{timestamp:%Y-%m-%d %H:%M}Z" if timestamp.minute else f"{timestamp:%Y-%m-%d %H}Z"


def format_age(age: pd.Timedelta) -> str:
    """Format `age` in the largest suitable unit, such as "40 min", "7 h" or "3 days"."""
    hours = max(age.total_seconds(), 0) / 3600
    for limit_h, unit_h, unit in ((1, 1 / 60, "min"), (72, 1, "h"), (24 * 730, 24, "days")):
        if hours < limit_h:
            return f"{hours / unit_h:.0f} {unit}"
    return f"{hours / 8766:.0f} years"
