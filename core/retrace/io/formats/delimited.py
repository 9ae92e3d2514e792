"""CSV and its kin: CleverCSV picks the separator, and Arrow parses. Every cell stays text."""

import csv
import io
import math
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from retrace.errors import InputError
from retrace.io import limits
from retrace.io.formats.encodings import as_one_value
from retrace.io.layout import HEAD_ROWS, as_table, is_prose, mostly_numbers, usual_width
from retrace.io.raw import RawTable, rejections
from retrace.settings.reading import ReadOptions

NONE, SPACES, COLONS = "none", " ", "::"
# Of those that fit a file equally well, the first is the least likely to stand inside a cell.
SEPARATORS = {
    "\t": "tabs",
    ";": "semicolons",
    COLONS: "double colons",
    "|": "bars",
    ",": "commas",
    SPACES: "spaces",
    NONE: "one column",
}
UNUSED = "\x1f"  # ASCII's own separator, which stands in for those that Arrow cannot take.
ROW_BYTES = limits.MAX_ROW_MB * 2**20
HEAD_BYTES, HEAD_LINES = 2**14, 20

csv.field_size_limit(2 * ROW_BYTES)


def read_delimited(name: str, text: bytes, encoding: str, options: ReadOptions) -> RawTable:
    head = _head(name, text)
    if not head.strip(b'\t;|, \r\n"'):
        return RawTable.of(name, pa.table({}))
    separator = options.separator or _separator(head)
    marked, mark = _as_rfc_4180(text, separator)
    rows = _first_rows(marked, mark)
    if not options.separator and is_prose(rows):
        return read_delimited(name, text, encoding, replace(options, separator=NONE))
    width = usual_width(rows)
    limits.check_width(name, width)
    if len(text) * head.count(b"\n") / len(head) > limits.MAX_ROWS / 2:  # Counting takes a while.
        limits.check_rows(name, text.count(b"\n"))
    try:
        table, malformed = _parse(marked, mark, width)
    except pa.ArrowInvalid as error:
        if "straddl" not in str(error):
            raise
        raise InputError(f"A row of {name} is over the limit of {limits.MAX_ROW_MB} MB.") from None
    lines = np.arange(1, len(table) + len(malformed) + 1)
    if malformed:
        lines = np.delete(lines, np.fromiter(malformed, int) - 1)
    kind = f"{encoding} text with {SEPARATORS.get(separator, separator)}"
    raw, above = as_table(RawTable.of(name, table, kind, lines), rows, options.header)
    bad = {line: row for line, row in malformed.items() if line > above and row.strip(f"{mark} ")}
    return raw.noting(
        rejections(name, [*bad], "Rows with too many or too few cells", [*bad.values()])
    )


def _head(name: str, text: bytes) -> bytes:
    """Enough whole lines to see the separator in, without the empty ones."""
    size = HEAD_BYTES
    while size < min(len(text), ROW_BYTES) and len(text[:size].strip().splitlines()) < HEAD_LINES:
        size *= 4
    lines = text[:size].splitlines()
    limits.check_size(f"A row of {name}", max(map(len, lines), default=0) + 1, limits.MAX_ROW_MB)
    return b"\n".join(line for line in (lines if size >= len(text) else lines[:-1]) if line.strip())


def _separator(head: bytes) -> str:
    found = [each for each in SEPARATORS if each not in (SPACES, NONE) and each.encode() in head]
    found += [SPACES] * mostly_numbers(re.findall(r"[^ \n]+", head[:HEAD_BYTES].decode("latin-1")))
    if len(found) < 2:
        return next(iter(found), NONE)
    return max(found, key=lambda separator: _consistency(head, separator))


def _consistency(head: bytes, separator: str) -> float:
    """CleverCSV's score. A separator that cuts all lines alike is beyond doubt."""
    from clevercsv.consistency import ConsistencyDetector  # It takes long to load.
    from clevercsv.dialect import SimpleDialect

    marked, mark = _with_one_mark(head.replace(b"\0", b""), separator)
    dialect = SimpleDialect(mark, '"', "")
    score = ConsistencyDetector().compute_consistency_scores(marked.decode(), [dialect])[dialect]
    return math.inf if head.count(b"\n") < 2 * score.P else score.Q or 0.0


def _with_one_mark(text: bytes, separator: str) -> tuple[bytes, str]:
    if separator == SPACES:
        if any(gap in text for gap in (b"  ", b"\t", b" \r", b" \n", b"\n ")) or text[:1] == b" ":
            text = b"\n".join(b" ".join(line.split()) for line in text.splitlines())
        return text, SPACES
    if separator == NONE:
        return text, UNUSED
    if len(separator.encode()) > 1:
        return text.replace(separator.encode(), UNUSED.encode()), UNUSED
    return text, separator


def _as_rfc_4180(text: bytes, separator: str) -> tuple[bytes, str]:
    """Valid CSV as it is. Otherwise, a quote that does not wrap a whole cell is made text.

    Arrow would let such a quote swallow the rows after it, without an error.
    """
    text, mark = _with_one_mark(text, separator)
    edge, spaces = rf"\x{ord(mark):02x}\r\n", " *" * (mark != SPACES)
    cell = rf'(?:"(?:[^"]|"")*"|{spaces}(?:[^" {edge}][^{edge}]*)?)'
    end = text.find(b"\n", text.rfind(b'"')) + 1 or len(text)  # The rest has no quotes.
    quoted, valid = as_one_value(memoryview(text)[:end]), rf"\A{cell}(?:[{edge}]{cell})*\z"
    if b'"' not in text or pc.match_substring_regex(quoted, valid)[0].as_py():
        return text, mark
    inside = r'[^"\t]*+' if mark == "\t" else '[^"]*+'
    wrapped = rf'{spaces}("{inside}(?:""{inside})*+"){spaces}(?![^{edge}])'
    opened = re.compile(rf'(?<![^{edge}])(?:{wrapped}|{spaces}"[^{edge}]*+)'.encode())
    return opened.sub(lambda at: at[1] or b'"%s"' % at[0].replace(b'"', b'""'), text), mark


def _first_rows(text: bytes, mark: str) -> list[list[str]]:
    """Any empty rows at the top, and enough others to see the layout in."""
    rows: list[list[str]] = []
    filled = 0
    for row in csv.reader(io.TextIOWrapper(io.BytesIO(text), "utf-8", newline=""), delimiter=mark):
        rows.append(row)
        if (filled := filled + bool(filled or any(row))) == HEAD_ROWS:
            break
    return rows


def _parse(text: bytes, mark: str, width: int) -> tuple[pa.Table, dict[int, str]]:
    """Every row of the usual width, and the others by their number."""
    names = [str(column) for column in range(width)]
    malformed: dict[int, str] = {}

    def note(row: pyarrow.csv.InvalidRow) -> str:
        malformed[row.number] = row.text
        return "skip"

    def read(threads: bool) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(use_threads=threads, block_size=ROW_BYTES, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=mark,
                newlines_in_values=b'"' in text,
                ignore_empty_lines=False,
                invalid_row_handler=None if threads else note,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )

    try:
        return read(threads=True), malformed
    except pa.ArrowInvalid:  # Arrow numbers bad rows only when it reads on one thread.
        return read(threads=False), malformed
