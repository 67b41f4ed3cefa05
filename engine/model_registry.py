"""Model metadata, from `assets/models.csv` and the `models.csv` in the data directory.

docs/data.md describes the columns. A model in neither file gets the defaults of `ModelInfo`.
"""

import csv
import math
import os
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

import pandas as pd

from engine.core.origin import Origin, OriginKind
from engine.core.track import Track
from engine.core.units import HOUR
from engine.exceptions import EyewallError
from engine.utils.hashing import compute_digest
from engine.utils.paths import ASSETS, compute_fingerprint, resolve_data_directory

REGISTRY_FILENAME = "models.csv"
SIMULATED, CLIPER, CONSENSUS, BLEND = "Simulated", "CLIPER", "Consensus", "Eyewall"
DUTY_FORECAST = (
    "Duty forecast"  # menu entry for a cycle's published forecast, or else its best available one
)

ModelRole = Literal[
    "model",
    "simple",  # trajectories and regressions
    "statistical",  # an intensity aid, which borrows another aid's track
    "official",
    "consensus",
    "climatology",
    "analysis",
    "simulated",
]
_KIND_BY_ROLE: dict[str, OriginKind] = {
    "official": "official",
    "analysis": "analysis",
    "simulated": "simulated",
}


@dataclass(frozen=True)
class ModelInfo:
    """One registry row. The defaults are conservative: the errors of a poor global model."""

    model: str
    aids: str = ""  # space-separated aliases and ATCF ids
    members: str = ""  # member id patterns, with # for each digit: AP## EN##+25
    atcf: str = ""  # three characters for the ids of Eyewall's outputs
    atcf_members: str = ""  # one character for the ids of its members
    role: ModelRole = "model"
    family: str = ""  # models of one family have correlated errors
    same_as: str = ""  # the model of which this is another product
    core: Literal["", "smooth", "sharp"] = ""  # how well its fields resolve the inner core
    # The quality of its wind: absent, raw model output, nearly unbiased, or in no need of
    # correction.
    intensity: Literal["none", "raw", "fair", "good"] = "raw"
    track_km: float = 220.0  # typical uncorrected track error at 48 h, as `wind_ms` is for the wind
    wind_ms: float = 14.0
    delay_h: float = 6.0  # from cycle to publication
    provider: str = ""  # for attribution

    def find_last_intensity_lead_h(self, track: Track) -> float:
        """Return the last lead at which `track` forecasts wind or pressure, or -1 if none.

        An intensity at hour 0 alone only repeats the fix, and so does not count.
        """
        if self.intensity == "none":
            return -1.0
        for index in reversed(range(len(track))):
            if math.isfinite(track.wind_ms[index]) or math.isfinite(track.pressure_hpa[index]):
                lead_h = float((track.time[index] - track.base_time.asm8) / HOUR)
                return lead_h if lead_h > 0 or len(track) == 1 else -1.0
        return -1.0


class _Registry(NamedTuple):
    by_name: dict[str, ModelInfo]
    member_patterns: list[
        tuple[re.Pattern, int, str]
    ]  # (pattern, offset added to the member number, model)
    digest: str


def get_model_info(model: str) -> ModelInfo:
    """Return the row for a model name or aid id, ignoring case, or else a default row."""
    by_name = _get_registry().by_name
    return (
        by_name.get(model.upper())
        or by_name.get(strip_run_suffix(model).upper())
        or ModelInfo(model)
    )


def is_registered(model: str) -> bool:
    """Return whether `model` is a registered name, aid id or member id."""
    return (
        strip_run_suffix(model).upper() in _get_registry().by_name
        or parse_member_id(model.upper()) is not None
    )


def strip_run_suffix(model: str) -> str:
    """Remove the suffix that distinguishes runs of one model: "IFS (exp1)" gives "IFS"."""
    return model.partition(" (")[0]


def parse_member_id(aid: str) -> tuple[str, int] | None:
    """Return the (ensemble, member number) of ATCF id `aid`, or None if it is no member's."""
    for pattern, offset, model in _get_registry().member_patterns:
        if match := pattern.fullmatch(aid):
            return model, int(match[1]) + offset
    return None


def make_origin(model: str, cycle: pd.Timestamp, kind: OriginKind) -> Origin:
    """Return an `Origin` of `kind`, unless the model's role determines another kind."""
    return Origin(model, _KIND_BY_ROLE.get(get_model_info(model).role, kind), cycle)


def list_atcf_codes() -> set[str]:
    """Return the `atcf` codes of all registered models."""
    return {row.atcf for row in _get_registry().by_name.values()}


def get_registry_digest() -> str:
    """Return a digest that changes whenever a registry row changes."""
    return _get_registry().digest


def _get_registry() -> _Registry:
    # The one setting that is not passed in: every parser, in every process, consults the registry.
    user_path = _get_user_registry_path(os.environ.get("EYEWALL_HOME"))
    return _load_registry(
        user_path, compute_fingerprint(user_path) if os.access(user_path, os.F_OK) else ""
    )


@lru_cache(4)
def _get_user_registry_path(home: str | None) -> Path:
    return resolve_data_directory(home) / REGISTRY_FILENAME


@lru_cache(4)
def _load_registry(user_path: Path, user_fingerprint: str) -> _Registry:
    rows = {
        name.upper(): ModelInfo(name, **cells)
        for name, cells in _read_rows(ASSETS / REGISTRY_FILENAME)
    }
    for name, cells in (
        _read_rows(user_path) if user_fingerprint else ()
    ):  # an empty cell inherits the shipped value
        rows[name.upper()] = replace(rows.get(name.upper(), ModelInfo(name)), **cells)
    member_patterns = []
    for row in reversed(rows.values()):
        for entry in row.members.upper().split():
            ids, _, offset = entry.partition("+")
            prefix = ids.rstrip("#")
            pattern = re.compile(rf"{re.escape(prefix)}(\d{{{len(ids) - len(prefix)}}})")
            member_patterns.append((pattern, int(offset or 0), row.model))
    aliases = {aid: row for row in rows.values() for aid in row.aids.upper().split()}
    return _Registry(aliases | rows, member_patterns, compute_digest(*rows.values()))


def _read_rows(path: Path) -> list[tuple[str, dict[str, Any]]]:
    """Return each row's model name and the parsed values of its non-empty cells."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
        lines = list(csv.reader(text.splitlines(), delimiter=delimiter))
    except (OSError, UnicodeError, csv.Error) as error:
        raise EyewallError(f"{path} cannot be read; save it as CSV UTF-8.") from error
    numbered_lines = [
        (line_number, line) for line_number, line in enumerate(lines, 1) if "".join(line).strip()
    ]
    header = (
        [cell.strip().lower() for cell in numbered_lines[0][1]] if numbered_lines else ["model"]
    )
    if "model" not in header:
        raise EyewallError(f"{path} must begin with headings, one of them model.")
    rows = []
    for line_number, line in numbered_lines[1:]:
        try:
            if "".join(line[len(header) :]).strip():
                raise ValueError("it has more cells than there are headings")
            cells = {
                column: _parse_cell(column, cell.strip())
                for column, cell in zip(header, line)
                if cell.strip()
            }
            if "model" not in cells:
                raise ValueError("it names no model")
        except ValueError as error:
            raise EyewallError(f"{path}, line {line_number}: {error}.") from None
        rows.append((cells.pop("model"), cells))
    return rows


_COLUMN_TYPES = get_type_hints(ModelInfo)
_COLUMN_PATTERNS = {
    "members": (r"(?i)(\w+#+(\+\d+)?\s*)+", "ids such as AP##"),
    "atcf": (r"[A-Z0-9]{3}", "three capitals or digits"),
    "atcf_members": (r"[A-Z0-9]", "one capital or digit"),
    "track_km": (r"[1-9]\d*(\.\d*)?", "a number of kilometres"),
    "wind_ms": (r"[1-9]\d*(\.\d*)?", "a number of m/s"),
    "delay_h": (r"\d+(\.\d*)?", "a number of hours"),
}


def _parse_cell(column: str, text: str) -> Any:
    if column not in _COLUMN_TYPES:
        raise ValueError(f"there is no column '{column}'; there are {', '.join(_COLUMN_TYPES)}")
    if _COLUMN_TYPES[column] is float:
        text = re.sub(r",(?=\d\d?$)", ".", text)  # a decimal comma
    if column in _COLUMN_PATTERNS and not re.fullmatch(_COLUMN_PATTERNS[column][0], text):
        raise ValueError(f"{column} must be {_COLUMN_PATTERNS[column][1]}, not '{text}'")
    if get_origin(_COLUMN_TYPES[column]) is Literal:
        choices = list(filter(None, get_args(_COLUMN_TYPES[column])))
        if text.lower() not in choices:
            raise ValueError(f"{column} must be one of {', '.join(choices)}, not '{text}'")
        return text.lower()
    return float(text) if _COLUMN_TYPES[column] is float else text
