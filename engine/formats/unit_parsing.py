"""Conversion factors for the unit strings in files, parsed by pint."""

import re
from functools import cache
from typing import Any
from unicodedata import normalize

# Meteorological abbreviations. pint would read ms, kn and mb as milliseconds, kilonewtons and
# millibarns.
_UNIT_ALIASES = {
    "ms": "m/s",
    "kn": "knot",
    "kts": "knot",
    "kmh": "km/h",
    "kmph": "km/h",
    "mb": "hPa",
    "gpm": "m",
}


def get_conversion_factor(target_unit: str, source_unit: str) -> float | None:
    """Return the factor that converts values in `source_unit` to `target_unit`.

    Return None if `source_unit` is unknown or has another dimension.
    """
    text = normalize("NFKC", source_unit).replace("−", "-").strip()
    # CF writes m s-1, and GRIB m s**-1.
    text = re.sub(r"(?<=[a-z])(?:\*\*|\^)?(-?\d)\b", r"**\1", text)
    text = re.sub(r"^(k?m) ?([sh])\*\*-1$", r"\1/\2", text)
    if text == target_unit:
        return 1.0
    return _compute_factor(target_unit, _UNIT_ALIASES.get(text.lower(), text))


@cache
def _compute_factor(target_unit: str, source_unit: str) -> float | None:
    if not re.fullmatch(r"[A-Za-z](?:[A-Za-z_ /]|\*\*-?\d(?![*\d])){0,40}", source_unit):
        return None
    for candidate in (source_unit, source_unit.lower()):
        try:
            return float(_get_unit_registry().Quantity(1, candidate).to(target_unit).magnitude)
        except Exception:  # pint's parse errors have no common base; callers report None
            continue
    return None


@cache
def _get_unit_registry() -> Any:
    import pint

    return pint.UnitRegistry()
