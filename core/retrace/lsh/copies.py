"""Collapses large groups of identical rows before a join, in which n of them make n² / 2 pairs."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.util import hash_array

from retrace.arrays import ragged
from retrace.engine.batches import Batches, partitions_for
from retrace.lsh.family import Family
from retrace.lsh.join import named

MOST_COPIES = 100
"""Up to this many identical rows, every pair of them is listed."""


@dataclass(frozen=True)
class Collapsed:
    rows: Batches
    """What is left to join. The first row of a large group stands for all of it."""
    count: int
    copies: Batches | None
    """A pair for each row that was taken out, with the first of its group."""

    def with_copies(self, pairs: Batches) -> Batches:
        return pairs.union(self.copies) if self.copies else pairs


def collapse(
    rows: Batches, count: int, family: Family, names: Mapping[str, str], inputs: int = 1
) -> Collapsed:
    """`rows` and `names` are as for `join`, and `count` is the number of rows.

    In a join of one input against another, a group must be large in both. Each input then keeps
    its first row, and a copy is paired with the first of the other input.
    """
    outlines = rows.map(partial(_outline, family))
    groups = outlines.by_key(partitions_for(count), partial(_large_groups, inputs)).collect()
    if not len(groups):
        return Collapsed(rows, count, None)
    firsts = rows.take(groups["first"].to_numpy())
    kept, copies = rows.split(partial(_split, groups, firsts, family, names), 2)
    in_groups = int(groups["size"].to_numpy().sum())
    logging.getLogger("retrace").info(
        "Large groups of identical rows: %s, with %s rows. Each copy is listed once, beside the "
        "first of its group.",
        f"{len(groups) // inputs:,}",
        f"{in_groups:,}",
    )
    return Collapsed(kept, count - in_groups + len(groups), copies)


def content_hashes(rows: pa.Table, family: Family) -> np.ndarray:
    """Equal for rows with the same item, and all but never for others."""
    items = ragged.from_arrow(rows[family.column])
    places = np.arange(len(items.values)) - np.repeat(items.offsets[:-1], items.sizes)
    salts = hash_array(np.arange(items.sizes.max(initial=0)) + 1)  # The hash of 0 is 0.
    cells = hash_array((items.values + 0).view(np.uint64) ^ salts[places])  # -0.0 + 0 is 0.0.
    running = np.append(np.uint64(0), cells.cumsum())
    return np.diff(running[items.offsets]).view(np.int64)


def _outline(family: Family, rows: pa.Table) -> pa.Table:
    against = rows["against"] if "against" in rows.column_names else np.zeros(len(rows), bool)
    return pa.table({"key": content_hashes(rows, family), "against": against, "row": rows["row"]})


def _large_groups(inputs: int, outlines: pa.Table) -> pa.Table:
    """For each large group and input: its `size`, its `first` row, and its copies' `partner`."""
    by_content = outlines.to_pandas().groupby(["key", "against"], as_index=False)
    groups = by_content.agg(size=("row", "size"), first=("row", "min")).query(
        f"size > {MOST_COPIES}"
    )
    groups = groups[groups.groupby("key")["key"].transform("size") == inputs]
    partners = groups["first"].to_numpy().reshape(-1, inputs)[:, ::-1].ravel()
    return pa.table({name: groups[name].to_numpy() for name in groups} | {"partner": partners})


def _split(
    groups: pa.Table, firsts: pa.Table, family: Family, names: Mapping[str, str], rows: pa.Table
) -> tuple[pa.Table, pa.Table]:
    """A kernel: the rows that stay, and the pair of each one that goes."""
    known, own = (
        pd.MultiIndex.from_frame(table.select(["key", "against"]).to_pandas())
        for table in (groups, _outline(family, rows))
    )
    group, numbers = known.get_indexer(own), rows["row"].to_numpy()
    is_copy = (group >= 0) & (numbers != groups["first"].to_numpy()[group])
    a, b = np.sort([groups["partner"].to_numpy()[group[is_copy]], numbers[is_copy]], axis=0)
    same = np.full(len(a), 0.0 if family.sign > 0 else 1.0)
    pairs = pa.table({"a": a, "b": b, family.measure_name: same})
    return rows.filter(~is_copy), named(pairs, pa.concat_tables([firsts, rows]), names)
