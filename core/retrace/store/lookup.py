"""Finds rows by an id without reading a whole history.

Beside each Parquet file lies a sorted array with a word for each id and row group that has it.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from retrace.store.files import naming_damage

GROUP_ROWS = 2048
GROUP_BITS = np.uint64(20)
GROUPS = (np.uint64(1) << GROUP_BITS) - np.uint64(1)
NOT_IDS = {"file", "clock", "zone", "tariff"}
# What a byte is multiplied by, for each place in an id. Stored indexes depend on these.
WEIGHTS = np.cumprod(np.full(64, 0x9E3779B97F4A7C15, np.uint64))


def index_of(path: Path) -> Path:
    return path.with_suffix(".ids.npy")


def id_columns(schema: pa.Schema) -> list[str]:
    return [it.name for it in schema if pa.types.is_string(it.type) and it.name not in NOT_IDS]


def write_index(rows: pa.Table, path: Path) -> None:
    """`path` is that of the rows' own file."""
    groups = np.arange(len(rows), dtype=np.uint64) // np.uint64(GROUP_ROWS)
    columns = (rows[name] for name in id_columns(rows.schema))
    words = [_hashes(ids) | groups for ids in columns if ids.null_count < len(ids)]
    np.save(index_of(path), np.unique(np.concatenate([groups[:0], *words])))


def groups_with(path: Path, wanted: str) -> list[int]:
    """The row groups that may have this id. An index that is missing or damaged is made again."""
    try:
        words = np.load(index_of(path), mmap_mode="r")
    except (OSError, ValueError, EOFError):
        with naming_damage(path, "Give its delivery's file again, or withdraw that delivery."):
            write_index(pq.ParquetFile(path).read(), path)
        words = np.load(index_of(path), mmap_mode="r")
    (low,) = _hashes(pa.chunked_array([[wanted]]))
    found = words[words.searchsorted(low) : words.searchsorted(low | GROUPS, "right")]
    return (found & GROUPS).tolist()


def _hashes(ids: pa.ChunkedArray) -> np.ndarray:
    """The high bits of a word for each id."""
    text = ids.fill_null("").cast(pa.large_binary()).combine_chunks()
    bounds = np.frombuffer(text.buffers()[1], np.int64)[text.offset :][: len(text) + 1]
    letters = np.frombuffer(text.buffers()[2] or b"", np.uint8)[bounds[0] : bounds[-1]]
    bounds = bounds - bounds[0]
    places = np.arange(len(letters)) - np.repeat(bounds[:-1], np.diff(bounds))
    sums = np.zeros(len(letters) + 1, np.uint64)
    np.cumsum(letters * WEIGHTS[places % len(WEIGHTS)], out=sums[1:])
    return np.diff(sums[bounds]) & ~GROUPS
