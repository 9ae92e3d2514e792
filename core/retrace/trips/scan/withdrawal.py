"""Takes a delivery of trips out of a fleet, as if it had never come."""

import numpy as np
import pandas as pd

from retrace.cases.rules import apply_rules
from retrace.cases.standing import SIMULATED, close_cases
from retrace.engine.batches import Batches
from retrace.engine.jobs import Progress
from retrace.engine.session import Engine
from retrace.settings.trips import ScanSettings
from retrace.store.fleets import FleetFolder
from retrace.store.history import Part, Revision
from retrace.trips.rule_source import StoredTrips
from retrace.trips.scan.filing import WITHDRAWN, Filing, cases_of, file
from retrace.trips.scan.fleet import gather_fleet
from retrace.trips.scan.history import stored_trips
from retrace.trips.scan.period import Period
from retrace.trips.scan.scores import Scoreboard

VERSIONS = ["lasting_key", "version", "order_ms", "driver_id"]


def withdraw_trips(
    fleet: FleetFolder, revision: Revision, engine: Engine, progress: Progress
) -> None:
    """Commits the revision. Versions that return, and the trips after them, are judged again."""
    settings, before = ScanSettings(), revision.history.parts()
    after = [part for part in before if part not in revision.dropped] + revision.added
    days = {part.day for part in revision.dropped}
    revision.place()
    was, now = (_versions(fleet, parts, days, engine) for parts in (before, after))
    gone, back = was[~was.version.isin(now.version)], now[~now.version.isin(was.version)]
    moments_ms = pd.concat([gone, back]).order_ms
    dated_ms = moments_ms[moments_ms < Period.undated().first_ms]
    period = Period(int(dated_ms.min()), int(dated_ms.max())) if len(dated_ms) else None
    filing = Filing.of(fleet, period, settings.history_days, gone, WITHDRAWN)

    if filing.window:
        days |= set(filing.window.days)
    stored = stored_trips(fleet, [part for part in after if part.day in days], engine).rows
    returning = back.version.to_numpy()
    stored = stored.map(
        lambda trips: trips.append_column("is_new", [np.isin(trips["version"], returning)])
    )
    changes = filing.changes(period.first_ms if period else None)
    nothing = Batches.of(stored.reduce(lambda trips: trips[:0]))
    board = Scoreboard(gather_fleet(nothing, stored, period, changes, settings, engine, progress))
    simulated = bool(filing.signals.case_id.str.startswith(SIMULATED).any())
    cases, ended = cases_of(board, fleet.name, simulated)[0], filing.ended(board)
    with fleet.committing(revision) as database:
        file(database, ended, cases)
        close_cases(
            database,
            gone.lasting_key[~gone.lasting_key.isin(now.lasting_key)].tolist(),
            WITHDRAWN[0],
        )
    if period:
        apply_rules(StoredTrips(fleet, simulated), period.days)


def _versions(
    fleet: FleetFolder, parts: list[Part], days: set[int], engine: Engine
) -> pd.DataFrame:
    trips = stored_trips(fleet, [part for part in parts if part.day in days], engine).rows
    return trips.map(lambda some: some.select(VERSIONS)).collect().to_pandas()
