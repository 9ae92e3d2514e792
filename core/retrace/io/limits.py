"""How much Retrace reads. Up to these sizes, time and memory grow linearly."""

from retrace.errors import InputError

MAX_FILE_MB = 2_000
MAX_TOTAL_MB = 4_000
MAX_FILES = 100_000
# A workbook, GPX file or JSON document is held as a tree, at several times its size.
MAX_DOCUMENT_MB = 1_000
MAX_CELLS = 50_000_000
MAX_CELLS_PER_VALUE = 10
MAX_ROW_MB = 16
MAX_LINE_MB = 64
MAX_COLUMNS = 20_000
MAX_ROWS = 100_000_000
MAX_DEPTH = 32


def check_size(what: str, size: int, limit_mb: int) -> None:
    if size > limit_mb * 2**20:
        raise InputError(f"{what} is over the limit of {limit_mb:,} MB. Split it into parts.")


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has {columns:,} columns. The limit is {MAX_COLUMNS:,}.")


def check_rows(name: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{name} has {rows:,} rows. The limit is {MAX_ROWS:,}: split it.")


def check_depth(name: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise too_deep(name)


def too_deep(name: str) -> InputError:
    return InputError(f"{name} nests lists and objects over the limit of {MAX_DEPTH} deep.")


def check_gaps(name: str, cells: int, filled: int) -> None:
    """A field that one record has takes room in all the others."""
    if cells > max(MAX_CELLS, MAX_CELLS_PER_VALUE * filled):
        raise InputError(
            f"The records of {name} have so many different fields that its table would be over "
            f"the limit of {MAX_CELLS:,} mostly empty cells. Export only the fields that you need."
        )
