"""The case studies, each defined by one TOML file in assets/cases."""

import tomllib
from dataclasses import dataclass, replace
from functools import cache

import pandas as pd

from engine.climatology.best_tracks import find_archived_storm
from engine.core.storm import Storm
from engine.core.units import to_utc
from engine.utils.paths import ASSETS


@dataclass(frozen=True)
class CaseStudy:
    """A case study from the paper."""

    key: str
    title: str
    regime: str
    description: str  # a template, in which {ID} is replaced by the peak wind of that storm
    storms: tuple[dict[str, str], ...]  # each has the keys "id" (ATCF), "name" and "ibtracs"
    cycles: dict[pd.Timestamp, str]  # the description of each key cycle
    storm_id_by_cycle: dict[pd.Timestamp, str]  # for key cycles that concern a single storm


@cache
def load_case_studies() -> dict[str, CaseStudy]:
    """Return the case studies by file stem, in chronological order."""
    cases = {}
    for path in sorted((ASSETS / "cases").glob("*.toml")):
        data = tomllib.loads(path.read_text(encoding="utf-8"))
        cycles = {to_utc(cycle): reason for cycle, reason in data["cycles"].items()}
        cases[path.stem] = CaseStudy(
            path.stem,
            data["title"],
            data["regime"],
            data["account"].strip(),
            tuple(data["storms"]),
            cycles,
            {to_utc(cycle): storm_id for cycle, storm_id in data.get("follows", {}).items()},
        )
    return dict(sorted(cases.items(), key=lambda item: min(item[1].cycles)))


@cache
def load_case_storms() -> tuple[Storm, ...]:
    """Return the case studies' storms that are in the bundled best-track archive."""
    pairs = [
        (identifiers, find_archived_storm(identifiers["ibtracs"]))
        for case in load_case_studies().values()
        for identifiers in case.storms
    ]
    return tuple(
        replace(storm, id=identifiers["id"], name=identifiers["name"], aliases=(storm.id,))
        for identifiers, storm in pairs
        if storm
    )
