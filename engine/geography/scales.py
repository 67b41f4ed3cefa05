"""The intensity scales of the warning centres, and the colours of their categories."""

import math
from typing import NamedTuple

from engine.core.storm import Storm
from engine.core.units import KNOT_MS, compute_averaging_factor

REUNION_EAST_DEG = 90  # eastern limit of La Réunion's area of responsibility


class IntensityScale(NamedTuple):
    """An intensity scale. `categories` has each (minimum wind in kt over `period_min`, name)."""

    name: str
    period_min: int
    categories: tuple[tuple[int, str], ...]


_BASE_CATEGORIES = ((0, "Tropical depression"), (34, "Tropical storm"))
_SAFFIR_SIMPSON = IntensityScale(
    "Saffir-Simpson",
    1,
    _BASE_CATEGORIES
    + tuple((kt, f"Category {n}") for n, kt in enumerate((64, 83, 96, 113, 137), 1)),
)
_JTWC = IntensityScale("JTWC", 1, (*_BASE_CATEGORIES, (64, "Typhoon"), (130, "Super typhoon")))
_IMD = IntensityScale(
    "IMD",
    3,
    (
        (0, "Depression"),
        (34, "Cyclonic storm"),
        (48, "Severe cyclonic storm"),
        (64, "Very severe cyclonic storm"),
        (90, "Extremely severe cyclonic storm"),
        (120, "Super cyclonic storm"),
    ),
)
_REUNION = IntensityScale(
    "La Réunion",
    10,
    (
        (0, "Tropical depression"),
        (34, "Moderate tropical storm"),
        (48, "Severe tropical storm"),
        (64, "Tropical cyclone"),
        (90, "Intense tropical cyclone"),
        (116, "Very intense tropical cyclone"),
    ),
)
_AUSTRALIAN = IntensityScale(
    "Australian",
    10,
    (
        (0, "Tropical low"),
        *((kt, f"Category {n}") for n, kt in enumerate((34, 48, 64, 86, 108), 1)),
    ),
)
_TYPHOON = (*_BASE_CATEGORIES, (48, "Severe tropical storm"), (64, "Typhoon"))
_SEVERE_TYPHOON = (*_TYPHOON, (81, "Severe typhoon"), (100, "Super typhoon"))
SCALES = {
    "nhc": _SAFFIR_SIMPSON,
    "jtwc": _JTWC,
    "jma": IntensityScale(
        "JMA", 10, (*_TYPHOON, (85, "Very strong typhoon"), (105, "Violent typhoon"))
    ),
    "cma": IntensityScale("CMA", 2, _SEVERE_TYPHOON),
    "hko": IntensityScale("Hong Kong", 10, _SEVERE_TYPHOON),
    "pagasa": IntensityScale("PAGASA", 10, (*_TYPHOON, (100, "Super typhoon"))),
    "imd": _IMD,
    "reunion": _REUNION,
    "bom": _AUSTRALIAN,
}

# Each (minimum wind in kt, colour).
_CATEGORY_COLOURS = (
    (0, "#a9b8c6"),
    (34, "#4fb0e6"),
    (48, "#2c7fb8"),
    (64, "#fbd94a"),
    (81, "#f8a031"),
    (96, "#e8582b"),
    (108, "#b81d5b"),
    (137, "#6b1585"),
)


def select_intensity_scale(storm: Storm) -> IntensityScale:
    """Return the scale of the centre that is responsible for `storm` at its last fix."""
    if storm.basin in ("SI", "SP"):
        return _REUNION if 0 < storm.track.lon[-1] < REUNION_EAST_DEG else _AUSTRALIAN
    return {"WP": _JTWC, "NI": _IMD}.get(storm.basin, _SAFFIR_SIMPSON)


def get_category_index(scale: IntensityScale, wind_ms: float, period_min: int | None = 1) -> int:
    """Return the index in `scale.categories` of `wind_ms`, averaged over `period_min`."""
    wind_kt = round(
        wind_ms
        / KNOT_MS
        / compute_averaging_factor(period_min)
        * compute_averaging_factor(scale.period_min)
    )
    return max(sum(wind_kt >= min_kt for min_kt, _ in scale.categories) - 1, 0)


def get_category_colour(min_kt: float) -> str:
    """Return the colour of the category whose minimum wind is `min_kt`."""
    return next(colour for kt, colour in reversed(_CATEGORY_COLOURS) if min_kt >= kt)


def classify_intensity(
    scale: IntensityScale, wind_ms: float, period_min: int | None = 1
) -> tuple[str, str]:
    """Return the category name and colour of `wind_ms`, which may be NaN, on `scale`."""
    if math.isnan(wind_ms):
        return "Strength unknown", get_category_colour(0)
    min_kt, name = scale.categories[get_category_index(scale, wind_ms, period_min)]
    return name, get_category_colour(min_kt)
