"""CSV and JSON Lines on Spark. The reader of uploads learns the layout from the first lines."""

import codecs
import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from retrace.errors import InputError
from retrace.io import limits
from retrace.io.formats.encodings import SHOWN, to_utf_8
from retrace.io.headers import distinct, is_unnamed
from retrace.io.large.files import Files, Parsed
from retrace.io.listing import path_of
from retrace.io.locations import CSV
from retrace.io.sources import Source
from retrace.io.tables import read_sources
from retrace.settings.reading import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame
    from pyspark.sql.types import StructType

HEAD_LINES, LINE_BYTES = 300, limits.MAX_ROW_MB * 2**20
SEPARATORS = ",;\t| "
JSON = re.compile(r"\s*(\{|\[\s*(\{|$))")
JAVA_CHARSETS = {
    "big5hkscs": "Big5-HKSCS",
    "cp932": "windows-31j",
    "cp949": "windows-949",
    "utf-8-sig": "utf-8",
}
NOT_UTF_8 = "encode(value, 'UTF-8') != cast(value as binary)"


class Survey(NamedTuple):
    """What a pass over the lines of a file shows."""

    first_line: bytes
    is_utf_8: bool
    has_open_quote: bool
    """Whether a line ends inside quotes, so that a cell may span lines."""


def read_text(files: Files, options: ReadOptions) -> Iterator[Parsed]:
    """A table for each header and encoding that the files have."""
    left = _survey(files)
    while left:
        first = next(iter(left.values()))
        alike = files.only([url for url in left if left[url].is_utf_8 == first.is_utf_8])
        head, encoding = _head(alike, first, options)
        if JSON.match(head):
            yield Parsed(alike, _read_json(alike, encoding))
        elif not (layout := _layout(path_of(alike.urls[0]).name, head, options)):
            alike = alike.only(alike.urls[:1])
        else:
            separator, names, has_header = layout
            same = [url for url in alike.urls if left[url].first_line == first.first_line]
            alike = alike.only(same) if has_header else alike
            whole = "utf-16" in encoding or any(left[url].has_open_quote for url in alike.urls)
            how = {"sep": separator, "header": has_header, "encoding": encoding, "multiLine": whole}
            frame = alike.load("csv", _all_text(names), **CSV | how, mode="FAILFAST")
            yield Parsed(alike, frame, whole or alike.urls[0].endswith(".gz"))
        for url in alike.urls:
            del left[url]


def first_lines(files: Files, count: int) -> list[bytes]:
    lines = files.only(files.urls[:1]).lines()
    return _some(lines.where("_metadata.file_block_start = 0"), count)


def _some(lines: "DataFrame", count: int) -> list[bytes]:
    cut = lines.selectExpr(f"substring(cast(value as binary), 1, {LINE_BYTES})")
    return [bytes(row[0]) for row in cut.head(count)]


def _survey(files: Files) -> dict[str, Survey]:
    """For each file that is not blank."""
    from pyspark.sql.functions import expr

    lines = files.lines().selectExpr(
        "_metadata.file_path as file",
        "value",
        "if(_metadata.file_block_start = 0 and value rlike '[^ \\\\r]', "
        "monotonically_increasing_id(), null) as position",
    )
    rows = lines.groupBy("file").agg(
        expr(f"substring(cast(min_by(value, position) as binary), 1, {LINE_BYTES})"),
        expr(f"not any({NOT_UTF_8})"),
        expr("""any((octet_length(value) - octet_length(replace(value, '"'))) % 2 = 1)"""),
    )
    urls = {path_of(url): url for url in files.urls}
    found = {urls[path_of(unquote(file))]: Survey(*facts) for file, *facts in rows.collect()}
    return {url: found[url] for url in sorted(found) if found[url].first_line}


def _head(files: Files, survey: Survey, options: ReadOptions) -> tuple[str, str]:
    """The first lines of the first file, and Java's name for the encoding of all."""
    lines = first_lines(files, HEAD_LINES)
    quotes = enumerate(accumulate(line.count(b'"') for line in lines), 1)
    ends = [end for end, count in quotes if end > 1 and count % 2 == 0]  # Of whole records.
    head = b"\n".join(lines[: max(ends, default=len(lines))])
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return head.decode("utf-16", "ignore"), "utf-16"
    telling = [] if survey.is_utf_8 else _some(files.lines().where(NOT_UTF_8), HEAD_LINES)
    _, shown = to_utf_8(files.name, b"\n".join([head, *telling]), options.encoding)
    codec = codecs.lookup(next((name for name in SHOWN if SHOWN[name] == shown), shown)).name
    return head.decode(codec, "replace"), JAVA_CHARSETS.get(codec, codec)


def _layout(name: str, head: str, options: ReadOptions) -> tuple[str, list[str], bool] | None:
    """The separator, the columns, and whether the first line names them. None with no rows."""
    lines = head.strip("\r\n").splitlines(keepends=True)
    try:
        upload = read_sources([Source(name, head.encode())], replace(options, encoding="utf-8"))
    except InputError:
        if len(lines) == 1:
            return None
        raise
    names = upload.table.column_names
    has_header = not all(map(is_unnamed, names))
    for separator in [options.separator] if options.separator else SEPARATORS:
        marked = (line.replace(separator, separator[0]) for line in lines)
        cells = next(csv.reader(marked, delimiter=separator[0]))
        found = distinct(cell.strip() * has_header for cell in cells)
        if set(names) <= set(found) and all(map(is_unnamed, set(found) - set(names))):
            return separator, found, has_header
    raise InputError(
        f"Spark cannot parse {name}: its table must begin on the first line, with one mark between "
        "cells. Remove any title, name the mark (`separator`), or save it as Parquet."
    )


def _all_text(names: list[str]) -> "StructType":
    from pyspark.sql.types import StringType, StructField, StructType

    return StructType([StructField(name, StringType()) for name in names])


def _read_json(files: Files, encoding: str) -> "DataFrame":
    """As in an upload, nested objects become columns such as `driver.id`."""
    from pyspark.sql.functions import struct
    from pyspark.sql.types import StructType

    def flattened(column: "Column", kind: object, name: str) -> Iterator["Column"]:
        if isinstance(kind, StructType):
            for field in kind:
                yield from flattened(column[field.name], field.dataType, f"{name}.{field.name}")
        else:
            yield column.alias(name[1:])

    charset = {} if encoding == "utf-8" else {"encoding": encoding, "lineSep": "\n"}
    frame = files.load("json", mode="FAILFAST", primitivesAsString=True, **charset)
    return frame.select(*flattened(struct("*"), frame.schema, ""))
