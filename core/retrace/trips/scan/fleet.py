"""All the trips that one scan looks at, and what every detector may ask about them."""

from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays.ragged import to_numpy
from retrace.engine.batches import Batches, among, partitions_for
from retrace.engine.jobs import Progress
from retrace.engine.session import Engine
from retrace.errors import InputError
from retrace.settings.trips import ScanSettings
from retrace.trips.keys import hash_text
from retrace.trips.rows import filtered, recorded_keys, renumbered, repeats
from retrace.trips.scan.deliveries import ROWS_EACH, Corrections, find_corrections
from retrace.trips.scan.history import History, within
from retrace.trips.scan.period import DAY_MS, Extent, Period, put_in_order
from retrace.trips.scan.projection import Projection, first_in_each_square
from retrace.trips.scan.simultaneous import overlapping, periods
from retrace.trips.scan.timeline import Timeline

NO_TRIPS = Extent(0, {}, has_several_files=False)


@dataclass(frozen=True)
class FleetTrips:
    """The delivered trips, and one version of each earlier one."""

    trips: Batches
    """With a dataset's columns, those of `put_in_order`, and these. Stored trips' rows are negative.

    - `arrival` orders the trips that have the same `order_ms`.
    - `is_suspect`: every detector judges it. All delivered trips are, and so may stored ones be.
    - `is_new`: the fleet did not have this version of it.
    - `follows_new`: it is stored and no suspect, but later than a new trip, which it may copy.
    """
    delivered: Batches
    """The new trips alone."""
    count: int
    period: Period | None
    """Of the delivered trips."""
    earlier: Extent
    corrections: Corrections
    engine: Engine
    progress: Progress
    block_bytes: int

    @cached_property
    def projection(self) -> Projection:
        return Projection.of(self.trips.map(first_in_each_square).collect())

    @cached_property
    def simultaneous(self) -> pa.Table:
        """The rows, `earlier` and `later`, of each two trips that a driver has at the same time."""
        pairs = self.trips.map(periods).by_key(partitions_for(self.count), overlapping).collect()
        return self.corrections.on_one_clock(pairs)

    @property
    def simultaneous_rows(self) -> np.ndarray:
        return np.concatenate([column.to_numpy() for column in self.simultaneous.columns])

    def timeline(self, rows: np.ndarray) -> Timeline:
        """The few trips with these rows, brought into this process."""
        return Timeline.of(self.trips.take(rows), self.projection)


def gather_fleet(
    delivered: Batches,
    named: Batches | None,
    history: History,
    settings: ScanSettings,
    progress: Progress,
) -> FleetTrips:
    """Joins the delivered trips with the fleet's stored history, and with any that is `named`."""
    if not (extent := Extent.of(delivered)).count:
        raise InputError("No trip can be compared: none has two usable GPS fixes.")
    theirs = Extent.of(named) if named else NO_TRIPS
    period = extent.period(history.latest_period or theirs.period())
    stored = list(history.trips_before(period)) if period else []
    count = extent.count + theirs.count + sum(trips.count() for trips in stored)
    found = [named.map(partial(put_in_order, theirs.period(period)))] if named else []
    # Each earlier delivery gets negative rows of its own. The first has the lowest.
    found = [
        trips.map(partial(renumbered, (number - len(found) - len(stored)) * ROWS_EACH))
        for number, trips in enumerate([*found, *stored])
    ]
    delivered, corrections = delivered.map(partial(put_in_order, period)), Corrections.none()
    if found or extent.has_several_files:
        corrections = find_corrections(reduce(Batches.union, [*found, delivered]), count)
    delivered, *found = (trips.map(corrections.apply) for trips in (delivered, *found))
    trips, before = delivered, NO_TRIPS
    if found:
        if stored and period:
            recent = partial(within, period.widened(history.days * DAY_MS, 0))
            found[-len(stored) :] = [trips.map(recent) for trips in found[-len(stored) :]]
        earlier = _not_repeated(reduce(Batches.union, found), delivered, count)
        trips, before = earlier.union(delivered), Extent.of(earlier.map(_believed_dates))
    trips, delivered = trips.map(_with_roles), delivered.map(_with_roles)
    count, running = before.count + extent.count, (history.engine, progress, settings.block_bytes)
    return FleetTrips(trips, delivered, count, period, before, corrections, *running)


def _not_repeated(earlier: Batches, delivered: Batches, count: int) -> Batches:
    """The usable earlier trips, but none with the key or the identity of a more recent one."""
    earlier = earlier.map(lambda trips: filtered(trips, trips["set_aside"].is_null()))
    both = earlier.union(delivered)
    again = np.concatenate([repeats(both, count, key) for key in (recorded_keys, _identities)])
    return earlier.map(lambda trips: filtered(trips, pc.invert(among(trips, again))))


def _believed_dates(trips: pa.Table) -> pa.Table:
    start = pc.if_else(trips["misdated"], None, trips["start"])
    return trips.select(["file", "set_aside"]).append_column("start", start)


def _identities(trips: pa.Table) -> np.ndarray:
    """Id, driver and start: another export of a trip may hold more or fewer of its fixes."""
    start = pc.coalesce(trips["start"].cast(pa.int64()), trips["key"])
    keys = hash_text(trips["trip_id"], to_numpy(start).view(np.uint64))
    return hash_text(trips["driver_id"], keys).view(np.int64)


def _with_roles(trips: pa.Table) -> pa.Table:
    is_new = trips["row"].to_numpy() >= 0
    roles = {"is_suspect": is_new, "is_new": is_new, "follows_new": np.zeros(len(trips), bool)}
    for name, column in roles.items():
        trips = trips.append_column(name, pa.array(column))
    return trips.append_column("arrival", trips["row"])
