"""Detection of runs that are still being published or copied."""

from collections.abc import Iterable, Sequence

import pandas as pd

from engine.core.catalog_entry import CatalogEntry
from engine.core.fields import Fields
from engine.core.forecast import FULL_LENGTH_H
from engine.model_registry import make_origin

DAY = pd.Timedelta(days=1)
MIN_STEP_FRACTION = 0.85  # tolerates one or two missing steps
# A partial run is preferred to a complete one that is older by more than this.
MAX_COMPLETION_WAIT = pd.Timedelta(hours=18)


def drop_incomplete_runs[Entry: CatalogEntry](runs: Iterable[Entry]) -> list[Entry]:
    """Sort one model's `runs` by cycle, and drop the trailing ones that are incomplete.

    Run length can depend on the hour of the cycle, so each run is compared with the one 24 h
    earlier if that exists, and otherwise with the previous one.
    """
    by_cycle = {run.cycle: run for run in sorted(runs, key=lambda run: run.cycle)}
    remaining = list(by_cycle.values())
    while len(remaining) > 1 and max(by_cycle) - remaining[-2].cycle <= MAX_COMPLETION_WAIT:
        if is_run_complete(remaining[-1], by_cycle.get(remaining[-1].cycle - DAY, remaining[-2])):
            break
        remaining.pop()
    return remaining


def is_run_complete(run: CatalogEntry, reference: CatalogEntry) -> bool:
    """Return whether `run` has the length and step density of `reference`.

    An entry that is not a model run is always complete.
    """
    if run.origin.kind != "run" or not reference.hours:
        return True
    expected_steps = reference.step_count * min(run.hours / reference.hours, 1)
    is_long_enough = run.hours >= min(reference.hours, FULL_LENGTH_H)
    return is_long_enough and (
        not run.step_count or run.step_count >= MIN_STEP_FRACTION * expected_steps
    )


def find_latest_complete_cycle(runs: Sequence[Fields]) -> pd.Timestamp:
    """Return the latest cycle of the last run's model that has been completely written."""
    entries = (
        CatalogEntry(
            make_origin(run.model, run.cycle, "analysis" if run.analysis else "run"),
            run.cycle,
            hours=(run.times[-1] - run.cycle) / pd.Timedelta(hours=1),
            step_count=len(run.times),
        )
        for run in runs
        if run.model == runs[-1].model
    )
    return drop_incomplete_runs(entries)[-1].cycle
