"""Users with their histories, the catalogue, and what kind of log they came from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from retrace.arrays import ragged
from retrace.arrays.ragged import Ragged
from retrace.io.findings import Finding, findings_by_cause
from retrace.io.headers import listing
from retrace.io.raw import REJECTED

if TYPE_CHECKING:
    from retrace.engine.batches import Batches

Kind = Literal["clicks", "ratings", "interactions"]
ATTRIBUTE = "attribute "


class Counts(NamedTuple):
    users: int
    rows: int
    chosen: int


@dataclass(frozen=True)
class Users:
    """User `u` has the rows `offsets[u]:offsets[u + 1]`, the oldest first."""

    ids: pa.Array
    attributes: dict[str, pa.Array]
    """Text or numbers."""
    offsets: np.ndarray
    item: np.ndarray
    """A position in the catalogue."""
    value: np.ndarray
    """The rating, the 0/1 label, or 1."""
    chosen: np.ndarray
    """False for an item that was shown and passed over."""

    @classmethod
    def without_history(cls, ids: pa.Array, attributes: dict[str, pa.Array]) -> "Users":
        rows = (np.zeros(0, kind) for kind in (np.int32, np.float32, bool))
        return cls(ids, attributes, np.zeros(len(ids) + 1, np.int64), *rows)

    @classmethod
    def from_table(cls, table: pa.Table) -> "Users":
        attributes = {
            name.removeprefix(ATTRIBUTE): table[name].combine_chunks()
            for name in table.column_names
            if name.startswith(ATTRIBUTE)
        }
        item, value, chosen = (ragged.from_arrow(table[n]) for n in ("item", "value", "chosen"))
        return cls(table["id"].combine_chunks(), attributes, *item, value.values, chosen.values)

    def to_table(self) -> pa.Table:
        rows = {"item": self.item, "value": self.value, "chosen": self.chosen}
        return pa.table(
            {"id": self.ids}
            | {ATTRIBUTE + name: column for name, column in self.attributes.items()}
            | {name: Ragged(self.offsets, cells).to_arrow() for name, cells in rows.items()}
        )

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def counts(self) -> Counts:
        return Counts(len(self), len(self.item), int(self.chosen.sum()))

    @cached_property
    def owner(self) -> np.ndarray:
        return Ragged(self.offsets, self.item).owners

    @cached_property
    def steps_back(self) -> np.ndarray:
        """0 for each user's newest row."""
        return self.offsets[1:][self.owner] - np.arange(len(self.item)) - 1

    def take(self, users: np.ndarray) -> "Users":
        return Users.from_table(self.to_table().take(users))

    def one(self, user: int) -> "Users":
        first, end = self.offsets[user : user + 2]
        attributes = {name: column.slice(user, 1) for name, column in self.attributes.items()}
        rows = (cells[first:end] for cells in (self.item, self.value, self.chosen))
        return Users(self.ids.slice(user, 1), attributes, np.array([0, end - first]), *rows)

    def where(self, rows: np.ndarray) -> "Users":
        """The same users with only these rows."""
        offsets = ragged.offsets_of(rows)[self.offsets]
        kept = (cells[rows] for cells in (self.item, self.value, self.chosen))
        return Users(self.ids, self.attributes, offsets, *kept)

    def audience(self, shape: "Shape") -> "Users":
        """Whom to recommend to. Nothing counts as seen by a segment."""
        return Users.without_history(self.ids, self.attributes) if shape.segments else self

    def one_for_each_row(self) -> "Users":
        attributes = {name: column.take(self.owner) for name, column in self.attributes.items()}
        offsets = np.arange(len(self.item) + 1)
        return replace(self, ids=self.ids.take(self.owner), attributes=attributes, offsets=offsets)

    def matrix(self, items: int, weights: np.ndarray | float = 1.0) -> sparse.csr_array:
        """Users by items."""
        cells = np.full(len(self.item), weights, np.float32)
        parts = cells, self.item.copy(), self.offsets.astype(np.int32)
        matrix = sparse.csr_array(parts, shape=(len(self), items))
        # In this order, a user's sums come out the same whoever shares the matrix.
        matrix.sort_indices()
        return matrix


@dataclass(frozen=True)
class Shape:
    """What a log can tell."""

    kind: Kind
    timed: bool
    segments: bool
    """With no user id, a "user" is everyone with the same attributes."""
    liked_from: float | None = None
    """If set, the "clicks" are ratings this high, and users are told of likes."""

    @property
    def has_likes(self) -> bool:
        return self.liked_from is not None


@dataclass(frozen=True)
class WholeLog:
    """The whole of a log that stays on Spark."""

    audience: "Batches"
    """Tables of `Users`."""
    counts: Counts
    logged: np.ndarray
    """Which items are in any row."""


@dataclass(frozen=True)
class Log:
    name: str
    shape: Shape
    users: Users
    items: pa.Table
    """`id`, `title` and `categories`, sorted by id."""
    rejected: pa.Table = field(default_factory=REJECTED.empty_table)
    simulated: bool = False
    on_spark: WholeLog | None = None
    """If set, `users` may be only an even sample."""

    @property
    def counts(self) -> Counts:
        return self.on_spark.counts if self.on_spark else self.users.counts

    @property
    def findings(self) -> list[Finding]:
        return findings_by_cause(self.rejected, "cause", "Left out")

    @property
    def summary(self) -> str:
        counts, shape = self.counts, self.shape
        rows = "items shown" if shape.kind == "clicks" else shape.kind
        clicks = f" ({counts.chosen:,} clicked)" * (shape.kind == "clicks")
        if shape.has_likes:
            rows, clicks = "ratings", f" ({counts.chosen:,} of {shape.liked_from:g} or more)"
        categories = len(categories_of(self.items))
        merged = "" if shape.segments else " A user's rows for one item count as one."
        return (
            f"{counts.rows:,} {rows}{clicks}{' with times' * shape.timed}, "
            f"{counts.users:,} {'segments' if shape.segments else 'users'} and "
            f"{len(self.items):,} items{f' in {categories:,} categories' * bool(categories)}. "
            f"Attributes: {listing(self.users.attributes) or 'none'}.{merged}"
        )

    @property
    def audience(self) -> Users:
        return self.users.audience(self.shape)


def categories_of(items: pa.Table) -> list[str]:
    return pc.list_flatten(items["categories"]).unique().sort().to_pylist()
