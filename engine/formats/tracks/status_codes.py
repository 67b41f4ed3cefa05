"""Mapping of agencies' grades and free text to ATCF status codes."""

import re
from functools import lru_cache

from engine.core.track import TROPICAL_STATUSES

_CODES = {*TROPICAL_STATUSES, "EX", "LO", "DB", "WV", "DS", "IN", "MD", "PT"}
_MISSING_CODES = {"", "XX", "NR", "MX", "NA", "NAN", "UNKNOWN"}
# Patterns match the upper-case letters and digits of the text. The first match wins.
_STATUS_PATTERNS = {
    "EX": r"ET|ETC|EXTRA.*|POST.*",
    "SD": r"STD|SUBTROPICALDEPRESSION",
    "SS": r"SUBTROPICAL.*",
    "LO": r"L|WML|.*LOW.*|REMNANTS?",
    "WV": r".*WAVE",
    "DB": r".*DISTURBANCE|INVEST|POTENTIAL.*",
    "DS": r"DISSIPAT.*",
    "TD": r"D|DD|.*DEPRESSION",
    "HU": r"HR|MH|HUR|(H|C|CAT|CATEGORY)[1-5]|.*HURRICANE.*",
    "ST": r"SUPERTY.*|SUCS|SUPERCYCL.*",
    "TY": r"STY|VSTY|VITY|VSCS|ESCS|.*TYPHOON|(VERY|EXTREMELY)SEVERE.*",
    "TS": r"STS|MTS|CS|SCS|.*STORM",
    "TC": r"STC|ITC|VITC|.*CYCLONE",
}


@lru_cache(256)
def match_status_code(text: str) -> str | None:
    """Return the ATCF code (TS, HU, EX) for `text`, "" if it is blank, or None if it is unknown."""
    token = re.sub(r"[\W_]", "", text).upper()
    if token in _CODES:
        return token
    if token in _MISSING_CODES:
        return ""
    return next(
        (code for code, pattern in _STATUS_PATTERNS.items() if re.fullmatch(pattern, token)), None
    )
