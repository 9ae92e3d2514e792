"""Reads one column as numbers, times or categories, and names it when that fails."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.errors import RetraceError
from retrace.io import values
from retrace.io.values import ParseOptions

BLANKS = pa.array(["na", "n/a", "#n/a", "nan", "null", "?", "-", "\\n"])
DATE = (
    r"(?i)^(\d{4}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2})([ T,日]|$)"
    r"|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W.*(\d{4}|:)|^\d\d?-[a-z]{3}-\d\d"
)


@contextmanager
def in_column(name: str) -> Iterator[None]:
    try:
        yield
    except RetraceError as error:
        raise RetraceError(f"In the column {name!r}: {error}") from None


def text(column: values.Column) -> values.Column:
    """Null where a cell is empty, or holds one of the usual stand-ins for nothing."""
    cells = values.to_text(column)
    if pa.types.is_integer(column.type):
        return cells
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), BLANKS), None, cells)


def ids(column: values.Column) -> values.Column:
    return values.without_point_zero(text(column))


def holds_dates(column: values.Column) -> bool:
    """Strictly so: nothing has said that this column is about time."""
    return values.holds_dates(column) and (
        not values.is_text(column) or values.share_matching(column, DATE) > 0.5
    )


def categories(column: values.Column) -> values.Column:
    return pc.utf8_lower(pc.utf8_normalize(text(column), "NFKC"))


def numbers(column: values.Column, parse_options: ParseOptions) -> np.ndarray:
    plain = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    read = values.to_numbers(column if plain else text(column), parse_options.decimal)
    return np.where(np.isfinite(read), read, np.nan)


def seconds(column: values.Column, parse_options: ParseOptions) -> np.ndarray:
    read = values.to_seconds(text(column) if values.is_text(column) else column, parse_options)
    return np.where(np.isfinite(read), read, np.nan)


def unreadable(column: values.Column, read: np.ndarray) -> np.ndarray:
    """The rows that are not blank, and yet gave no number."""
    rows = np.flatnonzero(np.isnan(read))
    return rows[np.asarray(text(column.take(rows)).is_valid())]
