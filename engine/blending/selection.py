"""Select a cycle's blend components, and the reference forecasts that are displayed with them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import pandas as pd

from engine.blending.early import MAX_RUN_AGE_H
from engine.blending.weights import STEP_H, get_canonical_name
from engine.core.activity import is_current
from engine.core.catalog_entry import CatalogEntry
from engine.core.ensemble import is_start_near_fix
from engine.core.forecast import Forecast
from engine.core.storm import Storm
from engine.model_registry import ModelInfo, ModelRole, get_model_info

COMPONENT_ROLES: tuple[ModelRole, ...] = ("model", "simple", "statistical")
REFERENCE_ROLES: tuple[ModelRole, ...] = ("official", "consensus")
HOUR = pd.Timedelta(hours=1)
STEP = STEP_H * HOUR


class RunSelector[Run: (Forecast, CatalogEntry)]:
    """An index of one storm's runs by cycle, restricted to models with `roles`.

    Simulated, derived, early and what-if forecasts are excluded.
    """

    def __init__(self, runs: Iterable[Run], roles: Sequence[ModelRole] = COMPONENT_ROLES) -> None:
        self._get_model_info: Callable[[str], ModelInfo] = cache(get_model_info)
        self._by_cycle: dict[pd.Timestamp, list[Run]] = defaultdict(list)
        for run in runs:
            origin = run.origin
            is_real = origin.kind in ("run", "guidance", "official") and origin.fix != "corrected"
            if (
                is_real
                and origin.cycle == run.cycle
                and self._get_model_info(origin.model).role in roles
            ):
                self._by_cycle[run.cycle].append(run)

    def select_latest(self, cycle: pd.Timestamp, lag_h: float = 0) -> list[Run]:
        """Return each model's latest run that extends beyond `cycle`.

        The run's age must be between `lag_h` and `MAX_RUN_AGE_H`.
        """
        by_model = self._group_usable_runs(cycle, lag_h)
        return [max(reversed(by_model[model]), key=self._rank_run) for model in sorted(by_model)]

    def has_multiple_models(self, cycle: pd.Timestamp) -> bool:
        """Return whether `select_latest(cycle)` would give at least two runs."""
        return len(self._group_usable_runs(cycle, 0)) > 1

    def _group_usable_runs(self, cycle: pd.Timestamp, lag_h: float) -> dict[str, list[Run]]:
        """Group the usable runs by model. The result is empty unless one forecasts a track."""
        by_model: dict[str, list[Run]] = defaultdict(list)
        for start, runs in self._by_cycle.items():
            if lag_h <= (age_h := (cycle - start).total_seconds() / 3600) <= MAX_RUN_AGE_H:
                for run in (run for run in runs if run.hours >= age_h + STEP_H):
                    by_model[get_canonical_name(self._get_model_info(run.origin.model))].append(run)
        return by_model if any(has_track_forecast(runs[0]) for runs in by_model.values()) else {}

    def select_references(self, storm: Storm, cycle: pd.Timestamp) -> list[Run]:
        """Return the latest runs. For a live storm, they may start after the last fix.

        JMA's forecasts can start after it, so up to one `STEP` is allowed.
        """
        is_live = is_current(storm) and cycle == storm.track.stop
        return self.select_latest(cycle + STEP if is_live else cycle)

    def _rank_run(self, run: Run) -> tuple:
        """Return a sort key for the products of one model. The latest cycle ranks highest.

        Within a cycle, the order is Eyewall's forecast from the fields, an ensemble's members, the
        model's primary id, and then its interpolated aids.
        """
        info: ModelInfo = self._get_model_info(run.origin.model)
        ids = info.aids.upper().split()
        alias_rank = 1 + ids.index(name) if (name := run.origin.model.upper()) in ids else 0
        return run.cycle, run.origin.kind == "run", bool(info.members), -alias_rank, run.precedence

    def list_cycles(self, storm: Storm, lag_h: float = 0) -> list[pd.Timestamp]:
        """Return the first cycle at which each run is usable, and the synoptic fixes between.

        For a current storm, the result also has the fixes up to `MAX_RUN_AGE_H` after the last run,
        including the latest fix at any hour.
        """
        first_cycles: set[pd.Timestamp] = {
            start + (lag_h * HOUR).ceil(STEP) for start in self._by_cycle
        }
        if not first_cycles:
            return []
        last_cycle = max(first_cycles)
        if is_current(storm):
            last_cycle += MAX_RUN_AGE_H * HOUR
            if min(first_cycles) <= storm.track.stop <= last_cycle:
                first_cycles.add(storm.track.stop)
        synoptic: pd.DatetimeIndex = pd.date_range(
            min(first_cycles).ceil(STEP), last_cycle, freq=STEP, unit="s"
        )
        return sorted(
            {*filter(storm.has_fix_for, first_cycles), *synoptic[synoptic.isin(storm.track.time)]}
        )


def has_track_forecast(run: Forecast | CatalogEntry) -> bool:
    """Return False for a statistical aid, whose track is another aid's, often the official."""
    return get_model_info(run.origin.model).role != "statistical"


def filter_near_fix(components: Sequence[Forecast]) -> list[Forecast]:
    """Return the `components` that start near the fix, or all if none of those has a track."""
    fix = components[0].storm.make_initial_fix(components[0].cycle)
    near = [component for component in components if is_start_near_fix([component.first], fix)[0]]
    return near if any(map(has_track_forecast, near)) else list(components)
