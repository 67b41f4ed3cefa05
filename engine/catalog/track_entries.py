"""Catalog entries for guidance in track files, and for forecasts that Eyewall generates."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import pandas as pd

from engine.climatology.cliper import forecast_cliper
from engine.core.catalog_entry import CatalogEntry, GuidanceReader
from engine.core.forecast import Forecast
from engine.core.origin import Origin
from engine.core.storm import Storm
from engine.exceptions import FileChangedError
from engine.formats.tracks.aids import build_forecast, group_aids
from engine.model_registry import make_origin


@dataclass(frozen=True, slots=True)
class GuidanceEntry(CatalogEntry):
    """One aid at one cycle, in an a-deck or other track files."""

    has_stored_tracks: ClassVar[bool] = True

    @property
    def source_label(self) -> str:
        """A word for the kind of source."""
        return "guidance"

    def open_tracks(self, storm: Storm, read_guidance: GuidanceReader) -> Forecast:
        """Read the aid, or raise `FileChangedError` if `files` no longer contain it."""
        storm_at_cycle = storm.known_at(self.cycle) if storm.has_fix_for(self.cycle) else None
        key = self.storm, self.cycle, self.name
        tracks = [
            track
            for file in self.files
            for track in read_guidance(Path(file))
            if (track.storm, track.cycle, track.model) == key
        ]
        for origin, members in group_aids(tracks):
            if origin == self.origin:
                return build_forecast((origin, members), storm_at_cycle)
        raise FileChangedError(f"{self.files[0]} no longer contains that {self.name} forecast.")


@dataclass(frozen=True, slots=True)
class GeneratedEntry(CatalogEntry):
    """A forecast with no source file: CLIPER, a demonstration, a blend or a consensus."""

    @classmethod
    def from_model(cls, model: str, cycle: pd.Timestamp) -> Self:
        """Return the entry for a forecast that is generated from the fixes, such as CLIPER."""
        return cls(make_origin(model, cycle, "guidance"), cycle)

    @classmethod
    def from_blend(cls, model: str, cycle: pd.Timestamp) -> Self:
        """Return the entry for a blend or consensus. The request lists its components."""
        return cls(Origin(model, "blend", cycle), cycle)

    @property
    def source_label(self) -> str:
        """A word for the kind of source."""
        return "demonstration" if self.origin.kind == "simulated" else "climatology"

    def open_tracks(self, storm: Storm, read_guidance: GuidanceReader) -> Forecast:
        """Return the CLIPER forecast from the last fix of `storm`."""
        return Forecast(storm, {"raw": forecast_cliper(storm, self.cycle)}, self.origin)
