"""Forecast requests, and opening their sources. This module does not import torch."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from engine.catalog.track_entries import GeneratedEntry
from engine.core.activity import is_current
from engine.core.catalog_entry import CatalogEntry, GuidanceReader
from engine.core.fields import Fields
from engine.core.forecast import Forecast
from engine.core.origin import Origin
from engine.core.storm import Storm
from engine.core.track import Track
from engine.formats.fields.catalog_entries import ReadOptions, RunEntry
from engine.model_registry import BLEND, CLIPER, CONSENSUS, make_origin


class ForecastRequest(NamedTuple):
    """A request for one forecast. Fixes of `storm` after the cycle never reach the forecast."""

    storm: Storm
    source: CatalogEntry | Fields | Forecast
    fix: Track | None = None  # a forecaster's override of the initial fix
    target_cycle: pd.Timestamp | None = None  # a later cycle to shift the source to
    components: tuple[ForecastRequest, ...] = ()  # the inputs of a blend or consensus
    is_blend_component: bool = False  # if so, the blend shifts its position onto the fix

    @classmethod
    def from_cliper(cls, storm: Storm, cycle: pd.Timestamp) -> ForecastRequest:
        """Request a climatology and persistence forecast, which needs only the fixes."""
        return cls(storm, GeneratedEntry.from_model(CLIPER, cycle))

    @classmethod
    def from_consensus_members(cls, members: Sequence[ForecastRequest]) -> ForecastRequest:
        """Request the unweighted mean of two or more `members` from one cycle."""
        return cls(
            members[0].storm,
            GeneratedEntry.from_blend(CONSENSUS, members[0].cycle),
            components=tuple(members),
        )

    @classmethod
    def from_blend_runs(
        cls, storm: Storm, cycle: pd.Timestamp, runs: Sequence[CatalogEntry | Forecast]
    ) -> ForecastRequest:
        """Request the Eyewall blend of `runs`, none of which is later than `cycle`."""
        requests = tuple(
            cls(storm, run, target_cycle=cycle, is_blend_component=True) for run in runs
        )
        return cls(storm, GeneratedEntry.from_blend(BLEND, cycle), components=requests)

    @property
    def origin(self) -> Origin:
        """The origin of `source`."""
        source = self.source
        if isinstance(source, Fields):
            return make_origin(source.model, source.cycle, "analysis" if source.analysis else "run")
        return source.origin

    @property
    def cycle(self) -> pd.Timestamp:
        """The cycle of the requested forecast."""
        return self.target_cycle or self.source.cycle

    @property
    def reads_fields(self) -> bool:
        """Whether `source` is gridded, and so needs all four stages, not only the calibrator."""
        return isinstance(self.source, RunEntry | Fields)

    @property
    def entry(self) -> CatalogEntry | None:
        """`source` if it is a catalog entry, or None if it is already in memory."""
        return self.source if isinstance(self.source, CatalogEntry) else None

    def shift_to_latest_fix(self) -> ForecastRequest:
        """Return the request shifted to a current storm's last fix, if the source spans it."""
        source, latest_fix_time = self.source, self.storm.track.stop
        if isinstance(source, CatalogEntry):
            last_valid_time = source.last_valid_time
        else:
            last_valid_time = source.times[-1] if isinstance(source, Fields) else source.best.stop
        is_forecast = self.origin.kind in ("run", "guidance", "official")
        should_shift = (
            is_forecast
            and is_current(self.storm)
            and self.cycle < latest_fix_time < last_valid_time
        )
        return self._replace(target_cycle=latest_fix_time) if should_shift else self

    def get_storm_at_cycle(self) -> Storm:
        """Return the storm as known at the cycle, with `fix` applied."""
        return self.storm.with_fix(self.fix) if self.fix else self.storm.known_at(self.cycle)

    def get_storm_at_source(self) -> Storm:
        """Return the storm as known at the source's cycle, for opening or tracking the source."""
        if self.cycle == self.source.cycle:
            return self.get_storm_at_cycle()
        has_fix = self.storm.has_fix_for(self.source.cycle)
        return self.storm.known_at(self.source.cycle) if has_fix else self.storm

    def get_component_requests(self) -> list[ForecastRequest]:
        """Return `components`, each with this request's `fix`."""
        return [component._replace(fix=self.fix) for component in self.components]

    def open_fields(self, options: ReadOptions) -> Fields:
        """Open the run of a request that `reads_fields`."""
        if isinstance(self.source, Fields):
            return self.source
        assert isinstance(self.source, RunEntry)
        return self.source.open_fields(options)

    def open_tracks(self, read_guidance: GuidanceReader) -> Forecast:
        """Open the source of any other request, without correcting it."""
        if isinstance(self.source, Forecast):
            return self.source
        assert isinstance(self.source, CatalogEntry)
        # A generated forecast starts from the overridden fix. Stored tracks are independent of it.
        storm = self.storm if self.source.has_stored_tracks else self.get_storm_at_source()
        return self.source.open_tracks(storm, read_guidance)
