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

OPEN, DECIDED, CLOSED, UNFLAGGED = "open", "decided", "closed", "not flagged"
BANDS = [0.0, 0.2, 0.5, 0.8, 0.99, 1.01]


def with_verdicts(cases: pd.DataFrame, verdicts: Verdicts) -> pd.DataFrame:
    """Adds `status`, the verdict with its `note` and `reviewer`, and `seen` for `subjects_of`.

    A verdict decides only the signals that its reviewer saw. A later one opens the case again.
    """
    current = verdicts.current().reindex(cases.index)
    is_decided = current.verdict.notna().to_numpy(copy=True)
    is_decided[is_decided] = [
        set(signals.split()) <= set(covered.split())
        for signals, covered in zip(
            cases.signals[is_decided], current.covered[is_decided], strict=True
        )
    ]
    conditions = [is_decided, cases.signals != "", cases.opened.notna() | ~cases.is_current]
    return cases.assign(
        **{name: current[name].where(is_decided) for name in ("verdict", "note", "reviewer")},
        status=np.select(conditions, [DECIDED, OPEN, CLOSED], UNFLAGGED),
        seen=current.id.astype(float).fillna(0).astype(int),
    )


def subjects_of(cases: pd.DataFrame) -> list[Subject]:
    return [
        Subject(it.Index, it.label, it.probability, it.seen, f"{it.detector} {it.signals}")
        for it in cases.itertuples()
    ]


def next_case(queue: pd.DataFrame, after: str | None, taken: Collection[str]) -> str | None:
    """The next undecided case that nobody else has open, wrapping round at the end."""
    start = queue.index.get_loc(after) + 1 if after in queue.index else 0
    free = queue.verdict.isna() & ~queue.index.isin([*taken, after])
    ahead = [*queue.index[start:][free.iloc[start:]][:1], *queue.index[free][:1]]
    return ahead[0] if ahead else None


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
