"""Brings every two rows that might match into one task, with bounded memory.

Rows carry a span, `low` to `high`, and can match only if their spans overlap. They are ordered
by it and cut into blocks that fit a worker. Each block is a task, and so is each pair of blocks
that overlap; cities far apart never meet. A task that would keep other cores waiting is split in
shares, or given threads.

The plan is made of strips of neighbouring rows, so it stays small. A kernel whose answer depends
on which rows it sees together numbers the strips itself, in a column `strip`. The blocks then
follow from the data alone, whatever the cluster.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.engine.batches import Batches, Numbered

BLOCK_BYTES = 256 * 2**20
STRIP_ROWS = 2048
PLANNING = ["strip", "low", "high"]


@dataclass(frozen=True)
class Task:
    """Pair up the rows of one block, or those of two, doing one share of the work."""

    blocks: tuple[int, int]
    share: int = 0
    shares: int = 1
    threads: int = 1

    def sides(self, rows: pa.Table) -> np.ndarray | None:
        """For two blocks, which one each row is from: only rows of different sides may pair."""
        first, second = self.blocks
        return None if first == second else rows["block"].to_numpy() == second


Kernel = Callable[[pa.Table, Task], pa.Table]


def pair_up(
    rows: Batches,
    kernel: Kernel,
    block_bytes: int = BLOCK_BYTES,
    cores: int | None = None,
    city_bytes: int | None = None,
    threads: int = 1,
) -> Batches:
    """All that `kernel` finds. There must be a row. Tasks are split so as to keep `cores` busy.

    Small cities are packed into blocks of `block_bytes`. A city is cut only if it has more than
    `city_bytes`, which are as many unless given. Each task may use `threads` of the cores.
    """
    rows = rows.cache()
    described = rows.flat_map(lambda n, table: [(n, _describe(_in_strips(n, table)))])
    strips = _merge(described.collect()).sort_by([("low", "ascending"), ("strip", "ascending")])
    names, low, high, size = (strips[name].to_numpy() for name in [*PLANNING, "bytes"])
    block = _cut_into_blocks(low, high, size, block_bytes, city_bytes or block_bytes)
    routes = _plan(low, high, size, block, (cores or rows.cores) // threads)

    def dispatch(number: int, table: pa.Table) -> Iterator[Numbered]:
        table = _in_strips(number, table)
        strip = pc.index_in(table["strip"], pa.array(names)).to_numpy()
        table = table.drop_columns(PLANNING).append_column("block", pa.array(block[strip]))
        for index, (_, wanted) in enumerate(routes):
            if (chosen := wanted[strip]).any():
                yield index, table if chosen.all() else table.filter(chosen)

    tasks = [replace(task, threads=threads) for task, _ in routes]
    return rows.flat_map(dispatch).gather(len(tasks), lambda n, table: kernel(table, tasks[n]))


def _in_strips(number: int, table: pa.Table) -> pa.Table:
    if "strip" in table.column_names:
        return table
    place = np.empty(len(table), np.int64)
    place[np.argsort(table["low"].to_numpy(), kind="stable")] = np.arange(len(table))
    return table.append_column("strip", pa.array((number << 32) + place // STRIP_ROWS))


def _describe(table: pa.Table) -> pa.Table:
    """Sizes are counted by the row, so that their sum does not depend on the batches."""
    size = np.zeros(len(table), np.int64)
    for column in table.drop_columns(PLANNING).columns:
        if pa.types.is_nested(column.type):
            lengths = pc.list_value_length(column).fill_null(0).to_numpy()
            size += lengths * column.type.value_type.bit_width // 8
        elif pa.types.is_string(column.type):
            size += pc.binary_length(column).fill_null(0).to_numpy()
        size += 8
    return _merge(table.select(PLANNING).append_column("bytes", pa.array(size)))


def _merge(rows: pa.Table) -> pa.Table:
    totals = {"low": "min", "high": "max", "bytes": "sum"}
    merged = rows.group_by("strip", use_threads=False).aggregate(list(totals.items()))
    return merged.rename_columns({f"{name}_{how}": name for name, how in totals.items()})


def _cut_into_blocks(
    low: np.ndarray, high: np.ndarray, size: np.ndarray, block_bytes: int, most_bytes: int
) -> np.ndarray:
    """Each strip's block. A city is cut only if it is too large, and then into equal parts."""
    city = np.cumsum(np.append(False, low[1:] > np.maximum.accumulate(high)[:-1]))
    city_bytes = np.bincount(city, size).astype(np.int64)
    before = np.cumsum(size) - size - (np.cumsum(city_bytes) - city_bytes)[city]
    parts = -(-city_bytes // most_bytes)
    part = (np.cumsum(parts) - parts)[city] + before * parts[city] // city_bytes[city]
    blocks, block, filled = [], 0, 0.0
    for part_bytes in np.bincount(part, size):
        if filled and filled + part_bytes > block_bytes:
            block, filled = block + 1, 0.0
        filled += part_bytes
        blocks.append(block)
    return np.array(blocks, np.int32)[part]


def _plan(
    low: np.ndarray, high: np.ndarray, size: np.ndarray, block: np.ndarray, cores: int
) -> list[tuple[Task, np.ndarray]]:
    """Each task, with a mask of the strips that it needs. The largest come first."""
    members = {int(number): block == number for number in np.unique(block)}
    reaching = {
        number: (low <= high[mask].max()) & (high >= low[mask].min())
        for number, mask in members.items()
    }
    meetings = {}
    for first in members:
        for second in filter(lambda number: number >= first, members):
            mine, theirs = members[first] & reaching[second], members[second] & reaching[first]
            if mine.any() and theirs.any():
                meetings[first, second] = mine | theirs
    sizes = {blocks: int(size[wanted].sum()) for blocks, wanted in meetings.items()}
    routes = []
    for blocks in sorted(meetings, key=lambda blocks: -sizes[blocks]):
        shares = max(1, round(cores * sizes[blocks] / sum(sizes.values())))
        routes += [(Task(blocks, share, shares), meetings[blocks]) for share in range(shares)]
    return routes
