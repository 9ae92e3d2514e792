"""Paths and tables that Spark itself reads and writes. Their rows never pass through the app."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from core.errors import RetraceError, cause_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

TABLE = "table:"
FORMATS = {".csv": "csv", ".tsv": "csv", ".txt": "csv", ".jsonl": "json", ".orc": "orc"}
SEPARATORS = ",;\t|"
# As RFC 4180 has it. Spark's own choice is a backslash, and it trims what it writes.
CSV = {
    "header": "true",
    "escape": '"',
    "ignoreLeadingWhiteSpace": "false",
    "ignoreTrailingWhiteSpace": "false",
}


@dataclass(frozen=True, repr=False)
class Place:
    """A URL such as `s3a://bucket/trips/*.csv` or `file:///data/trips`, or `table:db.name`."""

    text: str

    def __str__(self) -> str:
        return re.sub(r"(?<=://)[^/@]*:[^/@]*@", "", self.text)  # A key and its secret.

    @property
    def table(self) -> str | None:
        return self.text.removeprefix(TABLE) if self.text.startswith(TABLE) else None

    @property
    def format(self) -> str:
        name = "" if self.table else self.text.lower().removesuffix(".gz")
        return FORMATS.get(PurePosixPath(name).suffix, "parquet")

    def read(self, spark: "SparkSession", line_breaks: bool = False) -> "DataFrame":
        """Cells of text files stay text. Files with other columns than the first are an error.

        With `line_breaks`, a quoted cell may span lines, and one task reads a whole CSV file.
        """
        with self.failing_to("read"):
            if self.table:
                frame = spark.table(self.table)
            else:
                reader = spark.read.format(self.format).option("mode", "FAILFAST")
                if self.format == "csv":
                    header = "".join(row[0] for row in spark.read.text(self.text).head(1))
                    separator = max(SEPARATORS, key=header.count)
                    reader = reader.options(**CSV, sep=separator, enforceSchema=False)
                    reader = reader.option("multiLine", line_breaks)
                frame = reader.option("primitivesAsString", True).load(self.text)
            if not frame.columns:
                raise RetraceError(f"{self} has no rows.")
            return frame

    def check_free(self, spark: "SparkSession") -> None:
        """Spark writes a folder of parts, and replacing one would mean deleting all it holds."""
        if not (self.table or self.text.lower().endswith((".csv", ".parquet"))):
            raise RetraceError(f"The name of the output, {self}, must end in .csv or .parquet.")
        with self.failing_to("write"):
            if self.table and spark.catalog.tableExists(self.table):
                raise RetraceError(f"{self} exists already. Drop it, or choose another name.")
            if not self.table and self._holds_files(spark):
                raise RetraceError(f"{self} exists already. Delete it, or choose another name.")

    def write(self, frame: "DataFrame") -> None:
        """Spark moves the parts into place only once all are written."""
        self.check_free(frame.sparkSession)
        with self.failing_to("write"):
            if self.table:
                frame.write.saveAsTable(self.table)
            else:  # All there is to overwrite is what a job that failed has left.
                options = CSV if self.format == "csv" else {}
                frame.write.format(self.format).mode("overwrite").options(**options).save(self.text)

    @contextmanager
    def failing_to(self, verb: str) -> Iterator[None]:
        try:
            yield
        except RetraceError:
            raise
        except Exception as error:
            cause = cause_of(error).replace(self.text, str(self))
            raise RetraceError(f"Spark cannot {verb} {self}: {cause}") from None

    def _holds_files(self, spark: "SparkSession") -> bool:
        from pyspark.errors import AnalysisException

        files = spark.read.format("binaryFile").option("recursiveFileLookup", True)
        try:
            return bool(files.load(self.text).inputFiles())
        except AnalysisException as error:
            if error.getCondition() != "PATH_NOT_FOUND":
                raise
            return False


def path_or_place(text: str) -> Path | Place:
    """A plain name is a file of this machine's."""
    return Place(text) if re.match(rf"{TABLE}|[A-Za-z][\w+.-]*://", text) else Path(text)
