"""Parquet and ORC on Spark."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from retrace.io.large.files import Files, Parsed

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

CANNOT_MERGE = re.compile("CANNOT_MERGE|Failed to merge|Failed merging")
FOOTER_BYTES = 16 * 2**20


def read_columnar(files: Files, format: str) -> Iterator[Parsed]:
    """One table with the columns of all files, or several if the types of a column differ."""
    try:
        frame = files.load(format, mergeSchema=True)
        _ = frame.schema  # Spark Connect looks at the files only now.
    except Exception as error:
        if not (half := len(files.urls) // 2) or not CANNOT_MERGE.search(str(error)):
            raise
        yield from read_columnar(files.only(files.urls[:half]), format)
        yield from read_columnar(files.only(files.urls[half:]), format)
    else:
        yield Parsed(files, _with_timestamps(frame, files) if format == "parquet" else frame)


def _with_timestamps(frame: "DataFrame", files: Files) -> "DataFrame":
    """Spark reads nanosecond timestamps only as integers. The file tells them from long ids."""
    if "bigint" not in frame.schema.simpleString() or files.is_named_for_its_codec:
        return frame
    smallest = min(files.urls, key=files.listing.sizes.__getitem__)
    timestamps = {
        field.name: _as_timestamps(frame[f"`{field.name.replace('`', '``')}`"], field.type)
        for field in _stored_schema(files.only([smallest]))
        if "timestamp[ns" in str(field.type)
        and "bigint" in frame.schema[field.name].dataType.simpleString()
    }
    return frame.withColumns(timestamps) if timestamps else frame


def _as_timestamps(column: "Column", stored: pa.DataType) -> "Column":
    from pyspark.sql import functions

    if pa.types.is_struct(stored):
        for field in stored:
            quoted = f"`{field.name.replace('`', '``')}`"
            column = column.withField(quoted, _as_timestamps(column[field.name], field.type))
    elif hasattr(stored, "value_field"):
        return functions.transform(column, lambda item: _as_timestamps(item, stored.value_type))
    elif pa.types.is_timestamp(stored) and stored.unit == "ns":
        moment = functions.timestamp_micros((column.cast("decimal(19)") / 1000).cast("long"))
        return moment if stored.tz else moment.cast("timestamp_ntz")
    return column


def _stored_schema(file: Files) -> pa.Schema:
    """From the footer. Only Spark may be able to reach the file, and it cannot be told to seek."""
    start, end = "_metadata.file_block_start", "start + _metadata.file_block_length"
    lines = file.lines().selectExpr("cast(value as binary)", f"{start} as start", "_metadata")
    last = lines.where(f"{end} > _metadata.file_size - {FOOTER_BYTES}").select("value", "start")
    tail = b"\n".join(row.value for row in sorted(last.collect(), key=lambda row: row.start))
    return pq.read_schema(pa.BufferReader(tail))
