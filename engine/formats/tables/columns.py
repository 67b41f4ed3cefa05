"""Classification of table headings: each column's role, and qualifiers such as its unit."""

import re
from typing import NamedTuple
from unicodedata import normalize

from engine.formats.unit_parsing import get_conversion_factor

# Each role's normalized headings, without qualifiers, in order of preference.
ROLES = {
    "id": "sid trackid storm stormid atcfid id serialnum disturbanceid",
    "atcf": "usaatcfid",
    "name": "name stormname cyclone cyclonename tcname typhoon hurricane",
    "site": "site sitename place town city location",
    "threshold": "threshold windthreshold",
    "chance": "chance probability",
    "time": "isotime validtime datetime timestamp dateandtime datetimegroup dtg valid time tm",
    "date": "date datum fecha",
    "hour": "hour hh hr hhmm utc gmt",
    "minute": "minute",
    "zone": "timezone tz zone",
    "year": "year yyyy",
    "month": "month mm",
    "day": "day dd",
    "lat": "lat latitude usalat breite latitud",
    "lon": "lon longitude long lng usalon laenge longitud",
    "wind": (
        "usawind wind windspeed vmax maxwind maximumwind maxwindspeed maxwindspd maximumwindspeed"
        " maximumsustainedwindspeed maxsustainedwind maximumsustainedwind sustainedwind winds"
        " intensity msw"
    ),
    "pressure": (
        "usapres pressure mslp pres minpressure minimumpressure centralpressure centralpres"
        " minimumsealevelpressure mincentralpressure minimumcentralpressure slp pmin msl"
    ),
    "wmo_wind": "wmowind",
    "wmo_pressure": "wmopres",
    "agency": "wmoagency",
    "status": "usastatus status stormtype classification grade type",
    "nature": "nature",
    "track_type": "tracktype",
    "cycle": "cycle inittime basetime",
    "lead": "leadh leadtime lead tau",
    "model": "model",
    "stage": "stage",
    "member": "member sample",
}
_ROLE_BY_ALIAS = {
    alias: (role, rank)
    for role, aliases in ROLES.items()
    for rank, alias in enumerate(aliases.split())
}
# Fallback for an unknown heading: a keyword gives the role, unless `_EXCLUDED_WORDS` also matches.
_ROLE_KEYWORDS = {
    "wind": {"wind", "winds", "vmax", "msw"},
    "pressure": {"pressure", "pres", "mslp", "slp"},
    "lat": {"lat", "latitude"},
    "lon": {"lon", "long", "longitude"},
    "time": {"time", "datetime"},
    "date": {"date"},
    "status": {"grade", "status", "classification", "category"},
}
_EXCLUDED_WORDS = re.compile(
    r"gusts?|rad(ius|ii)?|rmw|diameter|dir(ection)?|method|uncertainty|per(iod)?|shear|rep|[uv]"
    r"|error|bias|drop|change|env\w*|outer|isobar|relation|q\d+|lead|init\w*|start|end|issued?|wmo"
)
_BRACKETS = re.compile(r"[(\[]([^)\]]*)[)\]]")
_PERIOD = re.compile(r"(?<!\d)(10|1|2|3)[ _-]?min(?:ute)?s?\.?", re.IGNORECASE)
_MAX_QUALIFIER_WORDS = 4  # trailing words that may be a unit or a time zone
_KNOWN_QUALIFIERS = re.compile(
    r"hpa|mb(ar)?|pa|(deg(rees)?)?([nsew]|north|south|east|west)?|[a-z]{2,3}t|utc\d*|z|local"
)


class Column(NamedTuple):
    """A table column. `qualifiers` are units, hemispheres or zones in its heading or units row."""

    position: int
    heading: str
    qualifiers: tuple[str, ...] = ()
    period_min: int | None = None
    is_inferred: bool = False  # identified only by a keyword in its heading

    def get_speed_unit(self) -> tuple[str, float] | None:
        """Return the first speed unit among `qualifiers` and its factor to m/s, or None."""
        factors = (
            (text, get_conversion_factor("m/s", text))
            for qualifier in self.qualifiers
            for text in _list_unit_candidates(qualifier)
        )
        return next(((text, factor) for text, factor in factors if factor), None)


def _list_unit_candidates(qualifier: str) -> list[str]:
    """Return `qualifier` unchanged, with separators as slashes (km_h), and split into words."""
    qualifier = re.sub(r"^in[ _]", "", qualifier).strip(" _,")
    return [qualifier, re.sub(r"[_ ](per[_ ])?", "/", qualifier), *re.split(r"[ ,;]+", qualifier)]


def normalize_heading(text: str) -> str:
    """Return `text` in lower case, with only ASCII letters and digits."""
    return re.sub(r"[^a-z0-9]", "", text.lower())


def identify_columns(headings: list[str]) -> dict[str, Column]:
    """Return the best-ranked column for each role in `headings`; the leftmost wins a tie."""
    best: dict[str, tuple[int, Column]] = {}
    for position, heading in enumerate(headings):
        if classification := _classify_heading(position, heading.strip()):
            role, rank, column = classification
            if role not in best or rank < best[role][0]:
                best[role] = rank, column
    return {role: column for role, (_, column) in best.items()}


def _classify_heading(position: int, heading: str) -> tuple[str, int, Column] | None:
    """Return the role, rank (lowest is best) and column for `heading`, or None.

    Try an exact alias, then an alias followed by a qualifier, then a keyword.
    """
    normalized = normalize("NFKC", heading[:200])  # folds full-width letters and brackets
    period, text = _PERIOD.search(normalized), _PERIOD.sub("", normalized)
    name, qualifiers = _BRACKETS.sub(" ", text), tuple(_BRACKETS.findall(text))
    column = Column(position, heading, qualifiers, int(period[1]) if period else None)
    words = list(re.finditer(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name))
    has_excluded_qualifier = any(
        _EXCLUDED_WORDS.fullmatch(normalize_heading(qualifier)) for qualifier in qualifiers
    )
    role_and_rank = _ROLE_BY_ALIAS.get(normalize_heading(name))
    if role_and_rank and not has_excluded_qualifier:
        return *role_and_rank, column
    splits = [
        (name[: word.start()], name[word.start() :].strip())
        for word in words[1:][-_MAX_QUALIFIER_WORDS:]
    ]
    joined_unit = re.fullmatch(r"(?i)(\w+?)(kts?|knots|ms|kmh|mph|hpa|mb|utc)", name.strip())
    for prefix, suffix in [*reversed(splits), *([joined_unit.groups()] if joined_unit else [])]:
        role_and_rank = _ROLE_BY_ALIAS.get(normalize_heading(prefix))
        if role_and_rank and _is_qualifier(role_and_rank[0], suffix):
            return *role_and_rank, column._replace(qualifiers=(*qualifiers, suffix))
    lowercase_words = {word[0].lower() for word in words}
    roles = [role for role, keywords in _ROLE_KEYWORDS.items() if keywords & lowercase_words]
    if not roles or has_excluded_qualifier or any(map(_EXCLUDED_WORDS.fullmatch, lowercase_words)):
        return None
    qualifiers += tuple(suffix for _, suffix in splits[-2:])
    return roles[0], len(_ROLE_BY_ALIAS), column._replace(qualifiers=qualifiers, is_inferred=True)


def _is_qualifier(role: str, qualifier: str) -> bool:
    """Return whether a heading's suffix is a unit, hemisphere or time zone valid for `role`."""
    if role in ("wind", "wmo_wind", "threshold"):
        return any(
            get_conversion_factor("m/s", text) for text in _list_unit_candidates(qualifier)[:2]
        )
    return bool(_KNOWN_QUALIFIERS.fullmatch(normalize_heading(qualifier).removeprefix("in")))
