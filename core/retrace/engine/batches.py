"""A table in batches of rows. A job is written once over them, and Spark or this process runs it.

On Spark, each batch travels as one binary value. The JVM schedules, shuffles and caches it without
turning it into rows, which would cost more than the kernels do. Only calls that classic Spark and
Spark Connect share are used.
"""

import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.engine.frames import from_arrow, partition_by_number, to_arrow
from retrace.engine.session import Engine

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructType

Item = TypeVar("Item")
Result = TypeVar("Result")
Numbered = tuple[int, pa.Table]
Kernel = Callable[[pa.Table], pa.Table]
Step = Callable[[int, pa.Table], Iterable[Numbered]]
BATCH_BYTES = 16 * 2**20
LARGE_BYTES = 128 * 2**20
"""From this size on, a heavy step starts embedded Spark, which can spill to disk."""
LIGHT_STEP_BYTES = 2**62
"""For `distribute` before a step that is quicker than sending its rows to Spark."""
PARTITION_ROWS = 250_000
THREADS = min(8, os.cpu_count() or 1)
GOLDEN_RATIO = 0.6180339887498949
SCHEMA = pa.schema([("number", pa.int32()), ("table", pa.binary())])
SPARK_SCHEMA = "number int, table binary"


class Batches(ABC):
    """Numbered Arrow tables. A kernel is a function that is run on each of them."""

    is_local: bool
    """Whether all rows are in this process."""

    @staticmethod
    def of(table: pa.Table, fewest: int = 1) -> "Batches":
        return _InProcess(list(enumerate(cut(table, max(fewest, table.nbytes // BATCH_BYTES)))))

    @abstractmethod
    def __iter__(self) -> Iterator[pa.Table]:
        """Brings the batches into this process, a few at a time."""

    @property
    @abstractmethod
    def cores(self) -> int:
        """How many kernels can run at once."""

    @abstractmethod
    def flat_map(self, kernel: Step) -> "Batches":
        """Runs a kernel that takes a batch with its number, and gives any number of both."""

    @abstractmethod
    def gather(self, count: int, kernel: Callable[[int, pa.Table], pa.Table]) -> "Batches":
        """One task for each number below `count`, which gets all batches of that number as one."""

    @abstractmethod
    def collect(self) -> pa.Table:
        """All rows as one table in this process."""

    @abstractmethod
    def cache(self) -> "Batches":
        """The same rows, computed only once for as long as the result is in use."""

    @abstractmethod
    def on_spark(self, engine: Engine) -> "SparkBatches": ...

    @abstractmethod
    def distribute(self, engine: Engine, large_bytes: int = LARGE_BYTES) -> "Batches":
        """Moves rows to Spark if one was named or they are large, or cuts them for threads."""

    def map(self, kernel: Kernel) -> "Batches":
        return self.flat_map(lambda number, table: [(number, kernel(table))])

    def split(
        self, kernel: Callable[[pa.Table], Sequence[pa.Table]], count: int
    ) -> list["Batches"]:
        """Runs a kernel that gives `count` tables, once, and keeps each kind of table apart."""
        results = self.flat_map(lambda _, table: enumerate(kernel(table))).cache()
        return [results._only(number) for number in range(count)]

    def union(self, other: "Batches") -> "Batches":
        """The rows of both. They stay in this process only if both are here."""
        if isinstance(self, _InProcess) and isinstance(other, _InProcess):
            return _InProcess(self.tables + other.tables)
        engine = next(each.engine for each in (self, other) if isinstance(each, SparkBatches))
        mine, theirs = self.on_spark(engine), other.on_spark(engine)
        return SparkBatches(engine, mine.frame.union(theirs.frame), parents=(mine, theirs))

    def by_key(self, partitions: int, kernel: Kernel) -> "Batches":
        """Runs a kernel on each hash partition. Rows with the same integer `key` share one."""

        def partition(_: int, table: pa.Table) -> Iterator[Numbered]:
            numbers = table["key"].to_numpy() % partitions
            sizes = np.bincount(numbers, minlength=1)
            table, starts = table.take(np.argsort(numbers, kind="stable")), np.cumsum(sizes) - sizes
            for number, size in enumerate(sizes):
                if size or not number:  # An empty table still tells the schema.
                    yield number, table.slice(starts[number], size)

        return self.flat_map(partition).gather(partitions, lambda _, table: kernel(table))

    def reduce(self, shrink: Kernel) -> pa.Table:
        """Shrinks each batch, and then all that is left of them together."""
        shrunk = self.flat_map(lambda _, table: [(0, shrink(table))])
        return shrunk.gather(1, lambda _, table: shrink(table)).collect()

    def count(self) -> int:
        sizes = self.map(lambda table: pa.table({"rows": [len(table)]})).collect()
        return int(sizes["rows"].to_numpy().sum())

    def take(self, rows: np.ndarray) -> pa.Table:
        """The rows that have one of these numbers in the column `row`, in its order."""
        wanted = np.unique(rows)
        return self.map(lambda table: table.filter(among(table, wanted))).collect().sort_by("row")

    def sample(self, share: float) -> pa.Table:
        """An even share of the rows, in the order of `row`. It is the same however they are cut."""
        chosen = self.map(lambda table: table.filter(evenly(table["row"].to_numpy(), share)))
        return chosen.collect().sort_by("row")

    def _only(self, wanted: int) -> "Batches":
        return self.flat_map(lambda number, table: [(number, table)] if number == wanted else [])


@dataclass(frozen=True, eq=False)
class _InProcess(Batches):
    """A kernel runs at once. Arrow, NumPy and compiled code release the GIL, so threads do."""

    tables: list[Numbered]
    is_local = True

    def __iter__(self) -> Iterator[pa.Table]:
        return (table for _, table in self.tables)

    @property
    def cores(self) -> int:
        return THREADS

    def flat_map(self, kernel: Step) -> Batches:
        results = in_threads(lambda numbered: list(kernel(*numbered)), self.tables)
        return _InProcess([numbered for result in results for numbered in result])

    def gather(self, count: int, kernel: Callable[[int, pa.Table], pa.Table]) -> Batches:
        groups = [[table for n, table in self.tables if n == number] for number in range(count)]
        whole = [(number, pa.concat_tables(group)) for number, group in enumerate(groups) if group]
        return _InProcess(whole).flat_map(lambda number, table: [(number, kernel(number, table))])

    def collect(self) -> pa.Table:
        return pa.concat_tables(table for _, table in self.tables)

    def cache(self) -> Batches:
        return self

    def on_spark(self, engine: Engine) -> "SparkBatches":
        packed = pa.Table.from_batches(pack(*batch) for batch in self._cut_for(engine.cores))
        return SparkBatches(engine, from_arrow(engine.spark, packed))

    def distribute(self, engine: Engine, large_bytes: int = LARGE_BYTES) -> Batches:
        if engine.is_named or sum(table.nbytes for _, table in self.tables) >= large_bytes:
            return self.on_spark(engine)
        return _InProcess(self._cut_for(THREADS))

    def _cut_for(self, cores: int) -> list[Numbered]:
        table = self.collect()
        return list(enumerate(cut(table, max(cores, table.nbytes // BATCH_BYTES))))


def _unchanged(number: int, table: pa.Table) -> list[Numbered]:
    return [(number, table)]


@dataclass(frozen=True, eq=False)
class SparkBatches(Batches):
    """Nothing runs until it is needed. Kernels in a row are joined, to cross to Python once."""

    engine: Engine
    source: "DataFrame"
    step: Step = _unchanged
    """Still to be done to each batch of the source."""
    parents: tuple["SparkBatches", ...] = ()
    """What these are computed from. Holding them keeps their caches alive."""
    is_local = False

    def __iter__(self) -> Iterator[pa.Table]:
        for row in self.frame.toLocalIterator(prefetchPartitions=True):
            yield pa.ipc.open_stream(row["table"]).read_all()

    @property
    def cores(self) -> int:
        return self.engine.cores

    @property
    def frame(self) -> "DataFrame":
        """A row for each batch."""
        step = self.step

        def run(packed: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in _unpack(packed):
                yield from (pack(*result) for result in step(*batch))

        return self.source if step is _unchanged else self.source.mapInArrow(run, SPARK_SCHEMA)

    def rows(self, schema: "str | StructType") -> "DataFrame":
        """An ordinary DataFrame, for Spark's writers."""
        step = self.step

        def run(packed: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in _unpack(packed):
                for _, table in step(*batch):
                    yield from table.to_batches()

        return self.source.mapInArrow(run, schema)

    def flat_map(self, kernel: Step) -> "SparkBatches":
        before = self.step

        def both(number: int, table: pa.Table) -> Iterator[Numbered]:
            for batch in before(number, table):
                yield from kernel(*batch)

        return replace(self, step=both, parents=(self,))

    def gather(self, count: int, kernel: Callable[[int, pa.Table], pa.Table]) -> Batches:
        def run(packed: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            if batches := list(_unpack(packed)):
                number = batches[0][0]
                result = kernel(number, pa.concat_tables(table for _, table in batches))
                for piece in cut(result, result.nbytes // BATCH_BYTES + 1):
                    yield pack(number, piece)

        tasks = partition_by_number(self.frame, count, "number")
        return SparkBatches(self.engine, tasks.mapInArrow(run, SPARK_SCHEMA), parents=(self,))

    def collect(self) -> pa.Table:
        return pa.concat_tables(table for _, table in _unpack(to_arrow(self.frame).to_batches()))

    def cache(self) -> Batches:
        from pyspark import StorageLevel

        frame = self.frame.persist(StorageLevel.DISK_ONLY)
        cached = SparkBatches(self.engine, frame, parents=(self,))
        # On a thread, because garbage may be collected in the middle of another call to Spark.
        release = threading.Thread(target=_unpersist, args=[frame], daemon=True)
        weakref.finalize(cached, release.start).atexit = False
        return cached

    def on_spark(self, engine: Engine) -> "SparkBatches":
        return self

    def distribute(self, engine: Engine, large_bytes: int = LARGE_BYTES) -> Batches:
        return self


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = THREADS
) -> list[Result]:
    """The results in the order of the items. After an error, no further item is begun."""
    if len(items := list(items)) == 1:
        return [work(items[0])]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def partitions_for(rows: int) -> int:
    """The number of hash partitions for a few columns of this many rows."""
    return rows // PARTITION_ROWS + 1


def among(table: pa.Table, rows: np.ndarray) -> pa.ChunkedArray:
    """Which rows of a table have one of these numbers in the column `row`."""
    return pc.is_in(table["row"], pa.array(rows, pa.int64()))


def evenly(numbers: np.ndarray, share: np.ndarray | float) -> np.ndarray:
    """Picks that share of any run of consecutive numbers, at no regular step."""
    return numbers * GOLDEN_RATIO % 1 < share


def cut(table: pa.Table, count: int) -> list[pa.Table]:
    """At most `count` slices of equal length, and at least one."""
    rows = max(1, -(-len(table) // max(1, count)))
    return [table.slice(start, rows) for start in range(0, max(1, len(table)), rows)]


def pack(number: int, table: pa.Table) -> pa.RecordBatch:
    """One batch as the one row that Spark sees of it."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    payload = sink.getvalue()
    offsets = pa.array([0, payload.size], pa.int32()).buffers()[1]
    value = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, payload])
    return pa.record_batch([pa.array([number], pa.int32()), value], schema=SCHEMA)


def _unpack(packed: Iterable[pa.RecordBatch]) -> Iterator[Numbered]:
    for batch in packed:
        for number, payload in zip(batch["number"], batch["table"], strict=True):
            yield number.as_py(), pa.ipc.open_stream(payload.as_buffer()).read_all()


def _unpersist(frame: "DataFrame") -> None:
    with suppress(Exception):  # If Spark is gone, so is what it cached.
        frame.unpersist()
