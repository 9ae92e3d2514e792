"""Finds the table in a grid of text: below any title, with or without a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.io.headers import distinct
from retrace.io.raw import Part, RawTable, rejections

HEAD_ROWS = 60
TOTALS = {"total", "totals", "grand total", "合计", "总计"}
VALUE, PROSE, LABEL = "value", "prose", "label"
# A number, date, time or list, in full. "2nd driver" is a label.
_VALUE = re.compile(
    r"[-+\N{MINUS SIGN}($€£¥ ]*\.?\d(?:[\d\s.,:/+'%$€£¥)TZ年月日元-]|[eE][-+]?\d|[AP]M|UTC)*"
    r"|\d\d?[- ][A-Za-z]{3}[- ]\d{2,4}.*|[\[{].*[\]}]|LINESTRING.*",
    re.S,
)
_PROSE = re.compile(r"://|\w\.\w+\.\w|[.!。\uff01]$|[\uff0c。]|\S+(?: \S+){5}|[一-鿿].{10}|.{48}")
_PLAIN_NUMBER = re.compile(r"[-+]?\d[\d.:/-]*(?:[eE][-+]?\d+)?")

Row = Sequence[str]


def shape_of(cell: str) -> str:
    return VALUE if _VALUE.fullmatch(cell) else PROSE if _PROSE.search(cell[:200]) else LABEL


def mostly_numbers(cells: Row) -> bool:
    return 2 * sum(bool(_PLAIN_NUMBER.fullmatch(cell)) for cell in cells) >= len(cells)


def usual_width(rows: Sequence[Row]) -> int:
    """That of most rows, or of the header if a good share of the rows follow it."""
    wide = [row for row in rows if len(row) > 1]
    widths = Counter(map(len, wide))
    if not wide:
        return 1
    if _are_labels(wide[0]) and 3 * widths[len(wide[0])] > len(wide) + 2:
        return len(wide[0])
    return max(reversed(widths), key=widths.__getitem__)


def is_prose(rows: Sequence[Row]) -> bool:
    """Whether these are texts, one a line, that were cut at their own punctuation."""
    rows = [row for row in rows if any(map(str.strip, row))]
    width = usual_width(rows)
    alike = [row for row in rows if len(row) == width]
    if width == 1:
        return True
    shapes = ([shape_of(cell.strip()) for cell in column] for column in zip(*alike, strict=True))
    has_values = any(2 * column.count(VALUE) >= len(column) for column in shapes)
    if _are_labels(alike[0]) and (alike[0] is rows[0] or (has_values and len(alike) > 1)):
        return 3 * len(alike) < len(rows) and not has_values
    if has_values:
        return 2 * len(alike) < len(rows)
    are_clauses = all(cell[:1] in " " for row in alike[:5] for cell in row[1:])
    titles = rows.index(alike[0]) if _are_labels(alike[0]) else 0
    return are_clauses or titles > len(alike) or 5 * len(alike) < 4 * (len(rows) - titles)


def _are_labels(row: Row) -> bool:
    return all(shape_of(cell) == LABEL for cell in row)


def as_table(grid: RawTable, rows: Sequence[Row], header: bool | None) -> tuple[RawTable, int]:
    """The table in a grid whose first rows are given, and how many rows stand above its data."""
    names, above = _find_header(rows, grid.table.num_columns, header)
    skipped = {at: ",".join(row) for at, row in enumerate(rows[: above - any(names)], 1)}
    skipped = {at: row for at, row in skipped.items() if row.strip(", ")}
    if any(names) and rows[above:] and _is_units(rows[above], rows[above + 1 :]):
        above += 1
        skipped[above] = ",".join(rows[above - 1])
    titles = rejections(grid.name, [*skipped], "Rows above the table", [*skipped.values()])
    first = int(np.searchsorted(grid.lines, above, side="right"))
    kind = grid.format if any(names) else f"{grid.format}, no header"
    below = RawTable.of(grid.name, grid.table.slice(first), kind, grid.lines[first:], [titles])
    return _tidy(below, names), above


def _find_header(rows: Sequence[Row], width: int, header: bool | None) -> tuple[list[str], int]:
    """The column names, empty where there is none, and how many rows stand above the data."""
    rows = [[cell.strip() for cell in row] for row in rows]
    filled = [sum(map(bool, row)) * (width == 1 or len(row) > 1) for row in rows]
    if not any(filled):
        return [""] * width, 0
    fullest = min(width, max(filled))
    first = next(index for index, cells in enumerate(filled) if 2 * cells > fullest)
    # "Exported, 2024-01-31" may fill most of a narrow table's row and still be a title.
    full = next(index for index, cells in enumerate(filled) if cells >= fullest)
    if full > first and _header_votes(rows[full], rows[full + 1 :], VALUE) > 0:
        first = full
    if not (_is_header(rows[first], rows[first + 1 :]) if header is None else header):
        # A row that begins as the rows below do is one of them, however many cells it lacks.
        begins = shape_of(rows[first][0])
        while first and len(row := rows[first - 1]) == width and any(row):
            if header is None and not (
                begins == VALUE == shape_of(row[0]) or filled[first - 1] > 1
            ):
                break
            first -= 1
        return [""] * width, first
    return [*rows[first], *[""] * width][:width], first + 1


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row has nothing but short words, and those only above columns of numbers."""
    filled = [(at, cell.strip()) for at, cell in enumerate(row) if cell.strip()]
    return bool(filled and below) and all(
        len(cell) < 12
        and shape_of(cell) == LABEL
        and all(shape_of(other[at].strip()) == VALUE for other in below[:5] if other[at:])
        for at, cell in filled
    )


def _is_header(row: Row, below: Sequence[Row]) -> bool:
    numbers = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 5]
    if len(numbers) > 2 and numbers == list(range(numbers[0], numbers[0] + len(numbers))):
        # Columns named 0, 1, 2 or by year, unless the next row is just as orderly.
        return not below or len(numbers) > 3 or not all(cell.isdecimal() for cell in below[0])
    if not any(map(any, below)):
        return 2 * sum(shape_of(cell) != LABEL for cell in row) < len(row)
    if votes := _header_votes(row, below, VALUE) or _header_votes(row, below, PROSE):
        return votes > 0
    # A header's words do not come again in their own columns, as a category's do.
    again = (a == b != "" for other in below if other != row for a, b in zip(row, other))  # noqa: B905
    return not any(again)


def _header_votes(row: Row, below: Sequence[Row], shape: str) -> int:
    """Over the columns of this shape: one for a label on top, one against for more of the same."""
    votes = 0
    for column, cell in enumerate(row[:200]):
        shapes = Counter(shape_of(other[column]) for other in below if any(other[column:][:1]))
        if cell and shapes and 2 * shapes[shape] >= shapes.total():
            same = shape_of(cell) == shape or (shape == PROSE and len(cell.split()) > 3)
            votes += -1 if same else 1
    return votes


def _tidy(grid: RawTable, names: list[str]) -> RawTable:
    """Name the columns, and drop empty rows, repeated headers, a row of totals and empty edges."""
    table = grid.table
    dropped = [_rows_equal_to(table, [""] * len(names))]
    if any(names):
        dropped.append(_rows_equal_to(table, names))
        grid = grid.noting(grid.reject(dropped[-1], "Repeated headers"))
    kept = np.ones(len(table), bool)
    kept[np.concatenate(dropped)] = False
    last = len(kept) - 1 - int(kept[::-1].argmax()) if kept.any() else None
    if last and len(names) > 1 and _is_total(table.slice(last, 1)):
        kept[last] = False
        grid = grid.noting(grid.reject(np.array([last]), "A row of totals"))
    lines = grid.lines
    if not kept.all():
        table, lines = table.filter(kept), lines[kept]
    used = [bool(name) or _has_text(table.column(at)) for at, name in enumerate(names)]
    if not any(names) and any(used):  # With no header, columns are known by their position.
        used = [any(used[at:]) for at in range(len(used))]
    table = table.rename_columns(distinct(names)).select(np.flatnonzero(used).tolist())
    return replace(grid, table=table, lines=lines, parts=[Part(grid.name, len(table))])


def _rows_equal_to(table: pa.Table, cells: Row) -> np.ndarray:
    same = pc.equal(table.column(0), cells[0])
    for column, cell in zip(table.columns[1:], cells[1:], strict=True):
        if not pc.any(same).as_py():
            break
        same = pc.and_(same, pc.equal(column, cell))
    return np.flatnonzero(same.to_numpy())


def _has_text(column: pa.ChunkedArray) -> bool:
    return bool(pc.max(pc.binary_length(column)).as_py())


def _is_total(row: pa.Table) -> bool:
    cells = (column[0].as_py().strip(" :").casefold() for column in row.columns)
    return next(filter(None, cells), "") in TOTALS
