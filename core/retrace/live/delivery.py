"""Turns what waits in a fleet's journal into ordinary deliveries."""

from contextlib import closing

import numpy as np

from retrace.cases.rules import apply_rules
from retrace.engine.batches import Batches
from retrace.engine.session import Engine
from retrace.io.raw import REJECTED
from retrace.live.scorer import LIVE
from retrace.payments import deliveries, filing
from retrace.payments.rule_source import StoredPayments
from retrace.payments.table import Payments
from retrace.settings.cases import TRIPS
from retrace.store.fleets import SIMULATED, FleetFolder
from retrace.store.journal import Row
from retrace.trips.rows import filtered
from retrace.trips.rule_source import StoredTrips
from retrace.trips.scan.delivery import receive
from retrace.trips.scan.period import Extent
from retrace.trips.scan.versions import trips_of


def deliver_journal(fleet: FleetFolder) -> None:
    """The caller holds the fleet's turn. If this is killed, doing it again adds nothing twice."""
    for history in fleet.journal.histories():
        with closing(fleet.journal.open()) as journal:
            rows, last = journal.waiting(history)
        (_deliver_trips if history == TRIPS else _deliver_payments)(fleet, rows, Engine(None))
        fleet.journal.mark_delivered(history, last)


def _deliver_trips(fleet: FleetFolder, rows: list[Row], engine: Engine) -> None:
    trips = trips_of(rows).drop_columns("row").append_column("row", [np.arange(len(rows))])
    # One delivery would doubt the dates of a few trips that lie years from the others.
    for period in Extent.of(Batches.of(trips)).stretches:
        some = filtered(trips, period.holds(trips["order_ms"].to_numpy()))
        received = receive(Batches.of(some), None, fleet, 0, engine)
        with fleet.history(TRIPS).revising() as revision:
            received.write(LIVE, revision)
            with fleet.committing(revision):
                pass
        apply_rules(StoredTrips(fleet, fleet.name == SIMULATED), period.days)


def _deliver_payments(fleet: FleetFolder, rows: list[Row], engine: Engine) -> None:
    card = list(rows[0])[len(deliveries.STORED)]
    latest = {(row["id"], row["time"], row[card]): row for row in rows}
    table = deliveries.payments_of(list(latest.values()))
    layout = deliveries.stored_layout(table.column_names)
    payments = Payments(LIVE, layout, table, REJECTED.empty_table())
    received = deliveries.receive(payments, fleet, 0, engine)
    filing.file_payments(fleet, received, None)
    apply_rules(StoredPayments(fleet, fleet.name == SIMULATED), received.days)
