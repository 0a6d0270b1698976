"""The repository's one SQLite store."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from khtui.core.errors import KhtuiError

# Each package keeps its own tables in `schema/`. A file's leading number is the schema version
# that brings it.
_MIGRATIONS = sorted(
    (int(path.name.partition("_")[0]), path)
    for path in Path(__file__).parents[1].glob("*/schema/*.sql")
)
SCHEMA_VERSION = _MIGRATIONS[-1][0]


class Store:
    """Shared by threads and processes. It uses a rollback journal, as WAL is unsafe on NFS."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        with self._explained():
            self._db = sqlite3.connect(
                path, timeout=60, isolation_level=None, check_same_thread=False
            )
            self._db.row_factory = sqlite3.Row
            self._db.execute("PRAGMA journal_mode = TRUNCATE")
            self._db.execute("PRAGMA foreign_keys = ON")
        if self._version() != SCHEMA_VERSION:
            self._migrate()

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[sqlite3.Row]:
        with self._lock, self._explained():
            return self._db.execute(sql, parameters).fetchall()

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> sqlite3.Cursor:
        """Run one statement as a step of its own."""
        with self.transaction() as db:
            return db.execute(sql, parameters)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """One step: all of it is on disk when the block ends, or none. Inner blocks join it."""
        with self._lock, self._explained():
            if self._db.in_transaction:
                yield self._db
                return
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield self._db

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _version(self) -> int:
        return int(self.query("PRAGMA user_version")[0][0])

    def _migrate(self) -> None:
        with self.transaction() as db:
            found = self._version()
            if found > SCHEMA_VERSION:
                raise KhtuiError("{0} was written by a newer khtui. Upgrade khtui.", self.path)
            for version, script in _MIGRATIONS:
                if version > found:
                    for statement in _statements(script.read_text()):
                        db.execute(statement)
            db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.IntegrityError:
            raise
        except sqlite3.DatabaseError as error:
            raise KhtuiError("The store {0} cannot be used: {1}", self.path, error) from error


def _statements(script: str) -> Iterator[str]:
    """executescript() would commit, and a migration must be one transaction."""
    pending = ""
    for line in script.splitlines(keepends=True):
        pending += line
        if sqlite3.complete_statement(pending):
            yield pending
            pending = ""
