"""Parquet and GeoParquet."""

import json

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from retrace.io import limits
from retrace.io.crs import with_crs
from retrace.io.raw import RawTable

VALUE_BYTES = 8
DELTAS = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}


def read_parquet(name: str, content: bytes) -> RawTable:
    file = pq.ParquetFile(pa.BufferReader(content))
    limits.check_rows(name, file.metadata.num_rows)
    _check_size(name, content, file.metadata)
    table = file.read()
    match json.loads((file.metadata.metadata or {}).get(b"geo", "{}")):
        case {"columns": dict(geometries)}:
            for column, about in geometries.items():
                table = with_crs(table, column, about.get("crs"))
    return RawTable.of(name, table)


def _check_size(name: str, content: bytes, metadata: pq.FileMetaData) -> None:
    """A text that repeats is stored once, so the sizes that the file states say too little."""
    size, coded, shortened = 0, set(), set()
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for at in range(group.num_columns):
            chunk, width = group.column(at), max(VALUE_BYTES, metadata.schema.column(at).length)
            size += max(chunk.total_uncompressed_size, width * chunk.num_values)
            if chunk.physical_type == "BYTE_ARRAY" and DELTAS.intersection(chunk.encodings):
                shortened.add(at)
            elif chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page:
                coded.add(at)
    limits.check_size(f"{name}, unpacked,", size, limits.MAX_TOTAL_MB)
    paths = [metadata.schema.column(at).path for at in coded - shortened]
    reader = pq.ParquetFile(pa.BufferReader(content), read_dictionary=paths).reader
    size, groups = 0, range(metadata.num_row_groups)
    # Texts that share their beginnings must be decoded to be measured, and so a few at a time.
    for columns, rows in ((coded - shortened, 2**20), (shortened, 2**6)):
        for batch in reader.iter_batches(rows, groups, sorted(columns)) if columns else ():
            size += sum(map(_decoded_bytes, batch.columns))
            limits.check_size(f"{name}, unpacked,", size, limits.MAX_TOTAL_MB)


def _decoded_bytes(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type):
        return pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0
    if pa.types.is_struct(column.type):
        return sum(map(_decoded_bytes, column.flatten()))
    return _decoded_bytes(column.values) if pa.types.is_nested(column.type) else column.nbytes
