"""What a column holds, and its cells as text, codes or lists."""

import json
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Column: TypeAlias = pa.Array | pa.ChunkedArray


def is_list(column: Column) -> bool:
    return hasattr(column.type, "value_field")


def is_text(column: Column) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_binary(column: Column) -> bool:
    return column.type in (pa.binary(), pa.large_binary(), pa.binary_view())


def holds_lists(column: Column) -> bool:
    return is_list(column) or any_starts_with(
        column, r'\s*(\[|\{-?\d|\{"\d{4}-\d\d-\d\d [^"]*"[,}])'
    )


def sample(column: Column, stretches: int = 10, rows: int = 100) -> Column:
    """Stretches from all over. `take` would first copy a column of many chunks into one."""
    if len(column) <= stretches * rows:
        return column
    starts = np.linspace(0, len(column) - rows, stretches).astype(int)
    chunked = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    parts = [part for at in starts for part in chunked.slice(at, rows).chunks]
    return pa.chunked_array([pa.concat_arrays(parts)])


def share_matching(column: Column, pattern: str) -> float:
    """The share of filled cells that match, judged from a sample."""
    filled = to_text(sample(column)).drop_null()
    if not len(filled):
        filled = sample(to_text(column).drop_null())
    return pc.mean(pc.match_substring_regex(filled, pattern)).as_py() or 0.0


def any_starts_with(column: Column, pattern: str) -> bool:
    return is_text(column) and share_matching(column, f"^{pattern}") > 0


def to_text(column: Column) -> Column:
    """Trimmed, and null if empty. Lists and objects are written as JSON."""
    if pa.types.is_nested(column.type) or is_binary(column):
        text = pa.array([_as_json(cell) if cell else None for cell in column.to_pylist()], "str")
        return pa.chunked_array([text]) if isinstance(column, pa.ChunkedArray) else text
    if pa.types.is_floating(column.type):
        return _floats_as_text(column.cast(pa.float64()), column.cast(pa.string()))
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    empty = pc.equal(text, "")
    return pc.if_else(empty, None, text) if pc.any(empty).as_py() else text


def _floats_as_text(numbers: Column, text: Column) -> Column:
    """pandas stores whole ids as floats if one is missing, and Arrow would write 1.2e+11."""
    is_whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**63))
    digits = pc.if_else(is_whole, numbers, None).cast(pa.int64(), safe=False).cast(pa.string())
    return pc.if_else(pc.is_nan(numbers), None, pc.coalesce(digits, text))


def to_plain_text(column: Column) -> Column:
    """Without full-width digits and odd spaces."""
    text = to_text(column)
    is_plain = pc.all(pc.string_is_ascii(text), min_count=0).as_py()
    return text if is_plain else pc.utf8_normalize(text, "NFKC")


def to_names(column: Column) -> Column:
    """Text in which names that look the same are the same, whatever their accents and spaces."""
    text = without_point_zero(to_text(column))
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    return pc.replace_substring(pc.utf8_normalize(text, "NFC"), "\N{NO-BREAK SPACE}", " ")


def without_point_zero(ids: Column) -> Column:
    """pandas writes the id 123 as 123.0, in just those files in which another row has none."""
    if not pc.any(pc.ends_with(ids, ".0")).as_py():
        return ids
    return pc.replace_substring_regex(ids, r"^(\d+)\.0$", r"\1")


def _as_json(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return json.dumps(cell, ensure_ascii=False, default=str)


def to_codes(column: Column) -> tuple[np.ndarray, pa.Array]:
    """A number for each row, or -1 if it is empty, and the text that each number stands for."""
    if pa.types.is_nested(column.type) or pa.types.is_dictionary(column.type) or not len(column):
        column = to_text(column)
    written = column.dictionary_encode()
    written = written.combine_chunks() if isinstance(written, pa.ChunkedArray) else written
    tidied = to_names(written.dictionary).dictionary_encode()
    renumbered = np.append(tidied.indices.fill_null(-1).to_numpy(), np.int32(-1))
    return renumbered[written.indices.fill_null(-1).to_numpy()], tidied.dictionary


def to_hashes(text: Column) -> np.ndarray:
    """32 bits for each cell, the same in every process."""
    coded = text.fill_null("").dictionary_encode()
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    hashes = pd.util.hash_array(coded.dictionary.to_numpy(zero_copy_only=False), categorize=False)
    return hashes.astype(np.uint32)[coded.indices.to_numpy()]


def to_lists(column: Column) -> Column:
    """A list column as it is, or text such as `[1.5, 2]`, `[1.5 2]` or `{1.5,2}` as its items."""
    if is_list(column):
        return column
    items = pc.utf8_trim(to_text(column), "[]{} \t\r\n")
    for quote in "\"'":
        items = pc.replace_substring(items, quote, "")
    items = pc.if_else(pc.equal(items, ""), None, items)
    if pc.any(pc.match_substring_regex(items, "[,:]")).as_py():
        return pc.split_pattern(items, ",")
    return pc.ascii_split_whitespace(items)
