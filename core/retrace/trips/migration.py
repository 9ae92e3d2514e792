"""Brings the scans of a format-1 workspace into format 2: their trips, and their cases."""

import logging

import numpy as np
import pyarrow as pa

from retrace.arrays.tables import replaced
from retrace.cases.standing import FiledCase, FiledSignal
from retrace.engine.batches import Batches
from retrace.engine.session import Engine
from retrace.errors import DamagedError
from retrace.settings.cases import TRIPS
from retrace.store.folders import StoredFolder, WorkspaceFolder
from retrace.store.reading import conformed
from retrace.trips.dataset import Dataset
from retrace.trips.detectors.overlap import TWO_PLACES
from retrace.trips.scan.delivery import Received, receive
from retrace.trips.scan.filing import CORRECTED, Filing, file
from retrace.trips.scan.run_cases import run_tables
from retrace.trips.scan.versions import snapshots_of, trip_case, trip_schema, versions_of

OLD_TABLES = ["cases", "traces", "replaced"]
SHOWN, DETAILS = ["suspect", "other", "honest_twin"], ["east_m", "north_m"]


def migrate_scan(
    run: StoredFolder, workspace: WorkspaceFolder, decided: np.ndarray, engine: Engine
) -> None:
    """Delivers its trips again without judging them. `decided` are the keys that have verdicts.

    Format 1 filed a verdict under one version of a trip, so such a version keeps its own key.
    """
    settings, received = run.metadata["settings"], None
    fleet = workspace.fleets[settings["fleet"]]
    with fleet.in_turn(), fleet.history(TRIPS).revising() as revision:
        if trips := _all_trips(run, workspace):
            received = receive(
                Batches.of(trips), None, fleet, settings["history_days"], engine, decided
            )
        cases, shown = _cases(run, received)
        for name, table in run_tables(cases, shown).items():
            run.replace_table(name, table)
        if received and received.is_stale:
            return
        outdated = received.reconciliation.outdated if received else None
        ended = Filing.of(fleet, None, 0, outdated, CORRECTED).ended(None)
        if received:
            received.write(run.metadata["name"], revision)
        with fleet.committing(revision) as database:
            file(database, ended, cases)


def drop_old_tables(run: StoredFolder) -> None:
    for name in OLD_TABLES:
        (run.folder / f"{name}.parquet").unlink(missing_ok=True)


def _all_trips(run: StoredFolder, workspace: WorkspaceFolder) -> pa.Table | None:
    """Of an input that stayed on Spark, format 1 kept only a few trips, and no history."""
    if run.metadata.get("in_place") or run.metadata["dataset"] not in workspace.datasets:
        return None
    try:
        return Dataset.load(workspace, run.metadata["dataset"]).trips
    except DamagedError as error:
        logging.getLogger("retrace").warning("Its trips did not join the history: %s", error)
        return None


def _cases(run: StoredFolder, received: Received | None) -> tuple[list[FiledCase], pa.Table]:
    shown = conformed(trip_schema(), run.table("traces"))
    keys = shown["key"].to_pylist()
    lasting = dict(zip(keys, keys, strict=True))
    if received:
        known = received.others.union(received.delivered).map(
            lambda it: it.select(["key", "lasting_key"])
        )
        known_keys = known.collect()
        lasting |= zip(
            *known_keys.filter(np.isin(known_keys["key"], keys)).to_pydict().values(), strict=True
        )
    lasting_keys = np.array([lasting[key] for key in keys], np.int64)
    shown = replaced(shown, lasting_key=lasting_keys, version=versions_of(shown))
    snapshots, rows = snapshots_of(shown), run.table("cases")
    cases = []
    for row, score in zip(
        rows.to_pylist(), run.table("scores").take(rows["row"]).to_pylist(), strict=True
    ):
        trips = [snapshots[row[name]] for name in SHOWN if row[name] is not None]
        details = {name: row.get(name) or 0.0 for name in DETAILS}
        detector = row.get("detector") or ("overlap" if score["kind"] == TWO_PLACES else "replay")
        said = score["kind"], score["fraud_probability"], score["reasons"]
        signal = FiledSignal(detector, *said, trips, len(trips) > 1, details)
        cases.append(trip_case([signal], run.metadata["simulated"]))
    return cases, shown
