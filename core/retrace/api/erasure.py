"""Erases a person from a whole workspace, and lets a fleet's old days expire."""

import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from retrace.api.context import Context, deliver_live, logger
from retrace.cases.standing import delete_cases
from retrace.errors import DamagedError
from retrace.io.values import EARLIEST_EPOCH_S
from retrace.payments.erasure import PaymentErasure, blank_payments
from retrace.payments.stored import MODEL, SCORES, PaymentRun
from retrace.settings.payments import DAY_S
from retrace.store import storage
from retrace.store.audit import ERASED
from retrace.store.erasure import CARD, Person, clear_leftovers, refuse_damage
from retrace.store.fleets import FleetFolder
from retrace.store.folders import StoredFolder, WorkspaceFolder
from retrace.store.history import day_name, drop_days
from retrace.store.partials import discard
from retrace.trips.erasure import TripErasure
from retrace.trips.scan.period import Period


def erase(job: Context, person: Person, by: str) -> dict[str, int]:
    """The numbers of `trips` and `payments` that were erased."""
    workspace = job.store
    with workspace.fleets.all_in_turn(job.progress) as fleets, ExitStack() as paused:
        job.progress(0.1, "Erasing")
        refuse_damage(workspace.datasets.damaged() | workspace.runs.damaged())
        for fleet in fleets:
            paused.enter_context(fleet.journal.paused())
            deliver_live(fleet)
            fleet.forget_live()
        clear_leftovers(workspace.folder)
        for index in workspace.indexes.damaged():
            discard(index)
        erasures: dict[str, TripErasure | PaymentErasure] = {}
        if person.role != CARD:
            erasures["trips"] = TripErasure(person, workspace, fleets)
        erasures["payments"] = PaymentErasure(person, workspace, fleets)
        workspace.verdicts.erase(
            [it for each in erasures.values() for it in each.case_ids()], person.unnamed
        )
        counts = {"trips": 0} | {what: each.erase() for what, each in erasures.items()}
        workspace.datasets.held.clear()
        workspace.runs.held.clear()
    what = f"one {person.role}: {counts['trips']:,} trips and {counts['payments']:,} payments"
    workspace.audit.record(ERASED, what, by)
    return counts


def expire(job: Context, fleet: FleetFolder) -> None:
    """Deletes what is older than the fleet's retention period, except its decided cases."""
    if not (days := fleet.retention_days):
        return
    workspace, first_day = job.store, int(time.time() // DAY_S) - days
    with fleet.in_turn(job.progress):
        with workspace.changing():  # A clock that only counts seconds gives no age.
            count = drop_days(
                range(int(EARLIEST_EPOCH_S // DAY_S), first_day), fleet.folder, fleet.database
            )
        if count:
            fleet.drop_indexes()
            fleet.journal.expire(first_day * DAY_S)
        count += _expire_runs(workspace, fleet.name, first_day * DAY_S)
        try:
            count += _expire_cases(workspace, fleet, first_day * DAY_S)
        except DamagedError as error:
            logger.warning("Old cases were kept, since their verdicts are unknown: %s", error)
    if count:
        what = f"what the fleet {fleet.name} had from before {day_name(first_day)}"
        workspace.audit.record("expired", what, "the retention period")


def _expire_cases(workspace: WorkspaceFolder, fleet: FleetFolder, first_s: float) -> int:
    old = fleet.database.read("SELECT case_id FROM cases WHERE time_ms < ?", 1000 * first_s).case_id
    going = old[~old.isin(workspace.verdicts.current().dropna(subset="verdict").index)]
    if len(going):
        with fleet.committing() as database:
            delete_cases(database, going)
        fleet.database.compact()
    return len(going)


def _expire_runs(workspace: WorkspaceFolder, fleet: str, first_s: float) -> int:
    """A run goes once it holds an expired trip or payment. A model stays, without those."""
    going = []
    for run in workspace.runs.newest_first("scan", MODEL, SCORES):
        with suppress(DamagedError):
            if run.metadata["kind"] == "scan":
                if run.metadata["settings"]["fleet"] == fleet:
                    going += _expired_folders(run, workspace, first_s)
            elif (payments := PaymentRun(run)).fleet == fleet:
                times = run.table("payments", ["time"])[0].to_numpy()
                is_old = (times > EARLIEST_EPOCH_S) & (times < first_s)
                if run.metadata["kind"] == MODEL:
                    blank_payments(payments, is_old)
                elif is_old.any():
                    going.append(run.folder)
    if going:
        going = [it.folder for it in storage.with_dependants(going, storage.inventory(workspace))]
        storage.delete(workspace, going, "the retention period")
    return len(going)


def _expired_folders(run: StoredFolder, workspace: WorkspaceFolder, first_s: float) -> list[Path]:
    """A scan's dataset, or the run alone if only the earlier trips that it shows have expired."""
    if (period := Period.parse(run.metadata["period"])) and period.first_ms < 1000 * first_s:
        return [run.folder, *workspace.needed_by(run.metadata)]
    earliest = pc.min(run.table("shown", ["order_ms"])[0].cast(pa.int64())).as_py()
    return [run.folder] if earliest and earliest < 1000 * first_s else []
