"""Reads vectors: one list column, or a column for each dimension."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.errors import RetraceError
from core.files import values
from core.files.headers import find_header, guess_roles, listing
from core.files.tables import RawTable

ALIASES = {"id": "id key name itemid rowid vectorid word 编号"}


@dataclass(frozen=True)
class VectorTable:
    ids: pa.ChunkedArray
    vectors: np.ndarray
    columns: list[str]
    rejected: pa.Table


def read_vectors(
    raw: RawTable, metric: str, id_column: str | None, columns: Sequence[str], decimal: str | None
) -> VectorTable:
    headers = raw.table.column_names
    chosen = [find_header(headers, name) for name in columns]
    id_name = guess_roles(headers, ALIASES, {} if id_column is None else {"id": id_column}).get(
        "id"
    )
    others = [name for name in headers if name != id_name]
    if id_name and others[:1] == ["column 1"]:  # With no header, it only numbers the rows.
        others = others[1:]
    lists = [name for name in chosen or others if values.holds_lists(raw.table[name])]
    if len(lists) > 1:
        raise RetraceError(f"{listing(lists)} all hold lists. Choose the vector (--column).")
    if lists:
        used, vectors = lists, _from_lists(raw.table[lists[0]])
    else:
        readable = [
            name for name in chosen or others if not pa.types.is_temporal(raw.table[name].type)
        ]
        numbers = {name: values.to_numbers(raw.table[name], decimal) for name in readable}
        used = chosen or [name for name in numbers if np.isfinite(numbers[name]).mean() > 0.5]
        if not used or not set(used) <= set(numbers):
            raise RetraceError(
                f"{raw.name} has no numbers to compare among {listing(chosen or headers)}."
            )
        vectors = np.column_stack([numbers[name] for name in used])
        if id_name is None and id_column is None:
            id_name = next((name for name in headers if name not in used), None)
            _refuse_a_counter(used[0], vectors[:, 0], bool(chosen or id_name))

    whole = np.isfinite(vectors).all(axis=1)
    if metric == "hamming" and len(odd := vectors[whole][~np.isin(vectors[whole], (0, 1))]):
        raise RetraceError(
            f"Hamming distance needs values of 0 or 1, and {raw.name} has {odd[0]:g}."
        )
    zero = whole & ~vectors.any(axis=1) & (metric == "cosine")
    rejected = [
        raw.rejected,
        raw.reject(~whole, "Vectors with a missing or unreadable number"),
        raw.reject(zero, "Vectors of zeros, which have no direction"),
    ]
    if not (kept := whole & ~zero).any():
        raise RetraceError(f"No row of {raw.name} holds a usable vector in {listing(used)}.")
    lines = pa.chunked_array([raw.row_ids()])
    ids = pc.coalesce(values.to_text(raw.table[id_name]), lines) if id_name else lines
    return VectorTable(ids.filter(kept), vectors[kept], used, pa.concat_tables(rejected))


def _from_lists(column: pa.ChunkedArray) -> np.ndarray:
    """A list of any other length than the commonest becomes NaN."""
    lists = values.to_number_lists(column)
    size = max(1, int(np.bincount(lists.sizes[lists.sizes > 0], minlength=1).argmax()))
    vectors = np.full((len(column), size), np.nan)
    vectors[lists.sizes == size] = lists.values[
        np.repeat(lists.sizes == size, lists.sizes)
    ].reshape(-1, size)
    return vectors


def _refuse_a_counter(name: str, numbers: np.ndarray, settled: bool) -> None:
    if (
        not settled
        and len(numbers) > 4
        and (numbers % 1 == 0).all()
        and (np.diff(numbers) > 0).all()
    ):
        raise RetraceError(
            f"The column {name} may be an id or a dimension. Give --id, or --id '' for none."
        )
