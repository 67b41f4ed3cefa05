"""The Data page's tables of local runs and remote sources."""

from collections.abc import Iterable

import pandas as pd

from engine.catalog.run_entries import LocalRunEntry
from engine.core.units import format_age, format_cycle, get_utc_now
from engine.remote.cache import DownloadCache
from engine.remote.source import RunService


def build_run_table(runs: Iterable[LocalRunEntry]) -> pd.DataFrame:
    """Return a row for each of `runs`: forecasts before analyses, and the latest first."""
    rows = [
        (
            run.name,
            "analyses" if run.start_times else "forecast",
            format_cycle(run.cycle),
            run.step_count,
            f"{run.grid.dlat:g}°",
            len(run.files),
        )
        for run in sorted(runs, key=lambda run: (not run.start_times, run.cycle), reverse=True)
    ]
    return pd.DataFrame(rows, columns=["Model", "Kind", "From", "Steps", "Grid", "Files"])


def build_source_table(sources: Iterable[RunService], cache: DownloadCache) -> pd.DataFrame:
    """Return a row for each of `sources`, with the number and age of its cached runs."""
    rows = []
    for source in sources:
        cycles = list(source.list_cached_runs(cache))
        age = f"{format_age(get_utc_now() - cycles[-1])} old" if cycles else ""
        rows.append((source.title, f"{source.first_cycle:%Y-%m-%d}", len(cycles), age))
    return pd.DataFrame(rows, columns=["Source", "Archive from", "Cached runs", "Newest cached"])
