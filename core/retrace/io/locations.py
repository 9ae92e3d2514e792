"""URLs and tables, which Spark reads and writes."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from retrace.errors import EngineError, RetraceError, SettingError, cause_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

TABLE = "table:"
CREDENTIALS = re.compile(r"(?<=://)[^/@]*:[^/@]*@")
"""A key and its secret, written before the host of a URL."""
# The names of all the parts of one write hold the same UUID.
WRITE_ID = re.compile(r"([0-9a-f]{8}-[0-9a-f-]{27})[^/]*$")
# As RFC 4180 has it. Spark's own choice is a backslash, and it trims what it writes.
CSV = {
    "header": "true",
    "escape": '"',
    "ignoreLeadingWhiteSpace": "false",
    "ignoreTrailingWhiteSpace": "false",
}


@dataclass(frozen=True, repr=False)
class Location:
    """A URL such as `s3a://bucket/trips/*.csv` or `file:///data/trips`, or `table:db.name`."""

    text: str

    def __str__(self) -> str:
        return CREDENTIALS.sub("", self.text)

    @property
    def table(self) -> str | None:
        return self.text.removeprefix(TABLE) if self.text.startswith(TABLE) else None

    @property
    def local_path(self) -> Path | None:
        return Path(self.text.removeprefix("file://")) if self.text.startswith("file:///") else None

    @property
    def format(self) -> str:
        """In which an output is written."""
        return "csv" if not self.table and self.text.lower().endswith(".csv") else "parquet"

    def check_free(self, spark: "SparkSession") -> None:
        """Refuses an output unless it is a new table, a new folder or an empty folder."""
        if not (self.table or self.text.lower().endswith((".csv", ".parquet"))):
            raise SettingError(f"The name of the output, {self}, must end in .csv or .parquet.")
        with self.failing_to("write"):
            if not self.table:
                self._check_empty(spark)
            elif spark.catalog.tableExists(self.table):
                raise SettingError(f"{self} exists already. Drop it, or choose another name.")

    def write(self, frame: "DataFrame") -> None:
        """Writes a new table or a folder of parts, and deletes nothing that others put there.

        Spark moves the parts into place only once all are written.
        """
        spark = frame.sparkSession
        self.check_free(spark)
        with self.failing_to("write"):
            if self.table:
                frame.write.saveAsTable(self.table)
                return
            options = CSV if self.format == "csv" else {}
            # "overwrite" would delete what has arrived since the check, and "error" would refuse
            # the empty folder that a failed write leaves.
            frame.write.format(self.format).mode("append").options(**options).save(self.text)
            files = _data_files(spark, escaped(self.text)) or []
        if len({tuple(WRITE_ID.findall(file)) for file in files}) > 1:
            raise SettingError(
                f"Something else wrote to {self} during the job, so the results are mixed with "
                "other files. Run the job again with another name for the output."
            )

    @contextmanager
    def failing_to(self, verb: str) -> Iterator[None]:
        try:
            yield
        except RetraceError:
            raise
        except Exception as error:
            cause = CREDENTIALS.sub("", cause_of(error))
            raise EngineError(f"Spark cannot {verb} {self}: {cause}") from None

    def _check_empty(self, spark: "SparkSession") -> None:
        files = _data_files(spark, escaped(self.text))
        # Spark lists no name that begins with _ or a dot, but a pattern does match such names.
        if files is None or not (files or exists(spark, f"{escaped(self.text)}/*")):
            return
        if not files and exists(spark, f"{escaped(self.text)}/_temporary"):
            raise SettingError(
                f"{self} exists already: a Spark job is writing there, or was interrupted there. "
                "Choose another name, or delete the folder if no job is running."
            )
        hidden = "" if files else ", and holds hidden files or folders"
        raise SettingError(f"{self} exists already{hidden}. Delete it, or choose another name.")


def escaped(url: str) -> str:
    """The glob pattern that matches this URL alone. Spark expands patterns only to read."""
    host = re.match(r"([^/]*://[^/]*)?", url)
    assert host
    return host[0] + re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", url[host.end() :])


def exists(spark: "SparkSession", pattern: str) -> bool:
    return _data_files(spark, pattern) is not None


def _data_files(spark: "SparkSession", pattern: str) -> list[str] | None:
    """The files that Spark would read at a glob pattern, or None if nothing at all matches it.

    This works on Spark Connect too, whose clients cannot call Hadoop's file system.
    """
    from pyspark.errors import AnalysisException

    reader = spark.read.format("binaryFile").option("recursiveFileLookup", True)
    try:
        return reader.load(pattern).inputFiles()
    except AnalysisException as error:
        if "[PATH_NOT_FOUND]" not in str(error):
            raise
        return None


def path_or_location(name: str | os.PathLike[str]) -> Path | Location:
    """A plain name is a file of this machine's."""
    is_url = isinstance(name, str) and re.match(rf"{TABLE}|[A-Za-z][\w+.-]*://", name)
    return Location(str(name)) if is_url else Path(name)
