"""SQLite connection handling for the forecast index and the alert store."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from engine.exceptions import EyewallError

BUSY_TIMEOUT_S = 30.0


class CorruptDatabaseError(EyewallError):
    """A rebuildable database was corrupt, and has been deleted."""


@dataclass(frozen=True)
class Database:
    """An SQLite file that is created on first use.

    Attributes:
        path: The database file.
        schema: Idempotent SQL that creates the tables.
        description: The name of the database in error messages.
        is_rebuildable: Whether it holds only derived data. If so, writes are not synced to disk,
            and a corrupt file is deleted. If not, transactions are serialized.
    """

    path: Path
    schema: str
    description: str
    is_rebuildable: bool = False

    @contextmanager
    def open_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield a new connection. Commit if the block succeeds, and roll back if it raises.

        Raises:
            CorruptDatabaseError: If a rebuildable database was corrupt.
            EyewallError: On any other database or file system error.
        """
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            connection = sqlite3.connect(self.path, timeout=BUSY_TIMEOUT_S)
            with closing(connection), connection:
                connection.row_factory = sqlite3.Row
                if self.is_rebuildable:
                    connection.execute("PRAGMA synchronous = OFF")
                connection.executescript(self.schema)
                if not self.is_rebuildable:
                    connection.execute("BEGIN IMMEDIATE")
                yield connection
        except (OSError, sqlite3.Error) as error:
            if self.is_rebuildable and _is_corruption(error):
                self.path.unlink(missing_ok=True)
                raise CorruptDatabaseError(
                    f"{self.path} was corrupt, and will be rebuilt."
                ) from error
            raise EyewallError(f"Cannot use {self.description}, {self.path}: {error}.") from error


def _is_corruption(error: Exception) -> bool:
    """Return whether `error` is about the file's content, rather than locks or permissions."""
    is_operational = isinstance(error, sqlite3.OperationalError)
    return isinstance(error, sqlite3.DatabaseError) and not is_operational
