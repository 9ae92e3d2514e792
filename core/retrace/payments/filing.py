"""Turns the likeliest scored payments into standing cases, and closes those that are over."""

import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.cases.standing import (
    PAYMENT,
    FiledCase,
    FiledSignal,
    Snapshot,
    close_cases,
    file_cases,
    retire_signals,
)
from retrace.engine.session import Engine
from retrace.errors import DamagedError
from retrace.payments.deliveries import (
    LABELLED,
    OUTDATED,
    UNCHANGED,
    ReceivedPayments,
    has_history,
    history_name,
    receive,
    related_payments,
    timestamps,
)
from retrace.payments.evaluation import moment
from retrace.payments.history import MEMORY_S
from retrace.payments.identity import identities_of, recognise
from retrace.payments.keys import subjects
from retrace.payments.layout import Layout
from retrace.payments.reviewed import reviewed_identities
from retrace.payments.table import Payments, own
from retrace.store.fleets import FleetFolder
from retrace.store.folders import WorkspaceFolder
from retrace.store.history import KEY, Revision
from retrace.store.reading import read_stored

DETECTOR = "model"
CORRECTED, LABEL_ARRIVED = "The payment was corrected.", "Its label has arrived."
SCORED_AGAIN, WITHDRAWN = "It was scored again.", "Its delivery was withdrawn."


def case_ids(
    payments: Payments, cases: pa.Table, fleet: FleetFolder, workspace: WorkspaceFolder | None
) -> list[str]:
    """A payment keeps the case that it has, even if another model reads other columns of it.

    With the `workspace`, so does one that was reviewed under another fleet or history.
    """
    ids = subjects(cases["key"].to_numpy(), payments.simulated)
    standing = fleet.cases.ids_by_key(PAYMENT, cases[KEY].drop_null().to_pylist())
    found = {at: standing[key] for at, key in enumerate(cases[KEY].to_pylist()) if key in standing}
    reviewed = {}
    with suppress(DamagedError):  # Scoring needs no verdicts.
        reviewed = reviewed_identities(workspace, payments.simulated) if workspace else {}
    taken = set(ids)
    elsewhere = {subject: it for subject, it in reviewed.items() if subject not in taken}
    found |= recognise(payments.table.take(cases["row"]), payments.layout, elsewhere)
    for at, subject in found.items():
        if subject not in taken and ids[at] not in reviewed:
            ids[at] = subject
            taken.add(subject)
    return ids


def standing_cases(payments: Payments, cases: pa.Table, threshold: float) -> list[FiledCase]:
    """`cases` are a run's, and `payments` those that it keeps."""
    versions = cases["key"].to_numpy().view(np.int64).tolist()
    keys = pc.coalesce(cases[KEY], pa.array(versions, pa.int64())).to_pylist()
    shown = snapshots_of(payments.table, payments.layout, cases["row"].to_numpy(), versions, keys)
    return [
        payment_case(
            it["case_id"],
            FiledSignal(DETECTOR, it["kind"], it["probability"], it["reasons"], [payment]),
            threshold,
        )
        for it, payment in zip(cases.to_pylist(), shown, strict=True)
    ]


def snapshots_of(
    table: pa.Table, layout: Layout, rows: np.ndarray, versions: list[int], keys: list[int]
) -> list[Snapshot]:
    """Those of some rows of a whole file, each with its version and lasting key."""
    identities = identities_of(table, layout, rows) if len(rows) else []
    chosen, history, snapshots = table.take(rows), history_name(layout), []
    times_ms = timestamps(chosen["time"].to_numpy()).cast(pa.int64()).to_pylist()
    for at, payment in enumerate(chosen.to_pylist()):
        entities = {header: payment[own(header)] for header in layout.roles.entities}
        snapshots.append(
            {name: payment[name] for name in ("id", "time", "amount")}
            | {"version": versions[at], KEY: keys[at], "time_ms": times_ms[at], "history": history}
            | {"entities": entities, "card": next(iter(entities.values()), None)}
            | {"details": _details(layout, payment), "identity": identities[at].to_json()}
        )
    return snapshots


def payment_case(case_id: str, signal: FiledSignal, threshold: float) -> FiledCase:
    payment = signal.snapshots[0]
    own_cells = {name: payment[name] for name in (KEY, "amount", "time_ms", "card")}
    return FiledCase(case_id, PAYMENT, payment["id"], threshold, [signal], **own_cells)


def deliver(payments: Payments, fleet: FleetFolder, engine: Engine) -> None:
    """Adds payments to the history without scoring them. The caller holds the fleet's turn."""
    if has_history(payments.layout):
        file_payments(fleet, receive(payments, fleet, 0, engine), None)


def file_payments(
    fleet: FleetFolder, received: ReceivedPayments | None, cases: list[FiledCase] | None
) -> None:
    """Commits a delivery, with its cases if it was scored. A label that arrives closes a case."""
    causes = {OUTDATED: CORRECTED, LABELLED: LABEL_ARRIVED}
    causes, cases = causes | ({} if cases is None else {UNCHANGED: SCORED_AGAIN}), cases or []
    if not received:
        with fleet.committing() as database:
            file_cases(database, cases)
        return
    standing = fleet.cases.ids_by_key(PAYMENT)
    ended: dict[str, str] = {}
    for change, cause in causes.items() if standing else ():
        keys = np.intersect1d(received.keys(change), list(standing)).tolist()
        ended |= dict.fromkeys(map(standing.__getitem__, keys), cause)
    earlier = fleet.cases.some(case.case_id for case in cases).closed_because
    labelled = {
        it for it, cause in (earlier.dropna().to_dict() | ended).items() if cause == LABEL_ARRIVED
    }
    with fleet.history(history_name(received.layout)).revising() as revision:
        received.write(revision)
        with fleet.committing(revision) as database:
            _close(database, ended)
            file_cases(database, [case for case in cases if case.case_id not in labelled])


def withdraw_payments(fleet: FleetFolder, revision: Revision, engine: Engine) -> None:
    """Commits the revision, and closes the cases on the payments that go with it."""
    history, days = revision.history, {part.day for part in revision.dropped}
    before = [part for part in history.parts() if part.day in days]
    after = [part for part in before if part not in revision.dropped] + revision.added
    revision.place()
    was, now = (
        read_stored(history, parts, pa.schema({KEY: "int64"}), engine).rows.collect()[KEY]
        for parts in (before, after)
    )
    with_cases = np.array(list(fleet.cases.ids_by_key(PAYMENT)), np.int64)
    gone = np.intersect1d(np.setdiff1d(was, now), with_cases).tolist()
    with fleet.committing(revision) as database:
        close_cases(database, gone, WITHDRAWN)


def timeline(fleet: FleetFolder, payment: Snapshot, entity: str) -> pa.Table:
    """The payments of one of its entities around a payment, with the `probability` of any case."""
    first_s, last_s = payment["time"] - MEMORY_S, payment["time"] + MEMORY_S
    shared = {entity: payment["entities"][entity]}
    payments = related_payments(fleet, payment["history"], shared, first_s, last_s)
    keys = payments[KEY].to_pylist()
    ids = fleet.cases.ids_by_key(PAYMENT, keys)
    scores = fleet.cases.some(ids.values()).probability.reindex(list(map(ids.get, keys)))
    return payments.append_column("probability", [scores.fillna(0).to_numpy(float)])


def _close(database: sqlite3.Connection, causes: Mapping[str, str]) -> None:
    ended = pd.DataFrame({"case_id": list(causes), "cause": list(causes.values())})
    retire_signals(database, ended.assign(detector=DETECTOR))


def _details(layout: Layout, payment: dict[str, Any]) -> dict[str, str | None]:
    """The payment's cells as the desk shows them, by header."""

    def shown(value: float | str | None) -> str | None:
        return None if pd.isna(value) else f"{value:.10g}" if isinstance(value, float) else value

    roles = layout.roles
    cells = {roles.time: moment(payment["time"])} if roles.time else {}
    cells |= {roles.amount: payment["amount"]} if roles.amount else {}
    cells |= {name: payment[own(name)] for name in roles.entities}
    for name, kind in layout.features.items():
        cells[f"Days since {name}" if kind == "date" else name] = payment[own(name)]
    return {header: shown(cell) for header, cell in cells.items()}
