"""Parsing of the time zones in table headings and cells."""

import re

from engine.exceptions import EyewallError

# Abbreviations that are unambiguous in cyclone basins. CDT, CST, IST and PST are ambiguous.
_ABBREVIATIONS_BY_OFFSET_H = {
    -10: "HST",
    -7: "MST PDT",
    -6: "MDT",
    -5: "EST",
    -4: "AST EDT",
    0: "UTC GMT UT Z",
    8: "HKT PHT BJT AWST",
    9: "JST KST",
    10: "AEST CHST",
    11: "AEDT",
    12: "NZST FJT",
    13: "NZDT",
}
_OFFSET_H_BY_ABBREVIATION = {
    zone: hours for hours, zones in _ABBREVIATIONS_BY_OFFSET_H.items() for zone in zones.split()
}
_OFFSET = r"(?:UTC|GMT)? ?([+-])(\d\d?):?(\d\d)?"
_ABBREVIATION = r"(?!OCT|SEPT|SAT|TEXT)[A-Z]{1,3}T|UTC|Z|LOCAL(?: TIME)?"
_IANA_NAME = r"(AMERICA|ASIA|AUSTRALIA|PACIFIC|INDIAN|ATLANTIC|EUROPE|AFRICA)/.*"
ZONE_SUFFIX_PATTERN = re.compile(
    rf"(?i)(?<=[\dM])\s*\(?((?<=:\d\d)\s*{_OFFSET}|(?=UTC|GMT){_OFFSET}|{_ABBREVIATION})\)?$"
)


def is_time_zone(text: str) -> bool:
    """Return whether `text` has the form of a UTC offset, zone abbreviation or IANA name."""
    return bool(re.fullmatch(rf"{_OFFSET}|{_ABBREVIATION}|{_IANA_NAME}", text.strip().upper()))


def parse_offset_min(zone: str, file: str) -> int:
    """Return the offset of `zone` in minutes east of UTC.

    Raises:
        EyewallError: If `zone` is neither an offset nor an unambiguous abbreviation.
    """
    text = zone.strip().upper()
    if offset := re.fullmatch(_OFFSET, text):
        return int(f"{offset[1]}1") * (60 * int(offset[2]) + int(offset[3] or 0))
    if text not in _OFFSET_H_BY_ABBREVIATION:
        raise EyewallError(
            f"The time zone '{zone.strip()}' in {file} is ambiguous; write its offset, as UTC+8."
        )
    return 60 * _OFFSET_H_BY_ABBREVIATION[text]
