"""Migrations of a saved forecast's JSON document, keyed by the version that each upgrades."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from engine.core.storm import make_manual_fix_id
from engine.model_registry import make_origin

type Json = dict[str, Any]
_ANALYSES_NOTE = "These fields are analyses: they show what happened, and are not a forecast."


def _migrate_v1_to_v2(document: Json) -> Json:
    """Add the origin, which version 1 lacks, inferring it from stages, notes and provenance."""
    storm, raw = document["storm"], document["tracks"]["raw"]
    cycle, run = pd.Timestamp(raw["cycle"]), document["provenance"].get("run", "")
    fix = "corrected" if document["fix_corrected"] else "observed"
    if storm["id"] == "FIX":
        fix = "typed"
        storm = storm | {
            "id": make_manual_fix_id(storm["track"]["lat"][-1], storm["track"]["lon"][-1])
        }
    elif storm["source"] == "models' own starting positions":
        fix = "none"
    kind: Any = "run" if "refined" in document["tracks"] else "guidance"
    if _ANALYSES_NOTE in document["notes"] or run.startswith(f"{raw['model']} analysis from"):
        kind = "analysis"
    origin = make_origin(raw["model"], cycle, kind)
    hours = (pd.Timestamp(raw["time"][-1]) - cycle) / pd.Timedelta(hours=1)
    members = document["members"]
    return {
        "version": 2,
        "storm": storm | {"fix": fix},
        "tracks": document["tracks"],
        "origin": {
            "model": origin.model,
            "kind": origin.kind,
            "cycle": raw["cycle"],
            "parents": [],
        },
        "ensemble": {members[0]["stage"]: members} if members else {},
        "source_notes": [note for note in document["notes"] if note != _ANALYSES_NOTE],
        "correction_notes": [],
        "shares": [],
        "provenance": document["provenance"],
        "record": {"key": "", "saved": None, "hours": hours, "scored": True},
    }


MIGRATIONS: dict[int, Callable[[Json], Json]] = {1: _migrate_v1_to_v2}
