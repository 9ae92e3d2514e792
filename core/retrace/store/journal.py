"""What was scored live and is in no delivery yet, and the replies that were given.

It is a file of its own, so that a request never waits for a scan, nor the desk for a request.
"""

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from retrace.store.database import Database
from retrace.store.locks import locked

KEPT_REPLIES = 1_000_000
WAY_OUT = "Move it away. What was scored live since the last delivery returns with the next file."
SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS entries (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    request BLOB NOT NULL UNIQUE,  -- A hash of what was sent.
    reply TEXT NOT NULL,
    at_s REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS waiting (
    number INTEGER PRIMARY KEY,
    history TEXT NOT NULL,
    lasting_key INTEGER NOT NULL,
    content TEXT NOT NULL,
    UNIQUE (history, lasting_key)  -- A corrected version takes the place of the earlier one.
);
"""
Row = dict[str, Any]


class Entry(NamedTuple):
    request: bytes
    reply: Row
    row: Row | None
    """What joins the history, if the fleet did not have it."""


class Waiting(NamedTuple):
    rows: list[Row]
    last: int
    """The number of the last of them."""


@dataclass(frozen=True)
class Journal:
    folder: Path

    @property
    def database(self) -> Database:
        return Database(self.folder / "journal.sqlite", SCHEMA, WAY_OUT)

    def paused(self) -> AbstractContextManager[None]:
        """Meanwhile nothing else is scored live, by any process."""
        return locked(self.folder / "journal.lock")

    def histories(self) -> dict[str, int]:
        """The number of rows that wait for each history."""
        query = "SELECT history, count(*) AS count FROM waiting GROUP BY history"
        return {row["history"]: row["count"] for row in self.database.rows(query)}

    def find(self, history: str, wanted: str) -> list[Row]:
        """The waiting rows that may have this id."""
        query = "SELECT content FROM waiting WHERE history = ? AND instr(content, ?)"
        found = self.database.rows(query, history, json.dumps(wanted))
        return [json.loads(row["content"]) for row in found]

    def open(self) -> "OpenJournal":
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return OpenJournal(self.database, self.database.connect())

    def mark_delivered(self, history: str, last: int) -> None:
        with self.database.transaction() as database:
            database.execute(
                "DELETE FROM waiting WHERE history = ? AND number <= ?", [history, last]
            )
            database.execute("DELETE FROM entries WHERE number <= ?", [last - KEPT_REPLIES])

    def expire(self, first_s: float) -> None:
        """Deletes the replies from before this time."""
        if self.database.path.exists():
            with self.database.transaction() as database:
                database.execute("DELETE FROM entries WHERE at_s < ?", [first_s])

    def forget(self) -> None:
        """Leaves no reply in the file, and tells every process to drop what it holds in memory."""
        if self.database.path.exists():
            with self.database.transaction() as database:
                database.execute("DELETE FROM entries")
                (generation,) = database.execute("PRAGMA user_version").fetchone()
                database.execute(f"PRAGMA user_version = {generation + 1}")
            self.database.compact()


@dataclass(frozen=True)
class OpenJournal:
    """One connection, for one thread at a time."""

    database: Database
    connection: sqlite3.Connection

    @property
    def generation(self) -> int:
        """It grows whenever the journal forgets."""
        return self._ask("PRAGMA user_version")[0][0]

    def replies(self, requests: Sequence[bytes]) -> dict[bytes, Row]:
        """Those that were given to any of these requests."""
        query = f"SELECT request, reply FROM entries WHERE request IN ({'?, ' * len(requests)}NULL)"
        return {request: json.loads(reply) for request, reply in self._ask(query, *requests)}

    def waiting(self, history: str, after: int = 0) -> Waiting:
        query = "SELECT number, content FROM waiting WHERE number > ? AND +history = ? ORDER BY 1"
        found = self._ask(query, after, history)
        return Waiting([json.loads(row[1]) for row in found], found[-1][0] if found else after)

    def add(self, history: str, entries: Sequence[Entry]) -> int:
        """All or nothing, and on disk when this returns. The result is the last one's number."""
        with self._transaction() as database:
            for request, reply, row in entries:
                cells = [request, json.dumps(reply), time.time()]
                number = database.execute(
                    "INSERT INTO entries VALUES (NULL, ?, ?, ?)", cells
                ).lastrowid
                if row:
                    waiting = [number, history, row["lasting_key"], json.dumps(row)]
                    database.execute("REPLACE INTO waiting VALUES (?, ?, ?, ?)", waiting)
        return number or 0

    def close(self) -> None:
        self.connection.close()

    def _ask(self, query: str, *values: object) -> list[Any]:
        with self.database.naming_faults():
            return self.connection.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self.database.naming_faults(), self.connection:
            self.connection.execute("BEGIN IMMEDIATE")
            yield self.connection
