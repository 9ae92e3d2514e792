"""Excel workbooks. Cells become the text that a CSV export would hold."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.errors import InputError
from retrace.io import limits
from retrace.io.headers import listing
from retrace.io.layout import HEAD_ROWS, as_table
from retrace.io.raw import RawTable, rejections
from retrace.io.sources import ZIP
from retrace.settings.reading import ReadOptions

# A cell that holds only a time of day is dated to day 0 of the 1900 or the 1904 date system.
NO_DATE = "^(1899-12-3[01]|1904-01-01) "
OTHER_SHEETS = "Sheets with other columns"
SHARED_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>")
SHARED_CELL = re.compile(rb"""t=["']s["'][^>]*>\s*<(?:\w+:)?v>\s*(\d{1,10})""")


def read_workbook(name: str, content: bytes, options: ReadOptions) -> list[RawTable]:
    """The chosen sheet, or else the longest and all others with the same columns."""
    import fastexcel

    try:
        if content.startswith(ZIP):
            _check_size(name, zipfile.ZipFile(io.BytesIO(content)))
        book = fastexcel.read_excel(content)
        if options.sheet and options.sheet not in book.sheet_names:
            raise InputError(
                f"{name} has no sheet {options.sheet!r}. It has {listing(book.sheet_names)}."
            )
        sheets = [
            book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            for title in ([options.sheet] if options.sheet else book.sheet_names)
        ]
        filled = [sheet for sheet in sheets if sheet.height]
        hidden = [each.name for each in filled if each.visible != "visible" and not options.sheet]
        grids = {each.name: pa.table(each.to_arrow()) for each in filled if each.name not in hidden}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{name} is damaged, locked or no workbook: {cause}.") from error
    tables = [
        _read_sheet(f"{name}/{title}" if len(grids) > 1 else name, grid, options)
        for title, grid in grids.items()
    ]
    if not tables:
        return [RawTable.of(name, pa.table({}))]
    longest = max(tables, key=lambda raw: len(raw.table)).table.column_names
    alike = [raw for raw in tables if set(raw.table.column_names) == set(longest)]
    others = [raw for raw in tables if raw not in alike]
    notes = [rejections(raw.name, [None], OTHER_SHEETS) for raw in others]
    notes += [rejections(f"{name}/{title}", [None], "Hidden sheets") for title in hidden]
    filled_others = [raw for raw in others if len(raw.table)]
    return [replace(alike[0].noting(*notes), other_sheets=filled_others), *alike[1:]]


def _check_size(name: str, book: zipfile.ZipFile) -> None:
    """The library holds every cell's text, and ends the process if that is too much."""
    if "xl/workbook.xml" not in book.namelist():
        raise InputError(f"{name} is not an .xlsx or .xls workbook. Save it as one, or as CSV.")

    def parts(pattern: str) -> Iterator[bytes]:
        found = (part for part in book.infolist() if re.match(pattern, part.filename, re.I))
        return (book.open(part).read(part.file_size) for part in found)

    shared = b"".join(parts(r"xl/sharedStrings"))
    lengths = np.diff([0, *(end.end() for end in SHARED_END.finditer(shared))])
    size = 0
    for sheet in parts(r"xl/worksheets/"):
        _check_extent(name, sheet)
        # A text is stored once, however many cells hold it.
        used = np.fromiter((int(cell[1]) for cell in SHARED_CELL.finditer(sheet)), np.int64)
        size += np.append(lengths, 0).take(used, mode="clip").sum()
        limits.check_size(f"The text in the cells of {name}", size, limits.MAX_DOCUMENT_MB)


def _check_extent(name: str, sheet: bytes) -> None:
    """The library fills in a sheet's whole rectangle."""
    if not re.search(rb' r="[A-Z]{2}', sheet):  # Columns A to Z fit, however long.
        return
    columns, last_row = set(), 0
    for cell in re.finditer(rb' r="([A-Z]+)(\d+)"[^>/]*>', sheet):
        columns.add(cell[1])
        last_row = max(last_row, int(cell[2]))
    last = max(columns, key=lambda letters: (len(letters), letters), default=b"")
    width = sum((letter - ord("@")) * 26**at for at, letter in enumerate(last[::-1]))
    if width * last_row > limits.MAX_CELLS:
        raise InputError(
            f"A sheet of {name} reaches column {last.decode()} and row {last_row:,}, over "
            f"the limit of {limits.MAX_CELLS:,} cells. Clear stray ones, or save it as CSV."
        )


def _read_sheet(name: str, grid: pa.Table, options: ReadOptions) -> RawTable:
    columns = [
        pc.replace_substring_regex(column.cast(pa.string()).fill_null(""), NO_DATE, "")
        for column in grid.columns
    ]
    grid = pa.table(columns, grid.column_names)
    head = [list(row.values()) for row in grid.slice(0, HEAD_ROWS).to_pylist()]
    if not any(cell.strip() for row in head for cell in row):
        return RawTable.of(name, pa.table({}))
    return as_table(RawTable.of(name, grid, "Excel"), head, options.header)[0]
