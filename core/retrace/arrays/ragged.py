"""Rows of different lengths, held as Arrow holds a list column."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Ragged(NamedTuple):
    """Row `i` is `values[offsets[i]:offsets[i + 1]]`."""

    offsets: np.ndarray
    values: np.ndarray

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> "Ragged":
        return cls(np.arange(len(matrix) + 1) * matrix.shape[1], matrix.ravel())

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        """The row that each value belongs to."""
        return np.repeat(np.arange(len(self.offsets) - 1), self.sizes)

    def row(self, index: int) -> np.ndarray:
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def to_arrow(self) -> pa.ListArray:
        return pa.ListArray.from_arrays(pa.array(self.offsets, pa.int32()), self.values)


def from_arrow(column: pa.Array | pa.ChunkedArray) -> Ragged:
    """A null list becomes an empty row, and a null number NaN."""
    sizes = pc.list_value_length(column)
    sizes = sizes.fill_null(0) if sizes.null_count else sizes
    return Ragged(offsets_of(sizes.to_numpy()), to_numpy(pc.list_flatten(column)))


def to_numpy(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Always writable: numba would compile every function again for read-only arrays."""
    values = column.to_numpy(zero_copy_only=False)
    return values if values.flags.writeable and values.flags.c_contiguous else values.copy()


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=offsets[1:])
    return offsets
