"""Standing cases and their verdicts."""

import logging

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.cases.queue import CLOSED, DECIDED, OPEN, UNFLAGGED, labels, subjects_of, with_verdicts
from retrace.cases.standing import SIMULATED, StandingCases
from retrace.cases.verdicts import VERDICTS, Verdicts
from retrace.errors import ConflictError, DamagedError, RetraceError, SettingError
from retrace.store.fleets import FleetFolder
from retrace.store.folders import WorkspaceFolder

ALL = "all"
LISTING = pa.schema(
    dict.fromkeys(["case_id", "subject", "id", "driver_id", "kinds"], "string")
    | {"score": "float64", "amount": "float64", "time": pa.timestamp("ms", "UTC")}
    | dict.fromkeys(["status", "owner", "verdict", "note", "reviewer"], "string")
    | dict.fromkeys(["fleet", "reasons", "closed_because", "opened"], "string")
)
NO_LONGER_FLAGGED = "It is no longer flagged."


def list_cases(store: WorkspaceFolder, status: str, fleet: FleetFolder | None) -> pa.Table:
    """Of one fleet, or else of all fleets but without simulated cases."""
    if status not in (OPEN, DECIDED, CLOSED, ALL):
        raise SettingError(f"`status` must be one of {OPEN}, {DECIDED}, {CLOSED}, {ALL}.")
    decided, found = store.verdicts.current().dropna(subset="verdict"), []
    for each in [fleet] if fleet else store.fleets:
        try:
            cases = _flagged_or_decided(each.cases, decided.index)
        except DamagedError as error:
            if fleet:
                raise
            logging.getLogger("retrace").warning(
                "The cases of %s are missing: %s", each.name, error
            )
        else:
            found.append(with_verdicts(cases, store.verdicts).assign(fleet=each.name))
    if (
        not fleet
    ):  # A verdict outlives its case: a fleet may be damaged, or format 1 had no run left.
        alone = decided.drop([it for cases in found for it in cases.index], errors="ignore")
        subjects = [case_id.removeprefix(SIMULATED).partition("-")[0] for case_id in alone.index]
        found.append(alone.drop(columns="id").assign(status=DECIDED, subject=subjects))
    cases = pd.concat(found).rename_axis("case_id").reset_index()
    cases = cases.rename(columns={"label": "id", "probability": "score"}).reindex(
        columns=LISTING.names
    )
    cases["closed_because"] = (
        cases.closed_because.astype(object).fillna(NO_LONGER_FLAGGED).where(cases.status == CLOSED)
    )
    columns = [pa.array(cases[it.name].astype(object), it.type, from_pandas=True) for it in LISTING]
    table = pa.table(columns, schema=LISTING).filter(pc.field("status") != UNFLAGGED)
    table = table if fleet else table.filter(~pc.starts_with(pc.field("case_id"), SIMULATED))
    table = table if status == ALL else table.filter(pc.field("status") == status)
    return table.sort_by([("score", "descending"), ("time", "ascending"), ("case_id", "ascending")])


def find_case(store: WorkspaceFolder, case_id: str) -> tuple[FleetFolder, pd.DataFrame]:
    """The fleet that has the case, and its row."""
    damage = None
    for fleet in store.fleets:
        try:
            if len(case := fleet.cases.some([case_id])):
                return fleet, case
        except DamagedError as error:
            damage = error
    raise damage or RetraceError(f"There is no case {case_id}. Cases are named by their `case_id`.")


def decide(
    store: WorkspaceFolder, case_id: str, verdict: str, reviewer: str, note: str, overrule: bool
) -> None:
    if verdict not in VERDICTS:
        raise SettingError(f"A verdict is one of {', '.join(VERDICTS)}.")
    case = with_verdicts(find_case(store, case_id)[1], store.verdicts)
    if case.verdict.notna().any() and not overrule:
        raise ConflictError(f"{case.label.iloc[0]} is already marked {case.verdict.iloc[0]}.")
    store.verdicts.record(subjects_of(case), verdict, note, reviewer)


def real_labels(verdicts: Verdicts) -> pa.Table:
    """Simulated cases make no labels."""
    return labels(verdicts, simulated=False)


def _flagged_or_decided(cases: StandingCases, decided: pd.Index) -> pd.DataFrame:
    flagged = cases.frame(lowest=1.0)
    return pd.concat([flagged, cases.some(decided.difference(flagged.index))])
