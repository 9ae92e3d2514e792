"""Joins a file of interactions, and any files of users and items, into a `Log`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.errors import RetraceError
from core.files import values
from core.files.headers import find_header, listing
from core.files.raw import RawTable
from core.files.values import Spelling
from core.ragged import offsets_of
from core.recommend import columns
from core.recommend.log import Kind, Log, Shape, Users
from core.recommend.side_tables import first_rows, read_attribute, read_items, read_users, text_of

MOST_ATTRIBUTES = 8


@dataclass(frozen=True)
class Reading:
    roles: Mapping[str, str] = field(default_factory=dict)
    """Overrides the guess. An empty name leaves a role without a column."""
    attributes: Sequence[str] | None = None
    spelling: Spelling = field(default_factory=Spelling)
    liked_from: float | None = None
    """A rating this high is a click, and a lower one a refusal."""


def read_log(
    raw: RawTable, users: RawTable | None, items: RawTable | None, reading: Reading
) -> Log:
    roles = columns.guess_log(raw.table, reading.roles)
    headers = f"The columns are {listing(raw.table.column_names)}."
    if not (item_column := roles.get("item") or roles.get("title")):
        raise RetraceError(f"{raw.name} has no column of items. Name one (--item). {headers}")
    if users and "user" not in roles:
        raise RetraceError(f"{raw.name} has no user id to join {users.name} by. Name it (--user).")
    users = users and columns.with_known_headers(users)
    names = attribute_names(raw, users, reading)
    if "user" not in roles and not names:
        raise RetraceError(
            f"{raw.name} has neither user ids nor attributes of users. Name a column "
            f"(--user or --attribute). {headers}"
        )
    own = [name for name in names if not users or name not in users.table.column_names]
    user = text_of(raw.table[roles["user"]]) if "user" in roles else _segments(raw.table, own)
    item = text_of(raw.table[item_column])
    kind, value = _values(raw, roles, reading)
    unnamed = np.asarray(pc.or_(user.is_null(), item.is_null()))
    rejected = [
        raw.rejected,
        raw.reject(unnamed, "Rows with no user or no item"),
        raw.reject(~unnamed & np.isnan(value), "Rows with a blank or unreadable label or rating"),
    ]
    usable = ~unnamed & ~np.isnan(value)
    seconds, untimed = _seconds(raw, roles, reading.spelling)
    rejected.append(raw.reject(usable & untimed, "Rows with an unreadable time"))
    rows = np.flatnonzero(usable & ~untimed)
    if not len(rows):
        raise RetraceError(f"No row of {raw.name} has all of {listing(roles.values())} filled in.")
    user, item = user.take(rows), item.take(rows)

    attributes = {name: read_attribute(raw.table[name], reading.spelling) for name in own}
    first = first_rows(user)
    in_log = {name: column.take(rows[first]) for name, column in attributes.items()}
    ids, attributes = user.take(first), in_log
    if users:
        listed = {
            name: read_attribute(users.table[name], reading.spelling)
            for name in names
            if name not in own
        }
        ids, attributes, left_out = read_users(ids, in_log, users, listed, reading.roles)
        rejected += left_out
    first = first_rows(item)
    catalogue, left_out, item_keys = read_items(
        item.take(first), raw.table.take(rows[first]), roles, items, reading.roles
    )
    seconds = seconds[rows]
    shape = Shape(kind, timed=bool(np.ptp(seconds)), segments="user" not in roles)
    owner, position = pc.index_in(user, ids).to_numpy(), pc.index_in(item, item_keys).to_numpy()
    kept, value = _in_order(owner, position, seconds, value[rows].astype(np.float32), shape)
    offsets = offsets_of(np.bincount(owner[kept], minlength=len(ids)))
    chosen = value > 0 if kind == "clicks" else np.ones(len(kept), bool)
    everyone = Users(ids, attributes, offsets, position[kept], value, chosen)
    account = pa.concat_tables([*rejected, *left_out])
    return Log(raw.name, shape, everyone, catalogue, account)


def attribute_names(raw: RawTable, users: RawTable | None, reading: Reading) -> list[str]:
    """The columns, of either file, that describe a user."""
    listed = users.table.column_names if users else []
    if reading.attributes is not None:
        headers = list(dict.fromkeys(listed + raw.table.column_names))
        names = [find_header(headers, name) for name in reading.attributes if name]
        if len(names) > MOST_ATTRIBUTES:
            raise RetraceError(f"Name at most {MOST_ATTRIBUTES} attributes.")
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
    head = table[: columns.SAMPLE_ROWS]
    pairs = pa.table({"user": text_of(head[user]), "value": text_of(head[name])})
    counts = pairs.group_by("user").aggregate([("value", "count_distinct")])
    return pc.mean(counts["value_count_distinct"]).as_py() < 1.1


def _segments(table: pa.Table, names: list[str]) -> pa.Array:
    cells = (text_of(table[name]).fill_null("unknown") for name in names)
    return pc.binary_join_element_wise(*cells, " / ")


def _values(raw: RawTable, roles: Mapping[str, str], reading: Reading) -> tuple[Kind, np.ndarray]:
    """NaN where a cell is blank or unreadable."""
    if reading.liked_from is not None and ("label" in roles or "rating" not in roles):
        raise RetraceError("--liked-from needs a column of ratings. Name it (--rating).")
    if not (name := roles.get("label") or roles.get("rating")):
        return "interactions", np.ones(len(raw.table))
    column, decimal = raw.table[name], reading.spelling.decimal
    if "label" in roles or (reading.liked_from is None and _only_flags(column)):
        clicks, lack = _clicks(name, column, decimal), f"{name} is never 1"
    else:
        ratings = values.to_numbers(column, decimal)
        ratings = np.where(abs(ratings) < np.finfo(np.float32).max, ratings, np.nan)
        if reading.liked_from is None:
            return "ratings", ratings
        clicks = np.where(np.isnan(ratings), np.nan, ratings >= reading.liked_from)
        lack = f"{name} never reaches {reading.liked_from:g}"
    if not (clicks == 1).any():
        raise RetraceError(
            f"No row of {raw.name} is a click: {lack}. There is nothing to learn from. "
            "Add rows with clicks, or name another column (--label)."
        )
    return "clicks" if (clicks == 0).any() else "interactions", clicks


def _only_flags(column: pa.ChunkedArray) -> bool:
    return not np.isnan(columns.to_flags(text_of(column).unique().drop_null())).any()


def _clicks(name: str, column: pa.ChunkedArray, decimal: str | None) -> np.ndarray:
    clicks = columns.to_flags(column)
    if np.isnan(clicks).any() and columns.is_numeric(column):
        counts = values.to_numbers(column, decimal)
        if (counts <= 0).any():  # Counts of clicks, or 1 and -1.
            clicks = np.sign(counts).clip(0, 1)
    others = text_of(column).filter(np.isnan(clicks)).drop_null()
    if len(others) > len(column) // 20:
        raise RetraceError(
            f"{name} holds {others[0].as_py()[:40]}, which is neither 0/1 nor yes/no. If it holds "
            "ratings, name it as such (--rating); else name another column (--label)."
        )
    return clicks


def _seconds(
    raw: RawTable, roles: Mapping[str, str], spelling: Spelling
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's time, and whether it is unreadable. A blank one counts as old."""
    if "time" not in roles:
        return np.zeros(len(raw.table)), np.zeros(len(raw.table), bool)
    column = raw.table[roles["time"]]
    seconds = values.to_seconds(column, spelling)
    unreadable = ~np.isfinite(seconds)
    if unreadable.all():  # The column holds something else.
        return np.zeros(len(seconds)), ~unreadable
    seconds = np.where(unreadable, seconds[~unreadable].min(), seconds)
    unreadable[unreadable] = text_of(column.filter(unreadable)).is_valid()
    return seconds, unreadable


def _in_order(
    owner: np.ndarray, item: np.ndarray, seconds: np.ndarray, value: np.ndarray, shape: Shape
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to keep, by user and then time, and their values. The file's order plays no part.

    A user's repeats of an item become one row: the last, and a click if any was one.
    """
    # Items of the same instant are shuffled, or their ids would pass for a sequence.
    shuffled = (item.astype(np.uint32) + owner.astype(np.uint32)) * np.uint32(0x9E3779B1)
    keys = pa.table({"owner": owner, "seconds": seconds, "shuffled": shuffled, "value": value})
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy()
    if shape.segments:
        return order, value[order]
    pair = (owner.astype(np.int64) << 32 | item)[order]
    last = np.sort(len(pair) - 1 - np.unique(pair[::-1], return_index=True)[1])
    if shape.kind == "clicks":
        return order[last], np.isin(pair[last], pair[value[order] > 0]).astype(np.float32)
    return order[last], value[order[last]]
