"""Changes to Arrow tables that Arrow has no single call for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa


def replaced(table: pa.Table, **columns: np.ndarray | pa.Array | pa.ChunkedArray) -> pa.Table:
    """The same table, with other cells in these columns."""
    for name, cells in columns.items():
        cells = pa.array(cells) if isinstance(cells, np.ndarray) else cells
        table = table.set_column(table.column_names.index(name), name, cells)
    return table


def overwritten(table: pa.Table, chosen: np.ndarray, cells: Mapping[str, Any]) -> pa.Table:
    """The chosen rows get these cells, in those of the columns that the table has."""
    rows = np.where(chosen, len(table), np.arange(len(table)))
    return replaced(
        table,
        **{
            name: pa.chunked_array([*table[name].chunks, pa.array([cell], table[name].type)]).take(
                rows
            )
            for name, cell in cells.items()
            if name in table.column_names
        },
    )
