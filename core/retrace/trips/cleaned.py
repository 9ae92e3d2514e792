"""Cleaned trips as every job takes them: in this process, or on Spark if they are too many."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.engine.batches import Batches, among
from retrace.errors import InputError
from retrace.io.findings import EXAMPLE_ROWS, Finding, findings_by_cause
from retrace.io.headers import listing
from retrace.io.inputs import Input
from retrace.io.raw import REJECTED, RawTable
from retrace.trips.clean import SET_ASIDE
from retrace.trips.clocks import ASSUMED, NONE
from retrace.trips.columns import Reading
from retrace.trips.dataset import Dataset, load_trips, prepare
from retrace.trips.reading.guessing import is_row_per_fix
from retrace.trips.rows import recorded_keys, renumbered, repeats

PREVIEW_ROWS = 5_000
INPUT_ROWS = 2**34
"""The rows of each large input are numbered from a multiple of this."""
AGAINST_FROM = 2**44
FINDINGS = pa.schema(
    {"what": "string", "action": "string", "count": "int64", "file": "string", "line": "int64"}
)


@dataclass(frozen=True)
class Trips:
    name: str
    batches: Batches
    """With the columns of a dataset. `row` ascends in the input's order, but may skip numbers."""
    count: int
    dataset: Dataset | None = None
    """All of the trips, if this process holds them."""
    account: pa.Table = field(default_factory=FINDINGS.empty_table)
    """Otherwise, what cleaning met, with a few rows of each finding."""

    @classmethod
    def of(cls, trips: "Dataset | Trips") -> "Trips":
        if isinstance(trips, Trips):
            return trips
        return cls(trips.name, Batches.of(trips.trips), len(trips.trips), trips)

    @classmethod
    def clean(cls, tables: Sequence[tuple[Input, Reading]]) -> "Trips":
        """Each reading must be settled."""
        if all(source.is_local for source, _ in tables):
            return cls.of(load_trips([(source.head, reading) for source, reading in tables]))
        parts = [_prepared(position, *table) for position, table in enumerate(tables)]
        trips, rejected = (reduce(Batches.union, kind) for kind in zip(*parts, strict=True))
        count = trips.count()
        trips = trips.map(partial(_mark_duplicates, repeats(trips, count, recorded_keys)))
        account = trips.map(
            lambda some: _account(Dataset("", some, REJECTED.empty_table()).findings)
        )
        left_out = rejected.map(lambda some: _account(findings_by_cause(some, "cause", "Left out")))
        name = listing((source.name for source, _ in tables), most=3, letters=200)
        return cls(name, trips, count, None, left_out.union(account).collect())

    @property
    def findings(self) -> list[Finding]:
        return self.dataset.findings if self.dataset else findings_from(self.account)

    def followed_by(self, other: "Trips") -> tuple["Trips", int]:
        """These trips and the other's, duplicates kept, and the row where the other's begin."""
        if self.dataset and other.dataset:
            return Trips.of(self.dataset.followed_by(other.dataset)), self.count
        batches = self.batches.union(other.batches.map(partial(renumbered, AGAINST_FROM)))
        account = pa.concat_tables([_account(self.findings), _account(other.findings)])
        name, count = f"{self.name} against {other.name}", self.count + other.count
        return Trips(name, batches, count, None, account), AGAINST_FROM

    def keep(self, rows: np.ndarray, label: str) -> tuple[Dataset, np.ndarray]:
        """The trips that a run stores, and their rows.

        They are all the trips if this process holds them. Otherwise they are those with these
        rows, and the first few thousand, from which the maps draw their streets.
        """
        if self.dataset:
            return self.dataset, np.arange(self.count)
        kept = self.batches.take(np.append(rows, np.arange(PREVIEW_ROWS)))
        numbered = kept.drop_columns("row").append_column("row", [np.arange(len(kept))])
        return Dataset(f"{label} {self.name}", numbered, REJECTED.empty_table()), kept[
            "row"
        ].to_numpy()


def findings_from(account: pa.Table) -> list[Finding]:
    """Findings with their full counts, and example rows of each."""
    return [
        Finding(
            found.what,
            found.rows["action"][0].as_py(),
            found.count,
            found.rows.select(["file", "line"]),
        )
        for found in findings_by_cause(account, "what", "")
    ]


def _prepared(position: int, source: Input, reading: Reading) -> list[Batches]:
    """The trips and the rejected rows. Whatever is guessed is guessed once, from the first rows."""
    reading, roles = _with_clock(source.head, reading), reading.columns
    by_fix = is_row_per_fix(source.head.table, roles)
    grouped_by = (roles.get("id") or roles.get("driver")) if by_fix else None
    if by_fix and not (grouped_by or source.is_local):
        raise InputError(
            f"{source.name}: choose the column that says whose fix a row is (`driver`)."
        )
    is_whole = source.is_local

    def kernel(raw: RawTable, _rows: np.ndarray) -> tuple[pa.Table, pa.Table]:
        trips, rejected = prepare(raw, reading)
        if not reading.fix_every_s:  # A small batch must not overrule the first rows.
            clocks = pc.replace_substring(trips["clock"], ASSUMED, NONE)
            trips = trips.set_column(trips.column_names.index("clock"), "clock", clocks)
        rows = np.arange(len(trips)) if is_whole else trips["line"].to_numpy() - 1
        return trips.append_column("row", [rows + position * INPUT_ROWS]), rejected

    return source.split(kernel, 2, roles.values(), grouped_by)


def _with_clock(sample: RawTable, reading: Reading) -> Reading:
    """Routes with no times get the clock that the sample's get."""
    clocks = prepare(sample, reading)[0].filter(pc.field("clock") == ASSUMED)["t"]
    gaps_s = pc.list_flatten(pc.list_slice(clocks, 1, 2)).to_numpy()
    if reading.fix_every_s or not len(gaps_s):
        return reading
    return replace(reading, fix_every_s=min(3600.0, float(np.median(gaps_s))))


def _mark_duplicates(duplicates: np.ndarray, trips: pa.Table) -> pa.Table:
    set_aside = pc.if_else(among(trips, duplicates), SET_ASIDE["copy"], trips["set_aside"])
    trips, rows = trips.drop_columns(["set_aside", "row"]), trips["row"]
    return trips.append_column("set_aside", set_aside).append_column("row", rows)


def _account(findings: list[Finding]) -> pa.Table:
    """A few rows of each finding. The count stands on the first, so that counts add up."""
    rows = [
        {"what": found.what, "action": found.action, "count": found.count * (not index)} | row
        for found in findings
        for index, row in enumerate(found.rows.select(["file", "line"])[:EXAMPLE_ROWS].to_pylist())
    ]
    return pa.Table.from_pylist(rows, FINDINGS)
