"""Numbers, with the separators, signs and currencies that people write them with."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays import ragged
from retrace.arrays.ragged import Ragged
from retrace.errors import UnclearError
from retrace.io.threads import on_all_cores
from retrace.io.values.cells import Column, is_text, sample, to_lists, to_text
from retrace.settings.reading import DECIMAL_MARKS

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
EITHER_MARK = ".,"
"""For numbers that never reach a thousand, and for columns from files that differ."""
SLICE_ROWS = 2**16


def to_numbers(column: Column, decimal: str | None = None) -> np.ndarray:
    """`decimal` settles only what can be read both ways, such as 1,234."""
    if not is_text(column):
        if pa.types.is_nested(column.type) or pa.types.is_temporal(column.type):
            return np.full(len(column), np.nan)
        return ragged.to_numpy(column.cast(pa.float64(), safe=False))
    column = column.cast(pa.string())
    numbers = np.empty(len(column))

    def read_plainly(start: int) -> bool:
        with suppress(pa.ArrowInvalid):
            if decimal != ",":
                numbers[start : start + SLICE_ROWS] = _cast(column.slice(start, SLICE_ROWS))
                return True
        return False

    def read_with_care(start: int) -> None:
        numbers[start : start + SLICE_ROWS] = _read(column.slice(start, SLICE_ROWS), marks)

    starts = range(0, len(column), SLICE_ROWS)
    plain = on_all_cores(read_plainly, starts)
    if failed := [start for start, done in zip(starts, plain, strict=True) if not done]:
        marks = decimal or decimal_marks(column) or "."
        on_all_cores(read_with_care, starts if marks == "," else failed)
    return numbers


def _cast(text: Column) -> np.ndarray:
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _read(text: Column, marks: str) -> np.ndarray:
    text = to_text(text)
    with suppress(pa.ArrowInvalid):
        if "." in marks or not pc.any(pc.match_substring(text, ".")).as_py():
            return _cast(pc.replace_substring(text, ",", ".") if "," in marks else text)
    text = _bare(text)
    for mark, other in (".,", ",."):
        group = rf"[{mark}]\d{{2,3}}"
        sure = rf"(?:{group})+[{mark}]\d{{3}}|(?:{group})+[{other}]\d*"
        thousands = sure if mark in marks else rf"{sure}|[{mark}]\d{{3}}"
        grouped = pc.match_substring_regex(text, rf"^[-+]?[1-9]\d{{0,2}}(?:{thousands})$")
        text = pc.if_else(grouped, pc.replace_substring(text, mark, ""), text)
    text = pc.replace_substring(text, ",", ".")
    return _cast(pc.if_else(pc.match_substring_regex(text, f"^{NUMBER}$"), text, None))


def _bare(text: Column) -> Column:
    """With digits, marks and a leading minus only."""
    text = pc.utf8_normalize(text, "NFKC")  # Full-width digits, odd spaces.
    text = pc.replace_substring_regex(text, r"[\x{2212}\p{Pd}]", "-")
    text = pc.replace_substring_regex(text, r"^(.+°) ?[SW]$", r"-\1")
    units = r"° ?[NE]$|[A-Z]{1,2}\$|[\s'\x{2019}°元\p{Sc}]|\b[A-Z]{3}\b"
    text = pc.replace_substring_regex(text, units, "")
    return pc.replace_substring_regex(text, r"^\((.+)\)$|^(.+)-$", r"-\1\2")


def decimal_marks(column: Column) -> str | None:
    """None if the column has no comma, and so nothing to settle."""
    if not is_text(column):
        return None
    column = column.cast(pa.string())
    with_commas = column.filter(pc.match_substring(column, ","))
    if not len(with_commas):
        return None
    text = _bare(to_text(sample(column, 100)))
    with_commas = _bare(to_text(sample(with_commas, 100)))

    def telling(cells: Column, mark: str, other: str) -> int:
        decimals = rf"\d[{mark}](\d\d?|\d{{4,}})$|\d{{4}}[{mark}]\d+$|^-?0[{mark}]"
        pattern = rf"{decimals}|[{other}]\d+[{mark}]\d+$|[{other}]\d{{3}}[{other}]\d{{3}}$"
        return pc.sum(pc.match_substring_regex(cells, pattern)).as_py() or 0

    counts = {".": telling(text, ".", ","), ",": telling(text, ",", ".")}
    if not any(counts.values()):
        counts = {".": telling(with_commas, ".", ","), ",": telling(with_commas, ",", ".")}
    unclear = with_commas.filter(pc.match_substring_regex(with_commas, r"^-?\d{1,3},\d{3}$"))
    if len(unclear) and not any(counts.values()):
        doubt = f"The comma in {unclear[0]} may mark decimals or thousands."
        raise UnclearError(doubt, "decimal", DECIMAL_MARKS)
    # A few slips of the pen do not make a second way of writing.
    return "".join(mark for mark in counts if 10 * counts[mark] > sum(counts.values())) or "."


def to_number_lists(column: Column) -> Ragged:
    lists = to_lists(column)
    sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
    return Ragged(ragged.offsets_of(sizes), to_numbers(pc.list_flatten(lists), decimal="."))
