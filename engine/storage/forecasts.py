"""The forecast store: one JSON file for each saved forecast, and an SQLite index over the files.

Forecasts that were requested explicitly are in `forecasts/`, and are scored. Those computed only
for display are not, and are a bounded cache in the cache directory's `viewed/`. Release 0.2.0 wrote
them to the data directory's `viewed/`, which is still read.

A file is never overwritten by a different forecast.
The files are authoritative: a missing or corrupt index is rebuilt from them.
"""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from engine.core.catalog_entry import CatalogEntry
from engine.core.forecast import Forecast, StorageRecord
from engine.exceptions import EyewallError, StormNotInRunError
from engine.formats.files import read_text
from engine.formats.saved_forecast import (
    deserialize_forecast,
    serialize_forecast,
)
from engine.storage.forecast_index import (
    INDEX_FILENAME,
    INDEX_SCHEMA,
    IndexRow,
    build_row,
    get_record,
    parse_row,
)
from engine.storage.sqlite import CorruptDatabaseError, Database
from engine.storage.viewed_forecasts import evict_viewed_files, list_viewed_files, record_access
from engine.utils.hashing import compute_digest
from engine.utils.paths import compute_fingerprint, write_bytes_atomic

SCORED_DIRECTORY = "forecasts"
VIEWED_DIRECTORY = "viewed"
PUBLICATION_LOCK_FILENAME = ".publish.lock"
MAX_NAME_LENGTH = 60  # characters of a storm id or model name in a path

_SUPERSEDED_QUERY = """SELECT 1 FROM files AS own JOIN files AS other USING (storm, cycle, origin)
    WHERE own.path = ? AND other.id > own.id AND json_extract(other.record, '$.scored')"""

logger = logging.getLogger("eyewall")


def load_forecast(path: Path) -> Forecast:
    """Read the saved forecast at `path`, or raise `EyewallError` if it is missing or corrupt."""
    return deserialize_forecast(read_text(path), str(path))


class ForecastStore:
    """The saved forecasts under `data_directory`. It holds no open connection or other state.

    Only a store with a `cache_directory` can save unscored forecasts. Any store lists them.
    """

    def __init__(self, data_directory: Path, cache_directory: Path | None = None) -> None:
        self._viewed_directory = cache_directory and cache_directory / VIEWED_DIRECTORY
        self.data_directory = data_directory
        self.scored_directory = data_directory / SCORED_DIRECTORY
        self._index = Database(
            data_directory / INDEX_FILENAME,
            INDEX_SCHEMA,
            "the index of saved forecasts",
            is_rebuildable=True,
        )

    def save_forecast(self, forecast: Forecast) -> Path:
        """Write `forecast` under its key, and return the path.

        It replaces a corrupt file, and is written beside a different forecast with the same key.
        An identical file is rewritten only if it is a replay that a later one has superseded,
        which gives it a new timestamp and so restores its precedence.
        """
        record = get_record(forecast)
        path, existing = self._choose_path(forecast, record)
        if existing and (_is_issued(existing) or not self._is_superseded(path)):
            return path
        forecast = replace(forecast, record=record)
        write_bytes_atomic(path, serialize_forecast(forecast).encode())
        try:
            if not self._index.path.exists():
                self.refresh_index()
            self._index_file(path, forecast)
        except (EyewallError, FileNotFoundError) as error:
            logger.debug("%s will be indexed at the next refresh: %s", path, error)
        if not record.scored:
            self._evict_viewed_forecasts(path)
        return path

    def _evict_viewed_forecasts(self, newest_path: Path) -> None:
        record_access(newest_path)
        try:
            self._delete_rows(evict_viewed_files(newest_path.parent))
        except (EyewallError, OSError) as error:
            logger.warning("Cannot evict viewed forecasts from %s: %s", newest_path.parent, error)

    def _delete_rows(self, paths: Sequence[Path]) -> None:
        if paths:
            with self._index.open_transaction() as connection:
                connection.executemany(
                    "DELETE FROM files WHERE path = ?",
                    [(self._to_index_path(path),) for path in paths],
                )

    def find_forecast(self, key: str) -> Forecast | EyewallError | None:
        """Return the forecast saved under `key`, the error from `record_miss`, or None."""
        for row in self._query_index("SELECT path FROM files WHERE key = ? ORDER BY path", key):
            path = self.data_directory / row["path"]
            if path.parent == self._viewed_directory:
                record_access(path)
            try:
                return load_forecast(path)
            except EyewallError:
                self.refresh_index()  # logs the error, and records it in the index
        misses = self._query_index("SELECT reason FROM misses WHERE key = ?", key)
        return StormNotInRunError(misses[0]["reason"]) if misses else None

    def record_miss(self, key: str, reason: EyewallError) -> None:
        """Record that the run for `key` lacks the storm, so that it is not tracked again."""
        try:
            with self._index.open_transaction() as connection:
                connection.execute("REPLACE INTO misses VALUES (?, ?)", (key, str(reason)))
        except EyewallError as error:
            logger.debug("Cannot record the miss for key %s: %s", key, error)

    def list_rows(self, *storm_ids: str) -> list[IndexRow]:
        """Return the forecasts of `storm_ids`, or of all storms, in the order they were saved."""
        condition = f"AND storm IN ({', '.join('?' * len(storm_ids))})" if storm_ids else ""
        query = f"SELECT * FROM files WHERE fault IS NULL {condition} ORDER BY id"
        return [parse_row(row, self.data_directory) for row in self._query_index(query, *storm_ids)]

    def list_publications(self, *storm_ids: str) -> list[CatalogEntry]:
        """Return the forecasts that forecasters published for `storm_ids`, oldest first."""
        entries = (row.entry for row in self.list_rows(*storm_ids))
        publications = (entry for entry in entries if entry.origin.kind == "edited")
        return sorted(publications, key=lambda entry: entry.precedence.saved)

    @contextmanager
    def lock_publications(self) -> Iterator[None]:
        """Exclude other threads and processes from publishing."""
        try:
            self.data_directory.mkdir(parents=True, exist_ok=True)
            with FileLock(self.data_directory / PUBLICATION_LOCK_FILENAME):
                yield
        except OSError as error:
            raise EyewallError(
                f"Cannot write to {self.data_directory}: {error.strerror}."
            ) from error

    def count_publications(self) -> int:
        """Return the number of published forecasts. Pages and watchers poll it for changes."""
        query = "SELECT 1 FROM files WHERE json_extract(origin, '$.kind') = 'edited'"
        return len(self._query_index(query))

    def list_storm_ids(self) -> tuple[str, ...]:
        """Return the sorted ids of the storms that have a saved forecast."""
        query = "SELECT DISTINCT storm FROM files WHERE fault IS NULL ORDER BY storm"
        return tuple(row["storm"] for row in self._query_index(query))

    def list_load_errors(self) -> list[str]:
        """Return the error message of each saved file that cannot be loaded."""
        query = "SELECT fault FROM files WHERE fault IS NOT NULL"
        return [row["fault"] for row in self._query_index(query)]

    def refresh_index(self) -> None:
        """Update the index for files that were added, modified, corrupted or deleted."""
        fingerprints = self._scan_files()
        if not (fingerprints or self._index.path.exists()):
            return
        # Opening a corrupt index deletes it, and the next transaction then starts from empty.
        with suppress(CorruptDatabaseError), self._index.open_transaction() as connection:
            connection.execute("SELECT count(*) FROM files")
        with self._index.open_transaction() as connection:
            indexed_fingerprints = {
                self.data_directory / row["path"]: row["stamp"]
                for row in connection.execute("SELECT path, stamp FROM files")
            }
        unlisted_paths = indexed_fingerprints.keys() - fingerprints.keys()
        self._delete_rows([path for path in unlisted_paths if not path.exists()])
        for path, fingerprint in fingerprints.items():
            if indexed_fingerprints.get(path) == fingerprint:
                continue
            result: Forecast | EyewallError
            try:
                result = load_forecast(path)
            except EyewallError as error:
                logger.warning("%s", error)
                result = error
            with suppress(FileNotFoundError):  # evicted since the scan
                self._index_file(path, result)

    def _scan_files(self) -> dict[Path, str]:
        """Return the fingerprint of each saved file, in order of modification time."""
        paths = list_viewed_files(self._viewed_directory) if self._viewed_directory else []
        for directory in (SCORED_DIRECTORY, VIEWED_DIRECTORY):
            paths += (self.data_directory / directory).glob("*/*.json")
        files = []
        for path in paths:
            with suppress(OSError):  # deleted since the glob
                files.append((path.stat().st_mtime_ns, path, compute_fingerprint(path)))
        files.sort(key=lambda file: file[0])
        return {path: fingerprint for _, path, fingerprint in files}

    def _choose_path(
        self, forecast: Forecast, record: StorageRecord
    ) -> tuple[Path, Forecast | None]:
        """Return the path for `forecast`, and the forecast that is already there, if any."""
        storm_name = _sanitize_name(forecast.storm.id)
        stem = f"{forecast.cycle:%Y%m%dT%H%M}_{_sanitize_name(forecast.model)}"
        if record.scored:
            directory = self.scored_directory / storm_name
        elif self._viewed_directory:
            directory, stem = self._viewed_directory, f"{storm_name}_{stem}"
        else:
            raise ValueError("Saving a forecast with scored=False requires a cache_directory.")
        content_digest = _compute_content_digest(forecast)
        for key in (record.key or content_digest, compute_digest(record.key, content_digest)):
            path = directory / f"{stem}_{key}.json"
            existing = _try_load_forecast(path)
            if existing is None or _compute_content_digest(existing) == content_digest:
                break
        return path, existing

    def _is_superseded(self, path: Path) -> bool:
        """Return whether a later scored forecast has the same storm, cycle and origin."""
        try:
            return bool(self._query_index(_SUPERSEDED_QUERY, self._to_index_path(path)))
        except EyewallError as error:
            logger.debug("Assuming that %s is not superseded: %s", path, error)
            return False

    def _to_index_path(self, path: Path) -> str:
        is_data = path.is_relative_to(self.data_directory)
        return (path.relative_to(self.data_directory) if is_data else path).as_posix()

    def _index_file(self, path: Path, result: Forecast | EyewallError) -> None:
        columns = {"fault": str(result)} if isinstance(result, EyewallError) else build_row(result)
        columns |= {"path": self._to_index_path(path), "stamp": compute_fingerprint(path)}
        with self._index.open_transaction() as connection:
            placeholders = ", ".join("?" * len(columns))
            connection.execute(
                f"REPLACE INTO files ({', '.join(columns)}) VALUES ({placeholders})",
                list(columns.values()),
            )

    def _query_index(self, query: str, *parameters: str) -> list[sqlite3.Row]:
        """Run `query`, first rebuilding the index if it is missing or corrupt."""
        if not self._index.path.exists():
            self.refresh_index()
        if not self._index.path.exists():
            return []
        try:
            with self._index.open_transaction() as connection:
                return connection.execute(query, parameters).fetchall()
        except CorruptDatabaseError as error:
            logger.debug("%s", error)
        return self._query_index(query, *parameters)


def _compute_content_digest(forecast: Forecast) -> str:
    return compute_digest(serialize_forecast(replace(forecast, record=None)))


def _try_load_forecast(path: Path) -> Forecast | None:
    try:
        return load_forecast(path)
    except EyewallError as error:
        logger.debug("No usable forecast at %s: %s", path, error)
        return None


def _is_issued(forecast: Forecast) -> bool:
    return forecast.record is not None and forecast.record.is_real_time(forecast.cycle)


def _sanitize_name(text: str) -> str:
    return quote(text, safe="").replace(".", "%2E")[:MAX_NAME_LENGTH]
