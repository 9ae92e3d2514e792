"""What live scoring holds of one history, and how that keeps up with the workspace."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.errors import DamagedError
from retrace.io.threads import on_all_cores
from retrace.live.held import Held
from retrace.store.history import KEY, REMOVED, ROWS, History, Part, Reader, latest_versions
from retrace.store.journal import Waiting
from retrace.store.reading import conformed

ALWAYS_HELD_ROWS = 1_000_000
"""Days beyond those that a score looks back on are held while they fit in this many rows."""
GROWTH, FEWEST_NEW_ROWS = 0.25, 50
EARLIEST_DAY, LATEST_DAY = -(2**62), 10**6


@dataclass
class Memory(ABC):
    """The current rows of a history's latest days, with those that wait in the journal."""

    held: Held
    generation: int
    """That of the journal when this was first read."""
    first_day: int = EARLIEST_DAY
    parts: set[Part] = field(default_factory=set)
    last_entry: int = 0
    """The number of the last entry of the journal that it has taken in."""
    first_count: int = 0
    damage: list[str] = field(default_factory=list)
    is_saved: bool = False
    is_stale: bool = False
    """Whether it holds days that the fleet no longer has, or its file is gone."""
    version: ClassVar[str]
    """The column that differs between two versions of a row."""

    @abstractmethod
    def add(self, rows: pa.Table) -> None:
        """Takes in rows that it does not have."""

    def learn(self) -> None:  # noqa: B027
        """Works out what is usual, once the first rows are in."""

    def fill(self, history: History, waiting: Waiting, days: int, today: int) -> None:
        """Reads at least so many of the latest days that have rows."""
        self.first_day = _first_day(history.parts(), days, today)
        self.take_in(history, history.parts(self.first_day, LATEST_DAY), waiting)
        self.first_count = len(self.held)
        self.learn()

    @property
    def is_outgrown(self) -> bool:
        """Whether so much has come since that what it learnt should be learnt again."""
        return len(self.held) - self.first_count >= max(FEWEST_NEW_ROWS, GROWTH * self.first_count)

    def take_in(self, history: History, parts: Sequence[Part], waiting: Waiting) -> None:
        """`parts` are all of its days. It reads those that are new to it."""
        new = [part for part in parts if part not in self.parts]
        tables = [table for table in on_all_cores(self._read, history.readers(new)) if table]
        if waiting.rows:
            tables.append(pa.Table.from_pylist(waiting.rows, self.held.schema))
        if tables:
            rows = pa.concat_tables(tables)
            del tables
            if waiting.rows and new:
                rows = latest_versions(rows)
            self._remove(history, new, rows[KEY].to_numpy())
            self.replace_with(rows)
        self.parts.update(new)
        self.last_entry = waiting.last

    def replace_with(self, rows: pa.Table) -> None:
        """Each row takes the place of its earlier version, unless it is the same."""
        if len(earlier := self.held.having(KEY, rows[KEY])):
            known = self.held.take(earlier, ["row", KEY, self.version])
            known = known.take(pc.index_in(rows[KEY], known[KEY].combine_chunks()))
            is_new = pc.not_equal(rows[self.version], known[self.version]).fill_null(True)
            self.held.replaced.update(known["row"].filter(is_new).drop_null().to_pylist())
            rows = rows.filter(is_new)
        if len(rows):
            self.add(rows)

    def _remove(self, history: History, new: Sequence[Part], kept: np.ndarray) -> None:
        """The rows that a delivery removed without a new version, as when it joins two pieces."""
        removals = [part for part in new if part.holds == REMOVED] if len(self.held) else []
        for part in removals:
            keys = np.setdiff1d(Reader(history.folder, part, []).read()[KEY], kept)
            self.held.replaced.update(self.held.having(KEY, pa.chunked_array([keys])).tolist())

    def _read(self, reader: Reader) -> pa.Table | None:
        try:
            rows = reader.read()
        except DamagedError as error:
            self.damage.append(str(error))
            return None
        filled = [name for name in rows.column_names if rows[name].null_count < len(rows)]
        return conformed(self.held.schema, rows.select(filled or [KEY]))


def _first_day(parts: Sequence[Part], days: int, today: int) -> int:
    """A few rows with a wrong date push out no more than a few days."""
    counts: dict[int, int] = {}
    for part in parts:
        if part.holds == ROWS and part.day <= today:
            counts[part.day] = counts.get(part.day, 0) + part.rows
    latest = sorted(counts, reverse=True)
    fitting = np.cumsum([counts[day] for day in latest]).searchsorted(ALWAYS_HELD_ROWS, "right")
    count = max(days, int(fitting))
    return latest[count - 1] if count < len(latest) else EARLIEST_DAY
