"""The kernels that turn raw rows into users with histories, here or on Spark's workers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays.ragged import offsets_of
from retrace.errors import InputError
from retrace.io import values
from retrace.io.headers import listing
from retrace.io.raw import RawTable
from retrace.io.values import ParseOptions
from retrace.recommend import columns
from retrace.recommend.log import ATTRIBUTE, Kind, Shape, Users
from retrace.recommend.side_tables import first_of_each, text_of

Scale = Literal["none", "flags", "counts", "ratings"]


@dataclass(frozen=True)
class Form:
    """All that is guessed, so that each part of a log is read alike.

    The log and the users' file become rows of one schema. Those of the users' file have no item.
    """

    name: str
    roles: dict[str, str]
    chosen: Mapping[str, str]
    """The roles that the user named, in any file."""
    scale: Scale
    """What the label or rating holds."""
    liked_from: float | None
    parse_options: ParseOptions
    users_id: str | None
    listed: list[str]
    """The attributes in the users' file."""
    own: list[str]
    """Those in the log."""
    numeric: list[str]

    @property
    def schema(self) -> pa.Schema:
        kinds = {"user": "str", "item": "str", "value": "f4", "seconds": "f8", "line": "i8"}
        for name in self.listed + self.own:
            kinds[ATTRIBUTE + name] = "f8" if name in self.numeric else "str"
        return pa.schema(kinds)

    def log_rows(self, raw: RawTable) -> tuple[pa.Table, pa.Table, pa.Table]:
        """The usable rows, the first row of each item, and the rows that were left out."""
        table, roles = raw.table, self.roles
        user = text_of(table[roles["user"]]) if "user" in roles else _segments(table, self.own)
        item, value = text_of(table[roles.get("item") or roles["title"]]), self._values(table)
        seconds, untimed = self._seconds(table)
        unnamed = np.asarray(pc.or_(user.is_null(), item.is_null()))
        usable = ~unnamed & ~np.isnan(value)
        rejected = [
            raw.reject(unnamed, "Rows with no user or no item"),
            raw.reject(~unnamed & ~usable, "Rows with a blank or unreadable label or rating"),
            raw.reject(usable & untimed, "Rows with an unreadable time"),
        ]
        cells = {"user": user, "item": item, "value": value, "seconds": seconds}
        rows, kept = self._rows(raw, cells, self.own), usable & ~untimed
        metadata = {name: table[roles[name]] for name in ("title", "category") if name in roles}
        written = pa.table({"item": item, "line": rows["line"]} | metadata).filter(kept)
        return rows.filter(kept), first_of_each("item", written), pa.concat_tables(rejected)

    def user_rows(self, raw: RawTable) -> pa.Table:
        return self._rows(raw, {"user": text_of(raw.table[self.users_id])}, self.listed)

    def shape(self, extents: pa.Table) -> Shape:
        """The size of the whole log, from the `extent_of` each batch."""
        whole = extent_of(extents).to_pydict()
        (lowest, highest), (first, last) = whole["value"], whole["seconds"]
        if lowest is None:
            named = listing(self.roles.values())
            raise InputError(f"No row of {self.name} has all of {named} filled in.")
        kind: Kind = "clicks" if lowest == 0 else "interactions"
        if self.scale == "ratings" and self.liked_from is None:
            kind = "ratings"
        elif not highest:
            raise self._nothing_chosen()
        return Shape(kind, first != last, "user" not in self.roles, self.liked_from)

    def _nothing_chosen(self) -> InputError:
        column = value_column(self.roles)
        if self.liked_from is not None:
            return InputError(
                f"No row of {self.name} is a like: {column} never reaches {self.liked_from:g}. "
                "There is nothing to learn from. Count lower ratings too (`liked_from`)."
            )
        return InputError(
            f"No row of {self.name} is a click: {column} is never 1. There is nothing to learn "
            "from. Add rows with clicks, or name another column (`label`)."
        )

    def users_of(self, rows: pa.Table, item_keys: pa.Array, shape: Shape) -> Users:
        """Users with their histories, given all of their rows in the order of the log."""
        ids = rows["user"].unique().drop_null().sort()
        logged, listed = rows.filter(rows["item"].is_valid()), rows.filter(rows["item"].is_null())
        attributes = {}
        for table, names in ((listed, self.listed), (logged, self.own)):
            for name in names:
                first = pc.index_in(ids, table["user"].combine_chunks())
                attributes[name] = table[ATTRIBUTE + name].take(first).combine_chunks()
        owner = pc.index_in(logged["user"], ids).to_numpy()
        item = pc.index_in(logged["item"], item_keys).to_numpy()
        # Items of the same instant are shuffled, or their ids would pass for a sequence.
        shuffled = (item.astype(np.uint32) + values.to_hashes(ids)[owner]) * np.uint32(0x9E3779B1)
        seconds = logged["seconds"].fill_null(-np.inf)
        keys = {"owner": owner, "seconds": seconds, "shuffled": shuffled, "value": logged["value"]}
        kept, value = _in_order(pa.table(keys), item, shape)
        offsets = offsets_of(np.bincount(owner[kept], minlength=len(ids)))
        chosen = value > 0 if shape.kind == "clicks" else np.ones(len(kept), bool)
        return Users(ids, attributes, offsets, item[kept], value, chosen)

    def _rows(self, raw: RawTable, cells: dict[str, object], attributes: list[str]) -> pa.Table:
        cells = cells | {"line": raw.lines}
        for name in attributes:
            column = raw.table[name]
            cells[ATTRIBUTE + name] = (
                pa.array(values.to_numbers(column, self.parse_options.decimal), from_pandas=True)
                if name in self.numeric
                else text_of(column)
            )
        blank = pa.nulls(len(raw.table))
        table = pa.table({name: cells.get(name, blank) for name in self.schema.names})
        return table.cast(self.schema)

    def _values(self, table: pa.Table) -> np.ndarray:
        """NaN where a cell is blank or unreadable."""
        if self.scale == "none":
            return np.ones(len(table))
        column = table[value_column(self.roles)]
        if self.scale == "flags":
            return columns.to_flags(column)
        numbers = values.to_numbers(column, self.parse_options.decimal)
        if self.scale == "counts":
            return np.sign(numbers).clip(0, 1)
        ratings = np.where(abs(numbers) < np.finfo(np.float32).max, numbers, np.nan)
        if self.liked_from is None:
            return ratings
        return np.where(np.isnan(ratings), np.nan, ratings >= self.liked_from)

    def _seconds(self, table: pa.Table) -> tuple[pa.Array, np.ndarray]:
        """Each row's time, null if it has none, and whether it is unreadable rather than blank."""
        if "time" not in self.roles:
            return pa.nulls(len(table)), np.zeros(len(table), bool)
        column = table[self.roles["time"]]
        seconds = values.to_seconds(column, self.parse_options)
        unknown = ~np.isfinite(seconds)
        unreadable = unknown.copy()
        unreadable[unknown] = text_of(column.filter(unknown)).is_valid()
        return pa.array(seconds, mask=unknown), unreadable


def value_column(roles: dict[str, str]) -> str | None:
    return roles.get("label") or roles.get("rating")


def extent_of(rows: pa.Table) -> pa.Table:
    """Two rows, with the least and the greatest value and time."""
    ends = {name: pc.min_max(rows[name]) for name in ("value", "seconds")}
    return pa.table({name: pa.array(both.values(), rows[name].type) for name, both in ends.items()})


def drawn(ids: values.Column, share: float) -> np.ndarray:
    """Which users are in an even sample. Those of a smaller one are in every larger one."""
    return values.to_hashes(ids) < np.float64(share * 2**32)


def _segments(table: pa.Table, names: list[str]) -> pa.Array:
    cells = (text_of(table[name]).fill_null("unknown") for name in names)
    return pc.binary_join_element_wise(*cells, " / ")


def _in_order(keys: pa.Table, item: np.ndarray, shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The rows to keep, by user and then time, and their values. The file's order plays no part.

    A user's repeats of an item become one row: the last, and a click if any was one.
    """
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy()
    value = keys["value"].to_numpy()
    if shape.segments:
        return order, value[order]
    pair = (keys["owner"].to_numpy().astype(np.int64) << 32 | item)[order]
    last = np.sort(len(pair) - 1 - np.unique(pair[::-1], return_index=True)[1])
    if shape.kind == "clicks":
        return order[last], np.isin(pair[last], pair[value[order] > 0]).astype(np.float32)
    return order[last], value[order[last]]
