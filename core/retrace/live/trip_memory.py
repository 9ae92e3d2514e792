"""A fleet's trips in memory, and how the detectors see them when they judge a few new ones."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.engine.batches import Batches
from retrace.engine.session import Engine
from retrace.live.held import Held, without
from retrace.live.memory import Memory
from retrace.settings.trips import ScanSettings
from retrace.store.reading import conformed
from retrace.trips.detectors.replay.standing import Indexed, StandingSearch, index_trips
from retrace.trips.rows import filtered
from retrace.trips.scan.fleet import FleetTrips
from retrace.trips.scan.period import DAY_MS, Extent, Period
from retrace.trips.scan.projection import Projection, first_in_each_square
from retrace.trips.scan.scores import Scoreboard
from retrace.trips.scan.versions import trip_schema

MOST_OF_ONE = 5_000
"""Of an id with more trips, such as a firm's or a placeholder, only the latest are looked at."""
REHEARSED_TRIPS = 5_000
"""The detectors learn what is usual while they judge this many of the latest trips."""
REACH_MS = ScanSettings().history_days * DAY_MS


@dataclass
class TripMemory(Memory):
    projection: Projection = field(
        default_factory=lambda: Projection.of(trip_schema().empty_table())
    )
    search: StandingSearch = field(default_factory=StandingSearch)
    lessons: dict[str, Any] = field(default_factory=dict)
    newest_ms: int = 0
    version: ClassVar[str] = "version"

    def add(self, rows: pa.Table) -> None:
        if len(self.held):
            self.projection = self.projection.including(rows)
        else:
            self.projection = Projection.of(Batches.of(rows).map(first_in_each_square).collect())
        self.held.add(rows, partial(index_trips, self.projection))
        self.search.learn(self.projection, rows)
        self.newest_ms = max(self.newest_ms, pc.max(rows["start"].cast(pa.int64())).as_py() or 0)

    def learn(self) -> None:
        """A scan of the latest trips, of which only what the detectors have learnt is kept."""
        for segment in self.held.segments:
            latest = segment.lookups["order_ms"].positions[-REHEARSED_TRIPS:].astype(np.int64)
            suspects = np.sort(segment.first_row + latest)
            trips = with_roles(suspects, conformed(self.held.schema, segment.rows))
            delivered = with_roles(suspects, self.held.take(suspects))
            Scoreboard(Rehearsal.of(self, trips, delivered, self.lessons))


@dataclass(frozen=True)
class Rehearsal(FleetTrips):
    """Trips whose sources are sought in the memory's indexes."""

    memory: TripMemory = field(kw_only=True)
    replaced: frozenset[int] = field(kw_only=True)
    """The stored versions of the delivered trips."""

    @classmethod
    def of(
        cls,
        memory: TripMemory,
        trips: pa.Table,
        delivered: pa.Table,
        lessons: dict[str, Any],
        replaced: frozenset[int] = frozenset(),
    ) -> "Rehearsal":
        running = Engine(None), lambda *_: None, ScanSettings().block_bytes
        scanned = Batches.of(trips), Batches.of(delivered), len(trips), None, Extent(0, {}, False)
        return cls(*scanned, *running, lessons, memory=memory, replaced=replaced)

    @cached_property
    def projection(self) -> Projection:
        return self.memory.projection.including(self.delivered.collect())

    def matches_from_index(self) -> pa.Table:
        also = self.simultaneous_rows
        suspects = self.trips.map(
            lambda some: some.filter(some["is_suspect"].to_numpy() | np.isin(some["row"], also))
        ).collect()
        indexes: list[Indexed] = [it for each in self.memory.held.segments for it in each.index]
        if self.is_live and len(suspects) > 1:  # They may copy each other.
            indexes += index_trips(self.projection, self.delivered.collect())
        return self.memory.search.matches(
            self.projection, suspects, indexes, self._is_current, REACH_MS
        )

    def _is_current(self, row: int) -> bool:
        return row not in self.replaced and row not in self.memory.held.replaced


@dataclass(frozen=True)
class LiveTrips(Rehearsal):
    """A request's trips and their nearest. Any others come from memory when a detector asks."""

    is_live: ClassVar[bool] = True

    def sharing(self, *roles: str, columns: list[str] | None = None) -> Batches:
        held, suspects = self.memory.held, self._suspects
        rows = [held.having(role, suspects[role], MOST_OF_ONE) for role in roles]
        period = period_of(suspects).widened(REACH_MS, REACH_MS)
        return self._with_stored(within(held, period, np.concatenate(rows)), columns)

    def during(self, period: Period) -> Batches:
        return self._with_stored(self.memory.held.between("order_ms", *np.array([period]).T))

    def take(self, rows: np.ndarray, columns: list[str] | None = None) -> pa.Table:
        own = self.delivered.collect()
        own = own.select(columns or own.column_names).take(np.unique(rows[rows >= 0]))
        return pa.concat_tables([self._stored(rows[rows < 0], columns), own])

    @cached_property
    def _suspects(self) -> pa.Table:
        trips = self.trips.collect()
        return filtered(trips, trips["is_suspect"])

    def _stored(self, rows: np.ndarray, columns: list[str] | None) -> pa.Table:
        held = self.memory.held
        names = columns and [
            "row",
            *(it for it in columns if it in held.schema.names and it != "row"),
        ]
        trips = with_roles(self._suspects["row"].to_numpy(), held.take(rows, names))
        return trips.select(columns) if columns else trips

    def _with_stored(self, rows: np.ndarray, columns: list[str] | None = None) -> Batches:
        own = self.delivered.collect()
        stored = self._stored(without(rows, self.replaced), columns)
        return Batches.of(pa.concat_tables([stored, own.select(stored.column_names)]))


def within(held: Held, period: Period, rows: np.ndarray) -> np.ndarray:
    rows = np.unique(rows)
    return rows[period.holds(held.cells("order_ms", rows))]


def period_of(trips: pa.Table) -> Period:
    order_ms = trips["order_ms"].to_numpy()
    return Period(int(order_ms.min()), int(order_ms.max()))


def with_roles(suspects: np.ndarray, trips: pa.Table) -> pa.Table:
    """Adds the columns that `FleetTrips` has beyond the stored ones."""
    never = np.zeros(len(trips), bool)
    roles = {"is_new": never, "is_suspect": np.isin(trips["row"].to_numpy(), suspects)}
    roles |= {"follows_new": never, "clock_side": never.view(np.int8)}
    known = trips.column_names
    added = {name: cells for name, cells in roles.items() if name not in known}
    return pa.table([*trips.columns, *added.values()], [*known, *added])
