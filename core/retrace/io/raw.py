"""A table as it was read, with the file and line that each row came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.io import values
from retrace.io.headers import distinct, listing

REJECTED = pa.schema(
    {"file": pa.string(), "line": pa.int64(), "cause": pa.string(), "content": pa.string()}
)
SHOWN_CHARACTERS = 1_000


class Part(NamedTuple):
    """The stretch of a table's rows that came from one file."""

    file: str
    rows: int


@dataclass(frozen=True, eq=False)
class RawTable:
    table: pa.Table
    parts: Sequence[Part]
    lines: np.ndarray
    """Each row's number in its file, as a spreadsheet would show it."""
    rejected: pa.Table
    format: str = "Parquet"
    """For people to read, such as `CSV, gb18030`."""
    other_sheets: Sequence["RawTable"] = ()
    """Those of its workbook that have other columns. They are counted as left out."""

    @classmethod
    def of(
        cls,
        name: str,
        table: pa.Table,
        format: str = "Parquet",
        lines: np.ndarray | None = None,
        rejected: Sequence[pa.Table] = (),
    ) -> "RawTable":
        return cls(
            table.rename_columns(distinct(table.column_names)),
            [Part(name, len(table))],
            np.arange(1, len(table) + 1) if lines is None else lines,
            pa.concat_tables([REJECTED.empty_table(), *rejected]),
            format,
        )

    @property
    def name(self) -> str:
        return listing((part.file for part in self.parts), most=3, letters=200)

    def part_of(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(np.cumsum([part.rows for part in self.parts]), rows, side="right")

    def file_of(self, rows: np.ndarray) -> pa.Array:
        return pa.array([part.file for part in self.parts]).take(self.part_of(rows))

    def row_ids(self, rows: np.ndarray | None = None) -> pa.Array:
        """Names for rows that have no id: the line, after the file if there are several."""
        rows = np.arange(len(self.table)) if rows is None else rows
        lines = pa.array(self.lines[rows]).cast(pa.string())
        if len(self.parts) == 1:
            return lines
        return pc.binary_join_element_wise(self.file_of(rows), lines, ":")

    def reject(self, chosen: np.ndarray, cause: str) -> pa.Table:
        """The account of rows, given as a mask or as positions, that are left out."""
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        if not len(rows):
            return REJECTED.empty_table()
        cells = [values.to_text(column).fill_null("") for column in self.table.take(rows).columns]
        content = pc.binary_join_element_wise(*cells, ",")
        account = rejections("", self.lines[rows], cause, content)
        return account.set_column(0, "file", self.file_of(rows))

    def take(self, rows: np.ndarray) -> "RawTable":
        """These rows, which must ascend, without the account of any others."""
        counts = np.bincount(self.part_of(rows), minlength=len(self.parts))
        parts = [Part(part.file, count) for part, count in zip(self.parts, counts, strict=True)]
        rejected = REJECTED.empty_table()
        return RawTable(self.table.take(rows), parts, self.lines[rows], rejected, self.format)

    def slices(self, size: int) -> list["RawTable"]:
        """The table cut into slices of about this many bytes."""
        rows = max(1, len(self.table) * size // max(1, self.table.nbytes))
        ends = np.cumsum([0, *(part.rows for part in self.parts)])
        files = [part.file for part in self.parts]
        return [
            replace(
                self,
                table=self.table.slice(start, rows),
                lines=self.lines[start : start + rows],
                parts=list(map(Part, files, np.diff(ends.clip(start, start + rows)))),
            )
            for start in range(0, max(1, len(self.table)), rows)
        ]

    def noting(self, *rejected: pa.Table) -> "RawTable":
        return replace(self, rejected=pa.concat_tables([self.rejected, *rejected]))


def rejections(
    name: str,
    lines: np.ndarray | Sequence[int | None],
    cause: str,
    content: values.Column | Sequence[str] | None = None,
) -> pa.Table:
    count = len(lines)
    columns = [pa.repeat(name, count), lines, pa.repeat(cause, count)]
    rows = pa.table([*columns, [None] * count if content is None else content], schema=REJECTED)
    shown = pc.utf8_slice_codeunits(rows["content"], 0, SHOWN_CHARACTERS)
    return rows.set_column(3, "content", shown)


def stack(tables: Sequence[pa.Table]) -> pa.Table:
    """One under another. A column becomes text where its types differ, as in a CSV file."""
    kinds: dict[str, set[pa.DataType]] = {}
    for schema in {table.schema.remove_metadata() for table in tables}:
        for field in schema:
            kinds.setdefault(field.name, set()).add(field.type)
    mixed = {name for name, types in kinds.items() if len(types - {pa.null()}) > 1}

    def agreeing(table: pa.Table) -> pa.Table:
        for name in mixed.intersection(table.column_names):
            table = table.set_column(
                table.column_names.index(name), name, values.to_text(table[name])
            )
        return table

    return pa.concat_tables(map(agreeing, tables), promote_options="default")
