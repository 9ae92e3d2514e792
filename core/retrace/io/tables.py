"""Reads files of any supported kind into raw Arrow tables. The kind is told from the content."""

import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from retrace.errors import InputError
from retrace.io import limits
from retrace.io.crs import crs_of
from retrace.io.formats import gis, records, tracks
from retrace.io.formats.delimited import read_delimited
from retrace.io.formats.encodings import to_utf_8
from retrace.io.formats.parquet import read_parquet
from retrace.io.formats.workbook import read_workbook
from retrace.io.headers import listing
from retrace.io.raw import RawTable, rejections, stack
from retrace.io.sources import ZIP, Source, sources_at, unpacked, with_sidecars
from retrace.settings.reading import ReadOptions

PARQUET, OLD_EXCEL = b"PAR1", b"\xd0\xcf\x11\xe0"
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_path(path: Path, encoding: str | None = None) -> RawTable:
    return read_sources(sources_at([path]), ReadOptions(encoding))


def read_table(name: str, content: bytes, encoding: str | None = None) -> RawTable:
    return read_sources([Source(name, content)], ReadOptions(encoding))


def read_sources(sources: Iterable[Source], options: ReadOptions) -> RawTable:
    return as_one(read_groups(sources, options))


def as_one(groups: Sequence[RawTable]) -> RawTable:
    """All as one table. A file may lack columns, but may not have any that the widest lacks."""
    widest = max(groups, key=lambda raw: raw.table.num_columns)
    for raw in groups:
        if _columns(raw) - _columns(widest) or 2 * len(_columns(raw)) <= len(_columns(widest)):
            raise InputError(
                "The files hold different tables. "
                f"{widest.parts[0].file} has the columns {listing(widest.table.column_names, 8)}, "
                f"but {raw.parts[0].file} has {listing(raw.table.column_names, 8)}."
            )
    return _joined(groups, widest)


def read_groups(sources: Iterable[Source], options: ReadOptions) -> list[RawTable]:
    """One table for each set of columns, in any order or letter case, that the files have."""
    tables, passed_over, empty, size = [], [], [], 0
    for (name, content), sidecars in with_sidecars(unpacked(sources)):
        if content is None:
            passed_over.append(rejections(name, [None], "Files that hold no table"))
            continue
        for raw in _read(name, content, sidecars, options):
            raw = _with_partitions(raw, name)
            size += raw.table.nbytes * content.startswith((PARQUET, ZIP))
            limits.check_size("The unpacked input", size, limits.MAX_TOTAL_MB)
            if len(raw.table):
                tables.append(raw)
            else:
                empty.append(raw)
                passed_over += [raw.rejected, rejections(raw.name, [None], "Files with no rows")]
    if not tables:
        raise InputError(_why_empty(empty[0]) if empty else "None of the files holds a table.")
    first, *others = grouped(tables)
    return [first.noting(*passed_over), *others]


def grouped(tables: Iterable[RawTable]) -> list[RawTable]:
    """Those with the same columns and coordinate systems, one under another."""
    groups: dict[object, list[RawTable]] = {}
    for raw in tables:
        systems = frozenset(map(crs_of, raw.table.schema))
        groups.setdefault((_columns(raw), systems), []).append(raw)
    return [_joined(group, group[0]) for group in groups.values()]


def _read(
    name: str, content: bytes, sidecars: Mapping[str, bytes], options: ReadOptions
) -> list[RawTable]:
    try:
        if content.startswith(PARQUET):
            return [read_parquet(name, content)]
        if content.startswith((ZIP, OLD_EXCEL)):
            return read_workbook(name, content, options)
        if gis.kind_of(content):
            return gis.read_gis(name, content, sidecars)
        text, encoding = to_utf_8(name, content, options.encoding)
        if tracks.is_xml(text):
            return [tracks.read_xml(name, text, encoding)]
        if tracks.is_plt(text):
            return [tracks.read_plt(name, text)]
        if not options.separator and records.is_json(name, text):
            return [records.read_json(name, text, encoding)]
        return [read_delimited(name, text, encoding, options)]
    except RecursionError:
        raise limits.too_deep(name) from None
    except (pa.ArrowException, csv.Error, json.JSONDecodeError, OSError) as error:
        raise InputError(f"{name} is damaged: {error}") from error


def _with_partitions(raw: RawTable, name: str) -> RawTable:
    """Spark and Hive take a column out of the files, and name folders such as `city=Porto`."""
    for column, value in re.findall(r"/([^/=]+)=([^/]*)(?=/)", name):
        if len(raw.table) and unquote(column).casefold() not in _columns(raw):
            cell = pa.scalar(None if value == NULL_PARTITION else unquote(value), pa.string())
            cells = pa.repeat(cell, len(raw.table))
            raw = replace(raw, table=raw.table.append_column(unquote(column), cells))
    return raw


def _why_empty(raw: RawTable) -> str:
    if len(raw.rejected):
        cause, line = (raw.rejected[name][0] for name in ("cause", "line"))
        return f"{raw.name} has no usable rows. {cause}: {len(raw.rejected):,}, from line {line}."
    return f"{raw.name} has no rows." if raw.table.num_columns else f"{raw.name} is empty."


def _columns(raw: RawTable) -> frozenset[str]:
    return frozenset(name.casefold() for name in raw.table.column_names)


def _joined(raws: Sequence[RawTable], model: RawTable) -> RawTable:
    if len(raws) == 1:
        return raws[0]
    names = model.table.column_names
    spelled = {name.casefold(): name for name in names} | {name: name for name in names}
    tables = [
        raw.table.rename_columns(
            [spelled.get(name) or spelled[name.casefold()] for name in raw.table.column_names]
        )
        for raw in raws
    ]
    return RawTable(
        stack(tables),
        [part for raw in raws for part in raw.parts],
        np.concatenate([raw.lines for raw in raws]),
        pa.concat_tables(raw.rejected for raw in raws),
        "; ".join(dict.fromkeys(raw.format for raw in raws)),
        [sheet for raw in raws for sheet in raw.other_sheets],
    )
