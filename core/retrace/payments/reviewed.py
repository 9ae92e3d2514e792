"""Ties the workspace's verdicts to their own payments, at the desk and in training."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from retrace.cases.standing import PAYMENT
from retrace.cases.verdicts import FRAUD, LEGITIMATE, Verdicts
from retrace.errors import DamagedError
from retrace.payments import labels
from retrace.payments.identity import Identity, recognise
from retrace.payments.keys import subject_prefix
from retrace.payments.layout import Layout
from retrace.store.fleets import FleetFolder
from retrace.store.folders import WorkspaceFolder

LABELS = {FRAUD: labels.FRAUD, LEGITIMATE: labels.HONEST}


@dataclass(frozen=True)
class Decided:
    """The payments with a standing verdict one way or the other, by subject."""

    identities: dict[str, Identity]
    labels: dict[str, int]

    @classmethod
    def of(cls, workspace: WorkspaceFolder, simulated: bool) -> "Decided":
        """A real model never learns from simulated payments. The sample's may score real ones."""
        current = _current(workspace.verdicts, subject_prefix(False), subject_prefix(simulated))
        current = current[current.verdict.isin(LABELS)]
        return cls(_identities(current, workspace), current.verdict.map(LABELS).to_dict())

    def labels_of(self, table: pa.Table, layout: Layout) -> np.ndarray:
        """Each payment's label by the reviewers."""
        found = np.full(len(table), labels.UNKNOWN, np.int8)
        for row, subject in recognise(table, layout, self.identities).items():
            found[row] = self.labels[subject]
        return found


def reviewed_identities(workspace: WorkspaceFolder, simulated: bool) -> dict[str, Identity]:
    """By subject, each payment that has or had a verdict."""
    return _identities(_current(workspace.verdicts, subject_prefix(simulated)), workspace)


def labels_by_key(fleet: FleetFolder, verdicts: Verdicts) -> dict[int, int]:
    """The reviewers' labels of the fleet's payments, by their lasting keys."""
    said = (
        _current(verdicts, subject_prefix(False), subject_prefix(True)).verdict.map(LABELS).dropna()
    )
    ids = fleet.cases.ids_by_key(PAYMENT) if len(said) else {}
    return {key: int(said[case_id]) for key, case_id in ids.items() if case_id in said.index}


def _current(verdicts: Verdicts, *prefixes: str) -> pd.DataFrame:
    current = verdicts.current()
    return current[current.index.astype(str).str.startswith(prefixes)]


def _identities(current: pd.DataFrame, workspace: WorkspaceFolder) -> dict[str, Identity]:
    """A case's snapshot holds its payment's identity. A verdict gets a copy, which outlives it."""
    stored = workspace.verdicts.identities()
    for fleet in workspace.fleets if len(fresh := current.index.difference(list(stored))) else ():
        with suppress(DamagedError):
            for subject in fleet.cases.some(fresh).index:
                stored[subject] = fleet.cases.get(subject).signals[0].snapshots[0]["identity"]
                workspace.verdicts.identify(subject, stored[subject])
    return {
        subject: Identity.from_json(stored[subject])
        if subject in stored
        else Identity(label, key_of(subject), None)
        for subject, label in current.label.items()
    }


def key_of(subject: str) -> int:
    return int(subject.rpartition("-")[2], 16)
