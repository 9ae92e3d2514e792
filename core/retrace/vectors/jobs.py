"""The pairs, the neighbours and the hashes of vectors."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays.dense import from_column
from retrace.engine.batches import LIGHT_STEP_BYTES, Batches
from retrace.engine.jobs import Progress, wait_for_spark
from retrace.engine.session import Engine
from retrace.errors import InputError
from retrace.io.findings import collect_rejected
from retrace.io.inputs import Input
from retrace.io.raw import RawTable
from retrace.lsh.blocks import BLOCK_BYTES, STRIP_ROWS, Task, pair_up
from retrace.lsh.copies import collapse
from retrace.lsh.estimate import expected_pairs
from retrace.lsh.exhaustive import closest, measure_all
from retrace.lsh.family import Family
from retrace.lsh.join import JoinPlan, hash_table, join, named, with_spans
from retrace.settings.similarity import SearchSettings
from retrace.vectors.queries import as_rows, build_index, family_for, neighbours, typical_positions
from retrace.vectors.table import Layout

LISTING = ["id_a", "id_b", "distance"]
NAMES = {"id": "id"}
SAMPLE_ROWS = 3_000
AGAINST_FROM = 2**40
# A task holds about this many neighbours at once.
TASK_NEIGHBOURS = 4_000_000


@dataclass(frozen=True)
class Vectors:
    """The usable rows of a table of vectors. Each has `row`, `vector` and `id`."""

    layout: Layout
    rows: Batches
    count: int
    rejected: pa.Table

    @classmethod
    def read(cls, source: Input, layout: Layout) -> "Vectors":
        def kernel(raw: RawTable, rows: np.ndarray) -> tuple[pa.Table, pa.Table]:
            table = layout.read(raw)
            return as_rows(table.vectors, rows[table.kept]).append_column(
                "id", table.ids
            ), table.rejected

        rows, rejected = source.split(kernel, 2, [*layout.columns, *filter(None, [layout.id])])
        layout.check_any(count := rows.count(), source.name)
        filled = rows.flat_map(lambda number, some: [(number, some)] if len(some) else [])
        return cls(layout, filled, count, collect_rejected(rejected))

    @property
    def family(self) -> Family:
        """A family for measuring distances only: its hashes are not tuned."""
        return family_for(self.layout.metric, self.layout.dimensions, 1)

    def typical_distance(self) -> float:
        """The median distance from a vector to its nearest."""
        sample = self.rows.sample(SAMPLE_ROWS / self.count)
        found = self.nearest_to(sample.take(typical_positions(len(sample))), 1)
        return float(np.median(found["distance"])) if len(found) else 0.0

    def nearest_to(self, asked: pa.Table, top: int) -> pa.Table:
        """The exact neighbours of a few rows."""
        measured = self.rows.map(partial(measure_all, self.family, asked, top, NAMES))
        return measured.reduce(partial(closest, self.family, top))


def find_pairs(
    vectors: Vectors, against: Vectors | None, plan: JoinPlan, engine: Engine, progress: Progress
) -> Batches:
    """The pairs within the threshold, in no order."""
    rows, count = vectors.rows, vectors.count
    if against:
        rows = rows.map(partial(_on_side, False)).union(against.rows.map(partial(_on_side, True)))
        count += against.count
    distinct = collapse(rows, count, plan.family, NAMES, 2 if against else 1)
    rows, count = distinct.rows, distinct.count
    expected = expected_pairs(rows.sample(SAMPLE_ROWS / count), count, plan)
    plan.check_size(expected, "Lower the threshold")
    wait_for_spark(engine, progress, 0.2)
    progress(0.4, f"Comparing {count:,} vectors; a sample suggests about {expected:,} pairs")
    return distinct.with_copies(join(rows.distribute(engine), plan, NAMES))


def hash_vectors(vectors: Vectors, plan: JoinPlan, engine: Engine) -> Batches:
    return vectors.rows.distribute(engine, LIGHT_STEP_BYTES).map(
        lambda rows: hash_table(rows, plan).drop_columns("row").add_column(0, "id", rows["id"])
    )


def find_nearest(
    vectors: Vectors, ids: list[str], search: SearchSettings, engine: Engine
) -> Batches:
    """The neighbours of the vectors with these ids, or of all if none is named."""
    family, metric, count, top = vectors.family, vectors.layout.metric, vectors.count, search.top
    if ids:
        asked = vectors.rows.map(lambda rows: rows.filter(pc.field("id").isin(ids))).collect()
        if missing := sorted(set(ids) - set(asked["id"].to_pylist())):
            raise InputError(f"There is no usable vector with the id {missing[0]}.")
        return Batches.of(vectors.nearest_to(asked, top))
    row_bytes = 8 * vectors.layout.dimensions + 32
    block_bytes = int(min(BLOCK_BYTES, row_bytes * max(STRIP_ROWS, TASK_NEIGHBOURS / top)))
    partitions = int(count * top * (count * row_bytes / block_bytes) // TASK_NEIGHBOURS) + 1
    rows = vectors.rows.distribute(engine).map(partial(_in_strips, family))
    # In this process, one search already uses every core.
    found = pair_up(
        rows, partial(_search_blocks, metric, search), block_bytes, 1 if rows.is_local else None
    )
    if found.is_local and count * row_bytes <= block_bytes:
        return found
    keyed = found.map(lambda pairs: pairs.append_column("key", pairs["a"]))
    return keyed.by_key(partitions, partial(closest, family, top))


def _on_side(against: bool, rows: pa.Table) -> pa.Table:
    rows = rows.set_column(0, "row", pc.add(rows["row"], against * AGAINST_FROM))
    return rows.append_column("against", pa.repeat(against, len(rows)))


def _in_strips(family: Family, rows: pa.Table) -> pa.Table:
    """What an index finds depends on the rows in it, so the blocks follow from the rows alone."""
    return with_spans(family, rows).append_column("strip", pc.divide(rows["row"], STRIP_ROWS))


def _search_blocks(metric: str, search: SearchSettings, rows: pa.Table, task: Task) -> pa.Table:
    """The neighbours of each row within its block, or of two blocks' rows within the other."""
    rows, found = rows.sort_by("row"), []
    for asking, searched in {task.blocks, task.blocks[::-1]}:
        asked, others = (rows.filter(pc.field("block") == block) for block in (asking, searched))
        index = build_index(
            from_column(others["vector"]), metric, search.top, others["row"].to_numpy()
        )
        share = asked.take(np.arange(task.share, len(asked), task.shares))
        found.append(neighbours(index, share, search))
    return named(pa.concat_tables(found), rows, NAMES)
