"""A fleet's cases, which outlive runs: each subject's signals, with snapshots as evidence."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from retrace.errors import RetraceError
from retrace.store.database import Database
from retrace.store.history import insert

TRIP, PAYMENT, DRIVER, PAIR = "trip", "payment", "driver", "pair"
SIMULATED = "simulated-"
"""The start of a case's id if its subject is simulated."""
BY_RULE, SAMPLED = "rule:", "sample"
"""The start of a rule's name as a detector, and the detector of the random sample."""
Snapshot = dict[str, Any]
"""A trip or payment as it was judged. It has a `version` and a `lasting_key`, and is valid JSON."""
SCHEMA = """
CREATE TABLE IF NOT EXISTS cases (
    case_id TEXT PRIMARY KEY,  -- Its verdicts are filed under this.
    subject TEXT NOT NULL,
    lasting_key INTEGER,
    label TEXT NOT NULL,
    driver_id TEXT,
    rider_id TEXT,
    device_id TEXT,
    card TEXT,
    amount REAL,
    time_ms INTEGER,
    threshold REAL NOT NULL,  -- A signal flags the case from this score on.
    opened TEXT,  -- When it was first flagged.
    closed_because TEXT,
    closed TEXT
);
CREATE INDEX IF NOT EXISTS cases_by_key ON cases (lasting_key);
CREATE TABLE IF NOT EXISTS signals (
    case_id TEXT NOT NULL,
    detector TEXT NOT NULL,
    kind TEXT NOT NULL,
    score REAL NOT NULL,
    reason TEXT NOT NULL,
    details TEXT NOT NULL,
    shown TEXT NOT NULL,  -- The versions of its snapshots, as a JSON list.
    match INTEGER,  -- The version of the other trip that it rests on.
    is_current INTEGER NOT NULL,
    first_ms INTEGER,  -- The times of its earliest and latest snapshots.
    last_ms INTEGER,
    PRIMARY KEY (case_id, detector)
);
CREATE TABLE IF NOT EXISTS snapshots (
    version INTEGER PRIMARY KEY,
    lasting_key INTEGER NOT NULL,
    driver_id TEXT,
    content TEXT NOT NULL
);
"""
NOW = "strftime('%Y-%m-%dT%H:%M:%SZ')"
# A sampled trip keeps its threshold of 0, and so stays open.
FILE = f"""
INSERT INTO cases VALUES (
    :case_id, :subject, :lasting_key, :label, :driver_id, :rider_id, :device_id, :card, :amount,
    :time_ms, :threshold, iif(:is_flagged, {NOW}, NULL), NULL, NULL
)
ON CONFLICT (case_id) DO UPDATE SET
    (lasting_key, label, driver_id, rider_id, device_id, card, amount, time_ms) =
        (:lasting_key, :label, :driver_id, :rider_id, :device_id, :card, :amount, :time_ms),
    threshold = iif(threshold = 0, 0, :threshold),
    opened = coalesce(opened, excluded.opened),
    closed_because = iif(:is_flagged, NULL, closed_because),
    closed = iif(:is_flagged, NULL, closed)
"""
SIGNALS = """
SELECT case_id, subject, label, cases.driver_id, rider_id, device_id, card, amount, time_ms,
    threshold, opened, closed_because, closed, detector, kind, score, reason, is_current, first_ms,
    last_ms, other.driver_id AS other_driver_id
FROM cases JOIN signals USING (case_id) LEFT JOIN snapshots AS other ON other.version = match
"""
# As text, because pandas would round a column of 64-bit numbers that has a blank.
RESTING = """
SELECT case_id, detector, subject, cases.driver_id, time_ms,
    CAST(cases.lasting_key AS TEXT) AS lasting_key,
    iif(match IS NULL, NULL, coalesce(CAST(other.lasting_key AS TEXT), '0')) AS other
FROM cases JOIN signals USING (case_id) LEFT JOIN snapshots AS other ON other.version = match
WHERE is_current AND subject != 'payment' AND detector NOT GLOB 'rule:*' AND detector != 'sample'
"""


@dataclass(frozen=True)
class FiledSignal:
    detector: str
    kind: str
    score: float
    reason: str
    snapshots: Sequence[Snapshot]
    """That of the subject, if it is a trip or a payment, and then those of any related trips."""
    has_match: bool = False
    """Whether it rests on its second snapshot."""
    details: Mapping[str, Any] = field(default_factory=dict)
    is_whole: bool = True
    """False once one of its snapshots has been erased."""


@dataclass(frozen=True)
class FiledCase:
    case_id: str
    subject: str
    """`trip`, `payment`, `driver` or `pair`. A rule may also give `rider`, `device` or `card`."""
    label: str
    """The subject's own id."""
    threshold: float
    signals: Sequence[FiledSignal]
    """The strongest is first."""
    lasting_key: int | None = None
    driver_id: str | None = None
    rider_id: str | None = None
    amount: float | None = None
    time_ms: int | None = None
    device_id: str | None = None
    card: str | None = None


@dataclass(frozen=True)
class StandingCases:
    database: Database

    def frame(self, lowest: float = 0.0) -> pd.DataFrame:
        """A row for each case by its id, the most probable first, as its strongest signal has it.

        `signals` names the detectors that flag it. A case that was never flagged is left out if
        its score is below `lowest`.
        """
        signals = self.database.read(f"{SIGNALS} WHERE opened IS NOT NULL OR score >= ?", lowest)
        return _by_case(signals)

    def some(self, case_ids: Iterable[str]) -> pd.DataFrame:
        """As `frame`, for those of these cases that the fleet has."""
        query = f"{SIGNALS} WHERE case_id IN (SELECT value FROM json_each(?))"
        return _by_case(self.database.read(query, json.dumps(list(case_ids))))

    def among(self, case_ids: Iterable[str]) -> list[str]:
        """Those of these cases that the fleet has."""
        query = "SELECT case_id FROM cases WHERE case_id IN (SELECT value FROM json_each(?))"
        return [row["case_id"] for row in self.database.rows(query, json.dumps(list(case_ids)))]

    def filed_after(self, signal: int) -> list[str]:
        """The cases of the signals with a higher number."""
        query = "SELECT DISTINCT case_id FROM signals WHERE rowid > ?"
        return self.database.read(query, signal).case_id.tolist()

    def get(self, case_id: str) -> FiledCase:
        """With its current signals or, if it has none left, with those that it had last."""
        query = "SELECT * FROM cases JOIN signals USING (case_id) WHERE case_id = ?"
        records = self.database.rows(f"{query} ORDER BY score DESC, detector", case_id)
        if not records:
            raise RetraceError(f"There is no case {case_id}.")
        records = [row for row in records if row["is_current"]] or records
        own = {name: records[0][name] for name in FiledCase.__annotations__ if name != "signals"}
        return FiledCase(**own, signals=list(map(self._signal, records)))

    def ids_by_key(
        self, subject: str, lasting_keys: Iterable[int] | None = None, flagged: bool = False
    ) -> dict[int, str]:
        """The cases on trips or on payments: all, those with these keys, or those ever flagged."""
        query = "SELECT lasting_key, case_id FROM cases WHERE subject = ?"
        query += " AND opened NOT NULL" * flagged
        rows = self.database.rows(*_with_keys(query, subject, lasting_keys))
        return {row["lasting_key"]: row["case_id"] for row in rows}

    def scores_by_key(
        self, subject: str, lasting_keys: Iterable[int] | None = None
    ) -> pd.DataFrame:
        """By lasting key: each detector's `score_NAME`, and the highest as `fraud_probability`."""
        query = f"""SELECT lasting_key, 'score_' || detector AS name, score
            FROM cases JOIN signals USING (case_id)
            WHERE subject = ? AND is_current AND detector NOT GLOB '{BY_RULE}*'"""
        signals = self.database.read(*_with_keys(query, subject, lasting_keys))
        signals = signals.astype({"lasting_key": int, "score": float})
        scores = signals.groupby(["lasting_key", "name"]).score.max().unstack()
        return scores.assign(fraud_probability=scores.max(axis=1))

    def rule_signals(self, first_ms: int, end_ms: int) -> pd.DataFrame:
        """The `case_id` and `detector` of the rules' current signals on that time."""
        query = f"""SELECT case_id, detector FROM signals
            WHERE is_current AND detector GLOB '{BY_RULE}*' AND first_ms >= ? AND first_ms < ?"""
        return self.database.read(query, first_ms, end_ms)

    def current_signals(self) -> pd.DataFrame:
        """What each current signal on trips or people rests on: `lasting_key` and, if any, `other`.

        `other` is 0 if that trip was erased.
        """
        signals = self.database.read(RESTING).astype({"time_ms": float, "case_id": str})
        for name in ("lasting_key", "other"):
            keys = [int(key) if isinstance(key, str) else None for key in signals[name]]
            signals[name] = pd.array(keys, "Int64")
        return signals

    def _signal(self, row: Mapping[str, Any]) -> FiledSignal:
        query = """SELECT content FROM json_each(?) AS shown
            JOIN snapshots ON version = shown.value ORDER BY shown.key"""
        snapshots = [json.loads(it["content"]) for it in self.database.rows(query, row["shown"])]
        said = {name: row[name] for name in ("detector", "kind", "score", "reason")}
        shown = json.loads(row["shown"])
        if [each["version"] for each in snapshots[:1]] != shown[:1]:
            snapshots = []  # The related trips say nothing without the first.
        return FiledSignal(
            **said,
            snapshots=snapshots,
            has_match=any(each["version"] == row["match"] for each in snapshots),
            details=json.loads(row["details"]),
            is_whole=len(snapshots) == len(shown),
        )


def file_cases(database: sqlite3.Connection, cases: Sequence[FiledCase]) -> None:
    """Each signal replaces its detector's earlier one on that case."""
    signals = [(case, signal) for case in cases for signal in case.signals]
    database.executemany(
        FILE,
        (vars(case) | {"is_flagged": case.signals[0].score >= case.threshold} for case in cases),
    )
    insert(database, "signals", [_row_of(*each) for each in signals])
    snapshots = {each["version"]: each for _, signal in signals for each in signal.snapshots}
    rows = [
        {name: snapshot.get(name) for name in ("version", "lasting_key", "driver_id")}
        | {"content": json.dumps(snapshot)}
        for snapshot in snapshots.values()
    ]
    insert(database, "snapshots", rows)


def retire_signals(database: sqlite3.Connection, signals: pd.DataFrame) -> None:
    """Ends the signals named by `case_id` and `detector`. `cause` is why their cases close."""
    rows = signals[["case_id", "detector", "cause"]].to_dict("records")
    named = "case_id = :case_id AND detector = :detector"
    flagged = f"SELECT 1 FROM signals WHERE {named} AND is_current AND score >= threshold"
    database.executemany(
        f"UPDATE cases SET (closed_because, closed) = (:cause, {NOW}) "
        f"WHERE case_id = :case_id AND EXISTS ({flagged})",
        rows,
    )
    database.executemany(f"UPDATE signals SET is_current = 0 WHERE {named}", rows)


def close_cases(database: sqlite3.Connection, lasting_keys: Sequence[int], cause: str) -> None:
    """Ends all signals on these trips or payments, those of rules too."""
    query = """SELECT case_id, detector FROM cases JOIN signals USING (case_id)
        WHERE lasting_key IN (SELECT value FROM json_each(?))"""
    rows = map(tuple, database.execute(query, [json.dumps(lasting_keys)]))
    retire_signals(
        database, pd.DataFrame(rows, columns=["case_id", "detector"]).assign(cause=cause)
    )


def delete_cases(database: sqlite3.Connection, case_ids: Iterable[str]) -> None:
    """Also deletes every snapshot that no signal shows."""
    rows = [[case_id] for case_id in case_ids]
    for table in ("cases", "signals"):
        database.executemany(f"DELETE FROM {table} WHERE case_id = ?", rows)
    shown = "SELECT value FROM signals, json_each(shown)"
    database.execute(f"DELETE FROM snapshots WHERE version NOT IN ({shown})")


def people_case_id(subject: str, fleet: str, *ids: str) -> str:
    """Two fleets may each have a driver 17. Verdicts are filed under this: never change it."""
    return f"{subject}-{hashlib.sha256(json.dumps([fleet, *ids]).encode()).hexdigest()[:16]}"


def time_of(snapshot: Snapshot) -> int | None:
    """When a trip began or a payment was made, in milliseconds since 1970."""
    return snapshot.get("start") or snapshot.get("time_ms")


def _with_keys(query: str, subject: str, lasting_keys: Iterable[int] | None) -> list[str]:
    """A query on one kind of subject, narrowed to any keys that are given, and its values."""
    if lasting_keys is None:
        return [query, subject]
    query += " AND lasting_key IN (SELECT value FROM json_each(?))"
    return [query, subject, json.dumps(list(lasting_keys))]


def _row_of(case: FiledCase, signal: FiledSignal) -> dict[str, object]:
    versions = [snapshot["version"] for snapshot in signal.snapshots]
    times_ms = list(filter(None, map(time_of, signal.snapshots)))
    return {name: getattr(signal, name) for name in ("detector", "kind", "score", "reason")} | {
        "case_id": case.case_id,
        "details": json.dumps(dict(signal.details)),
        "shown": json.dumps(versions),
        "match": versions[1] if signal.has_match else None,
        "is_current": True,
        "first_ms": min(times_ms, default=None),
        "last_ms": max(times_ms, default=None),
    }


def _by_case(signals: pd.DataFrame) -> pd.DataFrame:
    numbers = ["score", "threshold", "amount", "time_ms", "first_ms", "last_ms"]
    signals = signals.astype(dict.fromkeys(numbers, float) | {"is_current": bool})
    signals = signals.sort_values(
        ["is_current", "score", "time_ms"], ascending=[False, False, True], kind="stable"
    )
    is_flagging = signals.is_current & (signals.score >= signals.threshold)
    flagging, cases = signals[is_flagging], signals.drop_duplicates("case_id").set_index("case_id")
    on_people = flagging[~flagging.subject.isin([TRIP, PAYMENT])].groupby("case_id")
    scores = signals[signals.is_current].pivot(index="case_id", columns="detector", values="score")
    columns = {
        "time": pd.to_datetime(cases.time_ms, unit="ms", utc=True),
        "signals": _joined(flagging, "detector", " ").reindex(cases.index).fillna(""),
        "kinds": _joined(flagging, "kind", "; ").reindex(cases.index).fillna(cases.kind),
        "newest_ms": on_people.first_ms.max().reindex(cases.index),
        "until_ms": on_people.last_ms.max().reindex(cases.index),
    }
    for name in ("opened", "closed"):
        columns[name] = pd.to_datetime(cases[name], utc=True, format="ISO8601")
    columns["closed"] = columns["closed"].where(columns["signals"] == "")
    cases = cases.drop(columns=["time_ms", "first_ms", "last_ms"]).assign(**columns)
    return cases.rename(columns={"score": "probability", "reason": "reasons"}).join(
        scores.add_prefix("score_")
    )


def _joined(signals: pd.DataFrame, column: str, separator: str) -> pd.Series:
    texts: dict[str, list[str]] = {}
    for case_id, text in zip(signals.case_id.tolist(), signals[column].tolist(), strict=True):
        texts.setdefault(case_id, []).append(text)
    joined = {case_id: separator.join(dict.fromkeys(each)) for case_id, each in texts.items()}
    return pd.Series(joined, dtype=object)
