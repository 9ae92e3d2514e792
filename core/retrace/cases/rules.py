"""Runs rules and the watch-list over a fleet's stored days: as a backtest, or to open cases.

A rule is never run as code or put into SQL. It only picks among a few Arrow functions.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.cases.lists import covering
from retrace.cases.standing import (
    BY_RULE,
    SIMULATED,
    FiledCase,
    FiledSignal,
    Snapshot,
    file_cases,
    people_case_id,
    retire_signals,
)
from retrace.cases.verdicts import FRAUD, LEGITIMATE
from retrace.io.threads import on_all_cores
from retrace.settings.cases import COLUMNS, LIVE, OFF, ROLES, WATCH, Rule
from retrace.store.fleets import FleetFolder
from retrace.store.history import KEY, Reader, day_name

COMPARISONS = {
    "<": pc.less,
    "<=": pc.less_equal,
    ">": pc.greater,
    ">=": pc.greater_equal,
    "=": pc.equal,
    "!=": pc.not_equal,
}
SCORE = 0.5
"""What a hit scores: enough to open a case, and no estimate."""
MOST_CASES_A_DAY, MOST_SHOWN = 1_000, 30
WATCHED, WATCH_LIST = f"{BY_RULE}watch", "Watch-list"
FEW_ROWS = 2_000
DAY_MS = 86_400_000
HIT = pa.schema({KEY: "int64", "who": "string", "reader": "int64", "day": "int64"})


class Source(Protocol):
    """A fleet's trips or its payments, as rules see them."""

    @property
    def about(self) -> str: ...

    @property
    def subject(self) -> str: ...

    @property
    def fleet(self) -> FleetFolder: ...

    @property
    def simulated(self) -> bool: ...

    def readers(self, days: range) -> list[Reader]: ...

    def facts(self, reader: Reader, names: Sequence[str]) -> pa.Table:
        """`lasting_key`, and these columns. `time` is a timestamp."""

    def snapshots(self, reader: Reader, keys: np.ndarray) -> list[Snapshot]: ...

    def case_on(self, signal: FiledSignal) -> FiledCase:
        """The case on the signal's one trip or payment."""


@dataclass(frozen=True)
class Backtest:
    """What a rule would have done."""

    by_day: pd.Series
    """Its hits on each day that the fleet has."""
    already_flagged: int
    """The hits with a trip or payment that has a case anyway."""
    fraud: int
    legitimate: int
    """The verdicts on the trips or payments that it hits."""
    examples: pd.DataFrame

    @property
    def hits(self) -> int:
        return int(self.by_day.sum())

    @property
    def precision(self) -> float | None:
        decided = self.fraud + self.legitimate
        return self.fraud / decided if decided else None


def backtest(rule: Rule, source: Source, days: range, cases: pd.DataFrame) -> Backtest:
    """`cases` are the fleet's, with their verdicts."""
    readers = source.readers(days)
    rows = _matching(rule, source, readers)
    hit = ["day", "who"] if rule.per else ["day", KEY]
    hits = rows.drop_duplicates(hit)
    by_day = hits.day.value_counts().reindex(sorted({it.part.day for it in readers}), fill_value=0)
    ids = pd.Series(source.fleet.cases.ids_by_key(source.subject), dtype=object)
    rows = rows[rows[KEY].isin(ids.index)]
    theirs = cases.reindex(ids[rows[KEY]])
    by_others = theirs.signals.fillna("").str.replace(detector_of(rule), "").str.strip() != ""
    verdicts, examples = theirs.verdict.value_counts(), _examples(rule, source, readers, hits)
    return Backtest(
        by_day.rename(index=day_name).rename_axis("day").rename("hits"),
        len(rows[by_others.to_numpy(bool)].drop_duplicates(hit)),
        int(verdicts.get(FRAUD, 0)),
        int(verdicts.get(LEGITIMATE, 0)),
        examples,
    )


@dataclass(frozen=True)
class Active:
    """A fleet's rules that are not off and its watch-list, on trips or on payments."""

    rules: list[Any]
    watched: pd.DataFrame

    @classmethod
    def of(cls, fleet: FleetFolder, about: str) -> "Active":
        rules, lists = fleet.rules.current().itertuples(), fleet.lists.entries()
        return cls(
            [it for it in rules if it.mode != OFF and it.rule.about == about],
            lists[(lists.list == WATCH) & lists.role.isin(COLUMNS[about])],
        )

    def __bool__(self) -> bool:
        return bool(self.rules or len(self.watched))

    @property
    def counted_roles(self) -> set[str]:
        """Those of whose whole day the live rules need the rows."""
        roles = {it.rule.per for it in self.rules if it.mode == LIVE and it.rule.per}
        return roles | set(self.watched.role)

    def hits(self, source: Source, readers: list[Reader]) -> tuple[list[FiledCase], list[tuple]]:
        """The cases of the live rules and the watch-list, and each rule's count for each day."""
        cases, counts = [], []
        for each in self.rules:
            rows = _matching(each.rule, source, readers)
            hits = rows.drop_duplicates(["day", "who" if each.rule.per else KEY]).day.value_counts()
            counts += [
                (each.name, each.version, day, int(hits.get(day, 0)))
                for day in {it.part.day for it in readers}
            ]
            if each.mode == LIVE and len(rows):
                reason = f"Rule {each.name}, version {each.version}. {each.rule}."
                signal = FiledSignal(
                    detector_of(each.rule), f"Rule: {each.name}", SCORE, reason, []
                )
                cases += _cases(signal, each.rule.per, rows, source, readers)
        for role, entries in self.watched.groupby("role"):
            for who, theirs in _watched(role, entries, source, readers).groupby("who"):
                reason = f"On the watch-list: {entries.set_index('id').reason[who].rstrip('.')}."
                signal = FiledSignal(WATCHED, WATCH_LIST, SCORE, reason, [])
                cases += _cases(signal, role, theirs, source, readers)
        return cases, counts

    def cases_on(self, new: pa.Table, source: Source, readers: list[Reader]) -> list[FiledCase]:
        """Those on these rows or on their people. `readers` have all of those people's days."""
        live = replace(self, rules=[each for each in self.rules if each.mode == LIVE])
        keys = set(new[KEY].to_pylist())
        people = {
            (ROLES[role], who)
            for reader in readers
            for role in live.counted_roles
            for key, who in zip(*source.facts(reader, [role]).to_pydict().values(), strict=True)
            if key in keys
        }
        cases = live.hits(source, readers)[0]
        return [it for it in cases if it.lasting_key in keys or (it.subject, it.label) in people]


def apply_rules(source: Source, days: range) -> None:
    """Counts the rules' hits on these days, and files those of live ones and the watch-list."""
    if not (active := Active.of(fleet := source.fleet, source.about)):
        return
    cases, counts = active.hits(source, source.readers(days))
    live = [detector_of(each.rule) for each in active.rules if each.mode == LIVE]
    earlier = fleet.cases.rule_signals(days.start * DAY_MS, days.stop * DAY_MS)
    with fleet.committing() as database:
        retire_signals(
            database,
            earlier[earlier.detector.isin(live)].assign(cause="It no longer meets the rule."),
        )
        file_cases(database, cases)
        database.executemany("REPLACE INTO rule_hits VALUES (?, ?, ?, ?)", counts)


def detector_of(rule: Rule) -> str:
    return BY_RULE + hashlib.sha256(rule.name.encode()).hexdigest()[:8]


def _matching(rule: Rule, source: Source, readers: list[Reader]) -> pd.DataFrame:
    """The rows that meet the conditions and, if the rule counts them, are enough."""
    columns = {it.column for it in rule.conditions}
    scored = {name for name in columns if name.startswith(("score_", "fraud_"))}
    stored = [
        *(columns - scored - {"hour"})
        | {"time"} & {"time" * ("hour" in columns)}
        | {rule.per or KEY} - {KEY}
    ]

    all_scores = cache(partial(source.fleet.cases.scores_by_key, source.subject))

    def scores(keys: pa.ChunkedArray) -> pd.DataFrame:
        return all_scores(tuple(keys.to_pylist()) if len(keys) < FEW_ROWS else None)

    def read(number: int) -> pa.Table:
        facts = source.facts(readers[number], stored)
        if "hour" in columns:
            facts = facts.append_column("hour", pc.hour(facts["time"]))
        for name in scored:
            known = scores(facts[KEY]).reindex(columns=[name])[name].reindex(facts[KEY].to_numpy())
            facts = facts.append_column(name, [known.fillna(0).to_numpy(float)])
        for each in rule.conditions:
            cells = facts[each.column]
            value = (
                pa.scalar(each.value).cast(cells.type) if cells.type == pa.float32() else each.value
            )
            facts = facts.filter(COMPARISONS[each.operator](cells, value))
        return _hit_rows(facts, rule.per, number, readers)

    rows = pa.concat_tables([HIT.empty_table(), *on_all_cores(read, range(len(readers)))])
    if rule.per:
        counts = rows.group_by(["day", "who"]).aggregate([([], "count_all")]).drop_null()
        enough = counts.filter(pc.field("count_all") > rule.more_than)
        rows = rows.join(enough, ["day", "who"], join_type="left semi")
    return rows.sort_by([("day", "ascending"), (KEY, "ascending")]).to_pandas()


def _watched(
    role: str, entries: pd.DataFrame, source: Source, readers: list[Reader]
) -> pd.DataFrame:
    found = [HIT.empty_table()]
    for number, reader in enumerate(readers):
        facts = source.facts(reader, [role, "time"])
        facts = facts.filter(pc.is_in(facts[role], pa.array(entries.id.tolist())))
        found.append(
            _hit_rows(facts.filter(covering(entries, facts.to_pandas()) > 0), role, number, readers)
        )
    return pa.concat_tables(found).to_pandas()


def _hit_rows(facts: pa.Table, per: str | None, number: int, readers: list[Reader]) -> pa.Table:
    who = facts[per] if per else pa.nulls(len(facts), pa.string())
    places = (np.full(len(facts), it) for it in (number, readers[number].part.day))
    return pa.table([facts[KEY], who, *places], schema=HIT)


def _cases(
    signal: FiledSignal, per: str | None, rows: pd.DataFrame, source: Source, readers: list[Reader]
) -> list[FiledCase]:
    """A case on each row or, with `per`, on each one who has such rows, with their latest day."""
    if per:
        rows = rows[rows.day == rows.groupby("who").day.transform("max")]
        rows = rows.assign(count=rows.groupby("who").day.transform("size"))
        rows = (
            rows[rows.groupby("day").who.rank("dense") <= MOST_CASES_A_DAY]
            .groupby("who")
            .head(MOST_SHOWN)
        )
    else:
        rows = rows.groupby("day").head(MOST_CASES_A_DAY)
    shown = {
        snapshot[KEY]: snapshot
        for number, keys in rows.groupby("reader")[KEY]
        for snapshot in source.snapshots(readers[number], keys.to_numpy())
    }
    if not per:
        return [source.case_on(replace(signal, snapshots=[it])) for it in shown.values()]
    cases = []
    for who, theirs in rows.groupby("who"):
        count, day = int(theirs["count"].iloc[0]), day_name(int(theirs.day.iloc[0]))
        reason = f"{signal.reason} This {ROLES[per]} had {count:,} on {day}."
        own = [
            source.case_on(replace(signal, snapshots=[shown[key]])) for key in theirs[KEY].tolist()
        ]
        own.sort(key=lambda case: case.time_ms or 0)
        amounts = pd.Series([case.amount for case in own], dtype=float)
        together = replace(
            signal, reason=reason, snapshots=[it.signals[0].snapshots[0] for it in own]
        )
        case_id = SIMULATED * source.simulated + people_case_id(ROLES[per], source.fleet.name, who)
        amount, time_ms = amounts.mean() * count, own[0].time_ms
        cases.append(
            FiledCase(
                case_id,
                ROLES[per],
                who,
                SCORE,
                [together],
                amount=amount,
                time_ms=time_ms,
                **{per: who},
            )
        )
    return cases


def _examples(
    rule: Rule, source: Source, readers: list[Reader], hits: pd.DataFrame
) -> pd.DataFrame:
    """The latest few hits, by the id of what they are on."""
    latest = hits[-MOST_SHOWN:][::-1]
    ids = latest.who.copy()
    for number, keys in latest.groupby("reader")[KEY] if not rule.per else ():
        known = source.facts(readers[number], ["id"])
        ids[keys.index] = (
            known["id"].take(pc.index_in(pa.array(keys), known[KEY].combine_chunks())).to_pylist()
        )
    return pd.DataFrame({"day": latest.day.map(day_name), "id": ids}).reset_index(drop=True)
