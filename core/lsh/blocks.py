"""Brings every two rows that might match into one Spark task, with bounded memory.

Rows carry a span, `low` to `high`, and can match only if their spans overlap. They are ordered
by it and cut into blocks that fit a worker. Each block is a task, and so is each pair of blocks
that overlap; cities far apart never meet. With fewer tasks than cores, a task is split in shares.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from core.engine.parcels import Numbered, Parcels

BLOCK_BYTES = 256 * 2**20
RUN_ROWS = 2048


@dataclass(frozen=True)
class Task:
    """Pair up the rows of one block, or those of two, doing one share of the work."""

    blocks: tuple[int, int]
    share: int = 0
    shares: int = 1

    def sides(self, rows: pa.Table) -> np.ndarray | None:
        """For two blocks, which one each row is from: only rows of different sides may pair."""
        first, second = self.blocks
        return None if first == second else rows["block"].to_numpy() == second


def pair_up(
    rows: Parcels, kernel: Callable[[pa.Table, Task], pa.Table], block_bytes: int = BLOCK_BYTES
) -> pa.Table:
    """All that `kernel` finds. There must be at least one row."""
    with rows.cached():
        runs = rows.flat_map(_describe_runs).collect().sort_by("low")
        parcel, run, low, high, size = (column.to_numpy() for column in runs.columns)
        block = (np.cumsum(size) - size) // block_bytes
        routes = _plan(low, high, block, rows.engine.cores)

        def dispatch(number: int, table: pa.Table) -> Iterator[Numbered]:
            pieces = _cut_into_runs(table)
            for index, (_, wanted) in enumerate(routes):
                chosen = np.flatnonzero(wanted & (parcel == number))
                if len(chosen):
                    taken = [pieces[position] for position in run[chosen]]
                    labels = np.repeat(block[chosen], [len(piece) for piece in taken])
                    sent = table.drop_columns(["low", "high"]).take(np.concatenate(taken))
                    yield index, sent.append_column("block", pa.array(labels, pa.int32()))

        tasks = [task for task, _ in routes]
        found = rows.flat_map(dispatch).gather(len(tasks), lambda n, table: kernel(table, tasks[n]))
        return found.collect()


def _cut_into_runs(table: pa.Table) -> list[np.ndarray]:
    """The plan is made of runs of neighbouring rows, so it stays small however many there are."""
    order = np.argsort(table["low"].to_numpy(), kind="stable")
    return [order[start : start + RUN_ROWS] for start in range(0, len(order), RUN_ROWS)]


def _describe_runs(number: int, table: pa.Table) -> Iterator[Numbered]:
    if runs := _cut_into_runs(table):
        low, high = table["low"].to_numpy(), table["high"].to_numpy()
        description = {
            "parcel": [number] * len(runs),
            "run": range(len(runs)),
            "low": [low[run].min() for run in runs],
            "high": [high[run].max() for run in runs],
            "bytes": [table.nbytes * len(run) // len(table) for run in runs],
        }
        yield number, pa.table(description)


def _plan(
    low: np.ndarray, high: np.ndarray, block: np.ndarray, cores: int
) -> list[tuple[Task, np.ndarray]]:
    """Each task, with a mask of the runs that it needs."""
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
    shares = -(-cores // len(meetings))
    return [
        (Task(blocks, share, shares), wanted)
        for blocks, wanted in meetings.items()
        for share in range(shares)
    ]
