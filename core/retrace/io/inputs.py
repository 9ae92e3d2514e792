"""The one way in: a table from files, a URL, a Spark table, or a pandas, Arrow or Spark DataFrame.

Whatever fits is read into this process, and files by the same reader wherever they are stored.
A larger table stays on Spark. A job sees both as batches.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from retrace.engine.batches import Batches, SparkBatches, evenly
from retrace.engine.frames import from_arrow, to_arrow
from retrace.engine.reading import LINE, read_rows
from retrace.engine.session import Engine
from retrace.errors import InputError, SettingError
from retrace.io.fetching import fetch_files
from retrace.io.headers import distinct, listing
from retrace.io.large.reading import read_files, stack
from retrace.io.listing import Listing
from retrace.io.locations import Location, path_or_location
from retrace.io.raw import RawTable
from retrace.io.sources import Source, sources_at
from retrace.io.tables import as_one, read_groups
from retrace.io.values import to_codes
from retrace.settings.reading import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Data = Any
"""A path, a URL, `table:NAME`, a pandas, Arrow or Spark DataFrame, or a list of these."""
LOCAL_BYTES = 256 * 2**20
"""A URL, table or Spark DataFrame up to this size is read into this process."""
HEAD_ROWS, SAMPLE_ROWS = 5_000, 300_000
Step = Callable[[RawTable], RawTable]
RawKernel = Callable[[RawTable, np.ndarray], Sequence[pa.Table]]


@dataclass(frozen=True, eq=False)
class Input:
    """A table that has been read, or that Spark is ready to read."""

    head: RawTable
    """All rows if they are in this process, and else the first few thousand."""
    count: int
    frame: "DataFrame | None" = None
    engine: Engine | None = None
    location: Location | None = None
    steps: tuple[Step, ...] = ()
    """What has been done to `head`, and is yet to be done to the rows on Spark."""
    is_unsplit: bool = False
    """Whether one task may have to read a whole file."""

    @classmethod
    def of(cls, raw: "RawTable | Input") -> "Input":
        return raw if isinstance(raw, Input) else cls(raw, len(raw.table))

    @property
    def name(self) -> str:
        return self.head.name

    @property
    def is_local(self) -> bool:
        return self.frame is None

    @cached_property
    def sample(self) -> RawTable:
        """All rows if they are in this process, and else an even sample of them."""
        return self._some(SAMPLE_ROWS / self.count)

    def whole(self) -> RawTable:
        """All rows, for a table that this process must hold whatever its size."""
        return self._some(1)

    def extended(self, step: Step) -> "Input":
        """With the columns that this step adds to any of the rows."""
        return replace(self, head=step(self.head), steps=(*self.steps, step))

    def distinct(self, column: str) -> pa.Array:
        """The names that a column holds."""

        def names(raw: RawTable, _rows: np.ndarray) -> list[pa.Table]:
            return [pa.table({"name": to_codes(raw.table[column])[1]})]

        return self.split(names, 1, [column])[0].collect()["name"].unique()

    def _some(self, share: float) -> RawTable:
        if self.is_local:
            return self.head
        rows = self._rows().map(lambda table: table.filter(evenly(table[LINE].to_numpy(), share)))
        return _as_raw(self.name, rows.collect().sort_by(LINE), self.steps)

    def split(
        self,
        kernel: RawKernel,
        count: int,
        columns: Iterable[str] = (),
        grouped_by: str | None = None,
    ) -> list[Batches]:
        """Runs a kernel over all rows, and gives batches for each of its `count` results.

        The kernel gets some rows, and their positions in the input. It needs only `columns`, if
        any are named. Rows that agree in the column `grouped_by` reach it together.
        """
        if self.is_local:
            return list(map(Batches.of, kernel(self.head, np.arange(self.count))))
        name, steps = self.name, self.steps
        rows = self._rows(() if steps else columns, grouped_by)
        return rows.split(
            lambda some: kernel(_as_raw(name, some, steps), some[LINE].to_numpy() - 1), count
        )

    def _rows(self, columns: Iterable[str] = (), grouped_by: str | None = None) -> Batches:
        assert self.frame
        assert self.engine
        wanted = list(dict.fromkeys(columns)) or self.frame.columns
        rows = read_rows(self.engine, self.frame, wanted, grouped_by)
        if self.is_unsplit:
            return SparkBatches(self.engine, rows.frame.repartition(self.engine.cores))
        return rows


def read(data: Data, options: ReadOptions, engine: Engine) -> Input:
    """All of the data as one table."""
    inputs = read_tables(data, options, engine)
    heads = as_one([each.head for each in inputs])
    if all(each.is_local for each in inputs):
        return Input.of(heads)
    if len(inputs) == 1:
        return inputs[0]
    frames = [each.frame or from_arrow(engine.spark, each.head.table) for each in inputs]
    return _of_frame(listing(each.name for each in inputs), stack(frames), engine)


def read_tables(data: Data, options: ReadOptions, engine: Engine) -> list[Input]:
    """One table for each DataFrame or Spark table, and for each set of columns of the files."""
    given = as_list(data)
    fetched: list[Source] = []
    tables: list[Input] = []
    for each in given:
        if not isinstance(each, Path | Location):
            tables.append(_of_object(each, engine))
        elif isinstance(each, Path):
            continue
        elif each.table:
            with each.failing_to("read"):
                frame = engine.spark.table(each.table)
                tables.append(replace(_of_frame(str(each), frame, engine), location=each))
        elif files := fetch_files(listed := Listing.at(each, engine), engine, LOCAL_BYTES):
            fetched += files
        else:
            tables += _of_large_files(listed, options, engine)

    def sources() -> Iterator[Source]:
        yield from sources_at(each for each in given if isinstance(each, Path))
        yield from fetched

    has_files = fetched or any(isinstance(each, Path) for each in given)
    return [*map(Input.of, read_groups(sources(), options) if has_files else []), *tables]


def as_list(data: Data) -> list[Any]:
    """Each thing that the data consists of, with names made into paths and locations."""
    given = data if isinstance(data, list | tuple) else [] if data is None else [data]
    return [
        path_or_location(each) if isinstance(each, str | os.PathLike) else each for each in given
    ]


def is_spark_frame(data: Data) -> bool:
    return type(data).__module__.startswith("pyspark.sql") and type(data).__name__ == "DataFrame"


def _of_object(data: Data, engine: Engine) -> Input:
    if isinstance(data, RawTable | Input):
        return Input.of(data)
    if is_spark_frame(data):
        return _of_frame("DataFrame", data, engine)
    if not hasattr(data, "__arrow_c_stream__"):
        raise SettingError(
            f"Cannot read a {type(data).__name__}. Give a path, a URL, table:NAME, "
            "or a pandas, Arrow or Spark DataFrame."
        )
    try:
        if hasattr(data, "index") and hasattr(data, "rename_axis"):  # A named index is a column.
            table = pa.Table.from_pandas(data, preserve_index=any(data.index.names))
        else:
            table = pa.table(data)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"The DataFrame cannot be read: {error}") from None
    return Input.of(_with_rows(RawTable.of("DataFrame", table, "DataFrame")))


def _of_large_files(listed: Listing, options: ReadOptions, engine: Engine) -> list[Input]:
    place = listed.location
    with place.failing_to("read"):
        tables = read_files(listed, engine.spark, options)
        filled = [each for each in tables if not each.frame.isEmpty()] if tables[1:] else tables
        return [
            replace(
                _of_frame(files.name if filled[1:] else str(place), frame, engine),
                location=place,
                is_unsplit=is_unsplit,
            )
            for files, frame, is_unsplit in filled or tables
        ]


def _of_frame(name: str, frame: "DataFrame", engine: Engine) -> Input:
    frame = frame.toDF(*distinct(frame.columns))
    head = _with_rows(RawTable.of(name, to_arrow(frame.limit(HEAD_ROWS)), "Spark"))
    count = frame.count() if len(head.table) == HEAD_ROWS else len(head.table)
    if count * head.table.nbytes / len(head.table) > LOCAL_BYTES:
        return Input(head, count, frame, engine)
    return Input.of(head if count < HEAD_ROWS else RawTable.of(name, to_arrow(frame), "Spark"))


def _with_rows(raw: RawTable) -> RawTable:
    if not len(raw.table):
        raise InputError(f"{raw.name} has no rows.")
    return raw


def _as_raw(name: str, rows: pa.Table, steps: Sequence[Step]) -> RawTable:
    raw = RawTable.of(name, rows.drop_columns(LINE), lines=np.asarray(rows[LINE]))
    return reduce(lambda done, step: step(done), steps, raw)
