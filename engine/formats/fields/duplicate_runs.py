"""Separation of distinct runs that have the same model and cycle, such as two experiments."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from engine.exceptions import EyewallError
from engine.formats.fields.planes import PlaneEntry

logger = logging.getLogger("eyewall")

PRESSURE_TOLERANCE_PA = 20.0  # allows for two packings of the same field
# Candidate run labels for a file, in order of preference.
_LABEL_FUNCTIONS: tuple[Callable[[Path], str], ...] = (
    lambda file: file.parent.name,
    lambda file: re.split(r"[_.-]", file.name)[0],
    lambda file: re.sub(r"\d+(?=\D*$)", "", file.stem),
    lambda file: file.stem,
    str,
)


def split_duplicate_runs(entries: list[PlaneEntry]) -> list[list[PlaneEntry]]:
    """Split `entries` into runs if two files have different pressures for the same step.

    Each run's model then gets a label derived from its paths, as in "IFS (exp1)".
    """
    if not _has_conflicting_files(entries):
        return [entries]
    for get_label in _LABEL_FUNCTIONS:
        files = {entry.file for entry in entries}
        label_by_file = {file: get_label(Path(file)) for file in files}
        runs = defaultdict(list)
        for entry in entries:
            runs[label_by_file[entry.file]].append(entry)
        if not any(map(_has_conflicting_files, runs.values())):
            break
    return [
        [entry._replace(model=f"{entry.model} ({label})") for entry in run]
        for label, run in runs.items()
    ]


def _has_conflicting_files(entries: list[PlaneEntry]) -> bool:
    """Compare each pair of files at their last common step, where runs have diverged most."""
    first_entries: dict[tuple, PlaneEntry] = {}
    last_shared_steps: dict[tuple[str, str], tuple[PlaneEntry, PlaneEntry]] = {}
    pressure_entries = [entry for entry in entries if entry.variable == "msl"]
    for entry in sorted(pressure_entries, key=lambda entry: entry.time):
        other = first_entries.setdefault((entry.time, entry.member, entry.rank), entry)
        if other.file != entry.file:
            last_shared_steps[other.file, entry.file] = other, entry
    return any(_has_different_values(*pair) for pair in reversed(last_shared_steps.values()))


def _has_different_values(first: PlaneEntry, second: PlaneEntry) -> bool:
    try:
        return bool(
            np.fmax.reduce(abs(first.decode(0) - second.decode(0)), axis=None)
            > PRESSURE_TOLERANCE_PA
        )
    except EyewallError as error:  # raised again when a forecast decodes the plane
        logger.debug("Cannot compare %s with %s: %s", first.file, second.file, error)
        return False
