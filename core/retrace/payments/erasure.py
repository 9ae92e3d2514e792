"""Erases the payments of a card, a driver or a rider from histories, cases and runs."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from retrace.arrays.tables import overwritten
from retrace.cases.standing import PAYMENT, delete_cases
from retrace.payments.deliveries import STORED
from retrace.payments.keys import plain_header
from retrace.payments.labels import UNKNOWN
from retrace.payments.stored import MODEL, SCORES, PaymentRun
from retrace.payments.table import own
from retrace.settings.cases import PAYMENTS
from retrace.store.erasure import (
    CARD,
    DRIVER,
    ERASED,
    RIDER,
    Person,
    history_files,
    read_to_erase,
    rewrite,
)
from retrace.store.fleets import FleetFolder
from retrace.store.folders import WorkspaceFolder
from retrace.store.history import write_part

# The headers of each role's entity. A table with no card has it under the name of whoever pays.
HEADERS = {
    CARD: ["card|^cc|^pan|卡", "account|acct|cust|client|user|payer|sender|orig|账|客户|用户"],
    DRIVER: ["driver|司机"],
    RIDER: ["rider|passenger|乘客"],
}
BLANK = {"id": ERASED, "time": np.nan, "amount": np.nan, "label": UNKNOWN}


@dataclass(frozen=True)
class PaymentErasure:
    person: Person
    workspace: WorkspaceFolder
    fleets: list[FleetFolder]

    def case_ids(self) -> list[str]:
        """The cases that go, with their verdicts."""
        query = """SELECT case_id, content FROM cases JOIN snapshots USING (lasting_key)
            WHERE subject = ? AND instr(content, ?)"""
        found = []
        for fleet in self.fleets:
            for row in fleet.database.rows(query, PAYMENT, json.dumps(self.person.id)):
                entities = json.loads(row["content"])["entities"]
                if self.person.id in map(entities.get, self._of_role(entities)):
                    found.append(row["case_id"])
            own = "SELECT case_id FROM cases WHERE subject = ? AND card = ?"
            found += [
                row["case_id"] for row in fleet.database.rows(own, self.person.role, self.person.id)
            ]
        return found

    def erase(self) -> int:
        """Returns the number of payments that the fleets, or else the runs, had."""
        going, count = self.case_ids(), 0
        for fleet in self.fleets:
            with fleet.committing() as database:
                delete_cases(database, going)
                self.person.unname_fleet(database)
            fleet.database.compact()
            for path in history_files(fleet, PAYMENTS):
                names = [it for it in pq.read_schema(path).names if it not in STORED.names]
                theirs = self._are_theirs(read_to_erase(path, ["id", *names]), names)
                if theirs.any():
                    write_part(read_to_erase(path).filter(~theirs), path)
                    count += int(theirs.sum())
        for run in map(PaymentRun, self.workspace.runs.newest_first(MODEL, SCORES)):
            names = [*map(own, [*run.layout.roles.entities, *run.layout.features])]
            rewrite(run.stored, "unread", self.person.unnamed_rows)
            self.person.unname_folder(run.stored)
            theirs = self._are_theirs(
                run.stored.table("payments", ["id", *self._of_role(names)]), names
            )
            blank_payments(run, theirs)
            count = max(count, int(theirs.sum()))
        return count

    def _of_role(self, headers: Iterable[str]) -> list[str]:
        plain = {it: plain_header(it.removeprefix(own(""))).removeprefix(own("")) for it in headers}
        found = (
            [it for it in plain if re.search(usual, plain[it])]
            for usual in HEADERS[self.person.role]
        )
        return next(filter(None, found), [])

    def _are_theirs(self, payments: pa.Table, names: list[str]) -> np.ndarray:
        theirs = np.zeros(len(payments), bool)
        for name in self._of_role(names):
            if pa.types.is_string(payments[name].type):
                theirs |= pc.equal(payments[name], self.person.id).fill_null(False).to_numpy()
        return theirs


def blank_payments(run: PaymentRun, chosen: np.ndarray) -> None:
    """Scores and cases point to a run's payments by position, so these leave blank rows."""
    if chosen.any():
        stored, no_score = run.stored, {"fraud_probability": 0.0, "reasons": ""}
        rewrite(stored, "cases", lambda cases: cases.filter(~chosen[cases["row"].to_numpy()]))
        rewrite(stored, "scores", lambda scores: overwritten(scores, chosen, no_score))
        rewrite(
            stored,
            "payments",
            lambda it: overwritten(it, chosen, dict.fromkeys(it.column_names) | BLANK),
        )
