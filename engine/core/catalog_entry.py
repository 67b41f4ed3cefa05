"""The base class of catalog entries, which describe an available forecast without its data.

Each subclass is defined beside the code that opens it:

- `LocalRunEntry`, `GuidanceEntry` and `GeneratedEntry` in `engine.catalog`
- `RemoteRunEntry` in `engine.remote.source`
- `SavedForecastEntry` in `engine.storage.forecast_index`
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import ClassVar

import pandas as pd

from engine.core.forecast import Forecast, Precedence, StorageRecord
from engine.core.origin import Origin
from engine.core.storm import Storm
from engine.core.track import Track

type GuidanceReader = Callable[[Path], Sequence[Track]]  # returns the guidance tracks in a file


@dataclass(frozen=True, slots=True)
class CatalogEntry:
    """A forecast that can be opened or computed. Entries are hashable and picklable.

    Attributes:
        origin: The model and kind of the forecast.
        cycle: Its initial time.
        hours: Its length.
        step_count: The number of time steps of gridded fields that are on disk.
        files: The paths or Zarr store URLs that contain it.
        storm: The storm's ID in `files`, if they contain tracks.
        stages: The stages of the tracks in `files`. An uncorrected aid's stage is "".
        record: The storage record, if it is a saved forecast.
    """

    is_saved: ClassVar[bool] = False  # whether it is a finished forecast, with its own fixes
    has_stored_tracks: ClassVar[bool] = False  # whether `files` contain its tracks

    origin: Origin
    cycle: pd.Timestamp
    _: KW_ONLY
    hours: float = 0.0
    step_count: int = 0
    files: tuple[str, ...] = ()
    storm: str = ""
    stages: tuple[str, ...] = ()
    record: StorageRecord | None = None

    @property
    def name(self) -> str:
        """The model name, as it appears in outputs."""
        return self.origin.get_display_name(self.cycle)

    @property
    def service_label(self) -> str:
        """The name to list it under if a remote service provides it, or an empty string."""
        return ""

    @property
    def source_label(self) -> str:
        """A word for the kind of source, such as "run" or "saved"."""
        raise NotImplementedError

    @property
    def last_valid_time(self) -> pd.Timestamp:
        """The valid time of the last step."""
        return self.cycle + pd.Timedelta(hours=self.hours)

    @property
    def precedence(self) -> Precedence:
        """The sort key among forecasts with the same storm, model and cycle."""
        return Precedence.from_record(self.origin, self.cycle, self.hours, self.record)

    @property
    def is_local(self) -> bool:
        """Whether it can be opened without a download."""
        return True

    @property
    def is_downloaded(self) -> bool:
        """Whether it is a remote run with at least one step in the download cache."""
        return False

    @property
    def is_download_pending(self) -> bool:
        """Whether it is a remote run whose steps are not all in the download cache."""
        return False

    @property
    def has_forecast_leads(self) -> bool:
        """False for tracks that end at hour 0, as an a-deck's last cycles often do."""
        return not self.has_stored_tracks or self.hours > 0

    def should_replace(self, existing: CatalogEntry) -> bool:
        """Return whether to list this entry instead of `existing`, of the same name and cycle."""
        if self.origin.kind == existing.origin.kind == "edited":
            return self.precedence.saved >= existing.precedence.saved
        return existing.is_saved and self._should_replace_saved(existing)

    def _should_replace_saved(self, saved: CatalogEntry) -> bool:
        return False

    def open_tracks(self, storm: Storm, read_guidance: GuidanceReader) -> Forecast:
        """Return the tracks as a forecast of `storm`, without correcting them.

        An entry for gridded fields has no tracks until it is tracked, so does not implement this.
        """
        raise NotImplementedError
