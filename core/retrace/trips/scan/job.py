"""The scan from end to end."""

import time
from dataclasses import asdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.cases.rules import apply_rules
from retrace.cases.standing import TRIP, FiledCase
from retrace.engine.jobs import Progress
from retrace.engine.session import Engine
from retrace.io.outputs import Output, write
from retrace.settings.cases import TRIPS
from retrace.settings.trips import ScanSettings
from retrace.store.fleets import MAIN, FleetFolder
from retrace.store.folders import WorkspaceFolder
from retrace.store.runs import extent_metadata
from retrace.trips.cleaned import Trips
from retrace.trips.rule_source import StoredTrips
from retrace.trips.scan.delivery import Received, receive
from retrace.trips.scan.filing import CORRECTED, Filing, cases_of, file
from retrace.trips.scan.fleet import Changes, gather_fleet
from retrace.trips.scan.period import Period, iso_dates
from retrace.trips.scan.run import IDENTITY, ScanRun
from retrace.trips.scan.run_cases import run_tables
from retrace.trips.scan.scores import Scoreboard
from retrace.trips.scan.thresholds import FLAGGED


def scan_trips(
    trips: Trips,
    settings: ScanSettings,
    engine: Engine,
    workspace: WorkspaceFolder,
    progress: Progress,
    named_history: Trips | None = None,
    out: Output | None = None,
    fleet_name: str = MAIN,
) -> ScanRun:
    """Judges the trips beside the fleet's, adds them and their cases to it, and stores the run."""
    fleet, store = workspace.fleets[fleet_name], workspace.dry() if settings.dry_run else workspace
    with fleet.in_turn(progress, creates=not settings.dry_run):
        started, days = time.monotonic(), settings.history_days
        progress(0.1, "Gathering the fleet's earlier trips")
        named = named_history.batches if named_history else None
        received = receive(trips.batches, named, fleet, days, engine)
        filing, changes = None, Changes.none()
        if not (settings.dry_run or received.is_stale):
            outdated = received.reconciliation.outdated
            filing = Filing.of(fleet, received.period, days, outdated, CORRECTED)
            changes = filing.changes(received.first_change_ms())
        judged = gather_fleet(
            received.delivered,
            received.others,
            received.period,
            changes,
            settings,
            engine,
            progress,
        )
        pa.default_memory_pool().release_unused()  # The detectors' memory comes from elsewhere.
        board = Scoreboard(judged)

        progress(0.95, "Storing the results")
        scores = judged.delivered.map(board.scorer(fleet.lists.entries())).cache()
        if out:
            write(scores, out, engine, lambda some: some.sort_by("row").drop_columns("row"))
        suspects = [row for row in board.signals if isinstance(row, int) and row >= 0]
        dataset, rows = trips.keep(np.array(suspects, np.int64), "Suspects in")
        cases, shown = cases_of(board, fleet_name, dataset.simulated)
        totals = scores.map(_count).collect()
        kept = scores.collect() if trips.dataset else scores.take(rows)
        tables = run_tables(cases, shown) | {
            "scores": kept.drop_columns(["row", *IDENTITY]),
            "drivers": board.drivers(_total_by("driver_id", totals)),
            "findings": trips.account,
        }
        statuses = _total_by("status", totals).to_pydict()
        opened = _flagged_stored_trips(cases, fleet)
        if filing:
            _commit(fleet, trips.name, received, filing.ended(board), cases)
            apply_rules(
                StoredTrips(fleet, dataset.simulated), (judged.period or Period.undated()).days
            )
        metadata = extent_metadata(bool(trips.dataset), out) | {
            "kind": "scan",
            "name": trips.name,
            "dataset": dataset.save(store),
            "simulated": dataset.simulated,
            "settings": asdict(settings) | {"fleet": fleet_name},
            "statuses": dict(zip(statuses["status"], statuses["trips"], strict=True)),
            "period": iso_dates(judged.period),
            "earlier_period": iso_dates(judged.earlier.span),
            "earlier_trips": judged.earlier.count,
            "delivery": received.counts | {"again": received.delivered_as, "opened": opened},
            "damage": received.damage,
            "notes": board.notes,
            "seconds": time.monotonic() - started,
        }
        return ScanRun(store.runs.add(metadata, tables), dataset)


def _commit(
    fleet: FleetFolder, name: str, received: Received, ended: pd.DataFrame, cases: list[FiledCase]
) -> None:
    with fleet.history(TRIPS).revising() as revision:
        received.write(name, revision)
        with fleet.committing(revision) as database:
            file(database, ended, cases)


def _flagged_stored_trips(cases: list[FiledCase], fleet: FleetFolder) -> int:
    """The number of trips of other deliveries that are flagged now, and were not before."""
    flagged = [
        case.case_id
        for case in cases
        if case.subject == TRIP
        and case.signals[0].score >= FLAGGED
        and case.signals[0].snapshots[0]["row"] < 0
    ]
    return len(flagged) - int((fleet.cases.some(flagged).signals != "").sum()) if flagged else 0


def _count(scores: pa.Table) -> pa.Table:
    """The number of trips of each status and driver, and of the flagged ones."""
    flagged = pc.greater_equal(scores["fraud_probability"], FLAGGED).cast(pa.int64())
    counts = {"trips": np.ones(len(scores), np.int64), "flagged": flagged}
    return _total_by(
        ["driver_id", "status"],
        pa.table({"driver_id": scores["driver_id"], "status": scores["status"]} | counts),
    )


def _total_by(columns: str | list[str], counts: pa.Table) -> pa.Table:
    sums = [("trips", "sum"), ("flagged", "sum")]
    totals = counts.group_by(columns, use_threads=False).aggregate(sums)
    return totals.rename_columns({f"{name}_sum": name for name, _ in sums})
