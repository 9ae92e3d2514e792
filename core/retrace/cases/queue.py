"""A review queue over any kind of case.

Cases are a frame as `StandingCases.frame` gives it.
"""

from collections.abc import Collection
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from retrace.cases.standing import SIMULATED
from retrace.cases.verdicts import FRAUD, LEGITIMATE, UNSURE, VERDICTS, Subject, Verdicts
from retrace.cases.work import CaseWork
from retrace.settings.cases import APPEALED, DECIDED, ESCALATED, OPEN, WAITING

CLOSED, SUPPRESSED, UNFLAGGED = "closed", "suppressed", "not flagged"
FEW_CASES = 2_000
BANDS = [0.0, 0.2, 0.5, 0.8, 0.99, 1.01]


def with_verdicts(cases: pd.DataFrame, verdicts: Verdicts) -> pd.DataFrame:
    """Adds `status`, `state`, `owner`, the standing verdict, and `seen` for `subjects_of`.

    A verdict decides only what its reviewer saw. A case is open again once another detector flags
    it or, if it is on people, once all its evidence is later than what was decided.
    """
    few = cases.index if len(cases) < FEW_CASES else None
    given, work = (it.current(few).reindex(cases.index) for it in (verdicts, CaseWork(verdicts)))
    is_decided = (
        given.verdict.notna() & ~(cases.newest_ms > given.covered_ms.astype(float))
    ).to_numpy(copy=True)
    pairs = list(
        zip(cases.signals[is_decided].tolist(), given.covered[is_decided].tolist(), strict=True)
    )
    covers = {pair: set(pair[0].split()) <= set(pair[1].split()) for pair in set(pairs)}
    is_decided[is_decided] = [covers[pair] for pair in pairs]
    seen = given.id.astype(float).fillna(0).astype(int)
    state = work.state.where(work.seen == seen).astype(object).fillna(OPEN)
    conditions = [
        state == APPEALED,
        is_decided,
        cases.signals != "",
        cases.opened.notna() | ~cases.is_current,
    ]
    status = np.select(conditions, [OPEN, DECIDED, OPEN, CLOSED], UNFLAGGED)
    said = {name: given[name] for name in ("verdict", "note", "reviewer")} | {
        "decided_at": given["at"]
    }
    columns = {name: cells.where(is_decided) for name, cells in said.items()}
    columns |= {
        "owner": work.owner,
        "status": status,
        "state": np.where(status == OPEN, state, status),
    }
    return cases.assign(
        **{name: pd.Series(it, cases.index, object) for name, it in columns.items()}, seen=seen
    )


def subjects_of(cases: pd.DataFrame) -> list[Subject]:
    return [
        Subject(
            it.Index, it.label, it.probability, it.seen, f"{it.detector} {it.signals}", it.until_ms
        )
        for it in cases.itertuples()
    ]


def are_waiting(cases: pd.DataFrame) -> pd.Series:
    """Which need a verdict. One that is not flagged does if the queue was widened to it."""
    return cases.status.isin([OPEN, UNFLAGGED])


def next_case(queue: pd.DataFrame, after: str | None, taken: Collection[str]) -> str | None:
    """The next case that needs a verdict and is not `taken`, wrapping round at the end."""
    return next((it for it in upcoming(queue, after, len(taken) + 1) if it not in taken), None)


def upcoming(queue: pd.DataFrame, after: str | None, count: int) -> list[str]:
    """So many of the other cases that need a verdict, from that one on."""
    is_own = np.asarray(queue.index == after)
    free = np.flatnonzero(are_waiting(queue).to_numpy() & ~is_own)
    start = free.searchsorted(is_own.argmax()) if len(free) else 0
    return queue.index[np.roll(free, -start)[:count]].tolist()


def for_reviewer(queue: pd.DataFrame, reviewer: str) -> pd.DataFrame:
    """Without colleagues' cases, and those that wait for information or were escalated."""
    is_free = queue.owner.isna() | (queue.owner == reviewer)
    is_free &= ~queue.state.isin([WAITING, ESCALATED])
    return queue if is_free.all() else queue[is_free]


def precision_by_band(cases: pd.DataFrame) -> pd.DataFrame:
    """Precision is the share of fraud among the cases decided one way or the other."""
    labels = [f"{low:.0%} to {min(high, 1):.0%}" for low, high in pairwise(BANDS)]
    band = pd.cut(cases.probability, BANDS, labels=labels, right=False)
    counts = pd.DataFrame({verdict: cases.verdict == verdict for verdict in VERDICTS}).assign(
        cases=1
    )
    table = counts.groupby(band, observed=True).sum()[["cases", FRAUD, LEGITIMATE, UNSURE]]
    return table.assign(precision=table[FRAUD] / (table[FRAUD] + table[LEGITIMATE])).iloc[::-1]


def labels(verdicts: Verdicts, simulated: bool) -> pa.Table:
    """The standing verdicts on real or on simulated subjects. `is_fraud` is blank if unsure."""
    current = verdicts.current().dropna(subset="verdict").reset_index()
    current = current[current.subject.astype(str).str.startswith(SIMULATED) == simulated]
    texts = {"id": "label", "key": "subject"} | {
        name: name for name in ("verdict", "note", "reviewer", "at")
    }
    columns = {
        name: pa.array(current[source].tolist(), pa.string()) for name, source in texts.items()
    }
    is_fraud = [{FRAUD: 1, LEGITIMATE: 0}.get(verdict) for verdict in current.verdict]
    table = pa.table(
        columns | {"fraud_probability": pa.array(current.probability.tolist(), pa.float64())}
    )
    return table.add_column(1, "is_fraud", pa.array(is_fraud, pa.int8()))
