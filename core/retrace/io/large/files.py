"""Files of one kind, and how Spark is told to read just those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from retrace.io.listing import Listing, path_of
from retrace.io.locations import escaped

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


@dataclass(frozen=True)
class Files:
    spark: "SparkSession"
    listing: Listing
    urls: Sequence[str]

    @property
    def name(self) -> str:
        """That of the first file."""
        return self.listing.name_of(self.urls[0])

    @property
    def is_named_for_its_codec(self) -> bool:
        """Such as a.parquet.snappy, which Spark would take for packed text if asked for lines."""
        return ".parquet." in path_of(self.urls[0]).name

    def only(self, urls: Sequence[str]) -> "Files":
        return replace(self, urls=urls)

    def load(self, format: str, schema: Any = None, **options: Any) -> "DataFrame":
        """Their rows, with a column for each level of partition folders."""
        if self.listing.is_partitioned:
            options["basePath"] = self.listing.base_url
        return self.spark.read.load(list(map(escaped, self.urls)), format, schema, **options)

    def lines(self) -> "DataFrame":
        """Their bytes, cut at each line feed, as the column `value`. Nothing is decoded."""
        return self.spark.read.text(list(map(escaped, self.urls)), lineSep="\n")


class Parsed(NamedTuple):
    files: Files
    frame: "DataFrame"
    is_unsplit: bool = False
    """Whether one task may have to read a whole file."""
