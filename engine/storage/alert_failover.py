"""An alert store that continues in memory while its file cannot be used."""

import logging
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock

from engine.core.units import get_utc_now
from engine.exceptions import EyewallError
from engine.storage import alert_schema
from engine.storage.alert_schema import AlertState, AlertSubject
from engine.storage.alerts import AlertStore

logger = logging.getLogger("eyewall")

_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_ALERT_NUMBERS_QUERY = "SELECT json_extract(body, '$.id'), number FROM alerts"


class FailoverAlertStore(AlertStore):
    """An `AlertStore` whose methods do not fail on a full disk or a corrupt file.

    After a failure it uses an in-memory copy of the file, or an empty database if the file is
    unreadable, until `restore_file` succeeds.

    Attributes:
        fault: Why the file is not in use, without any path, or an empty string.
    """

    def __init__(self, data_directory: Path, replay: bool = False) -> None:
        super().__init__(data_directory, replay)
        self.fault = ""
        self._is_corrupt = False
        self._memory: sqlite3.Connection | None = None
        self._states_at_failover: dict[AlertSubject, AlertState] = {}
        self._lock = threading.RLock()

    def restore_file(self) -> None:
        """Merge the in-memory database, if there is one, into the file, and use the file again.

        A corrupt file is first renamed. If the file still cannot be written, `fault` stays set.
        """
        with self._lock:
            if not (memory := self._memory):
                return
            try:
                if self._is_corrupt:
                    self._rename_corrupt_file()
                super()._run_transaction(
                    lambda connection: _merge_database(memory, self._states_at_failover, connection)
                )
            except (EyewallError, OSError) as error:
                self._record_fault(error)
                return
            memory.close()
            self._memory, self.fault = None, ""

    def _has_database(self) -> bool:
        return bool(self._memory) or super()._has_database()

    def _run_transaction[Result](self, operation: Callable[[sqlite3.Connection], Result]) -> Result:
        with self._lock:
            if not self._memory:
                try:
                    return super()._run_transaction(operation)
                except EyewallError as error:
                    if not isinstance(error.__cause__, (OSError, sqlite3.Error)):
                        raise
                    self._record_fault(error)
                    self._memory = self._copy_to_memory()
                    self._states_at_failover = alert_schema.select_states(self._memory)
            with self._memory:
                return operation(self._memory)

    @contextmanager
    def _lock_channel(self, channel: str) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                stack.enter_context(super()._lock_channel(channel))
            except OSError as error:  # a duplicate alert is better than none
                logger.debug("Delivering without the lock of channel %s: %s", channel, error)
            yield

    def _record_fault(self, error: Exception) -> None:
        cause = error.__cause__ or error
        self.fault = (isinstance(cause, OSError) and cause.strerror) or str(cause)
        self._is_corrupt = _is_corruption(cause)

    def _copy_to_memory(self) -> sqlite3.Connection:
        """Return an in-memory copy of the file or, if it is unreadable, an empty database."""
        if not self._is_corrupt:
            try:
                return _open_memory_database(self.path)
            except sqlite3.Error as error:
                logger.debug("Cannot copy %s: %s", self.path, error)
        return _open_memory_database(None)

    def _rename_corrupt_file(self) -> None:
        """Rename the file, unless another process has already replaced it."""
        with FileLock(self.path.with_name(f".{self.path.stem}-repair.lock")):
            try:
                _open_memory_database(self.path).close()
            except sqlite3.Error as error:
                if _is_corruption(error):
                    suffix = f".corrupt-{get_utc_now():%Y%m%dT%H%M%S}"
                    backup_path = self.path.rename(self.path.with_suffix(suffix))
                    logger.warning("The corrupt alert database is now %s.", backup_path)


def _is_corruption(error: BaseException) -> bool:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    is_invalid_json = isinstance(error, sqlite3.DataError) or "malformed JSON" in str(error)
    return primary_code in _CORRUPTION_CODES or is_invalid_json


def _open_memory_database(source_path: Path | None) -> sqlite3.Connection:
    """Return an in-memory alert database, with the validated content of `source_path` if given."""
    memory = sqlite3.connect(":memory:", check_same_thread=False)
    try:
        if source_path:
            uri = f"{source_path.absolute().as_uri()}?mode=ro"
            with closing(sqlite3.connect(uri, uri=True)) as source:
                # `backup` retries a locked file forever, whereas this read has a timeout.
                source.executescript("BEGIN; SELECT count(*) FROM sqlite_schema;")
                source.backup(memory)
        memory.executescript(alert_schema.VERSION_1_SCHEMA)
        with memory:
            alert_schema.migrate_schema(memory)
        _validate_content(memory)
    except sqlite3.Error:
        memory.close()
        raise
    return memory


def _validate_content(connection: sqlite3.Connection) -> None:
    """Raise `sqlite3.DatabaseError` if any page or stored JSON value is corrupt."""
    if connection.execute("PRAGMA integrity_check").fetchone()[0] != "ok":
        raise sqlite3.DataError("the integrity check failed")
    for (body,) in connection.execute("SELECT body FROM alerts"):
        alert_schema.parse_alert(body)
    alert_schema.select_states(connection)
    connection.execute("SELECT json(sites) FROM watched").fetchall()


def _merge_database(
    source: sqlite3.Connection,
    initial_states: dict[AlertSubject, AlertState],
    target: sqlite3.Connection,
) -> None:
    """Add the alerts, deliveries and states that `source` has gained to `target`.

    Alerts are matched by id, since other processes may have added rows to `target`. A state that
    is still as in `initial_states` does not overwrite the one in `target`.
    """
    numbers_by_id = dict(map(tuple, target.execute(_ALERT_NUMBERS_QUERY)))
    target_numbers = {}
    for number, site, body, topic in source.execute("SELECT * FROM alerts ORDER BY number"):
        if (alert_id := alert_schema.parse_alert(body).id) not in numbers_by_id:
            cursor = target.execute(
                "INSERT INTO alerts VALUES (NULL, ?, ?, ?)", (site, body, topic)
            )
            numbers_by_id[alert_id] = cursor.lastrowid
        target_numbers[number] = numbers_by_id[alert_id]
    target_states = alert_schema.select_states(target)
    for subject, state in alert_schema.select_states(source).items():
        if state != initial_states.get(subject) or subject not in target_states:
            alert_schema.upsert_state(target, subject, state)
            number = numbers_by_id[state.active_alert.id] if state.active_alert else None
            alert_schema.set_active_alert(target, subject, number)
    target.executemany(
        "INSERT OR IGNORE INTO deliveries VALUES (?, ?)",
        [
            (channel, target_numbers[number])
            for channel, number in source.execute("SELECT * FROM deliveries")
        ],
    )
    target.executemany(
        "INSERT OR IGNORE INTO channels VALUES (?)", source.execute("SELECT * FROM channels")
    )
    target.executemany(
        "INSERT OR IGNORE INTO watched VALUES (?, ?)", source.execute("SELECT * FROM watched")
    )
    # This write fails on a full disk, even if there was nothing to merge.
    target.execute(f"PRAGMA user_version = {alert_schema.SCHEMA_VERSION}")
