"""A history in memory. It finds rows by an id or a time, and takes in more at little cost."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from retrace.store.history import KEY
from retrace.store.reading import conformed
from retrace.trips.keys import hash_text

FIRST_ROW = -(2**50)
# A segment is merged into the one before it until that is this many times its size, or is full.
RATIO, SMALL_ROWS, FULL_ROWS = 16, 256, 32_768
NO_ROWS = np.empty(0, np.int64)


class Lookup(NamedTuple):
    """The numbers that stand for one column's cells, in order, and where each cell is."""

    numbers: np.ndarray
    positions: np.ndarray

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Lookup":
        positions = np.argsort(numbers := numbers_of(column), kind="stable").astype(np.int32)
        return cls(numbers[positions], positions)

    def between(self, lows: np.ndarray, highs: np.ndarray, most: int) -> list[np.ndarray]:
        """For each range, the positions of its last `most` cells."""
        firsts, ends = self.numbers.searchsorted(lows), self.numbers.searchsorted(highs, "right")
        return [
            self.positions[max(first, end - most) : end]
            for first, end in zip(firsts.tolist(), ends.tolist(), strict=True)
            if first < end
        ]


class Segment(NamedTuple):
    first_row: int
    rows: pa.Table
    """In one chunk, and without the columns that are blank."""
    lookups: dict[str, Lookup]
    index: Any


@dataclass
class Held:
    """Rows are numbered in the order in which they came. A few large segments hold nearly all."""

    schema: pa.Schema
    """It includes `row`."""
    looked_up_by: Sequence[str]
    segments: list[Segment] = field(default_factory=list)
    replaced: set[int] = field(default_factory=set)
    """The rows that are no longer current."""

    def __len__(self) -> int:
        return sum(len(segment.rows) for segment in self.segments)

    def add(self, rows: pa.Table, index_of: Callable[[pa.Table], Any]) -> None:
        """`index_of` builds whatever else is kept for each segment."""
        first_row = FIRST_ROW + len(self)
        rows = rows.select([name for name in rows.column_names if name != "row"])
        rows = rows.append_column("row", [first_row + np.arange(len(rows))])
        tables, count, kept = [conformed(self.schema, rows)], len(rows), list(self.segments)
        while kept and len(kept[-1].rows) < min(FULL_ROWS, max(SMALL_ROWS, RATIO * _floor(count))):
            first_row, earlier, *_ = kept.pop()
            tables, count = [conformed(self.schema, earlier), *tables], count + len(earlier)
        rows = pa.concat_tables(tables)
        index = index_of(rows)
        names = [name for name in rows.column_names if rows[name].null_count < count]
        rows = rows.select(names).combine_chunks()
        lookups = {
            name: Lookup.of(rows[name]) for name in (KEY, *self.looked_up_by) if name in names
        }
        self.segments = [*kept, Segment(first_row, rows, lookups, index)]

    def having(self, name: str, cells: pa.ChunkedArray, most: int = 2**31) -> np.ndarray:
        """The current rows with one of these cells. Of each segment, the last `most` for each."""
        numbers = np.unique(numbers_of(cells.drop_null() if cells.null_count else cells))
        return self.between(name, numbers, numbers, most)

    def between(
        self, name: str, lows: np.ndarray, highs: np.ndarray, most: int = 2**31
    ) -> np.ndarray:
        found = [
            segment.first_row + positions.astype(np.int64)
            for segment in self.segments
            if name in segment.lookups
            for positions in segment.lookups[name].between(lows, highs, most)
        ]
        rows = np.concatenate([NO_ROWS, *found])
        return without(rows, self.replaced)

    def cells(self, name: str, rows: np.ndarray) -> np.ndarray:
        """Of a column of whole numbers that is never blank. The rows ascend."""
        found = [it.rows[name].to_numpy()[at] for it, at in self._by_segment(rows)]
        return np.concatenate([NO_ROWS, *found])

    def take(self, rows: np.ndarray, columns: Iterable[str] | None = None) -> pa.Table:
        """Each of these rows once, in their order of arrival."""
        schema = pa.schema(map(self.schema.field, columns)) if columns else self.schema
        tables, wanted = [], set(schema.names)
        for segment, at in self._by_segment(np.unique(rows)):
            names = [name for name in segment.rows.column_names if name in wanted]
            tables.append(conformed(schema, segment.rows.select(names or ["row"]).take(at)))
        return pa.concat_tables(tables) if tables else conformed(schema, pa.table({"": NO_ROWS}))

    def _by_segment(self, rows: np.ndarray) -> list[tuple[Segment, np.ndarray]]:
        """For ascending rows, their positions in each segment that has any."""
        firsts = rows.searchsorted([segment.first_row for segment in self.segments[1:]])
        parts = zip(self.segments, np.split(rows, firsts), strict=False)
        return [(segment, own - segment.first_row) for segment, own in parts if len(own)]


def numbers_of(column: pa.ChunkedArray) -> np.ndarray:
    if column.type == pa.string():
        return hash_text(column, np.zeros(len(column), np.uint64)).view(np.int64)
    return column.to_numpy()


def without(rows: np.ndarray, others: Collection[int]) -> np.ndarray:
    return rows[[row not in others for row in rows.tolist()]] if others and len(rows) else rows


def _floor(count: int) -> int:
    """Only a full small segment moves on, so that most requests rebuild just a few rows."""
    return count * (count >= SMALL_ROWS)
