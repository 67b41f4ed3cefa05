"""One storm's forecast from one origin and cycle, at each stage of correction."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pandas as pd

from engine.core.origin import Origin
from engine.core.storm import Storm
from engine.core.track import STAGES, Track
from engine.core.units import HOUR
from engine.exceptions import EyewallError

DISCLAIMER = "Model guidance, not an official warning. Follow your national weather service."
FULL_LENGTH_H = 120.0
# A forecast saved later than this after its cycle is a replay.
MAX_ISSUE_DELAY = pd.Timedelta(hours=24)


class StorageRecord(NamedTuple):
    """Metadata that the forecast store attaches to a saved forecast."""

    key: str  # digest of the origin, the inputs and the algorithm's version
    saved: pd.Timestamp | None  # None for files of format version 1
    hours: float  # the requested length, limited to the source's length
    scored: bool = True  # False if the forecast was computed only for display

    def is_real_time(self, cycle: pd.Timestamp) -> bool:
        """Return whether the forecast was saved within `MAX_ISSUE_DELAY` of `cycle`."""
        return self.saved is not None and self.saved - cycle <= MAX_ISSUE_DELAY


class Precedence(NamedTuple):
    """A sort key for forecasts of one storm, model and cycle. The greatest is preferred."""

    from_observed_fix: bool
    scored: bool
    capped_hours: float
    real_time: bool
    hours: float
    saved: pd.Timestamp

    @classmethod
    def from_record(
        cls, origin: Origin, cycle: pd.Timestamp, hours: float, record: StorageRecord | None
    ) -> Precedence:
        """Build the key of a forecast of length `hours`. `record` is None if it is unsaved."""
        record = record or StorageRecord("", None, hours)
        return cls(
            origin.fix == "observed" or origin.kind == "edited",
            record.scored,
            min(record.hours, FULL_LENGTH_H),
            record.is_real_time(cycle),
            record.hours,
            record.saved or cycle,
        )


class BlendShare(NamedTuple):
    """One component's track and wind weights, averaged over leads, and its member count."""

    track: float
    wind: float
    members: int


@dataclass(frozen=True, eq=False)
class Forecast:
    """One storm's forecast from one origin and cycle.

    Attributes:
        storm: The storm, with only the fixes up to the cycle.
        tracks: The track of each stage that ran, by "raw", "refined" and "final". For an ensemble,
            this is the central track.
        origin: The model, kind and parents of the forecast.
        ensemble: The member tracks, by stage.
        source_notes: Notes on the input data, or a forecaster's discussion.
        correction_notes: Notes on the correction.
        provenance: Descriptions of the run, the fix and the weights.
        record: The store's metadata, if the forecast has been saved.
        shares: For a blend, the weights of each of `origin.parents`.

    Raises:
        EyewallError: If `tracks` is empty, a track has the wrong stage or cycle, or `storm` has a
            fix after the cycle.
    """

    storm: Storm
    tracks: Mapping[str, Track]
    origin: Origin
    ensemble: Mapping[str, tuple[Track, ...]] = field(default_factory=dict)
    source_notes: tuple[str, ...] = ()
    correction_notes: tuple[str, ...] = ()
    provenance: Mapping[str, str] = field(default_factory=dict)
    record: StorageRecord | None = None
    shares: tuple[BlendShare, ...] = ()

    def __post_init__(self) -> None:
        if not self.tracks or not self.ensemble.keys() <= self.tracks.keys() <= set(STAGES):
            raise EyewallError(
                f"A forecast needs a track for one or more of {', '.join(STAGES)}, including each"
                f" ensemble stage; got tracks={list(self.tracks)}, ensemble={list(self.ensemble)}."
            )
        cycle = self.cycle
        if self.storm.track.time[-1] > cycle.asm8:
            raise EyewallError(
                f"Storm {self.storm.id} has a fix at {self.storm.track.stop}, after cycle={cycle};"
                " pass storm.known_at(cycle)."
            )
        origin = self.origin
        origin = origin if origin.fix == self.storm.fix else replace(origin, fix=self.storm.fix)
        labels = {"origin": origin, "storm": self.storm.id, "model": origin.get_display_name(cycle)}
        start = cycle.to_datetime64()

        def label_track(track: Track, stage: str) -> Track:
            if (track.stage or "raw") != stage:
                raise EyewallError(
                    f"A track with stage='{track.stage}' cannot be stored under '{stage}'."
                )
            if (track.cycle is not cycle and track.cycle != cycle) or track.time[0] < start:
                raise EyewallError(
                    f"Every track must have cycle={cycle} and no earlier fix; a {stage} track has"
                    f" cycle={track.cycle} and starts at {track.start}."
                )
            return track.with_labels(**labels)

        tracks = {
            stage: label_track(self.tracks[stage], stage)
            for stage in STAGES
            if stage in self.tracks
        }
        ensemble = {
            stage: tuple(label_track(member, stage) for member in self.ensemble[stage])
            for stage in STAGES
            if self.ensemble.get(stage)
        }
        for name, value in (("origin", origin), ("tracks", tracks), ("ensemble", ensemble)):
            object.__setattr__(self, name, value)

    @property
    def best(self) -> Track:
        """The track of the last stage that ran."""
        return list(self.tracks.values())[-1]

    @property
    def first(self) -> Track:
        """The track of the first stage, which is the model's uncorrected output."""
        return next(iter(self.tracks.values()))

    @property
    def stages(self) -> tuple[str, ...]:
        """The `stage` label of each track. It is empty for an aid as its centre published it."""
        return tuple(track.stage for track in self.tracks.values())

    @property
    def uncorrected_stage(self) -> str:
        """The calibrator's input stage: "refined", else "raw", or "final" if neither exists."""
        return next((stage for stage in ("refined", "raw") if stage in self.tracks), "final")

    @property
    def members(self) -> tuple[Track, ...]:
        """The member tracks of the last stage that has any."""
        return next(reversed(list(self.ensemble.values())), ())

    @property
    def all_tracks(self) -> list[Track]:
        """The track of every stage, followed by the members of every stage."""
        return [
            *self.tracks.values(),
            *(member for members in self.ensemble.values() for member in members),
        ]

    @property
    def model(self) -> str:
        """The model's name, as it appears in outputs."""
        return self.first.model

    @property
    def cycle(self) -> pd.Timestamp:
        """The time from which leads count, in naive UTC."""
        return self.first.base_time

    @property
    def simulated(self) -> bool:
        """Whether the forecast comes from a simulated run."""
        return self.origin.kind == "simulated"

    @property
    def notes(self) -> tuple[str, ...]:
        """The distinct source and correction notes, excluding any `discussion`."""
        source_notes = () if self.discussion else self.source_notes
        return tuple(dict.fromkeys(source_notes + self.correction_notes))

    @property
    def discussion(self) -> tuple[str, ...]:
        """The forecaster's paragraphs if the forecast is edited, and otherwise empty."""
        return self.source_notes if self.origin.kind == "edited" else ()

    @property
    def hours(self) -> float:
        """The last lead of `best`, in hours."""
        return float((self.best.time[-1] - self.cycle.asm8) / HOUR)

    @property
    def precedence(self) -> Precedence:
        """The sort key among forecasts of the same storm, model and cycle."""
        return Precedence.from_record(self.origin, self.cycle, self.hours, self.record)

    def truncate_to_lead(self, hours: float) -> Forecast:
        """Drop the fixes after a lead.

        Args:
            hours: The last lead to include.

        Returns:
            The truncated forecast, or this one if any stage starts after `hours`.
        """
        end_time = self.cycle + pd.Timedelta(hours=hours)
        tracks = {stage: track.truncate_at(end_time) for stage, track in self.tracks.items()}
        if not all(tracks.values()):
            return self
        ensemble = {
            stage: tuple(filter(None, (member.truncate_at(end_time) for member in members)))
            for stage, members in self.ensemble.items()
        }
        return replace(
            self,
            tracks={stage: track for stage, track in tracks.items() if track},
            ensemble=ensemble,
        )
