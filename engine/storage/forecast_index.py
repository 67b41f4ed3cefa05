"""The schema of the forecast store's index, and the catalog entries that its rows describe."""

import json
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from engine.core.catalog_entry import CatalogEntry, GuidanceReader
from engine.core.forecast import Forecast, StorageRecord
from engine.core.storm import Storm
from engine.formats.files import read_text
from engine.formats.saved_forecast import (
    deserialize_forecast,
    deserialize_origin,
    deserialize_record,
    to_jsonable,
)

INDEX_FILENAME = "forecasts-index-1.sqlite"  # a change of schema needs a new filename
INDEX_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path TEXT UNIQUE,  -- relative to the data directory, or absolute for a cached file
    stamp TEXT,  -- the file's fingerprint
    fault TEXT,  -- the load error, if any; the columns below are then NULL
    key TEXT, storm TEXT, cycle TEXT, lat REAL, lon REAL, origin TEXT, record TEXT, stages TEXT
);
CREATE INDEX IF NOT EXISTS by_key ON files (key);
CREATE INDEX IF NOT EXISTS by_storm ON files (storm);
CREATE TABLE IF NOT EXISTS misses (key TEXT PRIMARY KEY, reason TEXT);  -- storm not found in run
"""


@dataclass(frozen=True, slots=True)
class SavedForecastEntry(CatalogEntry):
    """A saved forecast, in the store or in a data directory. `files` has its one path."""

    is_saved: ClassVar[bool] = True
    has_stored_tracks: ClassVar[bool] = True

    @property
    def source_label(self) -> str:
        """A word for the kind of source."""
        return "saved"

    def _should_replace_saved(self, saved: CatalogEntry) -> bool:
        return self.precedence >= saved.precedence

    def open_tracks(self, storm: Storm, read_guidance: GuidanceReader) -> Forecast:
        """Load the forecast. It has its own record of the storm, so `storm` is not used."""
        return deserialize_forecast(read_text(Path(self.files[0])), self.files[0])


class IndexRow(NamedTuple):
    """The catalog entry of a saved forecast, and its storm's position at the cycle."""

    entry: CatalogEntry
    lat: float
    lon: float


def parse_row(row: sqlite3.Row, data_directory: Path) -> IndexRow:
    """Return the entry in `row`, with its path resolved against `data_directory`."""
    record = deserialize_record(json.loads(row["record"]))
    entry = SavedForecastEntry(
        deserialize_origin(json.loads(row["origin"])),
        pd.Timestamp(row["cycle"]),
        hours=record.hours if record else 0,
        files=(str(data_directory / row["path"]),),
        storm=row["storm"],
        record=record,
        stages=tuple(row["stages"].split(",")),
    )
    return IndexRow(entry, row["lat"], row["lon"])


def get_record(forecast: Forecast) -> StorageRecord:
    """Return the record of `forecast`, or a scored one with no key if it has none."""
    return forecast.record or StorageRecord("", None, forecast.hours)


def build_row(forecast: Forecast) -> dict[str, Any]:
    """Return the index columns that describe `forecast`."""
    record = get_record(forecast)
    lat, lon = forecast.storm.extrapolate_position(forecast.cycle)
    return {
        "key": record.key,
        "storm": forecast.storm.id,
        "lat": lat,
        "lon": lon,
        "cycle": forecast.cycle.isoformat(),
        "origin": json.dumps(to_jsonable(forecast.origin)),
        "record": json.dumps(to_jsonable(record)),
        "stages": ",".join(forecast.stages),
    }
