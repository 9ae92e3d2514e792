"""The one table that training and scoring work on, whatever the file looked like.

It has `id`, `time` (seconds), `amount` and `label`, then a column for each entity and feature.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.engine.batches import Batches
from retrace.errors import InputError, RetraceError
from retrace.io import values
from retrace.io.headers import find_header, listing
from retrace.io.raw import RawTable
from retrace.io.values import ParseOptions
from retrace.payments import cells
from retrace.payments.labels import UNKNOWN, read_labels
from retrace.payments.layout import Layout, read_feature, read_times, time_column
from retrace.payments.roles import ID_WORDS, words_of

MOST_UNREADABLE = 0.01


@dataclass(frozen=True)
class Payments:
    name: str
    layout: Layout
    table: pa.Table
    unread: pa.Table
    """The rows with a cell that could not be read, and so counts as blank."""
    simulated: bool = False
    on_spark: Batches | None = None
    """All the payments, if they are too many for this process. `table` is then an even sample."""
    count_on_spark: int = 0
    origin: dict[str, Any] | None = None
    """Where and how the payments on Spark can be read again."""

    @property
    def count(self) -> int:
        return self.count_on_spark or len(self.table)

    @property
    def batches(self) -> Batches:
        """All the payments, each with its `row`."""
        return self.on_spark or Batches.of(numbered(self.table))


def numbered(table: pa.Table) -> pa.Table:
    """`row` is a payment's position, by which results find their way back."""
    return table.append_column("row", [np.arange(len(table))])


def own(header: str) -> str:
    """The name of a user's column among ours, with which it can then never clash."""
    return f"column {header}"


def read_payments(raw: RawTable, layout: Layout, parse_options: ParseOptions) -> Payments:
    """The label and the id may be missing, as they may in a file to be scored."""
    table, roles = _with_layouts_headers(raw, layout), layout.roles
    timezone = parse_options.timezone or layout.timezone
    parse_options = replace(parse_options, timezone=timezone, day_numbers=layout.has_dates)
    times, amounts = read_times(table, roles, parse_options), np.full(len(table), np.nan)
    labels, ids = np.full(len(table), UNKNOWN, np.int8), raw.row_ids()
    unread = [raw.rejected[:0]]
    if roles.id in table.column_names:
        ids = pc.coalesce(values.without_point_zero(values.to_text(table[roles.id])), ids)
    if roles.label in table.column_names:
        labels = read_labels(table[roles.label], roles.label, layout.fraud_values)
    if roles.time:
        unread.append(_check(raw, roles.time, time_column(table, roles), times, "a time"))
    if roles.amount:
        with cells.in_column(roles.amount):
            amounts = cells.numbers(table[roles.amount], parse_options)
        unread.append(_check(raw, roles.amount, table[roles.amount], amounts, "an amount"))
    columns = {"id": ids, "time": times, "amount": amounts, "label": labels}
    columns |= {own(name): cells.ids(table[name]) for name in roles.entities}
    for name, kind in layout.features.items():
        with cells.in_column(name):
            columns[own(name)] = column = read_feature(table[name], kind, times, parse_options)
        if kind == "number":
            numbers = column.to_numpy(zero_copy_only=False)
            unread.append(_check(raw, name, table[name], numbers, "a number", most=0.2))
    return Payments(raw.name, layout, pa.table(columns), pa.concat_tables(unread))


def join_customers(
    raw: RawTable, customers: RawTable, on: str | None = None, must_match: bool = True
) -> RawTable:
    """Adds the customers' columns. A payment whose customer is not listed gets blanks."""
    ours, theirs = _join_columns(raw.table, customers.table, on)
    details = customers.table.filter(values.to_text(customers.table[theirs]).is_valid())
    keys = values.to_names(details[theirs]).combine_chunks()
    counts = keys.value_counts()
    if repeated := counts.field("values").filter(pc.greater(counts.field("counts"), 1)):
        raise InputError(
            f"{customers.name} lists {repeated[0]} more than once in the column {theirs!r}. "
            "Keep one row for each customer, or join on another column (`join`)."
        )
    rows = pc.index_in(values.to_names(raw.table[ours]), keys)
    if must_match and rows.null_count == len(rows):
        raise InputError(
            f"No value of the column {ours!r} is in {customers.name}. Join on another (`join`)."
        )
    table = raw.table
    for name in details.drop_columns(theirs).column_names:
        header = f"{name} (customers)" if name in table.column_names else name
        table = table.append_column(header, details[name].take(rows))
    return replace(raw, table=table)


def _join_columns(payments: pa.Table, customers: pa.Table, on: str | None) -> tuple[str, str]:
    if on:
        ours, _, theirs = on.partition("=")
        headers = payments.column_names, customers.column_names
        return find_header(headers[0], ours), find_header(headers[1], theirs or ours)
    by_words = {tuple(words_of(name)): name for name in customers.column_names}
    shared = {
        name: by_words[words]
        for name in payments.column_names
        if (words := tuple(words_of(name))) in by_words and words != ("id",)
    }
    keys = [name for name in shared if ID_WORDS & set(words_of(name))] or list(shared)
    if len(keys) != 1:
        raise InputError(
            f"The payments and the customers share {listing(keys) or 'no column'}. Name the one "
            "to join on (`join`), as OURS=THEIRS if their names differ."
        )
    return keys[0], shared[keys[0]]


def _with_layouts_headers(raw: RawTable, layout: Layout) -> pa.Table:
    roles, found, missing = layout.roles, {}, []
    for name in [*roles.columns, *layout.features]:
        try:
            found[name] = raw.table[find_header(raw.table.column_names, name)]
        except RetraceError:
            missing += [name] * (name not in (roles.label, roles.id))
    if missing:
        raise InputError(
            f"{raw.name} lacks {listing(map(repr, missing))}, which the model was trained on. "
            "Add or rename the column; its cells may be blank. If it came from a table of "
            "customers, give that table again (`customers`)."
        )
    return pa.table(found)


def _check(
    raw: RawTable,
    name: str,
    column: values.Column,
    read: np.ndarray,
    what: str,
    most: float = MOST_UNREADABLE,
) -> pa.Table:
    """A stray cell in a large file is counted. More than that means the column is misread."""
    rows = cells.unreadable(column, read)
    if len(rows) > most * len(read):
        raise InputError(
            f"The column {name!r} holds {str(column[rows[0]])[:40]!r} on line {raw.lines[rows[0]]},"
            f" which is not {what}; {len(rows):,} of its {len(read):,} cells are unreadable. "
            "Correct or empty them, or choose another column."
        )
    return raw.reject(rows, f"Not {what} in the column {name!r}")
