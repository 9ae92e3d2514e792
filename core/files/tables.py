"""Reads a CSV or Parquet file into a raw Arrow table. CSV cells stay text."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from core.errors import RetraceError

ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
SEPARATORS = "\t;|,"
TOTALS = {"total", "totals", "grand total", "合计", "总计"}
MAX_FILE_MB = 2000
BLOCK_BYTES = 32 * 2**20
HEAD_ROWS = 40
REJECTED = pa.schema([("file", pa.string()), ("line", pa.int64()), ("cause", pa.string())])

csv.field_size_limit(BLOCK_BYTES)


@dataclass(frozen=True)
class RawTable:
    name: str
    table: pa.Table
    lines: np.ndarray
    """Each row's number as a spreadsheet would show it."""
    rejected: pa.Table
    encoding: str | None = None

    @classmethod
    def of(cls, name: str, table: pa.Table) -> "RawTable":
        return cls(name, table, np.arange(1, len(table) + 1), REJECTED.empty_table())


def rejections(name: str, lines: np.ndarray | list[int], cause: str) -> pa.Table:
    return pa.table([[name] * len(lines), lines, [cause] * len(lines)], schema=REJECTED)


def read_path(path: Path, encoding: str | None = None) -> RawTable:
    try:
        if path.stat().st_size > MAX_FILE_MB * 2**20:
            raise RetraceError(f"{path} is larger than {MAX_FILE_MB:,} MB. Split it into parts.")
        return read_table(path.name, path.read_bytes(), encoding)
    except OSError as error:
        raise RetraceError(f"Cannot read {path}: {error.strerror}.") from error


def read_table(name: str, content: bytes, encoding: str | None = None) -> RawTable:
    try:
        raw = (_read_parquet if content[:4] == b"PAR1" else _read_csv)(name, content, encoding)
    except (pa.ArrowException, csv.Error, OSError) as error:
        raise RetraceError(f"{name} is damaged, or is neither CSV nor Parquet: {error}") from error
    except (UnicodeError, LookupError) as error:
        raise RetraceError(f"{name} cannot be read as {encoding}: {error}.") from error
    if not len(raw.table):
        raise RetraceError(f"{name} has no rows.")
    return raw


def _read_parquet(name: str, content: bytes, _encoding: str | None) -> RawTable:
    table = pq.ParquetFile(pa.BufferReader(content)).read()
    return RawTable.of(name, table.rename_columns(_distinct(table.column_names)))


def _read_csv(name: str, content: bytes, encoding: str | None) -> RawTable:
    if encoding is None:
        matches = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=1)
        # Bytes are not valid UTF-8 by chance, however odd the text looks.
        match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
        if match is None or "\0" in str(match)[:4096]:
            raise RetraceError(f"{name} is neither CSV text nor Parquet. Save it as one of those.")
        encoding = match.encoding
    separator, names, skipped = _layout(name, content, encoding)
    malformed: dict[int, str] = {}

    def note(row: pyarrow.csv.InvalidRow) -> str:
        malformed[row.number] = row.text
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        # Arrow numbers bad rows only when it reads on one thread.
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=BLOCK_BYTES, column_names=names, encoding=encoding
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=note,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    lines = np.delete(
        np.arange(1, len(table) + len(malformed) + 1), np.fromiter(malformed, int) - 1
    )
    filled = sum(pc.binary_length(column).to_numpy() for column in table.columns) > 0
    kept = filled & (lines > skipped)
    bad = [line for line, text in malformed.items() if line > skipped and text.strip()]
    rejected = rejections(name, bad, "Rows with too many or too few cells")
    if kept.any() and _is_total(table.slice(last := np.flatnonzero(kept)[-1], 1)):
        kept[last] = False
        rejected = pa.concat_tables([rejected, rejections(name, [lines[last]], "A row of totals")])
    return RawTable(name, table.filter(kept), lines[kept], rejected, encoding)


def _is_total(row: pa.Table) -> bool:
    cells = (column[0].as_py().strip(" :").casefold() for column in row.columns)
    return next(filter(None, cells), "") in TOTALS


def _layout(name: str, content: bytes, encoding: str) -> tuple[str, list[str], int]:
    """The separator, the column names, and how many rows stand above the data."""

    def head(separator: str) -> list[list[str]]:
        text = io.TextIOWrapper(io.BytesIO(content), encoding, newline="")
        lines = (line.lstrip("\ufeff") for line in text)
        return list(islice(csv.reader(lines, delimiter=separator), HEAD_ROWS))

    def commonest_width(rows: list[list[str]]) -> tuple[int, int]:
        widths = Counter(len(row) for row in rows if len(row) > 1).most_common(1)
        return widths[0] if widths else (1, 0)

    heads = {separator: head(separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda candidate: commonest_width(heads[candidate])[1])
    rows = heads[separator]
    width, _ = commonest_width(rows)
    filled = [sum(map(bool, row)) if len(row) == width else 0 for row in rows]
    if not any(filled):
        raise RetraceError(f"{name} is empty.")
    first = next(index for index, cells in enumerate(filled) if 2 * cells > max(filled))
    cells = [cell.strip() for cell in rows[first]]
    numbers = [cell for cell in cells if cell.lstrip("-[")[:1].isdigit()]
    numbered = len(numbers) > 2 and any(
        numbers == [str(n + base) for n in range(len(numbers))] for base in (0, 1)
    )
    if 2 * len(numbers) >= width and not numbered:  # Data, then, and not a header.
        return separator, _distinct([""] * width), first
    return separator, _distinct(cells), first + 1


def _distinct(names: list[str]) -> list[str]:
    distinct: list[str] = []
    for position, name in enumerate(names, 1):
        distinct.append(name if name and name not in distinct else f"{name or 'column'} {position}")
    return distinct
