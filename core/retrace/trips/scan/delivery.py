"""One delivery of trips beside the fleet's stored ones, and what it adds to the history."""

from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.engine.batches import Batches
from retrace.engine.session import Engine
from retrace.errors import InputError
from retrace.settings.cases import TRIPS
from retrace.store.fleets import FleetFolder
from retrace.store.history import (
    KEY,
    REMOVED,
    REPEATED,
    ROWS,
    Delivery,
    Revision,
    digest_of,
)
from retrace.trips.clean import lengths_m
from retrace.trips.geometry import traces_of
from retrace.trips.keys import hash_text
from retrace.trips.rows import filtered, renumbered
from retrace.trips.scan.corrections import WIDEST_ZONE_SHIFT_MS
from retrace.trips.scan.history import latest_period, parts_of, stored_trips, with_day
from retrace.trips.scan.period import DAY_MS, Extent, Period
from retrace.trips.scan.reconciling import Reconciliation, reconcile
from retrace.trips.scan.versions import stamped, trip_schema

NAMED_FROM = -(2**60)
"""The rows of a history that the user names count from here, below all stored ones."""
NOT_STORED = ["row", "delivery", "set_aside", "is_new"]


@dataclass(frozen=True)
class Received:
    number: int
    """That which the delivery gets if it is stored."""
    delivered: Batches
    """All of its rows. Those that a later file of it replaces are set aside."""
    others: Batches
    """The current version of every other trip, stored or named, within reach of its period."""
    period: Period | None
    reconciliation: Reconciliation
    digest: str
    delivered_as: int | None
    """The number of an earlier delivery that had exactly these rows."""
    damage: list[str]

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many of its trips are `added`, `corrected` and `repeated`."""
        successors = self.reconciliation.successors
        repeated, usable = int(successors.is_repeated.sum()), Extent.of(self.delivered).count
        corrected = len(successors) - repeated
        return {"added": usable - len(successors), "corrected": corrected, "repeated": repeated}

    @property
    def is_stale(self) -> bool:
        """Whether it is an earlier delivery again, some of whose trips were corrected since."""
        return self.delivered_as is not None and self.counts["corrected"] > 0

    def first_change_ms(self) -> int | None:
        """The order of the earliest version that it brings or replaces, if there is any."""
        new = self.delivered.map(lambda trips: trips.select(["order_ms"]).filter(trips["is_new"]))
        earliest = new.reduce(lambda orders: pa.table({"order_ms": [pc.min(orders[0])]}))[0]
        orders_ms = [*earliest.drop_null().to_pylist(), *self.reconciliation.outdated.order_ms]
        return min(orders_ms, default=None)

    def write(self, name: str, revision: Revision) -> None:
        """An earlier delivery again adds nothing, unless the fleet has lost some of its trips."""
        history = revision.history
        if self.delivered_as and self.damage:
            own = [part for part in history.parts() if part.delivery == self.delivered_as]
            revision.dropped += history.damaged(own)
        if self.delivered_as and not self.counts["added"] and not revision.dropped:
            return
        revision.write(self.delivered.map(_new_rows), self.number, ROWS)
        successors = self.reconciliation.successors
        for holds, rows in (
            (REMOVED, self.reconciliation.outdated),
            (REPEATED, successors[successors.is_repeated.astype(bool)]),
        ):
            keys = pa.table({KEY: rows[KEY], "order_ms": rows.order_ms})
            revision.write([with_day(keys)], self.number, holds)
        first_ms, last_ms = self.period or (None, None)
        revision.delivery = Delivery(
            self.number, name, self.digest, **self.counts, first_ms=first_ms, last_ms=last_ms
        )


def receive(
    delivered: Batches,
    named: Batches | None,
    fleet: FleetFolder,
    days: int,
    engine: Engine,
    own_keys: np.ndarray | None = None,
) -> Received:
    """Reads the fleet's trips within `days` of the delivered ones, and reconciles them all."""
    if not (extent := Extent.of(delivered)).count:
        raise InputError("No trip can be compared: none has two usable GPS fixes.")
    theirs = Extent.of(named) if named else Extent(0, {}, has_several_files=False)
    period = extent.period(latest_period(fleet) or theirs.period())
    history, schema = fleet.history(TRIPS), trip_schema()
    number = history.next_number()
    delivered = delivered.map(partial(stamped, schema, number, period)).cache()
    digest = digest_of(delivered.map(lambda trips: _usable(trips.select(["version", "set_aside"]))))

    # The extra day holds the old versions of trips whose time zone has been corrected.
    reach_ms = days * DAY_MS + WIDEST_ZONE_SHIFT_MS
    parts = parts_of(fleet, period.widened(reach_ms, reach_ms) if period else Period.undated())
    stored = stored_trips(fleet, parts, engine)
    others = stored.rows
    if named:
        named = named.map(partial(stamped, schema, -number, theirs.period(period)))
        others = named.map(partial(renumbered, NAMED_FROM)).union(others)
    count = extent.count + others.count()
    found = reconcile(
        reduce(Batches.union, [others, delivered])
        if count > extent.count or extent.has_several_files
        else None,
        period and period.widened(WIDEST_ZONE_SHIFT_MS, WIDEST_ZONE_SHIFT_MS),
        count,
        own_keys,
    )
    others, delivered = others.map(found.apply).map(_usable), delivered.map(found.apply).cache()
    return Received(
        number, delivered, others, period, found, digest, history.number_of(digest), stored.damage
    )


def _usable(trips: pa.Table) -> pa.Table:
    return filtered(trips, trips["set_aside"].is_null())


def _new_rows(trips: pa.Table) -> pa.Table:
    trips = filtered(trips, trips["is_new"]).drop_columns(NOT_STORED)
    owners = hash_text(trips["driver_id"], np.zeros(len(trips), np.uint64)).view(np.int64)
    return with_day(with_measures(trips)).append_column("owner", [owners])


def with_measures(trips: pa.Table) -> pa.Table:
    """Adds `length_m` and `duration_s`, which rules read instead of the traces."""
    offsets, _, _, seconds = traces = traces_of(trips)
    duration_s = seconds[offsets[1:] - 1] - seconds[offsets[:-1]]
    for name, measure in (("length_m", lengths_m(traces)), ("duration_s", duration_s)):
        trips = trips.append_column(name, pa.array(measure.astype(np.float32), from_pandas=True))
    return trips
