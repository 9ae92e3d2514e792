"""Reviewers' verdicts: an append-only history in SQLite, filed by subject rather than by run."""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from core.errors import RetraceError

VERDICTS = FRAUD, LEGITIMATE, UNSURE = "fraud", "legitimate", "unsure"
CLAIM_S = 45.0
SCHEMA = """
CREATE TABLE IF NOT EXISTS verdicts (
    id INTEGER PRIMARY KEY,
    subject TEXT NOT NULL,
    label TEXT NOT NULL,
    probability REAL NOT NULL,
    verdict TEXT CHECK (verdict IN ('fraud', 'legitimate', 'unsure')),  -- NULL: taken back
    note TEXT NOT NULL,
    reviewer TEXT NOT NULL,
    at TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS verdicts_by_subject ON verdicts (subject, id);
CREATE TRIGGER IF NOT EXISTS no_update BEFORE UPDATE ON verdicts
    BEGIN SELECT RAISE(ABORT, 'verdicts are append-only'); END;
CREATE TRIGGER IF NOT EXISTS no_delete BEFORE DELETE ON verdicts
    BEGIN SELECT RAISE(ABORT, 'verdicts are append-only'); END;
CREATE TABLE IF NOT EXISTS claims (
    tab TEXT PRIMARY KEY, subject TEXT NOT NULL, reviewer TEXT NOT NULL, until REAL NOT NULL
);
"""
APPEND = """
INSERT INTO verdicts (subject, label, probability, verdict, note, reviewer, at)
VALUES (:subject, :label, :probability, :verdict, :note, :reviewer, :at)
"""


class ConflictError(RetraceError):
    """Somebody else decided first."""


@dataclass(frozen=True)
class Subject:
    """What is being judged, as the reviewer saw it."""

    key: str
    label: str
    probability: float
    seen: int = 0
    """The id of the latest entry that the reviewer was shown, or 0."""


class Verdicts:
    def __init__(self, path: Path) -> None:
        self._path = path
        path.touch(mode=0o600)
        with closing(self._connect()) as database:
            database.executescript(SCHEMA)

    def record(
        self, subjects: Sequence[Subject], verdict: str, note: str, reviewer: str
    ) -> list[int]:
        """All or nothing, and on disk when this returns. The result is what `undo` takes."""
        if not reviewer.strip():
            raise RetraceError("Enter your name first: it goes on each verdict.")
        said = {"verdict": verdict, "note": note.strip(), "reviewer": reviewer.strip()}
        with self._transaction() as database:
            ids = []
            for subject in subjects:
                _check_unchanged(database, subject.key, subject.seen)
                about = {
                    "subject": subject.key,
                    "label": subject.label,
                    "probability": subject.probability,
                }
                ids.append(_append(database, about | said))
            return ids

    def undo(self, ids: Sequence[int], reviewer: str) -> list[str]:
        """Append what stood before each entry. Returns the subjects."""
        with self._transaction() as database:
            subjects = []
            for entry_id in ids:
                entry = database.execute(
                    "SELECT * FROM verdicts WHERE id = ?", [entry_id]
                ).fetchone()
                latest = _latest(database, entry["subject"])
                # The reviewer's own later undo may have put this very verdict back.
                if any(latest[name] != entry[name] for name in ("verdict", "note", "reviewer")):
                    _check_unchanged(database, entry["subject"], entry_id)
                blank = {"verdict": None, "note": "", "reviewer": reviewer}
                before = _latest(database, entry["subject"], entry_id)
                _append(database, dict(before) if before else dict(entry) | blank)
                subjects.append(entry["subject"])
            return subjects

    def current(self) -> pd.DataFrame:
        """Each subject's latest entry, by subject."""
        query = "SELECT * FROM verdicts WHERE id IN (SELECT max(id) FROM verdicts GROUP BY subject)"
        return self._read(query).set_index("subject")

    def history(self, subject: str) -> pd.DataFrame:
        return self._read("SELECT * FROM verdicts WHERE subject = ? ORDER BY id DESC", subject)

    def claim(self, tab: str, subject: str, reviewer: str) -> None:
        """Say that a browser tab has a case open. The claim lapses unless it is renewed."""
        with closing(self._connect()) as database:
            claim = [tab, subject, reviewer, time.time() + CLAIM_S]
            database.execute("REPLACE INTO claims VALUES (?, ?, ?, ?)", claim)

    def open_elsewhere(self, tab: str, reviewer: str) -> dict[str, str]:
        """Who else has which subject open. A reviewer's own name on another tab is nobody else."""
        query = (
            "SELECT * FROM claims WHERE tab != ? AND until > ? AND (reviewer != ? OR reviewer = '')"
        )
        claims = self._read(query, tab, time.time(), reviewer)
        return dict(zip(claims.subject, claims.reviewer, strict=True))

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, timeout=30, isolation_level=None)

    def _read(self, query: str, *values: object) -> pd.DataFrame:
        with closing(self._connect()) as database:
            return pd.read_sql(query, database, params=values)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(self._connect()) as database, database:
                database.row_factory = sqlite3.Row
                database.execute("BEGIN IMMEDIATE")
                yield database
        except sqlite3.OperationalError as error:
            raise RetraceError(f"The verdict was not saved: {error}.") from error


def _latest(database: sqlite3.Connection, subject: str, before: int = 2**62) -> sqlite3.Row:
    query = "SELECT * FROM verdicts WHERE subject = ? AND id < ? ORDER BY id DESC"
    return database.execute(query, [subject, before]).fetchone()


def _check_unchanged(database: sqlite3.Connection, subject: str, seen: int) -> None:
    latest = _latest(database, subject)
    if latest and latest["id"] != seen:
        raise ConflictError(
            f"{latest['reviewer']} has just marked {latest['label']} as "
            f"{latest['verdict'] or 'undecided'}, so nothing was saved. Decide again to overrule."
        )


def _append(database: sqlite3.Connection, entry: Mapping[str, object]) -> int:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return database.execute(APPEND, {**entry, "at": now}).lastrowid or 0
