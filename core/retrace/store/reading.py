"""Reads a fleet's history as batches: in this process if it fits, and else on Spark's workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa

from retrace.engine.batches import THREADS, Batches, Numbered
from retrace.engine.defaults import memory_bytes
from retrace.engine.session import Engine
from retrace.errors import DamagedError, RetraceError
from retrace.store.history import History, Part, Reader

MEMORY_SHARE = 1 / 5
"""A job takes about three times the room of its history's files."""
ROWS_EACH = 2**32
"""The rows of each part are numbered from a negative multiple of this."""
ROWS, DAMAGE = range(2)
SHOWN_DAMAGE = 3


@dataclass(frozen=True)
class Stored:
    rows: Batches
    damage: list[str]
    """A message for each file that could not be read. Its rows are missing."""


def read_stored(
    history: History, parts: Sequence[Part], schema: pa.Schema, engine: Engine
) -> Stored:
    """The current rows of these parts. `schema` may include their `row` and `delivery`."""
    readers = history.readers(parts)
    sizes = [reader.path.stat().st_size if reader.path.exists() else 0 for reader in readers]
    tasks = Batches.of(
        pa.table({"reader": np.arange(len(readers)), "bytes": np.array(sizes)}), THREADS
    )
    is_local = sum(sizes) <= MEMORY_SHARE * memory_bytes()
    tasks = tasks if is_local else tasks.on_spark(engine)
    read = tasks.flat_map(partial(_read, readers, schema)).cache()
    rows, damage = (read.flat_map(partial(_only, kind)) for kind in (ROWS, DAMAGE))
    messages = sorted(set(damage.collect()["damage"].to_pylist()))
    pa.default_memory_pool().release_unused()
    return Stored(Batches.of(rows.collect()) if is_local else rows, messages)


def damage_report(damage: Sequence[str]) -> str:
    """What a job's result says if its history lacked these files."""
    files = f"{len(damage):,} file{'s' * (len(damage) != 1)}"
    return " ".join(
        [f"Part of the history is missing ({files}).", *damage[:SHOWN_DAMAGE]] * bool(damage)
    )


def conformed(schema: pa.Schema, rows: pa.Table) -> pa.Table:
    """Columns that were not yet known when the rows were stored are blank."""
    known, count = dict(zip(rows.column_names, rows.columns, strict=True)), len(rows)
    columns = [
        known[name] if name in known else _blanks(kind, count.bit_length()).slice(0, count)
        for name, kind in zip(schema.names, schema.types, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema=schema)


@lru_cache(64)
def _blanks(kind: pa.DataType, bits: int) -> pa.Array:
    """Blank columns share their memory, since a history may have many millions of rows."""
    return pa.nulls(1 << bits, kind)


def _read(readers: list[Reader], schema: pa.Schema, _: int, tasks: pa.Table) -> Iterator[Numbered]:
    damage = []
    yield ROWS, schema.empty_table()
    for number, size in zip(*tasks.to_pydict().values(), strict=True):
        if size and not readers[number].folder.exists():
            raise RetraceError(
                "The fleet's history does not fit this machine's memory, and Spark's workers "
                f"cannot read it in {readers[number].folder}. Put the `workspace` on a file "
                "system that they share."
            )
        try:
            rows = readers[number].read()
            rows = rows.select(
                [name for name in rows.column_names if rows[name].null_count < len(rows)]
            )
        except DamagedError as error:
            damage.append(str(error))
        else:
            numbers = np.arange(len(rows)) + (number - len(readers)) * ROWS_EACH
            yield ROWS, conformed(schema, rows.append_column("row", [numbers]))
    yield DAMAGE, pa.table({"damage": pa.array(damage, pa.string())})


def _only(wanted: int, number: int, table: pa.Table) -> list[Numbered]:
    return [(number, table)] * (number == wanted)
