"""Tables with positions hold the trips. A table with a row for each of them is joined to those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.io import values
from retrace.io.formats.workbook import OTHER_SHEETS
from retrace.io.headers import guess_roles, named_like
from retrace.io.inputs import Input
from retrace.io.raw import RawTable, rejections
from retrace.io.tables import grouped
from retrace.trips.reading.guessing import BARE_ID, PER_TRIP, TRIP_ID, guess_columns
from retrace.trips.roles import ALIASES, ENDS

TRACED = {"route", "lon"}
# A list of drivers may have a column `id` too, but has none of these.
ONLY_OF_TRIPS = {role: ALIASES[role] for role in ("time", "end-time", "fare", "distance", *ENDS)}


@dataclass(frozen=True)
class Join:
    """Gives each row the columns that another table has for its trip, or blanks."""

    on: str
    ids: pa.Array
    details: pa.Table
    name: str

    def __call__(self, raw: RawTable) -> RawTable:
        codes, ids = values.to_codes(raw.table[self.on])
        rows = pc.index_in(ids, self.ids).take(pa.array(codes, mask=codes < 0))
        table, stem = raw.table, PurePosixPath(self.name).stem
        at = table.column_names.index(self.on)
        table = table.set_column(at, table.field(at).with_metadata(TRIP_ID), table.column(at))
        only_of_fixes = f"{ALIASES['id']} {ALIASES['fix-times']}"
        for name, cells in zip(self.details.column_names, self.details.columns, strict=True):
            header = f"{stem} {name}" if named_like([name], only_of_fixes) else name
            while header in table.column_names:
                header += f" ({stem})"
            cells = cells.dictionary_encode() if cells.type == pa.string() else cells
            table = table.append_column(
                pa.field(header, cells.type, metadata=PER_TRIP), cells.take(rows)
            )
        return replace(raw, table=table, format=f"{raw.format}, joined with {self.name}")


def holding_trips(tables: Sequence[RawTable]) -> list[RawTable]:
    return [each.head for each in trip_inputs([Input.of(raw) for raw in tables])]


def trip_inputs(inputs: Sequence[Input], id_column: str | None = None) -> list[Input]:
    """The inputs that hold trips. Any other table of a folder is passed over, and counted."""
    sheets = [
        Input.of(raw) for raw in grouped(s for each in inputs for s in each.head.other_sheets)
    ]
    if len(inputs) + len(sheets) == 1:
        return list(inputs)
    roles = {each: guess_columns(each.head, {}).keys() for each in [*inputs, *sheets]}
    positions = TRACED if any(TRACED & roles[each] for each in inputs) else set(ENDS)
    holding = [each for each in inputs if positions & roles[each]]
    if not holding:
        return list(inputs)
    rest, notes, used_sheets = [], [], []
    for other in (each for each in roles if not positions & roles[each]):
        files = [part.file for part in other.head.parts]
        keys = [_keys(each.head, other.head, id_column) for each in holding]
        if any(keys):
            holding, untraced, left_out = _join(holding, other.whole(), keys)
            notes += left_out
            used_sheets += files
            if set(ENDS) <= roles[other] and len(untraced.table):
                rest.append(Input.of(untraced))
            else:
                notes.append(untraced.reject(np.arange(len(untraced.table)), "Trips with no fixes"))
        elif other in inputs and all("/" in file for file in files):
            notes += [other.head.rejected]
            notes += [rejections(file, [None], "Files with no GPS positions") for file in files]
        elif other in inputs:
            rest.append(other)
    is_used = pc.field("file").isin(pa.array(used_sheets, "str")) & (
        pc.field("cause") == OTHER_SHEETS
    )
    heads = [replace(each.head, rejected=each.head.rejected.filter(~is_used)) for each in holding]
    heads[0] = heads[0].noting(*notes)
    return [replace(each, head=head) for each, head in zip(holding, heads, strict=True)] + rest


def _keys(traces: RawTable, trips: RawTable, id_column: str | None) -> tuple[str, str] | None:
    """The column of each by which they share the most ids, if the second has a row for each id."""

    def candidates(raw: RawTable, takes_bare_id: bool) -> list[str]:
        headers = raw.table.column_names
        named = [name for name in headers if name == id_column]
        bare = [] if takes_bare_id else named_like(headers, BARE_ID)
        return named + [name for name in named_like(headers, ALIASES["id"]) if name not in bare]

    is_of_trips = bool(guess_roles(trips.table.column_names, ONLY_OF_TRIPS, {}))
    roles = guess_columns(traces, {})
    ours = candidates(traces, bool(named_like([roles.get("id", "")], BARE_ID)))
    pairs = list(product(ours, candidates(trips, is_of_trips)))
    if is_of_trips and not ours:  # The id has a name that we do not know, but both have it.
        free = set(traces.table.column_names) - set(roles.values())
        pairs = [(name, name) for name in trips.table.column_names if name in free]
    shared = {}
    for one, other in pairs:
        ids = values.to_codes(trips.table[other])[1]
        if 2 * len(ids) >= len(trips.table):  # It may list the events of each trip, say.
            some = values.to_names(values.sample(traces.table[one], 100))
            shared[one, other] = pc.sum(pc.is_in(some, ids)).as_py()
    return max(shared, key=shared.__getitem__) if any(shared.values()) else None


def _join(
    holding: list[Input], trips: RawTable, keys: list[tuple[str, str] | None]
) -> tuple[list[Input], RawTable, list[pa.Table]]:
    """The joined inputs, the trips that none of them has, and the rows that cannot be used."""
    theirs = next(filter(None, keys))[1]
    codes, ids = values.to_codes(trips.table[theirs])
    repeated, conflicting = _listed_twice(trips.table, codes)
    unusable = {
        "Trips with no id": codes < 0,
        "Trips that are listed twice": repeated & ~conflicting,
        "Trips that are listed with different details": conflicting,
    }
    rows = np.flatnonzero(~np.logical_or.reduce(list(unusable.values())))
    ids, details = ids.take(codes[rows]), trips.table.drop_columns(theirs).take(rows)
    joined, has_fixes = [], np.zeros(len(rows), bool)
    for each, key in zip(holding, keys, strict=True):
        joined.append(each.extended(Join(key[0], ids, details, trips.name)) if key else each)
        if key:
            has_fixes |= np.asarray(pc.is_in(ids, each.distinct(key[0])))
    left_out = [trips.reject(chosen, cause) for cause, chosen in unusable.items()]
    return joined, trips.take(rows[~has_fixes]), [trips.rejected, *left_out]


def _listed_twice(trips: pa.Table, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose id an earlier row has, and all rows of the ids whose rows differ."""
    ids = pd.Series(codes)
    rows = np.flatnonzero(ids.duplicated(keep=False) & (codes >= 0))
    cells = pd.DataFrame([values.to_codes(column.take(rows))[0] for column in trips.columns]).T
    versions = ids[rows[~cells.duplicated()]]
    return np.asarray(ids.duplicated() & (codes >= 0)), np.isin(
        codes, versions[versions.duplicated()]
    )
