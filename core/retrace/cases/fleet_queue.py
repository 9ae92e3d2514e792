"""All of a fleet's cases as the desk works through them, kept up to date at little cost."""

import threading
from collections.abc import Sequence

import numpy as np
import pandas as pd

from retrace.cases.lists import allowing
from retrace.cases.queue import OPEN, SUPPRESSED, with_verdicts
from retrace.cases.verdicts import Verdicts
from retrace.cases.weighing import weigh
from retrace.cases.work import CaseWork
from retrace.settings.cases import NOBODY, QueueFilter
from retrace.store.fleets import FleetFolder

WEIGHED_EVERY = 100
"""The detectors are weighed again after this many verdicts."""


class FleetQueue:
    """The cases that were ever flagged or decided or that reach `lowest`, or else `only` these."""

    def __init__(
        self,
        fleet: FleetFolder,
        verdicts: Verdicts,
        lowest: float = 1.0,
        only: Sequence[str] | None = None,
    ) -> None:
        self.fleet, self.weighing = fleet, ""
        self._verdicts, self._lowest, self._only = verdicts, lowest, only
        self._lock, self._cases = threading.Lock(), pd.DataFrame()
        self._loaded_ns, self._loaded_mark, self._mark = -1, (0, 0), (0, 0)

    def cases(self) -> pd.DataFrame:
        """By `case_id`, the largest `expected_loss` first. Do not change the frame."""
        with self._lock:
            mark, changed = CaseWork(self._verdicts).changes(self._mark)
            is_due = not 0 <= mark[0] - self._loaded_mark[0] < WEIGHED_EVERY
            if is_due or self._loaded_ns != self.fleet.changed_ns:
                self._loaded_ns, self._loaded_mark = self.fleet.changed_ns, mark
                self._cases = self._load()
            elif len(rows := np.setdiff1d(self._cases.index.get_indexer(changed), [-1])):
                self._cases = _updated(self._cases, rows, self._verdicts)
            self._mark = mark
            return self._cases

    def _load(self) -> pd.DataFrame:
        standing = self.fleet.cases
        if self._only is None:
            cases = standing.frame(self._lowest)
            decided = (
                self._verdicts.current().dropna(subset="verdict").index.difference(cases.index)
            )
            cases = pd.concat([cases, standing.some(decided)]) if len(decided) else cases
        else:
            cases = standing.some(self._only)
        cases = _with_status(
            cases.assign(allowed_by=allowing(self.fleet.lists.entries(), cases)), self._verdicts
        )
        weighing = weigh(cases)
        self.weighing = weighing.report
        # A case with no amount counts as one of the usual size.
        amounts = cases.amount.abs().fillna(cases.amount.abs().median()).fillna(1)
        cases = cases.assign(chance=weighing.chances, expected_loss=weighing.chances * amounts)
        return cases.sort_values("expected_loss", ascending=False, kind="stable")


def narrowed(cases: pd.DataFrame, wanted: QueueFilter) -> pd.DataFrame:
    kept = np.ones(len(cases), bool)
    if wanted.kind:
        kinds = [it for it in cases.kinds.unique() if wanted.kind in it.split("; ")]
        kept &= cases.kinds.isin(kinds) | (cases.kind == wanted.kind)
    if wanted.owner:
        kept &= cases.owner.isna() if wanted.owner == NOBODY else cases.owner == wanted.owner
    for name in ("state", "driver_id"):
        if (value := getattr(wanted, name)) is not None:
            kept &= cases[name] == value
    if wanted.min_age_days:
        kept &= ages_days(cases) >= wanted.min_age_days
    if wanted.min_amount:
        kept &= cases.amount.abs() >= wanted.min_amount
    cases = cases if np.all(kept) else cases[kept]
    if wanted.sort == "loss":
        return cases
    column, ascending = {"probability": ("chance", False), "age": ("opened", True)}[wanted.sort]
    return cases.sort_values(column, ascending=ascending, kind="stable")


def ages_days(cases: pd.DataFrame) -> pd.Series:
    return (pd.Timestamp.now("UTC") - cases.opened) / pd.Timedelta(days=1)


def _with_status(cases: pd.DataFrame, verdicts: Verdicts) -> pd.DataFrame:
    cases = with_verdicts(cases, verdicts)
    is_suppressed = (cases.allowed_by > 0) & (cases.status == OPEN) & (cases.state == OPEN)
    return cases.assign(
        **{it: cases[it].mask(is_suppressed, SUPPRESSED) for it in ("status", "state")}
    )


def _updated(cases: pd.DataFrame, rows: np.ndarray, verdicts: Verdicts) -> pd.DataFrame:
    """A new frame, since other threads may be reading the old one."""
    fresh, columns = _with_status(cases.iloc[rows], verdicts), {}
    for name in ("verdict", "note", "reviewer", "decided_at", "status", "state", "owner", "seen"):
        cells = cases[name].to_numpy(copy=True)
        cells[rows] = fresh[name].to_numpy()
        columns[name] = pd.Series(cells, cases.index, cases[name].dtype)
    return cases.assign(**columns)
