"""Working on cases: owners, states, comments, verdicts in bulk, appeals and letters."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from retrace.api.cases import find_cases
from retrace.api.workspace import Workspace
from retrace.cases.queue import with_verdicts
from retrace.cases.work import CaseWork

Cases = str | Sequence[str]
"""One `case_id`, or several."""


@dataclass(frozen=True)
class Desk:
    """Each act goes into its case's trail, in the name that `by` gives."""

    workspace: Workspace

    def take(self, cases: Cases, *, by: str) -> None:
        """Makes the cases one's own, and puts them in review. A colleague's is a conflict."""
        self._work.take(self._known(cases), by)

    def assign(self, cases: Cases, owner: str, *, by: str) -> None:
        """An empty `owner` releases the cases."""
        self._work.assign(self._known(cases), owner, by)

    def set_state(self, cases: Cases, state: str, *, by: str, comment: str = "") -> None:
        """`open`, `in review`, `waiting for information` or `escalated`, until the next verdict."""
        self._work.set_state(self._known(cases), state, by, comment)

    def comment(self, case_id: str, text: str, *, by: str) -> None:
        self._work.comment(self._known(case_id)[0], text, by)

    def appeal(self, case_id: str, grounds: str = "", *, by: str) -> str:
        """Records an appeal against a verdict of fraud, and returns who is to hear it, if anybody.

        The next verdict is the outcome: `legitimate` upholds the appeal, and `fraud` rejects it.
        """
        return self._work.appeal(self._known(case_id)[0], by, grounds)

    def trail(self, case_id: str) -> pa.Table:
        """`at`, `by`, `what` and `text` of all that happened to the case, the earliest first."""
        ((_, case),) = find_cases(self.workspace.store, [case_id])
        own = [
            (case.opened.iloc[0], "opened", ""),
            (case.closed.iloc[0], "closed", case.closed_because.iloc[0]),
        ]
        acts = self._work.trail(case_id)
        acts["at"] = pd.to_datetime(acts["at"], utc=True, format="ISO8601")
        rows = [
            {"at": at, "by": "Retrace", "what": what, "text": text}
            for at, what, text in own
            if pd.notna(at)
        ]
        schema = pa.schema(
            {"at": pa.timestamp("s", "UTC")} | dict.fromkeys(acts.columns[1:], "string")
        )
        return pa.Table.from_pylist(
            [*rows[:1], *acts.to_dict("records"), *rows[1:]], schema
        ).sort_by("at")

    def letter(self, case_id: str) -> str:
        """An HTML page for the accused, which tells of nobody else and of no threshold."""
        from retrace.cases.letter import letter

        ((fleet, case),) = find_cases(self.workspace.store, [case_id])
        (verdict,) = with_verdicts(case, self.workspace.store.verdicts).verdict
        return letter(fleet.cases.get(case_id), verdict if pd.notna(verdict) else None)

    def reviewers(self) -> list[str]:
        """Those who have lately decided or owned a case."""
        return self._work.reviewers()

    @property
    def _work(self) -> CaseWork:
        return CaseWork(self.workspace.store.verdicts)

    def _known(self, cases: Cases) -> list[str]:
        case_ids = list(dict.fromkeys([cases] if isinstance(cases, str) else cases))
        find_cases(self.workspace.store, case_ids)
        return case_ids
