"""The few things that classic Spark and Spark Connect do differently."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Shared = TypeVar("Shared")
SESSION_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    # A row may be a whole batch of several megabytes, so batches are cut by their size.
    "spark.sql.execution.arrow.maxBytesPerBatch": str(8 * 2**20),
    "spark.sql.execution.arrow.maxRecordsPerBatch": "100000",
    # Otherwise small inputs are embedded in the query plan, and copied with it.
    "spark.sql.execution.arrow.localRelationThreshold": "0",
    "spark.sql.adaptive.enabled": "false",
    # Files are split by their size alone, so that every cluster reads them in the same order.
    "spark.sql.files.minPartitionNum": "1",
    "spark.sql.files.maxPartitionBytes": str(32 * 2**20),
    # Otherwise a line with too many or too few cells passes, unless all columns are used.
    "spark.sql.csv.parser.columnPruning.enabled": "false",
    "spark.sql.legacy.javaCharsets": "true",  # Such as GBK, which Spark 4 refuses.
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    # A folder named driver=007 keeps its zeros.
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
}


def is_connect(spark: "SparkSession") -> bool:
    return ".connect." in type(spark).__module__


class Link(Protocol):
    """An open session."""

    spark: "SparkSession"

    def is_alive(self) -> bool: ...

    def cores(self) -> int: ...

    def share(self, value: Shared) -> Callable[[], Shared]:
        """What a kernel calls to get a value that may be too large to be sent within it."""

    def tag(self, job_id: str) -> None:
        """Mark all that the calling thread runs from now on."""

    def interrupt(self, job_id: str) -> None: ...

    def close(self) -> None:
        """Closes the session, even if the other end is gone."""
