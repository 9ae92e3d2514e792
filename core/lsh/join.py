"""The similarity join: every pair of sets at or above a threshold, verified exactly."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from core import ragged
from core.engine.parcels import Parcels
from core.errors import RetraceError
from core.hashing import scramble
from core.jit import compiled
from core.lsh import jaccard
from core.lsh.banding import Banding
from core.lsh.blocks import BLOCK_BYTES, Task, pair_up
from core.lsh.buckets import candidates
from core.ragged import Ragged

PAIRS = pa.schema([("a", pa.int64()), ("b", pa.int64()), ("similarity", pa.float64())])
MIN_THRESHOLD = 0.05


@dataclass(frozen=True)
class JoinSettings:
    threshold: float = 0.7
    recall: float = 0.99
    exact: bool = False
    tables: int | None = None
    hashes_per_table: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not MIN_THRESHOLD <= self.threshold <= 1:
            raise RetraceError(f"The similarity threshold must be from {MIN_THRESHOLD} to 1.")
        if (self.tables is None) != (self.hashes_per_table is None):
            raise RetraceError("Set both the hash tables and the hashes per table, or neither.")
        _ = self.banding

    @property
    def banding(self) -> Banding:
        if self.tables is None or self.hashes_per_table is None:
            return Banding.for_recall(self.threshold, self.recall)
        return Banding(self.tables, self.hashes_per_table)


def join(sets: Parcels, settings: JoinSettings, block_bytes: int = BLOCK_BYTES) -> pa.Table:
    """Join on Spark. `sets` has `row` and `tokens`; the result has rows `a` < `b`, in no order."""
    return pair_up(
        sets.map(_with_spans), lambda rows, task: join_block(rows, settings, task), block_bytes
    )


def join_block(rows: pa.Table, settings: JoinSettings, task: Task | None = None) -> pa.Table:
    """One task of the join, or without `task` the whole of it in this process."""
    task = task or Task((0, 0))
    rows = _similar_together(rows, settings.seed)
    sets, numbers = ragged.from_arrow(rows["tokens"]), rows["row"].to_numpy()
    found = [PAIRS.empty_table()]
    if not len(sets.values):
        return found[0]
    if settings.exact:
        keys = jaccard.rarest_tokens(sets, settings.threshold)
    else:
        keys = _table_keys(sets, settings.banding, settings.seed)
    sketches = jaccard.sketch(sets, settings.threshold)
    for left, right in candidates(keys, sketches, task.sides(rows), task.share, task.shares):
        similarity = jaccard.similarities(sets, left, right)
        kept = similarity >= settings.threshold
        a, b = numbers[left[kept]], numbers[right[kept]]
        found.append(pa.table([np.minimum(a, b), np.maximum(a, b), similarity[kept]], PAIRS.names))
    return pa.concat_tables(found)


def _with_spans(rows: pa.Table) -> pa.Table:
    rows = rows.filter(ragged.from_arrow(rows["tokens"]).sizes > 0)
    offsets, tokens = ragged.from_arrow(rows["tokens"])
    rows = rows.append_column("low", pa.array(tokens[offsets[:-1]]))
    return rows.append_column("high", pa.array(tokens[offsets[1:] - 1]))


def _similar_together(rows: pa.Table, seed: int) -> pa.Table:
    """Checking a pair is bound by memory, so put the sets that will be compared side by side."""
    sets = ragged.from_arrow(rows["tokens"])
    order = np.argsort(jaccard.min_hashes(sets, 2, seed).view(np.uint64).ravel())
    return rows.take(order[sets.sizes[order] > 0])


def _table_keys(sets: Ragged, banding: Banding, seed: int) -> Ragged:
    hashes = jaccard.min_hashes(sets, banding.tables * banding.hashes_per_table, seed)
    keys = _fold(hashes.reshape(len(hashes), banding.tables, banding.hashes_per_table))
    return Ragged(np.arange(len(keys) + 1) * banding.tables, keys.ravel())


@compiled
def _fold(hashes: np.ndarray) -> np.ndarray:
    """One key for each table. Every table has its own range, so a row's keys ascend."""
    rows, tables, _ = hashes.shape
    width = np.uint64(2**32 // tables)
    keys = np.empty((rows, tables), np.uint32)
    for row in range(rows):
        for table in range(tables):
            folded = np.uint64(0)
            for value in hashes[row, table]:
                folded = folded * np.uint64(0x100000001B3) + np.uint64(value)
            place = (scramble(folded) >> np.uint64(32)) * width >> np.uint64(32)
            keys[row, table] = np.uint64(table) * width + place
    return keys
