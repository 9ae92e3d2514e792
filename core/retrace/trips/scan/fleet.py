"""All the trips that one scan looks at, and what every detector may ask about them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.engine.batches import Batches, partitions_for
from retrace.engine.jobs import Progress
from retrace.engine.session import Engine
from retrace.settings.trips import ScanSettings
from retrace.trips.keys import hash_text
from retrace.trips.rows import filtered
from retrace.trips.scan.period import DAY_MS, Extent, Period
from retrace.trips.scan.projection import Projection, first_in_each_square
from retrace.trips.scan.retiming import on_one_clock, unfinished_retimings
from retrace.trips.scan.simultaneous import overlapping, periods
from retrace.trips.scan.timeline import Timeline

Lesson = TypeVar("Lesson")
# After a late delivery, up to this many later trips are all judged again, or as many as it has.
# Of more, only those that have a signal already, or that may copy or overlap a late trip.
ALL_JUDGED_AGAIN = 50_000
LONGEST_TRIP_MS = 3 * 3_600_000


@dataclass(frozen=True)
class FleetTrips:
    """The delivered trips, and the current version of each stored one near them in time."""

    trips: Batches
    """With the columns of `versions.trip_schema` and these. Stored trips' rows are negative.

    - `is_suspect`: every detector judges it. All delivered trips are, and so may stored ones be.
    - `is_new`: the fleet did not have this version of it.
    - `follows_new`: it is stored and no suspect, but later than a new trip, which it may copy.

    `arrival` orders the trips that have the same `order_ms`.
    """
    delivered: Batches
    """The delivered trips alone."""
    count: int
    period: Period | None
    """Of the delivered trips."""
    earlier: Extent
    """Of the other trips up to the end of that period."""
    engine: Engine
    progress: Progress
    block_bytes: int
    lessons: dict[str, Any] = field(default_factory=dict)
    """What the detectors have learnt of the fleet, by name."""
    is_live: ClassVar[bool] = False
    """If so, `trips` has only those of the suspects' drivers and riders at about the same time."""

    def learnt(self, name: str, learn: Callable[[], Lesson]) -> Lesson:
        """What is usual in the fleet. A live score reuses what a pass over all trips has learnt."""
        if name not in self.lessons:
            self.lessons[name] = learn()
        return self.lessons[name]

    def sharing(self, *roles: str, columns: list[str] | None = None) -> Batches:
        """At least the trips that have a suspect's id in one of these roles, with these columns."""
        return self.trips

    def during(self, period: Period) -> Batches:
        """At least the trips of this period."""
        return self.trips

    def take(self, rows: np.ndarray, columns: list[str] | None = None) -> pa.Table:
        """The few trips with these rows, brought into this process."""
        trips = self.trips.map(lambda some: some.select(columns)) if columns else self.trips
        return trips.take(rows)

    def matches_from_index(self) -> pa.Table | None:
        """What the search for replays finds, if its indexes are kept."""
        return None

    @cached_property
    def projection(self) -> Projection:
        return Projection.of(self.trips.map(first_in_each_square).collect())

    @cached_property
    def simultaneous(self) -> pa.Table:
        """The rows, `earlier` and `later`, of each two trips that a driver has at the same time."""
        pairs = self.trips.map(periods).by_key(partitions_for(self.count), overlapping).collect()
        if not len(pairs):
            return pairs
        return pairs.filter(self.on_one_clock(*(rows.to_numpy() for rows in pairs.columns)))

    @property
    def simultaneous_rows(self) -> np.ndarray:
        return np.concatenate([column.to_numpy() for column in self.simultaneous.columns])

    def on_one_clock(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """False for two trips of which one's time was corrected, and the other's may be yet."""
        sides = self.trips.map(lambda trips: trips.select(["row", "clock_side"]))
        side = sides.take(np.append(rows, others)).to_pandas().set_index("row").clock_side
        return side[rows].to_numpy() * side[others].to_numpy() >= 0

    def timeline(self, rows: np.ndarray) -> Timeline:
        return Timeline.of(self.take(rows), self.projection)


@dataclass(frozen=True)
class Changes:
    """What may alter the judgement of stored trips."""

    first_ms: int | None
    """The order of the earliest version that came or went. None if stored trips are not judged."""
    doubted: np.ndarray
    """The lasting keys of trips whose signals must be checked again."""
    drivers: list[str]
    """Those who have a signal of their own, and of whom a trip has changed."""

    @classmethod
    def none(cls) -> "Changes":
        return cls(None, np.empty(0, np.int64), [])


def gather_fleet(
    delivered: Batches,
    others: Batches,
    period: Period | None,
    changes: Changes,
    settings: ScanSettings,
    engine: Engine,
    progress: Progress,
) -> FleetTrips:
    """Keeps the `others` that are named or within the days to check, and picks the suspects."""
    shifts = unfinished_retimings(others.union(delivered))
    delivered, others = (each.map(partial(on_one_clock, shifts)) for each in (delivered, others))
    reach_ms = settings.history_days * DAY_MS
    window = period and reach_ms and period.widened(reach_ms, reach_ms * bool(changes.first_ms))
    others = others.map(partial(_within, window or None, changes.doubted))
    count, first_ms = Extent.of(delivered).count, changes.first_ms or 2**63 - 1
    later = others.map(lambda trips: trips.select(["row"]).filter(_is_later(first_ms, trips)))
    is_due: Callable[[pa.Table], np.ndarray] = partial(_is_later, first_ms)
    if later.count() > max(ALL_JUDGED_AGAIN, count):
        new = delivered.union(others).map(_drivers_hours).reduce(_distinct)["hour"].to_numpy()
        is_due = partial(_may_overlap, new)
    roles = partial(_with_roles, first_ms, changes, is_due)
    delivered, others = delivered.map(roles), others.map(roles)
    earlier = Extent.of(others.map(partial(_believed_dates, period)))
    trips, running = others.union(delivered), (engine, progress, settings.block_bytes)
    return FleetTrips(trips, delivered, count + others.count(), period, earlier, *running)


def _within(window: Period | None, doubted: np.ndarray, trips: pa.Table) -> pa.Table:
    kept = (trips["delivery"].to_numpy() < 0) | np.isin(trips["lasting_key"], doubted)
    kept |= trips["is_new"].to_numpy()
    return filtered(trips, kept | window.holds(trips["order_ms"].to_numpy()) if window else kept)


def _is_later(first_ms: int, trips: pa.Table) -> np.ndarray:
    """Whether each is a stored trip from that time on."""
    return (trips["order_ms"].to_numpy() >= first_ms) & (trips["delivery"].to_numpy() > 0)


def _hours(trips: pa.Table, ago: int = 0) -> np.ndarray:
    """A number for each trip's driver and the stretch of time in which it began."""
    stretch = trips["order_ms"].to_numpy() // LONGEST_TRIP_MS - ago
    return hash_text(trips["driver_id"], stretch.view(np.uint64)).view(np.int64)


def _drivers_hours(trips: pa.Table) -> pa.Table:
    trips = trips.select(["driver_id", "order_ms"]).filter(trips["is_new"])
    return pa.table({"hour": _hours(trips.drop_null())})


def _distinct(table: pa.Table) -> pa.Table:
    return table.group_by(table.column_names, use_threads=False).aggregate([])


def _may_overlap(new_hours: np.ndarray, trips: pa.Table) -> np.ndarray:
    """Whether the driver began a new trip shortly before."""
    wanted = pa.array(new_hours)
    return np.any([pc.is_in(pa.array(_hours(trips, ago)), wanted) for ago in (0, 1)], axis=0)


def _with_roles(
    first_ms: int, changes: Changes, is_due: Callable[[pa.Table], np.ndarray], trips: pa.Table
) -> pa.Table:
    is_later, is_stored = _is_later(first_ms, trips), trips["delivery"].to_numpy() > 0
    is_suspect = (trips["row"].to_numpy() >= 0) | trips["is_new"].to_numpy()
    is_suspect |= is_stored & np.isin(trips["lasting_key"], changes.doubted)
    if changes.drivers:
        is_suspect |= is_stored & pc.is_in(trips["driver_id"], pa.array(changes.drivers)).to_numpy()
    if is_later.any():
        is_suspect |= is_later & is_due(trips)
    trips = trips.append_column("is_suspect", pa.array(is_suspect))
    return trips.append_column("follows_new", pa.array(is_later & ~is_suspect))


def _believed_dates(period: Period | None, trips: pa.Table) -> pa.Table:
    start = pc.if_else(trips["misdated"], None, trips["start"])
    dates = trips.select(["file", "set_aside"]).append_column("start", start)
    is_named = trips["delivery"].to_numpy() < 0
    return dates.filter(is_named | (trips["order_ms"].to_numpy() <= (period or (0, 0))[1]))
