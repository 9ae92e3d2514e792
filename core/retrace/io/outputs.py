"""The one way out: results go to a file of this machine, or through Spark to a URL or table."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

from retrace.engine.batches import Batches, Kernel
from retrace.engine.session import Engine
from retrace.errors import RetraceError, SettingError
from retrace.io import export
from retrace.io.inputs import Data, as_list
from retrace.io.locations import Location, path_or_location

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Output = Path | Location
Destination = str | os.PathLike[str] | Location
"""A file whose name ends in .csv or .parquet, a URL with such a name, or `table:NAME`."""


def as_output(out: Destination) -> Output:
    return out if isinstance(out, Location) else path_or_location(out)


def checked_output(out: Destination | None, inputs: list[Data], engine: Engine) -> Output | None:
    """Refuses, before the job, an output that cannot be written or that would replace an input."""
    if isinstance(output := None if out is None else as_output(out), Location):
        check_location(output, engine)
    elif output:
        named = [each for data in inputs for each in as_list(data)]
        on_disk = [each.local_path if isinstance(each, Location) else each for each in named]
        export.check_destination(output, [each for each in on_disk if isinstance(each, Path)])
    return output


def check_location(output: Location, engine: Engine) -> None:
    if output.table and engine.has_own_driver and not _is_lasting(output.table, engine.spark):
        raise SettingError(
            f"This Spark has no metastore, so {output} would be gone when Retrace ends. Write to a "
            "file or URL, or give Spark one, as with spark.sql.catalogImplementation=hive "
            "(`spark_conf`)."
        )
    output.check_free(engine.spark)


def _is_lasting(table: str, spark: "SparkSession") -> bool:
    """Whether the table's catalog is another than the one that Spark keeps in memory."""
    if spark.conf.get("spark.sql.catalogImplementation") != "in-memory":
        return True
    catalogs = [*table.split(".")[:-1][:1], spark.catalog.currentCatalog()]
    plugins = (spark.conf.get(f"spark.sql.catalog.{name}", None) for name in catalogs)
    # Delta's plugin leaves the names of its tables to Spark's own catalog.
    return any(plugin and not plugin.endswith(".DeltaCatalog") for plugin in plugins)


def write(
    results: Batches | pa.Table,
    out: Output,
    engine: Engine,
    arrange: Callable[[pa.Table], pa.Table] = lambda table: table,
) -> int:
    """Returns the number of rows. `arrange` orders them, which only a single file can keep."""
    results = Batches.of(results) if isinstance(results, pa.Table) else results
    if isinstance(out, Path):
        export.write(table := arrange(results.collect()), out)
        return len(table)
    from pyspark.sql.pandas.types import from_arrow_schema

    results = results.map(arrange)
    results = (results.map(export.for_spreadsheets) if out.format == "csv" else results).cache()
    schema = from_arrow_schema(results.reduce(lambda table: table[:0]).schema)
    out.write(results.on_spark(engine).rows(schema))
    return results.count()


@dataclass(frozen=True)
class Results:
    """The rows that a job gave, where it stores no run."""

    count: int
    table: pa.Table | None
    """None if they went straight from Spark to a URL or table, without passing this process."""

    @classmethod
    def of(
        cls,
        rows: Batches,
        out: Output | None,
        engine: Engine,
        arrange: Kernel = lambda table: table,
    ) -> "Results":
        if isinstance(out, Location):
            return cls(write(rows, out, engine, arrange), None)
        table = arrange(rows.collect())
        return cls(write(table, out, engine) if out else len(table), table)

    def to_pandas(self) -> "pd.DataFrame":
        if self.table is None:
            raise RetraceError("Spark wrote these rows to the output. Read them from there.")
        return self.table.to_pandas()
