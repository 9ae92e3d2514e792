"""A fleet's trips or payments: Parquet files by day, each written once and listed in SQLite.

A trip or payment keeps its `lasting_key` through all its versions. For each day, a delivery writes
the rows that are new, the keys whose older version it removes, and the keys that it only repeats.
A row is current unless a later delivery has removed its key from that day.
"""

import secrets
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from retrace.errors import DamagedError
from retrace.store.database import Database
from retrace.store.files import naming_damage, read_table, write_file
from retrace.store.lookup import GROUP_ROWS, groups_with, id_columns, index_of, write_index
from retrace.store.partials import partial_folder

KEY = "lasting_key"
ROWS, REMOVED, REPEATED = "rows", "removed", "repeated"
EPOCH, UNDATED = date(1970, 1, 1), "undated"
BUFFER_BYTES, PART_BYTES = 256 * 2**20, 64 * 2**20
SCHEMA = """
CREATE TABLE IF NOT EXISTS deliveries (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    history TEXT NOT NULL,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,  -- Equal for deliveries of the same rows, in any order and by any name.
    added INTEGER NOT NULL,
    corrected INTEGER NOT NULL,
    repeated INTEGER NOT NULL,
    first_ms INTEGER,
    last_ms INTEGER,
    created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ'))
);
CREATE TABLE IF NOT EXISTS parts (
    file TEXT PRIMARY KEY,
    history TEXT NOT NULL,
    delivery INTEGER NOT NULL,
    day INTEGER NOT NULL,  -- Since 1970, in UTC.
    holds TEXT NOT NULL CHECK (holds IN ('rows', 'removed', 'repeated')),
    rows INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS parts_by_day ON parts (history, day);
"""


class Part(NamedTuple):
    """One file, named from the fleet's folder."""

    file: str
    delivery: int
    day: int
    holds: str
    rows: int = 0

    @property
    def way_out(self) -> str:
        """What to do if it is damaged."""
        return f"Give the file of delivery {self.delivery} again, or withdraw that delivery."


@dataclass(frozen=True)
class Delivery:
    """What one file, or one set of files, brought."""

    number: int
    name: str
    digest: str
    added: int
    corrected: int
    repeated: int
    first_ms: int | None
    last_ms: int | None


@dataclass(frozen=True)
class Reader:
    """Reads the current rows of one part. It is small enough to send to a worker."""

    folder: Path
    part: Part
    removals: list[Part]

    @property
    def path(self) -> Path:
        return self.folder / self.part.file

    @property
    def names(self) -> list[str]:
        with naming_damage(self.path, self.part.way_out):
            return pq.read_schema(self.path).names

    def read(self, columns: list[str] | None = None, groups: list[int] | None = None) -> pa.Table:
        """The rows, with the number of their `delivery`."""
        rows = _read(self.folder, self.part, columns and [*columns, KEY], groups)
        if self.removals:
            rows = rows.filter(~np.isin(rows[KEY], _keys(self.folder, self.removals)))
        return rows.append_column("delivery", [np.full(len(rows), self.part.delivery)])

    def with_keys(self, keys: np.ndarray) -> pa.Table:
        """The rows with these lasting keys. Only their row groups are read."""
        at = np.flatnonzero(np.isin(_keys(self.folder, [self.part]), keys))
        rows = self.read(groups=np.unique(at // GROUP_ROWS).tolist())
        return rows.filter(np.isin(rows[KEY], keys))

    def find(self, wanted: str) -> pa.Table | None:
        """The rows that have this id in any column, if there is one."""
        if not (groups := groups_with(self.path, wanted)):
            return None
        rows = self.read(groups=groups)
        named = [pc.equal(rows[name], wanted).fill_null(False) for name in id_columns(rows.schema)]
        return rows.filter(np.any(named, axis=0)) or None


@dataclass(frozen=True)
class History:
    """One kind of row of one fleet. Whoever changes it holds the fleet's lock."""

    folder: Path
    database: Database
    name: str

    def parts(self, first_day: int = -(2**62), last_day: int = 2**62) -> list[Part]:
        query = """SELECT file, delivery, day, holds, rows FROM parts
            WHERE history = ? AND day BETWEEN ? AND ? ORDER BY delivery, day, rowid"""
        found = self.database.read(query, self.name, first_day, last_day)
        return list(map(Part._make, found.itertuples(index=False)))

    def readers(self, parts: Sequence[Part]) -> list[Reader]:
        removals: dict[int, list[Part]] = defaultdict(list)
        for part in parts:
            removals[part.day] += [part] * (part.holds == REMOVED)
        return [
            Reader(
                self.folder, part, [it for it in removals[part.day] if it.delivery > part.delivery]
            )
            for part in parts
            if part.holds == ROWS
        ]

    def find(self, wanted: str, most_days: int) -> Iterator[pa.Table]:
        """The current rows with this id in any column, of its latest days. It skips damage."""
        days: set[int] = set()
        for reader in sorted(self.readers(self.parts()), key=lambda each: -each.part.day):
            if len(days) == most_days and reader.part.day not in days:
                return
            with suppress(DamagedError):
                if rows := reader.find(wanted):
                    days.add(reader.part.day)
                    yield rows

    def next_number(self) -> int:
        """The number of the fleet's next delivery. None is ever used twice."""
        return 1 + int(self.database.read("SELECT seq FROM sqlite_sequence").seq.sum())

    def number_of(self, digest: str) -> int | None:
        """The delivery that had exactly these rows, if there is one."""
        query = "SELECT number FROM deliveries WHERE history = ? AND digest = ? ORDER BY 1 DESC"
        return next(map(int, self.database.read(query, self.name, digest).number), None)

    @contextmanager
    def revising(self) -> Iterator["Revision"]:
        """Nothing changes unless the revision is committed within the block."""
        with partial_folder(self.folder) as staging:
            yield Revision(self, staging)

    def without(self, delivery: int) -> Iterator[tuple[Part, pa.Table]]:
        """What must stay of a delivery once it is withdrawn, and in which part.

        What a later delivery repeated is handed over to that one, and so are the removals on
        which a later version relies.
        """
        parts = self.parts()
        theirs = [part for part in parts if part.delivery == delivery and part.holds != REPEATED]
        left = {part: _read(self.folder, part) for part in theirs if self._is_readable(part)}
        later: dict[int, list[Part]] = defaultdict(list)
        for part in parts:
            later[part.delivery] += [part] * (part.delivery > delivery and part.holds != ROWS)
        for number, own in later.items():
            repeated = _keys(self.folder, [part for part in own if part.holds == REPEATED])
            touched = _keys(self.folder, own)
            for part, rows in left.items() if len(touched) else ():
                handed = np.isin(rows[KEY], repeated if part.holds == ROWS else touched)
                yield part._replace(delivery=number), rows.filter(handed)
                left[part] = rows.filter(~np.isin(rows[KEY], touched))

    def damaged(self, parts: Iterable[Part]) -> list[Part]:
        return [part for part in parts if not self._is_readable(part)]

    def _is_readable(self, part: Part) -> bool:
        try:
            _read(self.folder, part)
        except DamagedError:
            return False
        return True


@dataclass
class Revision:
    """Parts to add and to drop, all at one moment."""

    history: History
    staging: Path
    added: list[Part] = field(default_factory=list)
    dropped: list[Part] = field(default_factory=list)
    delivery: Delivery | None = None
    withdrawn: int | None = None

    def write(self, tables: Iterable[pa.Table], delivery: int, holds: str) -> None:
        """Sorts rows into parts by their column `day`. Those of one `owner` stay together."""
        waiting: list[pa.Table] = []
        for table in tables:
            waiting.append(table if holds == ROWS else table.select([KEY, "day"]))
            if sum(each.nbytes for each in waiting) > BUFFER_BYTES:
                self._write_days(pa.concat_tables(waiting), delivery, holds)
                waiting.clear()
        if waiting:
            self._write_days(pa.concat_tables(waiting), delivery, holds)

    def add(self, part: Part, rows: pa.Table) -> None:
        """Writes the rows as a new file, with the delivery, day and content of `part`."""
        if len(rows):
            name = f"{part.delivery}-{part.holds}-{secrets.token_hex(6)}.parquet"
            write_part(rows, self.staging / name)
            file = f"{self.history.name}/{day_name(part.day)}/{name}"
            self.added.append(part._replace(file=file, rows=len(rows)))

    def place(self) -> None:
        """Moves the new files among the others. They count only once they are listed."""
        for part in self.added:
            (path := self.history.folder / part.file).parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                index_of(self.staging / path.name).rename(index_of(path))
                (self.staging / path.name).rename(path)

    def commit(self, database: sqlite3.Connection) -> None:
        """Within a transaction of the fleet. Call `tidy` once that has ended."""
        self.place()
        history = {"history": self.history.name}
        if self.delivery:
            insert(database, "deliveries", [asdict(self.delivery) | history])
        insert(database, "parts", [part._asdict() | history for part in self.added])
        database.executemany("DELETE FROM parts WHERE file = ?", [it[:1] for it in self.dropped])
        database.execute("DELETE FROM deliveries WHERE number = ?", [self.withdrawn])

    def tidy(self) -> None:
        for part in self.dropped:
            (path := self.history.folder / part.file).unlink(missing_ok=True)
            index_of(path).unlink(missing_ok=True)

    def _write_days(self, rows: pa.Table, delivery: int, holds: str) -> None:
        days = rows["day"].to_numpy()
        owners = rows["owner"].to_numpy() if holds == ROWS else days
        order = np.argsort((days.clip(-(2**30), 2**30) << 32) + owners % 2**32, kind="stable")
        days, rows = days[order], rows.drop_columns(["day", *["owner"] * (holds == ROWS)])
        most = max(1, len(rows) * PART_BYTES // max(1, rows.nbytes))
        for day, first, count in zip(
            *np.unique(days, return_index=True, return_counts=True), strict=True
        ):
            for start in range(0, count, most):
                some = rows.take(order[first + start : first + min(start + most, count)])
                self.add(Part("", delivery, int(day), holds), some)


def write_part(rows: pa.Table, path: Path) -> None:
    """Writes or replaces one file of a history, with its index."""
    index_of(path).unlink(missing_ok=True)
    write_file(rows, path, GROUP_ROWS)
    write_index(rows, path)


def day_name(day: int) -> str:
    return (EPOCH + timedelta(day)).isoformat() if abs(day) < 700_000 else UNDATED


def drop_days(days: range, folder: Path, database: Database) -> int:
    """Deletes these days of all of a fleet's histories, and deliveries with nothing left."""
    with database.transaction() as connection:
        expired = "DELETE FROM parts WHERE day >= ? AND day < ?"
        count = connection.execute(expired, [days.start, days.stop]).rowcount
        connection.execute(
            "DELETE FROM deliveries WHERE number NOT IN (SELECT delivery FROM parts)"
        )
    for day in folder.glob("*/????-??-??"):
        if day_name(days.start) <= day.name < day_name(days.stop):
            shutil.rmtree(day)
    return count


def latest_versions(rows: pa.Table) -> pa.Table:
    """Of the rows with one lasting key, the last."""
    keys = rows[KEY].to_numpy()
    last = len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
    return rows if len(last) == len(keys) else rows.take(np.sort(last))


def digest_of(versions: Iterable[pa.Table]) -> str:
    """Stands for the `version` of all these rows, in any order."""
    sums = np.zeros(2, np.uint64)
    for table in versions:
        sums += np.array([len(table), table["version"].to_numpy().view(np.uint64).sum()], np.uint64)
    return sums.tobytes().hex()


def insert(database: sqlite3.Connection, table: str, rows: Sequence[dict[str, object]]) -> None:
    """A row replaces any that has its primary key."""
    if rows:
        names, values = ", ".join(rows[0]), ", ".join(f":{name}" for name in rows[0])
        database.executemany(f"REPLACE INTO {table} ({names}) VALUES ({values})", rows)


def _read(
    folder: Path, part: Part, columns: list[str] | None = None, groups: list[int] | None = None
) -> pa.Table:
    return read_table(folder / part.file, part.way_out, columns, groups)


def _keys(folder: Path, parts: Sequence[Part]) -> np.ndarray:
    keys = [_read(folder, part)[KEY].to_numpy() for part in parts]
    return np.concatenate([np.empty(0, np.int64), *keys])
