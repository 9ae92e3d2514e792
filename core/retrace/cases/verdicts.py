"""Reviewers' verdicts: an append-only history in SQLite, filed by subject rather than by run."""

import json
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from retrace.errors import ConflictError, RetraceError
from retrace.store.database import Database

VERDICTS = FRAUD, LEGITIMATE, UNSURE = "fraud", "legitimate", "unsure"
CLAIM_S = 45.0
WAY_OUT = (
    "Put back the verdicts.sqlite of a backup. Or move the file away, to go on without its "
    "verdicts. Scans and scoring work meanwhile."
)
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
-- For an entry that an undo appended: the earlier entry whose verdict stands again.
CREATE TABLE IF NOT EXISTS restorations (id INTEGER PRIMARY KEY, original INTEGER NOT NULL);
-- The detectors whose signals an entry decided, and the time of the latest trip that it saw.
-- Format 1 had only three detectors, and did not say.
CREATE TABLE IF NOT EXISTS coverage (id INTEGER PRIMARY KEY, signals TEXT NOT NULL, until_ms);
-- All else that is done to a case. `seen` is the id of its latest verdict entry at that time, or 0.
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY,
    subject TEXT NOT NULL,
    action TEXT NOT NULL,
    value TEXT NOT NULL,
    text TEXT NOT NULL,
    by TEXT NOT NULL,
    at TEXT NOT NULL,
    seen INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS events_by_subject ON events (subject, action, id);
CREATE TABLE IF NOT EXISTS last_erased (id INTEGER);
-- What a tool needs to recognise a subject in other data. The text is the tool's own.
CREATE TABLE IF NOT EXISTS identities (subject TEXT PRIMARY KEY, identity TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS claims (
    tab TEXT PRIMARY KEY, subject TEXT NOT NULL, reviewer TEXT NOT NULL, until REAL NOT NULL
);
"""
# An id is a cursor for other systems, so that of an erased entry is never used again.
LAST_ID = """max(
    coalesce((SELECT max(id) FROM verdicts), 0), coalesce((SELECT max(id) FROM last_erased), 0)
)"""
APPEND = f"""
INSERT INTO verdicts (id, subject, label, probability, verdict, note, reviewer, at)
VALUES ({LAST_ID} + 1, :subject, :label, :probability, :verdict, :note, :reviewer, :at)
"""
CURRENT = """
SELECT latest.id, latest.subject, given.label, given.probability, given.verdict, given.note,
    given.reviewer, given.at, coalesce(coverage.signals, 'model overlap replay') AS covered,
    until_ms AS covered_ms
FROM verdicts AS latest
LEFT JOIN restorations USING (id)
JOIN verdicts AS given ON given.id = coalesce(restorations.original, latest.id)
LEFT JOIN coverage ON coverage.id = given.id
WHERE latest.id IN (SELECT max(id) FROM verdicts {only} GROUP BY subject)
ORDER BY latest.id
"""


@dataclass(frozen=True)
class Subject:
    """What is being judged, as the reviewer saw it."""

    key: str
    label: str
    probability: float
    seen: int = 0
    """The id of the latest entry that the reviewer was shown, or 0."""
    signals: str = ""
    """The detectors whose signals the reviewer was shown, with spaces between."""
    until_ms: float | None = None
    """For a case on people, the time of the latest trip or payment that it showed."""


@dataclass(frozen=True)
class Undone:
    """The outcome of an undo."""

    subjects: list[str]
    """The subjects whose verdict was taken back."""
    refusals: list[str]
    """A sentence for each subject that was left alone, because it has been decided again since."""


class Verdicts:
    def __init__(self, path: Path) -> None:
        self.database = Database(path, SCHEMA, WAY_OUT)

    def record(
        self, subjects: Sequence[Subject], verdict: str, note: str, reviewer: str, at: str = ""
    ) -> list[int]:
        """All or nothing, and on disk when this returns. The result is what `undo` takes."""
        said = {"verdict": verdict, "note": note.strip(), "reviewer": required_name(reviewer)}
        with self.database.transaction() as database:
            ids = []
            for subject in subjects:
                latest = latest_entry(database, subject.key)
                if latest and latest["id"] != subject.seen:
                    raise ConflictError(f"{_change(database, latest)}, so nothing was saved.")
                if latest and latest["reviewer"] == said["reviewer"]:
                    _check_no_appeal(database, latest)
                about = {
                    "subject": subject.key,
                    "label": subject.label,
                    "probability": subject.probability,
                }
                ids.append(_append(database, about | said | {"at": at or now()}))
                covered = [ids[-1], subject.signals, subject.until_ms]
                database.execute("INSERT INTO coverage VALUES (?, ?, ?)", covered)
            return ids

    def undo(self, ids: Sequence[int], reviewer: str) -> Undone:
        """Take these entries back in the reviewer's name, so that what stood before stands again.

        A subject that has been decided again since is left alone, and the others are still undone.
        """
        reviewer, undone = required_name(reviewer), Undone([], [])
        with self.database.transaction() as database:
            for entry_id in ids:
                entry = _entry(database, entry_id)
                latest = latest_entry(database, entry["subject"])
                if _original(database, latest)["id"] == entry_id:
                    _take_back(database, entry, reviewer)
                    undone.subjects.append(entry["subject"])
                else:
                    undone.refusals.append(f"{_change(database, latest)}, so it was not undone.")
        return undone

    def current(self, subjects: Iterable[str] | None = None) -> pd.DataFrame:
        """Each subject's standing verdict, with the note, name and time of whoever gave it.

        `id` is the subject's latest entry, by which the rows are ordered. `verdict` is missing
        where it was taken back. `covered` names the detectors whose signals it decided.
        """
        only = "WHERE subject IN (SELECT value FROM json_each(?))" * (subjects is not None)
        values = [] if subjects is None else [json.dumps(list(subjects))]
        return self.database.read(CURRENT.format(only=only), *values).set_index("subject")

    def history(self, subject: str) -> pd.DataFrame:
        """Who did what to one subject, the latest entry first."""
        return self.database.read(
            "SELECT * FROM verdicts WHERE subject = ? ORDER BY id DESC", subject
        )

    def entries(self, prefix: str) -> pd.DataFrame:
        """The history of all subjects whose key starts with `prefix`, the earliest entry first."""
        return self.database.read(
            "SELECT * FROM verdicts WHERE subject GLOB ? ORDER BY id", f"{prefix}*"
        )

    def since(self, cursor: int, count: int) -> pd.DataFrame:
        """The first so many entries whose `id` is greater than `cursor`."""
        query = "SELECT * FROM verdicts WHERE id > ? ORDER BY id LIMIT ?"
        return self.database.read(query, cursor, count)

    def identities(self) -> dict[str, str]:
        """The texts that `identify` has stored, by subject."""
        stored = self.database.read("SELECT * FROM identities")
        return dict(zip(stored.subject, stored.identity, strict=True))

    def identify(self, subject: str, identity: str, misfiled: Sequence[int] = ()) -> None:
        """Store, once, how a subject is recognised in other data.

        `misfiled` are entries about this subject that are filed under another's key. They are
        copied to its history, with their names and times.
        """
        with self.database.transaction() as database:
            insert = "INSERT OR IGNORE INTO identities VALUES (?, ?)"
            if database.execute(insert, [subject, identity]).rowcount:
                for entry_id in misfiled:
                    _append(database, dict(_entry(database, entry_id)) | {"subject": subject})

    def claim(self, tab: str, subject: str, reviewer: str) -> None:
        """Say that a browser tab has a case open. The claim lapses unless it is renewed."""
        with self.database.transaction() as database:
            claim = [tab, subject, reviewer, time.time() + CLAIM_S]
            database.execute("REPLACE INTO claims VALUES (?, ?, ?, ?)", claim)

    def open_elsewhere(self, tab: str, reviewer: str) -> dict[str, str]:
        """Who else has which subject open. A reviewer's own name on another tab is nobody else."""
        query = (
            "SELECT * FROM claims WHERE tab != ? AND until > ? AND (reviewer != ? OR reviewer = '')"
        )
        claims = self.database.read(query, tab, time.time(), reviewer)
        return dict(zip(claims.subject, claims.reviewer, strict=True))

    def erase(self, subjects: Collection[str], reword: Callable[[str], str]) -> None:
        """Deletes all about these subjects, and rewords the other notes. Nothing else may do so."""
        rows = [[subject] for subject in subjects]
        with self.database.transaction() as database:
            database.execute(f"INSERT INTO last_erased VALUES ({LAST_ID})")
            for trigger in ("no_update", "no_delete"):  # The next connection creates them again.
                database.execute(f"DROP TRIGGER {trigger}")
            for table in ("restorations", "coverage"):
                theirs = "SELECT id FROM verdicts WHERE subject = ?"
                database.executemany(f"DELETE FROM {table} WHERE id IN ({theirs})", rows)
            for table in ("verdicts", "events", "identities", "claims"):
                database.executemany(f"DELETE FROM {table} WHERE subject = ?", rows)
            database.create_function("reword", 1, reword)
            database.execute("UPDATE verdicts SET note = reword(note)")
            database.execute("UPDATE events SET text = reword(text)")
        self.database.compact()


def latest_entry(database: sqlite3.Connection, subject: str, before: int = 2**62) -> sqlite3.Row:
    query = "SELECT * FROM verdicts WHERE subject = ? AND id < ? ORDER BY id DESC"
    return database.execute(query, [subject, before]).fetchone()


def _check_no_appeal(database: sqlite3.Connection, verdict: sqlite3.Row) -> None:
    """Nobody hears the appeal against their own verdict while it is with a colleague."""
    query = "SELECT action, value FROM events WHERE subject = ? AND seen = ? ORDER BY id"
    since = dict(map(tuple, database.execute(query, [verdict["subject"], verdict["id"]])))
    if since.get("state") == "appealed" and since["assigned"] not in ("", verdict["reviewer"]):
        raise RetraceError(
            f"Your verdict on {verdict['label']} is appealed, so {since['assigned']} decides it."
        )


def _entry(database: sqlite3.Connection, entry_id: int) -> sqlite3.Row:
    return database.execute("SELECT * FROM verdicts WHERE id = ?", [entry_id]).fetchone()


def _original(database: sqlite3.Connection, entry: sqlite3.Row) -> sqlite3.Row:
    """The entry itself or, if an undo appended it, the entry whose verdict it restored."""
    query = "SELECT original FROM restorations WHERE id = ?"
    restored = database.execute(query, [entry["id"]]).fetchone()
    return _entry(database, restored["original"]) if restored else entry


def _take_back(database: sqlite3.Connection, entry: sqlite3.Row, reviewer: str) -> None:
    undo = dict(entry) | {"verdict": None, "note": "", "reviewer": reviewer, "at": now()}
    before = latest_entry(database, entry["subject"], entry["id"])
    if not before or not before["verdict"]:
        _append(database, undo)
        return
    original = _original(database, before)
    note = f"Took back {entry['verdict']}, so the verdict of {original['reviewer']} stands again."
    undo_id = _append(database, undo | {"verdict": original["verdict"], "note": note})
    database.execute("INSERT INTO restorations VALUES (?, ?)", [undo_id, original["id"]])


def _change(database: sqlite3.Connection, latest: sqlite3.Row) -> str:
    """Says what a subject's latest entry did."""
    reviewer, label, verdict = latest["reviewer"], latest["label"], latest["verdict"]
    if verdict and _original(database, latest) is latest:
        return f"{reviewer} has just marked {label} as {verdict}"
    return f"{reviewer} has just taken back a verdict on {label}"


def required_name(reviewer: str) -> str:
    if not reviewer.strip():
        raise RetraceError("Enter your name first: it goes into the trail.")
    return reviewer.strip()


def _append(database: sqlite3.Connection, entry: Mapping[str, object]) -> int:
    return database.execute(APPEND, dict(entry)).lastrowid or 0


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
