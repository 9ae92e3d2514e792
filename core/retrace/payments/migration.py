"""Brings the payment runs and verdicts of a format-1 workspace into format 2."""

import numpy as np
import pandas as pd
import pyarrow as pa

from retrace.cases.standing import file_cases
from retrace.cases.verdicts import Verdicts
from retrace.engine.session import Engine
from retrace.payments import labels
from retrace.payments.deliveries import has_history, receive
from retrace.payments.filing import case_ids, deliver, standing_cases
from retrace.payments.identity import Identity, identities_of
from retrace.payments.keys import coarse_keys, keys_of, subject_prefix, subjects, with_labels
from retrace.payments.reviewed import LABELS, key_of
from retrace.payments.stored import SCORES, PaymentRun
from retrace.store.folders import WorkspaceFolder
from retrace.store.history import KEY


def migrate_payments(run: PaymentRun, workspace: WorkspaceFolder, engine: Engine) -> None:
    """Adds the run's payments to the history, and files its cases. It can be done again."""
    payments = run.payments
    fleet = workspace.fleets[run.fleet]
    with fleet.in_turn():
        if run.is_complete:
            deliver(payments, fleet, engine)
        if run.stored.metadata["kind"] != SCORES:
            return
        cases = run.stored.table(
            "cases", ["row", "label", "amount", "probability", "reasons", "kind"]
        )
        rows, keys = cases["row"].to_numpy(), pa.nulls(len(cases), pa.int64())
        if has_history(payments.layout):
            keys = (
                receive(payments, fleet, 0, engine)
                .rows.take(np.arange(payments.count))[KEY]
                .take(rows)
            )
        cases = cases.append_column("key", [_exact_keys(run, rows)]).append_column(KEY, keys)
        ids = case_ids(payments, cases, fleet, workspace)
        cases = cases.append_column("case_id", pa.array(ids, pa.string()))
        run.stored.replace_table("cases", cases)
        with fleet.committing() as database:
            file_cases(database, standing_cases(payments, cases, run.stored.metadata["threshold"]))


def restore_file_labels(run: PaymentRun, verdicts: Verdicts) -> None:
    """Format 1 stored verdicts over a model's own labels. Those labels become unknown again."""
    payments = run.payments
    entries = verdicts.entries(subject_prefix(payments.simulated))
    entries = entries[pd.to_datetime(entries["at"], utc=True) <= run.stored.created]
    if entries.empty or run.stored.metadata.get("file_labels"):
        return
    stored = payments.table["label"].to_numpy().copy()
    keys = coarse_keys(payments.table, payments.layout)
    for verdict, label in LABELS.items():
        given = np.array(list(map(key_of, entries.subject[entries.verdict == verdict])), np.uint64)
        stored[np.isin(keys, given) & (stored == label)] = labels.UNKNOWN
    run.stored.replace_table("payments", with_labels(payments.table, stored))


def refile_verdicts(workspace: WorkspaceFolder) -> None:
    """Keep the identity of each reviewed payment that has none yet, from the run that scored it.

    Format 1 filed verdicts under coarse keys, which several payments can share. An entry
    is about the case that has its id and its probability. An entry that fits the cases of two
    different payments is given to neither.
    """
    verdicts = workspace.verdicts
    kinds = (verdicts.entries(subject_prefix(simulated)) for simulated in (False, True))
    entries = pd.concat(kinds, ignore_index=True)
    entries = entries[~entries.subject.isin(verdicts.identities())]
    if entries.empty:
        return
    # Its undo repeated the entry before the one that it took back.
    repeats = entries.duplicated(["subject", "probability", "verdict", "note", "reviewer"])
    entries = entries[~repeats.groupby(entries.subject).shift(-1, fill_value=False)]
    runs = map(PaymentRun, workspace.runs.newest_first(SCORES))
    owners = [found for run in runs if (found := _cases_behind(entries, run)) is not None]
    if not owners:
        return
    found = pd.concat(owners, ignore_index=True)
    # A run that is older than the entry is the one that the reviewer had open.
    found = found[found.is_older == found.groupby("id").is_older.transform("max")]
    found = found[found.groupby("id").own_subject.transform("nunique") == 1]
    found = found.drop_duplicates("id").sort_values("id")
    latest = entries.groupby("subject").id.max()
    for subject, history in found.groupby("subject"):
        if history.id.iloc[-1] == latest[subject]:
            _refile(verdicts, subject, history)


def _refile(verdicts: Verdicts, subject: str, history: pd.DataFrame) -> None:
    """The payment of the latest entry keeps the subject, and any other payment gets its own."""
    owner = history.identity.iloc[-1]
    for own_subject, theirs in history.groupby("own_subject", sort=False):
        identity = theirs.identity.iloc[-1]
        if owner.contradicts(identity.digests):
            verdicts.identify(own_subject, identity.to_json(), theirs.id.tolist())
    verdicts.identify(subject, owner.to_json())


def _cases_behind(entries: pd.DataFrame, run: PaymentRun) -> pd.DataFrame | None:
    """The entries that may be about this run's cases, each with its case's subject and identity."""
    cases = run.stored.table("cases", ["label", "probability", "row"]).to_pandas()
    found = entries.merge(cases, on=["label", "probability"])
    if found.empty:
        return None
    identities = _identify(run, found.row)
    keys = np.array([identity.coarse_key for identity in identities], np.uint64)
    found = found.assign(
        own_subject=subjects(_exact_keys(run, found.row.to_numpy()), run.payments.simulated),
        coarse_subject=subjects(keys, run.payments.simulated),
        identity=identities,
        is_older=pd.to_datetime(found["at"], utc=True) >= run.stored.created.replace(microsecond=0),
    )
    return found[(found.subject == found.own_subject) | (found.subject == found.coarse_subject)]


def _identify(run: PaymentRun, rows: pd.Series) -> list[Identity]:
    return identities_of(run.payments.table, run.layout, rows.to_numpy()) if len(rows) else []


def _exact_keys(run: PaymentRun, rows: np.ndarray) -> np.ndarray:
    return keys_of(run.payments.table, run.layout, rows)
