"""Standing cases and their verdicts."""

import logging
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from retrace.api.workspace import Workspace
from retrace.cases.fleet_queue import narrowed
from retrace.cases.queue import (
    CLOSED,
    DECIDED,
    OPEN,
    SUPPRESSED,
    UNFLAGGED,
    labels,
    subjects_of,
    with_verdicts,
)
from retrace.cases.standing import SIMULATED
from retrace.cases.verdicts import VERDICTS, Verdicts
from retrace.errors import ConflictError, DamagedError, MissingError, SettingError
from retrace.settings.cases import QueueFilter
from retrace.store.fleets import FleetFolder
from retrace.store.folders import WorkspaceFolder

ALL = "all"
STATUSES = OPEN, DECIDED, CLOSED, SUPPRESSED, ALL
LISTING = pa.schema(
    dict.fromkeys(["case_id", "subject", "id", "driver_id", "kinds"], "string")
    | {"score": "float64", "amount": "float64", "time": pa.timestamp("ms", "UTC")}
    | dict.fromkeys(["status", "owner", "verdict", "note", "reviewer"], "string")
    | dict.fromkeys(["fleet", "state", "reasons", "closed_because"], "string")
    | {"expected_loss": "float64", "opened": pa.timestamp("ms", "UTC")}
)
NO_LONGER_FLAGGED = "It is no longer flagged."


def list_cases(
    workspace: Workspace, status: str, fleet: str | None, wanted: QueueFilter
) -> pa.Table:
    """Of one fleet, or else of all fleets but without simulated cases."""
    if status not in STATUSES:
        raise SettingError(f"`status` must be one of {', '.join(STATUSES)}.")
    store, found = workspace.store, []
    alone = store.verdicts.current().dropna(subset="verdict")
    for name in [fleet] if fleet else [each.name for each in store.fleets]:
        try:
            cases = workspace.fleet(name).queue().cases()
        except DamagedError as error:
            if fleet:
                raise
            logging.getLogger("retrace").warning("The cases of %s are missing: %s", name, error)
        else:
            found.append(cases.assign(fleet=name))
            alone = alone.drop(cases.index, errors="ignore")
    if not fleet:  # A verdict outlives its case: a fleet may be damaged, or format 1 had no run.
        subjects = [case_id.removeprefix(SIMULATED).partition("-")[0] for case_id in alone.index]
        found.append(
            alone.drop(columns="id").assign(
                status=DECIDED, state=DECIDED, subject=subjects, kinds=""
            )
        )
    names = ["label", "probability", "kind", "chance", *LISTING.names[1:]]
    cases = pd.concat(
        [each.reindex(columns=names) for each in found if len(each)]
        or [found[0].reindex(columns=names)]
    )
    cases = cases[cases.status != UNFLAGGED if status == ALL else cases.status == status]
    cases = cases if fleet else cases[~cases.index.astype(str).str.startswith(SIMULATED)]
    cases = cases.assign(opened=pd.to_datetime(cases.opened, utc=True))
    return listed(
        narrowed(cases.sort_values("expected_loss", ascending=False, kind="stable"), wanted)
    )


def listed(cases: pd.DataFrame) -> pa.Table:
    """The cases of a queue, each with its `fleet`, in the columns that programs get."""
    why = (
        cases.closed_because.astype(object).fillna(NO_LONGER_FLAGGED).where(cases.status == CLOSED)
    )
    cases = cases.assign(
        case_id=cases.index, id=cases.label, score=cases.probability, closed_because=why
    )
    columns = [pa.array(cases[it.name].astype(object), it.type, from_pandas=True) for it in LISTING]
    return pa.table(columns, schema=LISTING)


def find_cases(
    store: WorkspaceFolder, case_ids: Sequence[str]
) -> list[tuple[FleetFolder, pd.DataFrame]]:
    """The fleets that have these cases, each with their rows."""
    missing, found, damage = list(case_ids), [], None
    for fleet in store.fleets:
        try:
            if missing and len(cases := fleet.cases.some(missing)):
                found.append((fleet, cases))
                missing = [case_id for case_id in missing if case_id not in cases.index]
        except DamagedError as error:
            damage = error
    if missing:
        raise damage or MissingError(f"There is no case {missing[0]}. Cases go by their `case_id`.")
    return found


def decide(
    store: WorkspaceFolder,
    case_ids: Sequence[str],
    verdict: str,
    reviewer: str,
    note: str,
    overrule: bool,
) -> None:
    """All or nothing."""
    if verdict not in VERDICTS:
        raise SettingError(f"A verdict is one of {', '.join(VERDICTS)}.")
    subjects = []
    for _, cases in find_cases(store, case_ids):
        cases = with_verdicts(cases, store.verdicts)
        if len(decided := cases[cases.status == DECIDED]) and not overrule:
            raise ConflictError(
                f"{decided.label.iloc[0]} is already marked {decided.verdict.iloc[0]}."
            )
        subjects += subjects_of(cases)
    store.verdicts.record(subjects, verdict, note, reviewer)


def real_labels(verdicts: Verdicts) -> pa.Table:
    """Simulated cases make no labels."""
    return labels(verdicts, simulated=False)
