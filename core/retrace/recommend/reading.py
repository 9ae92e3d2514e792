"""Joins a file of interactions, and any files of users and items, into a `Log`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.engine.batches import Batches
from retrace.errors import InputError
from retrace.io import values
from retrace.io.findings import collect_rejected
from retrace.io.headers import find_header, listing
from retrace.io.inputs import Input
from retrace.io.raw import REJECTED, RawTable
from retrace.io.values import ParseOptions
from retrace.recommend import columns
from retrace.recommend.large_logs import check_catalogue, gather_users, grouped, unused_users
from retrace.recommend.log import Counts, Log, WholeLog
from retrace.recommend.rows import Form, Scale, extent_of, value_column
from retrace.recommend.side_tables import (
    check_listing,
    first_of_each,
    no_match,
    read_items,
    text_of,
)
from retrace.settings.reading import ReadOptions
from retrace.settings.recommend import InteractionColumns

MOST_ATTRIBUTES = 8
COMPARED_ROWS = 300_000


@dataclass(frozen=True)
class Reading:
    roles: Mapping[str, str] = field(default_factory=dict)
    """Overrides the guess. An empty name leaves a role without a column."""
    attributes: Sequence[str] | None = None
    parse_options: ParseOptions = field(default_factory=ParseOptions)
    liked_from: float | None = None
    """A rating this high is a like, and a lower one a refusal."""

    @classmethod
    def of(cls, columns: InteractionColumns, options: ReadOptions) -> "Reading":
        parsing = ParseOptions.of(vars(options))
        return cls(columns.named_columns(), columns.attribute or None, parsing, columns.liked_from)


def read_log(
    source: Input | RawTable,
    listed: Input | RawTable | None,
    items: RawTable | None,
    reading: Reading,
) -> Log:
    """`listed` is a table of users. Where it or the log is on Spark, they are joined there."""
    log, users = Input.of(source), listed and Input.of(listed)
    if users and users.is_local:
        users = Input.of(columns.with_known_headers(users.head))
    form = settle(log.sample, users.sample if users else None, reading)

    def read_rows(raw: RawTable, _positions: np.ndarray) -> list[pa.Table]:
        rows, first, left_out = form.log_rows(raw)
        return [rows, first, extent_of(rows), pa.concat_tables([raw.rejected, left_out])]

    rows, firsts, extents, rejected = log.split(read_rows, 4)
    shape = form.shape(extents.collect())
    first = grouped(firsts, "item", log.count, partial(first_of_each, "item")).cache()
    if not log.is_local:
        check_catalogue(first.count(), log.name)
    in_log = first.collect().sort_by("item")
    catalogue, unlisted, item_keys = read_items(in_log, form.roles, items, reading.roles)
    count, is_here = log.count, log.is_local and (not users or users.is_local)
    if users:
        (theirs,) = users.split(lambda raw, _: [form.user_rows(raw)], 1)
        if is_here:
            ids = rows.collect()["user"], theirs.collect()["user"].combine_chunks()
            unlisted[:0] = check_listing(*ids, users.head, "user")
        else:
            rejected = rejected.union(unused_users(theirs, users))
        rows, count = rows.union(theirs), count + users.count
    left_out = collect_rejected(
        rejected.union(Batches.of(pa.concat_tables([REJECTED.empty_table(), *unlisted])))
    )
    if is_here:
        return Log(
            log.name, shape, form.users_of(rows.collect(), item_keys, shape), catalogue, left_out
        )
    sample, everyone, totals = gather_users(form, rows, count, item_keys, shape)
    if users and not totals["joined"]:
        ids = (form.log_rows(log.sample)[0]["user"], form.user_rows(users.sample)["user"])
        raise no_match(*ids, users.name, "user")
    counts = Counts(totals["users"], totals["rows"], totals["chosen"])
    logged = np.asarray(pc.is_in(item_keys, in_log["item"].combine_chunks()))
    return Log(
        log.name, shape, sample, catalogue, left_out, on_spark=WholeLog(everyone, counts, logged)
    )


def settle(raw: RawTable, users: RawTable | None, reading: Reading) -> Form:
    """Makes every guess, from the whole files or from even samples of them."""
    roles = columns.guess_log(raw.table, reading.roles)
    headers = f"The columns are {listing(raw.table.column_names)}."
    if not (roles.get("item") or roles.get("title")):
        raise InputError(f"{raw.name} has no column of items. Name one (`item`). {headers}")
    if users and "user" not in roles:
        raise InputError(f"{raw.name} has no user id to join {users.name} by. Name it (`user`).")
    names = attribute_names(raw, users, reading)
    if "user" not in roles and not names:
        raise InputError(
            f"{raw.name} has neither user ids nor attributes of users. Name a column "
            f"(`user` or `attribute`). {headers}"
        )
    parse_options = reading.parse_options
    if "time" in roles:
        times = raw.table[roles["time"]]
        # Only the order of the times counts, and every batch must read them in the same unit.
        parse_options = values.settle_dates(times, replace(parse_options, day_numbers=False))
        tried = (values.to_seconds(some, parse_options) for some in (values.sample(times), times))
        if not any(np.isfinite(seconds).any() for seconds in tried):
            del roles["time"]  # The column holds something else.
    in_file = {n: users.table[n] for n in names if n in users.table.column_names} if users else {}
    in_log = {name: raw.table[name] for name in names if name not in in_file}
    return Form(
        raw.name,
        roles,
        reading.roles,
        _scale(raw.table, roles, reading),
        reading.liked_from,
        parse_options,
        columns.guess_users(users.table, reading.roles)["users_id"] if users else None,
        list(in_file),
        list(in_log),
        [name for name, column in (in_file | in_log).items() if columns.is_numeric(column)],
    )


def attribute_names(raw: RawTable, users: RawTable | None, reading: Reading) -> list[str]:
    """The columns, of either file, that describe a user."""
    listed = users.table.column_names if users else []
    if reading.attributes is not None:
        headers = list(dict.fromkeys(listed + raw.table.column_names))
        names = [find_header(headers, name) for name in reading.attributes if name]
        if len(names) > MOST_ATTRIBUTES:
            raise InputError(f"Name at most {MOST_ATTRIBUTES} attributes.")
        return list(dict.fromkeys(names))
    roles = columns.guess_log(raw.table, reading.roles)
    names = columns.guess_attributes(raw.table, roles)
    if "user" in roles:
        names = [name for name in names if _is_fixed_for_each(raw.table, roles["user"], name)]
    if users:
        taken = columns.guess_users(users.table, reading.roles)
        likely = columns.guess_attributes(users.table, taken)
        names = likely + [name for name in names if name not in listed]
    return names[:MOST_ATTRIBUTES]


def _is_fixed_for_each(table: pa.Table, user: str, name: str) -> bool:
    """Only users with several rows can tell, and a sample of a large log has few."""
    head = table[:COMPARED_ROWS]
    pairs = pa.table({"user": text_of(head[user]), "value": text_of(head[name])})
    counts = pairs.group_by("user").aggregate([("value", "count_distinct"), ("value", "count")])
    telling = counts.filter(pc.field("value_count") > 1)
    return (pc.mean(telling["value_count_distinct"]).as_py() or 1) < 1.1


def _scale(table: pa.Table, roles: dict[str, str], reading: Reading) -> Scale:
    if reading.liked_from is not None and ("label" in roles or "rating" not in roles):
        raise InputError("`liked_from` needs a column of ratings. Name it (`rating`).")
    if not (name := value_column(roles)):
        return "none"
    column, decimal = table[name], reading.parse_options.decimal
    only_flags = not np.isnan(columns.to_flags(text_of(column).unique().drop_null())).any()
    if only_flags and reading.liked_from is None:
        return "flags"
    if "label" not in roles:
        return "ratings"
    if columns.is_numeric(column) and (values.to_numbers(column, decimal) <= 0).any():
        return "counts"  # Of clicks, or 1 and -1.
    others = text_of(column).filter(np.isnan(columns.to_flags(column))).drop_null()
    if len(others) > len(column) // 20:
        raise InputError(
            f"{name} holds {others[0].as_py()[:40]}, which is neither 0/1 nor yes/no. If it holds "
            "ratings, name it as such (`rating`); else name another column (`label`)."
        )
    return "flags"
