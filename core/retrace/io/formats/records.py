"""JSON and JSON Lines. Nested objects become columns such as `driver.id`."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from retrace.errors import InputError
from retrace.io import limits
from retrace.io.crs import with_crs
from retrace.io.formats.geojson import GEOJSON_TYPES, crs_named_in, feature_records
from retrace.io.raw import RawTable, rejections, stack

BATCH_BYTES = 2**21
MAX_FIELDS = 200
_OPENING = re.compile(rb'\s*(\{\s*["}]|\[\s*[\]\[{"])')
_OBJECT_LINE = re.compile(rb'\n\{".*\}\r?\n')
_FIRST_LINE = re.compile(rb"\s*([^\r\n]*)\s*(\S?)")


def is_json(name: str, text: bytes) -> bool:
    """A table with no header may begin with a list too, but then the line goes on after it."""
    if re.search(r"\.(geo|nd)?jsonl?(\.gz)?$", name, re.I):
        return not text.isspace() and bool(text)
    return bool(_OPENING.match(text)) and text[-4096:].rstrip()[-1:] in b"]}"


def read_json(name: str, text: bytes, encoding: str) -> RawTable:
    first = _FIRST_LINE.match(text)
    assert first
    has_lines = first[2] or re.search(r"\.(jsonl|ndjson)", name, re.I)
    if has_lines:
        limits.check_size(f"A line of {name}", len(first[1]), limits.MAX_LINE_MB)
    if has_lines and isinstance(loads_or_none(first[1].decode()), dict | list):
        return _read_lines(name, text, f"{encoding} JSON Lines")
    limits.check_size(name, len(text), limits.MAX_DOCUMENT_MB)
    try:
        document = json.loads(text, strict=False)
    except ValueError as error:
        if _OBJECT_LINE.search(text, 0, 2**20) and first[2]:  # The first line alone may be bad.
            return _read_lines(name, text, f"{encoding} JSON Lines")
        raise InputError(f"{name} is not valid JSON: {error}.") from error
    table = with_crs(table_of(name, _records(document)), "lon", crs_named_in(document))
    return RawTable.of(name, table, f"{encoding} JSON")


def loads_or_none(line: str) -> Any:
    try:
        return json.loads(line, strict=False)
    except ValueError:
        return None


def _read_lines(name: str, text: bytes, kind: str) -> RawTable:
    stream = io.BytesIO(text if b"\n" in text else text.replace(b"\r", b"\n"))
    numbered = ((number, line) for number, line in enumerate(stream, 1) if not line.isspace())
    tables, lines, bad = [], [], {}
    names: set[str] = set()
    filled = 0
    while batch := list(_one_batch(name, numbered)):
        records = []
        for number, line in batch:
            if isinstance(record := loads_or_none(line.decode()), dict | list):
                records.append(record)
                lines.append(number)
            else:
                bad[number] = line.decode().strip()
        tables.append(table_of(name, records))
        names.update(tables[-1].column_names)
        limits.check_width(name, len(names))
        filled += sum(map(_filled, tables[-1].columns))
        limits.check_gaps(name, len(names) * len(lines), filled)
    rejected = rejections(name, [*bad], "Lines that are not JSON", [*bad.values()])
    return RawTable.of(name, stack(tables), kind, np.array(lines, int), [rejected])


def _one_batch(name: str, lines: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    """As Python objects, lines take many times their size."""
    size = 0
    for numbered in lines:
        if len(numbered[1]) > BATCH_BYTES:
            limits.check_size(f"A line of {name}", len(numbered[1]), limits.MAX_LINE_MB)
        yield numbered
        if (size := size + len(numbered[1])) > BATCH_BYTES:
            return


def _filled(cells: pa.ChunkedArray) -> int:
    return len(cells) - cells.null_count


def _records(document: Any) -> Sequence[Any]:
    """The rows of a document, in the shapes that web services and pandas write."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else []
    if isinstance(document.get("features"), list):
        return document["features"]
    if isinstance(document.get("schema"), dict) and isinstance(document.get("data"), list):
        numbering = document["schema"].get("primaryKey") == ["index"]  # An index with no name.
        rows = map(_as_object, document["data"])
        return [{k: v for k, v in row.items() if k != "index" or not numbering} for row in rows]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names = list(map(str, document["columns"]))
        lists = (row for row in document["data"] if isinstance(row, list))
        return [dict(zip(names, row, strict=False)) for row in lists] or document["data"]
    parts = list(document.values())
    if parts and all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        if all(map(str.isdecimal, parts[0])):
            return [{name: part[row] for name, part in document.items()} for row in parts[0]]
        return [{"id": key} | part for key, part in document.items()]
    if len(parts) > 1 and all(isinstance(p, list) and len(p) == len(parts[0]) for p in parts):
        return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
    listed = max(_lists_of_objects(document), key=len, default=None)
    return [document] if listed is None else listed


def _lists_of_objects(document: dict[str, Any]) -> Iterator[list[Any]]:
    for part in document.values():
        if isinstance(part, dict):
            yield from _lists_of_objects(part)
        elif isinstance(part, list) and all(isinstance(item, dict) for item in part[:1]):
            yield part


def table_of(name: str, records: Sequence[Any]) -> pa.Table:
    rows = [_as_object(record) for record in records]
    if any(row.get("type") in GEOJSON_TYPES for row in rows[:1]):
        rows = feature_records(rows)
    columns: dict[str, pa.Array] = {}
    filled = 0
    for header, cells in _columns(name, rows, "", 1):
        columns[header] = cells
        filled += _filled(cells)
        limits.check_width(name, len(columns))
        limits.check_gaps(name, len(columns) * len(rows), filled)
    return pa.table(columns)


def _as_object(record: Any) -> dict[str, Any]:
    if isinstance(record, dict):
        return record
    flat = isinstance(record, list) and not all(isinstance(cell, list) for cell in record)
    return {f"column {at}": cell for at, cell in enumerate(record if flat else [record], 1)}


def _columns(
    name: str, rows: list[dict[str, Any]], prefix: str, depth: int
) -> Iterator[tuple[str, pa.Array]]:
    keys = dict.fromkeys(key for shape in dict.fromkeys(map(tuple, rows)) for key in shape)
    limits.check_depth(name, depth)
    limits.check_width(name, len(keys))
    limits.check_gaps(name, len(keys) * len(rows), sum(map(len, rows)))
    for key in keys:
        cells = [row.get(key) for row in rows]
        if set(map(type, cells)) - {type(None)} != {dict}:
            yield prefix + key, _column(name, cells, depth)
        elif len(set().union(*filter(None, cells))) > MAX_FIELDS:  # Its keys are data, then.
            yield prefix + key, _as_text(cells)
        else:
            yield from _columns(name, [cell or {} for cell in cells], f"{prefix}{key}.", depth + 1)


def _column(name: str, cells: list[Any], depth: int) -> pa.Array:
    """Typed if the cells agree. Otherwise text, in which a long id keeps all its digits."""
    try:
        kinds = [kind := pa.infer_type(cells)]
        fields = 0
        while kinds := [each.field(at).type for each in kinds for at in range(each.num_fields)]:
            depth, fields = depth + 1, fields + len(kinds)
            limits.check_depth(name, depth)
        return pa.array(cells, kind) if fields <= MAX_FIELDS else _as_text(cells)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return _as_text(cells)


def _as_text(cells: list[Any]) -> pa.Array:
    written = (
        cell if cell is None or isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)
        for cell in cells
    )
    # Half an emoji, left by a program that cut the text short, has no UTF-8.
    return pa.array([cell and cell.encode(errors="replace").decode() for cell in written], "str")
