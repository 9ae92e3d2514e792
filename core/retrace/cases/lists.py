"""A fleet's allow-list and watch-list."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays.tables import overwritten
from retrace.cases.verdicts import now, required_name
from retrace.errors import RetraceError
from retrace.settings.cases import ALLOW, ListEntry
from retrace.store.database import Database

ALLOWED = "On the allow-list."
SCHEMA = """
CREATE TABLE IF NOT EXISTS list_entries (
    entry INTEGER PRIMARY KEY AUTOINCREMENT,
    list TEXT NOT NULL,
    role TEXT NOT NULL,
    id TEXT NOT NULL,
    reason TEXT NOT NULL,
    until TEXT,
    author TEXT NOT NULL,
    added TEXT NOT NULL,
    removed_by TEXT,
    removed TEXT
);
"""


@dataclass(frozen=True)
class Lists:
    database: Database

    def entries(self) -> pd.DataFrame:
        """Those that have not been removed, the oldest first."""
        names = "entry, list, role, id, reason, until, author, added"
        return self.database.read(f"SELECT {names} FROM list_entries WHERE removed IS NULL")

    def add(self, entry: ListEntry, by: str) -> int:
        """It replaces any entry on the same id, in either list."""
        row = asdict(entry) | {"by": required_name(by), "now": now()}
        row["until"] = entry.until and f"{entry.until:%Y-%m-%d}"
        with self.database.transaction() as database:
            removal = "removed_by = :by, removed = :now"
            same = "role = :role AND id = :id AND removed IS NULL"
            database.execute(f"UPDATE list_entries SET {removal} WHERE {same}", row)
            cells = "NULL, :list, :role, :id, :reason, :until, :by, :now, NULL, NULL"
            return (
                database.execute(f"INSERT INTO list_entries VALUES ({cells})", row).lastrowid or 0
            )

    def remove(self, entry: int, by: str) -> None:
        query = """UPDATE list_entries SET removed_by = ?, removed = ?
            WHERE entry = ? AND removed IS NULL"""
        with self.database.transaction() as database:
            if not database.execute(query, [required_name(by), now(), entry]).rowcount:
                raise RetraceError(f"No list has an entry {entry}.")


def covering(entries: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
    """For each row, the entry that names it and has not ended by its `time`, or 0."""
    found = np.zeros(len(rows), np.int64)
    for role, theirs in entries[entries.role.isin(rows.columns)].groupby("role"):
        at = pd.Index(theirs.id).get_indexer(rows[role])
        ends = pd.to_datetime(theirs.until.astype(object), utc=True) + pd.Timedelta(days=1)
        has_ended = ends.array[at] <= rows.time.fillna(pd.Timestamp.now("UTC").floor("s")).array
        found = np.where((at >= 0) & ~has_ended, theirs.entry.to_numpy()[at], found)
    return found


def allowing(entries: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
    return covering(entries[entries.list == ALLOW], rows)


def unflagged(entries: pd.DataFrame, results: pa.Table, who: pa.Table, lowest: float) -> pa.Table:
    """Results in which those whom the allow-list covers get no more than `lowest`."""
    if not (len(entries) and (entries.list == ALLOW).any()):
        return results
    is_allowed = allowing(entries, who.to_pandas()) > 0
    chosen = is_allowed & pc.greater_equal(results["fraud_probability"], lowest).to_numpy()
    chosen &= pc.not_equal(results["kind"].fill_null(""), "").to_numpy()
    cells = {"fraud_probability": lowest, "reasons": ALLOWED, "matched_trip_id": None}
    return overwritten(results, chosen, cells | {"kind": "Allowed"})
