"""All of a fleet's cases as the desk works through them, kept up to date at little cost."""

import threading
from collections.abc import Sequence

import numpy as np
import pandas as pd

from retrace.cases.lists import allowing
from retrace.cases.queue import CLOSED, OPEN, SUPPRESSED, UNFLAGGED, with_verdicts
from retrace.cases.verdicts import Verdicts
from retrace.cases.weighing import weigh
from retrace.cases.work import CaseWork
from retrace.settings.cases import DECIDED, NOBODY, STATES, QueueFilter
from retrace.store.files import Watch
from retrace.store.fleets import FleetFolder

STATE = pd.CategoricalDtype([*dict.fromkeys([*STATES, DECIDED, CLOSED, SUPPRESSED, UNFLAGGED])])
FILTERED = ["kind", "kinds", "owner", "state", "driver_id", "opened", "amount", "chance"]
"""The columns that `narrowed` reads."""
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
        self._watch, self._loaded_mark, self._mark = Watch(), (0, 0), (0, 0)
        self._edition: tuple[object, int] = None, 0

    def cases(self) -> pd.DataFrame:
        """By `case_id`, the largest `expected_loss` first. Do not change the frame."""
        with self._lock:
            mark, changed = CaseWork(self._verdicts).changes(self._mark)
            is_due = not 0 <= mark[0] - self._loaded_mark[0] < WEIGHED_EVERY
            if self._watch.has_changed(self.fleet.changed_ns) or is_due:
                edition = self.fleet.edition
                if is_due or edition[0] != self._edition[0]:
                    self._cases, self._loaded_mark, changed = self._ranked(self._all()), mark, []
                elif edition != self._edition:
                    self._take_in(self.fleet.cases.filed_after(self._edition[1]))
                self._edition = edition
                self._watch.take_as_seen()
            if len(rows := np.setdiff1d(self._cases.index.get_indexer(changed), [-1])):
                self._cases = _updated(self._cases, rows, self._verdicts)
            self._mark = mark
            return self._cases

    def _all(self) -> pd.DataFrame:
        standing = self.fleet.cases
        if self._only is not None:
            return self._with_states(standing.some(self._only))
        cases = standing.frame(self._lowest)
        decided = self._verdicts.current().dropna(subset="verdict").index.difference(cases.index)
        return self._with_states(
            pd.concat([cases, standing.some(decided)]) if len(decided) else cases
        )

    def _take_in(self, case_ids: list[str]) -> None:
        """Live scores file a few cases at a time, and these alone are read."""
        fresh = self.fleet.cases.some(case_ids)
        belongs = (fresh.opened.notna() | (fresh.probability >= self._lowest)) & (
            self._only is None
        )
        if len(fresh := fresh[belongs | fresh.index.isin(self._cases.index)]):
            others = self._cases.drop(fresh.index, errors="ignore")
            both = [others] * bool(len(others)) + [self._with_states(fresh)]
            self._cases = self._ranked(pd.concat(both))

    def _with_states(self, cases: pd.DataFrame) -> pd.DataFrame:
        allowed_by = allowing(self.fleet.lists.entries(), cases)
        return _with_status(cases.assign(allowed_by=allowed_by), self._verdicts)

    def _ranked(self, cases: pd.DataFrame) -> pd.DataFrame:
        weighing = weigh(cases)
        self.weighing = weighing.report
        # A case with no amount counts as one of the usual size.
        amounts = cases.amount.abs().fillna(cases.amount.abs().median()).fillna(1)
        cases = cases.assign(chance=weighing.chances, expected_loss=weighing.chances * amounts)
        cases = cases.sort_values("expected_loss", ascending=False, kind="stable")
        # pandas would turn Arrow's strings into Python's for every lookup.
        return cases.astype({"kinds": "str"}).set_axis(cases.index.astype(object))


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
    states = {it: cases[it].mask(is_suppressed, SUPPRESSED) for it in ("status", "state")}
    return cases.assign(**{name: cells.astype(STATE) for name, cells in states.items()})


def _updated(cases: pd.DataFrame, rows: np.ndarray, verdicts: Verdicts) -> pd.DataFrame:
    """A new frame, since other threads may be reading the old one."""
    fresh, columns = _with_status(cases.iloc[rows], verdicts), {}
    for name in ("verdict", "note", "reviewer", "decided_at", "status", "state", "owner", "seen"):
        cells = cases[name].array.copy()
        cells[rows] = fresh[name].to_numpy()
        columns[name] = pd.Series(cells, cases.index, cases[name].dtype, copy=False)
    return cases.assign(**columns)
