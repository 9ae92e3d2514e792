"""Arrow tables on Spark, each travelling whole as one binary value.

The JVM schedules, shuffles and caches parcels without ever turning them into rows, which would
cost more than the kernels do. Only calls that classic Spark and Spark Connect share are used.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

from core.engine.session import Engine

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Numbered = tuple[int, pa.Table]
PARCEL_BYTES = 16 * 2**20
SCHEMA = pa.schema([("number", pa.int32()), ("table", pa.binary())])
SPARK_SCHEMA = "number int, table binary"


@dataclass(frozen=True)
class Parcels:
    """Numbered tables with one schema. Nothing runs until they are collected."""

    engine: Engine
    frame: "DataFrame"

    @classmethod
    def of(cls, engine: Engine, table: pa.Table) -> "Parcels":
        count = max(engine.cores, table.nbytes // PARCEL_BYTES)
        rows = max(1, -(-len(table) // count))
        slices = [table.slice(start, rows) for start in range(0, max(1, len(table)), rows)]
        packed = pa.Table.from_batches(_pack(*parcel) for parcel in enumerate(slices))
        return cls(engine, engine.spark.createDataFrame(packed))

    def map(self, kernel: Callable[[pa.Table], pa.Table]) -> "Parcels":
        return self.flat_map(lambda number, table: [(number, kernel(table))])

    def flat_map(self, kernel: Callable[[int, pa.Table], Iterable[Numbered]]) -> "Parcels":
        def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for number, table in _unpack(batches):
                yield from (_pack(*parcel) for parcel in kernel(number, table))

        return Parcels(self.engine, self.frame.mapInArrow(run, SPARK_SCHEMA))

    def gather(self, count: int, kernel: Callable[[int, pa.Table], pa.Table]) -> "Parcels":
        """One Spark task for each number below `count`, given all parcels of that number as one."""

        def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            if parcels := list(_unpack(batches)):
                number = parcels[0][0]
                result = kernel(number, pa.concat_tables(table for _, table in parcels))
                rows = max(1, len(result) * PARCEL_BYTES // max(1, result.nbytes))
                for start in range(0, max(1, len(result)), rows):
                    yield _pack(number, result.slice(start, rows))

        tasks = self.frame.repartitionById(count, "number")
        return Parcels(self.engine, tasks.mapInArrow(run, SPARK_SCHEMA))

    def rows(self, schema: str) -> "DataFrame":
        """An ordinary DataFrame, for Spark ML and Spark's writers."""

        def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for _, table in _unpack(batches):
                yield from table.to_batches()

        return self.frame.mapInArrow(run, schema)

    def collect(self) -> pa.Table:
        return pa.concat_tables(table for _, table in _unpack(self.frame.toArrow().to_batches()))

    @contextmanager
    def cached(self) -> Iterator["Parcels"]:
        from pyspark import StorageLevel

        self.frame.persist(StorageLevel.DISK_ONLY)
        try:
            yield self
        finally:
            self.frame.unpersist()


def _pack(number: int, table: pa.Table) -> pa.RecordBatch:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    payload = sink.getvalue()
    offsets = pa.array([0, payload.size], pa.int32()).buffers()[1]
    value = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, payload])
    return pa.record_batch([pa.array([number], pa.int32()), value], schema=SCHEMA)


def _unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[Numbered]:
    for batch in batches:
        for number, payload in zip(batch["number"], batch["table"], strict=True):
            yield number.as_py(), pa.ipc.open_stream(payload.as_buffer()).read_all()
