"""A DataFrame for each set of columns that the files at a URL have."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import TYPE_CHECKING

from retrace.errors import InputError
from retrace.io.fetching import data_files
from retrace.io.large.columnar import read_columnar
from retrace.io.large.files import Files, Parsed
from retrace.io.large.text import first_lines, read_text
from retrace.io.listing import Listing
from retrace.settings.reading import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

ENDING = re.compile(r"\.([a-z]+)(\.gz)?$", re.IGNORECASE)
COLUMNAR = {"parquet": rb"PAR1", "orc": rb"ORC(?![ -~]{3})"}
"""How the files of each format begin."""
NOT_FOR_SPARK = rb"PK\x03\x04|\xd0\xcf\x11\xe0|SQLite format|fgb\x03|\0\0\x27\x0a|Obj\x01|\s*<\?xml"


def read_files(listing: Listing, spark: "SparkSession", options: ReadOptions) -> list[Parsed]:
    by_ending: dict[str | None, list[str]] = defaultdict(list)
    for file in data_files(listing):
        if listing.sizes[file]:
            by_ending[ending[1] if (ending := ENDING.search(file)) else None].append(file)
    by_columns: dict[frozenset[str], list[Parsed]] = defaultdict(list)
    for urls in by_ending.values():
        for parsed in _read(Files(spark, listing, urls), options):
            by_columns[frozenset(map(str.casefold, parsed.frame.columns))].append(parsed)
    if not any(by_columns):
        raise InputError(f"{listing.location} has no rows.")
    return [
        Parsed(
            alike[0].files, stack([it.frame for it in alike]), any(it.is_unsplit for it in alike)
        )
        for columns, alike in by_columns.items()
        if columns
    ]


def stack(frames: Sequence["DataFrame"]) -> "DataFrame":
    """One under another, by column name. A column becomes text where its types differ."""
    from pyspark.sql.types import AtomicType

    kinds = defaultdict(set)
    for field in (field for frame in frames for field in frame.schema):
        if isinstance(field.dataType, AtomicType):
            kinds[field.name.casefold()].add(field.dataType)

    def agreeing(frame: "DataFrame") -> "DataFrame":
        mixed = [name for name in frame.columns if len(kinds[name.casefold()]) > 1]
        texts = {name: frame[f"`{name.replace('`', '``')}`"].cast("string") for name in mixed}
        return frame.withColumns(texts) if texts else frame

    return reduce(lambda one, other: one.unionByName(other, True), map(agreeing, frames))


def _read(files: Files, options: ReadOptions) -> Iterator[Parsed]:
    """As in an upload, the kind is told from the content."""
    if files.is_named_for_its_codec:
        return read_columnar(files, "parquet")
    start = b"".join(first_lines(files, 1))
    if re.match(NOT_FOR_SPARK, start):
        raise InputError(
            f"Spark cannot parse {files.name}. Save large input as Parquet, ORC, "
            "CSV or JSON Lines, which may be gzipped."
        )
    format = next((name for name, magic in COLUMNAR.items() if re.match(magic, start)), None)
    return read_columnar(files, format) if format else read_text(files, options)
