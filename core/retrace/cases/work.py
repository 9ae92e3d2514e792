"""What is done to a case besides deciding it: owners, states, comments and appeals."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pandas as pd

from retrace.cases.verdicts import FRAUD, LEGITIMATE, Verdicts, latest_entry, now, required_name
from retrace.errors import ConflictError, RetraceError, SettingError
from retrace.settings.cases import APPEALED, ESCALATED, IN_REVIEW, OPEN, WAITING

ASSIGNED, STATE, COMMENT = "assigned", "state", "comment"
SETTABLE = OPEN, IN_REVIEW, WAITING, ESCALATED
ACTIVE_DAYS = 60
"""Whoever has decided or owned a case within this time counts as a reviewer."""
LATEST = """
SELECT subject, action, value, seen FROM events WHERE id IN (
    SELECT max(id) FROM events WHERE action != 'comment' {only} GROUP BY subject, action
)
"""
APPEALS = """
SELECT events.subject, events.at, (
    SELECT verdict FROM verdicts WHERE verdicts.subject = events.subject AND verdicts.id > seen
    ORDER BY verdicts.id DESC
) AS outcome
FROM events WHERE action = 'state' AND value = 'appealed'
"""
TRAIL = """
SELECT at, reviewer AS by, coalesce(verdict, 'verdict taken back') AS what, note AS text, id, 0
FROM verdicts WHERE subject = ?1
UNION ALL
SELECT at, by, CASE action
    WHEN 'state' THEN value WHEN 'comment' THEN 'comment'
    ELSE iif(value = '', 'released', iif(value = by, 'taken', 'assigned to ' || value))
END, text, seen, id
FROM events WHERE subject = ?1
ORDER BY 5, 6
"""


@dataclass(frozen=True)
class CaseWork:
    """Each act is appended beside the verdicts. A state lasts until the case's next verdict."""

    verdicts: Verdicts

    def take(self, case_ids: Sequence[str], by: str) -> None:
        """Makes the cases one's own and puts them in review, unless one is a colleague's."""
        by = required_name(by)
        with self.verdicts.database.transaction() as database:
            for case_id in case_ids:
                if (owner := _latest(database, case_id, ASSIGNED)) not in ("", by):
                    raise ConflictError(f"{owner} has that case already. Assign it to overrule.")
                _append(database, case_id, ASSIGNED, by, by)
                if _state(database, case_id) == OPEN:
                    _append(database, case_id, STATE, IN_REVIEW, by)

    def assign(self, case_ids: Sequence[str], owner: str, by: str) -> None:
        """An empty `owner` releases the cases."""
        with self.verdicts.database.transaction() as database:
            for case_id in case_ids:
                _append(database, case_id, ASSIGNED, owner.strip(), by)

    def set_state(self, case_ids: Sequence[str], state: str, by: str, comment: str = "") -> None:
        if state not in SETTABLE:
            raise SettingError(f"A case can be set to {', '.join(SETTABLE)}.")
        with self.verdicts.database.transaction() as database:
            for case_id in case_ids:
                if _state(database, case_id) == APPEALED:
                    raise RetraceError(
                        "A case that is appealed stays so until it is decided again."
                    )
                _append(database, case_id, STATE, state, by, comment)

    def comment(self, case_id: str, text: str, by: str) -> None:
        if not text.strip():
            raise SettingError("The comment is empty.")
        with self.verdicts.database.transaction() as database:
            _append(database, case_id, COMMENT, "", by, text)

    def appeal(self, case_id: str, by: str, grounds: str) -> str:
        """Returns who is to hear it: the least busy other reviewer, or else nobody yet."""
        given = self.verdicts.current([case_id])
        if list(given.verdict) != [FRAUD]:
            raise RetraceError("Only a verdict of fraud can be appealed.")
        others = [name for name in self.reviewers() if name != given.reviewer.iloc[0]]
        work = self.current()
        busy = work.owner[work.seen >= self.verdicts.current().id.reindex(work.index).fillna(0)]
        owner = min(others, key=lambda name: (busy == name).sum(), default="")
        with self.verdicts.database.transaction() as database:
            if _state(database, case_id) == APPEALED:
                raise ConflictError("That case is under appeal already.")
            _append(database, case_id, STATE, APPEALED, by, grounds)
            _append(database, case_id, ASSIGNED, owner, by)
        return owner

    def current(self, case_ids: Iterable[str] | None = None) -> pd.DataFrame:
        """By case: its `owner`, its last `state`, and the verdict entry that was then `seen`."""
        only = "AND subject IN (SELECT value FROM json_each(?))" * (case_ids is not None)
        values = [] if case_ids is None else [json.dumps(list(case_ids))]
        events = self.verdicts.database.read(LATEST.format(only=only), *values).set_index("subject")
        owners, states = (events[events.action == action] for action in (ASSIGNED, STATE))
        columns = {"owner": owners.value[owners.value != ""], "state": states.value}
        return pd.DataFrame(columns | {"seen": states.seen.astype(float)})

    def reviewers(self) -> list[str]:
        since = (datetime.now(UTC) - timedelta(ACTIVE_DAYS)).isoformat()
        query = """SELECT reviewer FROM verdicts WHERE at > ?1 UNION
            SELECT value FROM events WHERE action = 'assigned' AND value != '' AND at > ?1"""
        return sorted(self.verdicts.database.read(query, since).reviewer)

    def trail(self, case_id: str) -> pd.DataFrame:
        """`at`, `by`, `what` and `text` of every act and verdict, the earliest first."""
        return self.verdicts.database.read(TRAIL, case_id)[["at", "by", "what", "text"]]

    def appeals(self) -> pd.DataFrame:
        """When each was lodged, and its `outcome`: `upheld`, `rejected` or `pending`."""
        appeals = self.verdicts.database.read(APPEALS)
        outcomes = appeals.outcome.map({LEGITIMATE: "upheld", FRAUD: "rejected"})
        return appeals.assign(outcome=outcomes.astype(object).fillna("pending"))

    def changes(self, since: tuple[int, int] | None) -> tuple[tuple[int, int], list[str]]:
        """A mark for the present, and the cases that were decided or worked on since a mark."""
        marks = "SELECT (SELECT max(id) FROM verdicts) AS a, (SELECT max(id) FROM events) AS b"
        (mark,) = self.verdicts.database.rows(marks)
        present = mark["a"] or 0, mark["b"] or 0
        if since in (None, present):
            return present, []
        query = " UNION ".join(
            f"SELECT subject FROM {it} WHERE id > ?" for it in ("verdicts", "events")
        )
        return present, [row["subject"] for row in self.verdicts.database.rows(query, *since or ())]


def _latest(database: sqlite3.Connection, case_id: str, action: str, seen: int = 0) -> str:
    query = "SELECT value, seen FROM events WHERE subject = ? AND action = ? ORDER BY id DESC"
    event = database.execute(query, [case_id, action]).fetchone()
    return event["value"] if event and event["seen"] >= seen else ""


def _seen(database: sqlite3.Connection, case_id: str) -> int:
    return entry["id"] if (entry := latest_entry(database, case_id)) else 0


def _state(database: sqlite3.Connection, case_id: str) -> str:
    return _latest(database, case_id, STATE, _seen(database, case_id)) or OPEN


def _append(
    database: sqlite3.Connection, case_id: str, action: str, value: str, by: str, text: str = ""
) -> None:
    event = [
        case_id,
        action,
        value,
        text.strip(),
        required_name(by),
        now(),
        _seen(database, case_id),
    ]
    database.execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", event)
