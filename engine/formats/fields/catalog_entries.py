"""The interface of catalog entries for gridded runs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from engine.core.catalog_entry import CatalogEntry
from engine.core.fields import Fields

if TYPE_CHECKING:
    from engine.config import Settings


class ReadOptions(NamedTuple):
    """Which part of a run to open, and whether its missing steps may be downloaded."""

    settings: Settings
    hours: float
    variables: Sequence[str]
    allow_download: bool = False


@dataclass(frozen=True, slots=True)
class RunEntry(CatalogEntry, ABC):
    """A model run or a series of analyses, which passes through all four stages."""

    @property
    def source_label(self) -> str:
        """A word for the kind of source."""
        return "run"

    def contains_point(self, lat: float, lon: float) -> bool:
        """Return whether the point is on the run's grid, which by default is global."""
        return True

    @abstractmethod
    def open_fields(self, options: ReadOptions) -> Fields:
        """Open the run, or raise `EyewallError`."""

    @abstractmethod
    def compute_identity(self, options: ReadOptions) -> str:
        """Return the `Fields.identity` that `open_fields` would give, without opening the run."""
