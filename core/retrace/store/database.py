"""An SQLite file of the workspace. It is opened on first use, so its damage stops nothing else."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from retrace.errors import DISK_FULL, DamagedError, RetraceError

WAIT_S = 60
DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


@dataclass(frozen=True)
class Database:
    path: Path
    schema: str
    """Statements that create whatever is missing."""
    way_out: str
    """What to do if the file is damaged."""

    def read(self, query: str, *values: object) -> pd.DataFrame:
        with self._connection() as database:
            cursor = database.execute(query, values)
            return pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])

    def rows(self, query: str, *values: object) -> list[dict[str, Any]]:
        """As `read`, but a 64-bit number stays exact beside a blank."""
        with self._connection() as database:
            database.row_factory = sqlite3.Row
            return list(map(dict, database.execute(query, values)))

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk when the block ends."""
        with self._connection(creates=True) as database, database:
            database.row_factory = sqlite3.Row
            database.execute("BEGIN IMMEDIATE")
            yield database

    def compact(self) -> None:
        """Rewrites the file, so that no free page holds what was deleted."""
        with self._connection() as database:
            database.execute("VACUUM")
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def copy_to(self, path: Path) -> None:
        """A consistent copy, even while others write."""
        with self._connection() as database, closing(sqlite3.connect(path)) as copy:
            database.backup(copy)

    def connect(self, creates: bool = True) -> sqlite3.Connection:
        """A connection that the caller closes. Use it within `naming_faults`."""
        if creates and not self.path.exists():
            self.path.touch(mode=0o600)
        place = self.path if self.path.exists() else ":memory:"  # Reading creates no file.
        with self.naming_faults():
            database = sqlite3.connect(place, WAIT_S, isolation_level=None, check_same_thread=False)
            database.executescript(self.schema)
        return database

    @contextmanager
    def _connection(self, creates: bool = False) -> Iterator[sqlite3.Connection]:
        with self.naming_faults(), closing(self.connect(creates)) as database:
            yield database

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in DAMAGE:
                raise DamagedError(f"{self.path} is damaged. {self.way_out}") from error
            if code == sqlite3.SQLITE_FULL:
                raise RetraceError(DISK_FULL) from error
            if isinstance(error, sqlite3.OperationalError):
                raise RetraceError(f"Cannot use {self.path}: {error}.") from error
            raise
