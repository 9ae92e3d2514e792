"""What makes a payment the same payment in another file, so that verdicts and labels follow it.

An id alone will not do, because two exports may each count from 1.
"""

import hashlib
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.cases.standing import PAYMENT, SIMULATED
from retrace.io.values import EARLIEST_EPOCH_S
from retrace.payments.labels import UNKNOWN
from retrace.payments.layout import Layout
from retrace.payments.table import own

LINE = "line"
QUARTER_HOUR_S = 900
MOST_LOOKALIKES = 0.01
"""If a larger share of a file's rows have an identical row, its cells identify no payment."""


def subject_prefix(simulated: bool) -> str:
    """Verdicts on simulated payments are never mixed with real ones."""
    return f"{SIMULATED * simulated}{PAYMENT}-"


def subjects(keys: np.ndarray, simulated: bool) -> list[str]:
    """The names that verdicts on payments with these keys are filed under."""
    return [f"{subject_prefix(simulated)}{key:016x}" for key in keys]


def hashes(table: pa.Table, names: list[str]) -> np.ndarray:
    rows = _joined(table, names).cast(pa.binary()).to_pylist()
    digests = b"".join(hashlib.blake2b(row, digest_size=8).digest() for row in rows)
    return np.frombuffer(digests, "<u8")


def coarse_keys(table: pa.Table, layout: Layout) -> np.ndarray:
    """A hash that is equal for two copies of a payment, and may be equal for two payments.

    Stored verdicts depend on this recipe, so it must never change.
    """
    roles = layout.roles
    others = ["id"] if roles.id else map(own, sorted(roles.entities or layout.features))
    return hashes(table, ["time", "amount", *others])


def details(table: pa.Table, layout: Layout) -> pa.Table:
    """The cells, as text, that may tell apart two payments with one coarse key."""
    names = sorted([*layout.roles.entities, *layout.features])
    cells = {LINE: table["id"]} | {plain_header(name): table[own(name)] for name in names}
    return pa.table(
        {name: pc.utf8_lower(cell.cast(pa.string())).fill_null("") for name, cell in cells.items()}
    )


def identifying_details(table: pa.Table, layout: Layout, rows: np.ndarray) -> pa.Table:
    """The `details` of some rows of a whole file, null where a detail is not needed.

    The entities always count. The features count unless the id, time and amount are enough, and
    the line counts only where there is no id and the cells are not enough either.
    """
    chosen = table.take(rows)
    cells, needs_features = details(chosen, layout), ~_is_unmistakable(chosen, layout)
    needed = {plain_header(name): needs_features for name in layout.features}
    needed[LINE] = _needs_line(table, layout, rows)
    return pa.table(
        {
            name: pc.if_else(needed[name], cells[name], None) if name in needed else cells[name]
            for name in cells.column_names
        }
    )


def keys_of(table: pa.Table, layout: Layout, rows: np.ndarray) -> np.ndarray:
    """A hash for each of these rows of a whole file, which no other payment has."""
    cells = identifying_details(table, layout, rows)
    cells = cells.append_column("coarse key", [coarse_keys(table.take(rows), layout)])
    return hashes(cells, cells.column_names)


def relabelled(table: pa.Table, labels: np.ndarray) -> pa.Table:
    """An unknown label leaves the old one standing."""
    return with_labels(table, np.where(labels == UNKNOWN, table["label"].to_numpy(), labels))


def with_labels(table: pa.Table, labels: np.ndarray) -> pa.Table:
    return table.set_column(table.column_names.index("label"), "label", [labels.astype(np.int8)])


def merged(files: list[pa.Table], layout: Layout) -> pa.Table:
    """Each payment of the files once, with its latest known label. The earliest file is first."""
    table, ours = files[0][:0], np.empty(0, np.uint64)
    for later in files:
        theirs = keys_of(later, layout, np.arange(len(later)))
        again = later["label"].take(pc.index_in(ours, pa.array(theirs))).fill_null(UNKNOWN)
        is_new = ~np.isin(theirs, ours)
        table = pa.concat_tables([relabelled(table, again.to_numpy()), later.filter(is_new)])
        ours = np.concatenate([ours, theirs[is_new]])
    return table


def _is_unmistakable(table: pa.Table, layout: Layout) -> np.ndarray:
    """Whether a payment has an id, an amount and a time, and an entity or a time of day too."""
    times, amounts = table["time"].to_numpy(), table["amount"].to_numpy()
    # A bare date is a multiple of a quarter of an hour in every time zone.
    is_specific = (times >= EARLIEST_EPOCH_S) & (times % QUARTER_HOUR_S > 0)
    for name in layout.roles.entities:
        is_specific |= np.asarray(table[own(name)].is_valid())
    return bool(layout.roles.id) & ~np.isnan(times + amounts) & is_specific


def _needs_line(table: pa.Table, layout: Layout, rows: np.ndarray) -> np.ndarray:
    """Whether each of these rows has no id, and could be mistaken for another row of its file."""
    if layout.roles.id or not len(rows):
        return np.zeros(len(rows), bool)
    times = table["time"].combine_chunks()
    near = np.flatnonzero(pc.is_in(times, times.take(rows)))
    names = ["time", "amount", *map(own, [*layout.roles.entities, *layout.features])]
    codes = _joined(table.take(near), names).combine_chunks().dictionary_encode().indices.to_numpy()
    has_lookalike = np.bincount(codes)[codes] > 1
    is_vague = not layout.roles.time and has_lookalike.mean() > MOST_LOOKALIKES
    return has_lookalike[np.searchsorted(near, rows)] | is_vague


def _joined(table: pa.Table, names: list[str]) -> pa.ChunkedArray:
    cells = (table[name].cast(pa.string()).fill_null("") for name in names)
    return pc.binary_join_element_wise(*cells, "\0")


def plain_header(header: str) -> str:
    """`Card id` and `CARD_ID` are one column."""
    return own(re.sub(r"[\s_-]", "", header.casefold()))
