"""The fleets of a workspace. Each is a folder with its histories, and a database with its cases."""

import hashlib
import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from retrace.cases import lists, rulebook, standing
from retrace.cases.standing import StandingCases
from retrace.engine.jobs import Progress
from retrace.errors import RetraceError
from retrace.io.headers import listing
from retrace.store import history
from retrace.store.database import Database
from retrace.store.files import write_file
from retrace.store.history import History, Revision
from retrace.store.journal import Journal
from retrace.store.locks import locked
from retrace.store.partials import sweep

MAIN, SIMULATED = "main", "simulated"
NAME_FILE, DATABASE_FILE = "name.txt", "fleet.sqlite"
SCHEMA = "CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value);"
DAILY_COUNTS = """
SELECT day, sum(iif(holds = 'rows', rows, -rows)) AS total FROM parts
WHERE history GLOB ? AND holds != 'repeated' AND day BETWEEN 0 AND 100000
GROUP BY day HAVING total > 0
"""
WAY_OUT = (
    "Restore a backup into a new workspace. Or move this file's folder away and give the fleet's "
    "files again: the verdicts are kept elsewhere, and return to their cases."
)


@dataclass(frozen=True)
class FleetFolder:
    name: str
    folder: Path
    workspace_lock: Path

    @property
    def exists(self) -> bool:
        return (self.folder / NAME_FILE).exists()

    @property
    def changed_ns(self) -> int:
        """When its history or its cases last changed."""
        path = self.folder / DATABASE_FILE
        return path.stat().st_mtime_ns if path.exists() else 0

    @property
    def database(self) -> Database:
        schema = SCHEMA + history.SCHEMA + standing.SCHEMA + lists.SCHEMA + rulebook.SCHEMA
        return Database(self.folder / DATABASE_FILE, schema, WAY_OUT)

    @property
    def cases(self) -> StandingCases:
        return StandingCases(self.database)

    def history(self, name: str) -> History:
        return History(self.folder, self.database, name)

    @property
    def journal(self) -> Journal:
        return Journal(self.folder)

    @property
    def indexes(self) -> Path:
        """What live scoring has worked out from the histories. It is rebuilt if deleted."""
        return self.folder / "indexes"

    def drop_indexes(self) -> None:
        shutil.rmtree(self.indexes, ignore_errors=True)

    def forget_live(self) -> None:
        """Deletes the replies and indexes of live scoring, in the files and in every process."""
        self.drop_indexes()
        self.journal.forget()

    @property
    def rules(self) -> rulebook.Rulebook:
        return rulebook.Rulebook(self.database)

    @property
    def lists(self) -> lists.Lists:
        return lists.Lists(self.database)

    def histories(self, holds: str) -> list[History]:
        """That of its `trips`, or those of its `payments`."""
        query = "SELECT DISTINCT history FROM deliveries WHERE history GLOB ?"
        return list(map(self.history, self.database.read(query, f"{holds}*").history))

    def daily_counts(self, holds: str) -> pd.Series:
        """The number of its `trips` or `payments` on each day that has any, counted from 1970."""
        return self.database.read(DAILY_COUNTS, f"{holds}*").astype(int).set_index("day").total

    def deliveries(self) -> pd.DataFrame:
        """The newest is first."""
        return self.database.read("SELECT * FROM deliveries ORDER BY number DESC")

    @property
    def retention_days(self) -> int:
        """For how long trips and payments are kept, or 0 for ever."""
        query = "SELECT value FROM settings WHERE name = 'retention_days'"
        return int(self.database.read(query).value.sum())

    @property
    def edition(self) -> tuple[object, int]:
        """A value that changes unless cases were only filed, and the latest signal's number."""
        query = """SELECT (SELECT value FROM settings WHERE name = 'edition') AS edition,
            (SELECT coalesce(max(rowid), 0) FROM signals) AS signal"""
        (row,) = self.database.rows(query)
        return (row["edition"], self.lists.entries().entry.tolist()), row["signal"]

    def set_retention(self, days: int) -> None:
        with self.committing() as database:
            database.execute("REPLACE INTO settings VALUES ('retention_days', ?)", [days])

    @contextmanager
    def in_turn(self, progress: Progress = lambda *_: None, creates: bool = True) -> Iterator[None]:
        """Meanwhile no other job reads or changes this fleet's history."""
        if not (creates or self.exists):
            yield
            return
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        waiting = partial(progress, 0.05, f"Waiting for another job on the fleet {self.name}")
        with locked(self.folder / "lock", waiting):
            sweep(self.folder)
            yield

    @contextmanager
    def committing(
        self, revision: Revision | None = None, only_files: bool = False
    ) -> Iterator[sqlite3.Connection]:
        """The revision and all that the block writes take effect together, or not at all.

        `only_files` promises that it just files a few cases, so that queues need not be reloaded.
        """
        with locked(self.workspace_lock):
            if not self.exists:
                write_file(self.name, self.folder / NAME_FILE)
            with self.database.transaction() as database:
                if revision:
                    revision.commit(database)
                if not only_files:
                    database.execute("REPLACE INTO settings VALUES ('edition', random())")
                yield database
            if revision:
                revision.tidy()


@dataclass(frozen=True)
class Fleets:
    folder: Path
    workspace_lock: Path

    def __getitem__(self, name: str) -> FleetFolder:
        """A fleet exists once something is committed to it."""
        readable = re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-")
        unique = hashlib.sha256(name.encode()).hexdigest()[:8]
        return FleetFolder(
            name, self.folder / f"{readable or 'fleet'}-{unique}", self.workspace_lock
        )

    def existing(self, name: str) -> FleetFolder:
        if not self[name].exists:
            known = listing(fleet.name for fleet in self) or "none yet"
            raise RetraceError(f"There is no fleet {name}. This workspace has {known}.")
        return self[name]

    def __iter__(self) -> Iterator[FleetFolder]:
        """The one that changed last is first."""
        fleets = (
            FleetFolder(path.read_text(errors="replace"), path.parent, self.workspace_lock)
            for path in self.folder.glob(f"*/{NAME_FILE}")
        )
        return iter(sorted(fleets, key=lambda fleet: -fleet.changed_ns))

    @contextmanager
    def all_in_turn(self, progress: Progress) -> Iterator[list[FleetFolder]]:
        fleets = sorted(self, key=lambda fleet: fleet.folder)  # In one order, against deadlocks.
        with ExitStack() as held:
            for fleet in fleets:
                held.enter_context(fleet.in_turn(progress))
            yield fleets
