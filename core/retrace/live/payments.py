"""Scores payments live: the model's features are worked out from each one's entities alone."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa

from retrace.arrays.tables import replaced
from retrace.cases.standing import PAYMENT, FiledCase
from retrace.cases.verdicts import Verdicts
from retrace.errors import DamagedError, InputError, RetraceError
from retrace.io.raw import RawTable
from retrace.io.values import ParseOptions
from retrace.live.held import NO_ROWS, Held
from retrace.live.held_reader import HeldReader
from retrace.live.memory import Memory
from retrace.live.scorer import LIVE, Judged, LiveScorer, digest
from retrace.payments import filing, scoring
from retrace.payments.deliveries import (
    STORED,
    are_corrected,
    days_of,
    has_history,
    history_name,
    lasting_keys,
    stored_layout,
    stored_names,
)
from retrace.payments.keys import keys_of, plain_header
from retrace.payments.labels import UNKNOWN
from retrace.payments.reviewed import labels_by_key
from retrace.payments.rule_source import StoredPayments
from retrace.payments.stored import FraudModel
from retrace.payments.table import Payments, numbered, read_payments
from retrace.settings.cases import PAYMENTS
from retrace.settings.payments import DAY_S
from retrace.store.fleets import SIMULATED, FleetFolder
from retrace.store.history import KEY
from retrace.store.journal import Row
from retrace.store.reading import conformed

VERDICTS_KEPT_S = 10.0
"""A label counts only after the model's delay, which is days, so verdicts are read this seldom."""


@dataclass
class PaymentMemory(Memory):
    version: ClassVar[str] = "label"

    def add(self, rows: pa.Table) -> None:
        self.held.replaced.update(self.corrected_by(rows)["row"].to_pylist())
        self.held.add(rows, lambda _: None)

    def corrected_by(self, rows: pa.Table) -> pa.Table:
        """The current payments with the id, time and card of one of these, but other cells."""
        stored = self.held.take(self.held.having("id", rows["id"]) if len(self.held) else NO_ROWS)
        if not len(stored):
            return stored
        layout = stored_layout(self.held.schema.names[:-1])
        return stored.filter(are_corrected(layout, stored, rows) & ~np.isin(stored[KEY], rows[KEY]))


class PaymentScorer(LiveScorer[PaymentMemory]):
    about = PAYMENTS

    def __init__(
        self, fleet: FleetFolder, verdicts: Verdicts, model: FraudModel, threshold: float
    ) -> None:
        super().__init__(fleet)
        self.model, self.history_name, self.days = model, *self.needs_of(model)[:2]
        self._verdicts, self._labels_read = verdicts, -np.inf
        self._labels: dict[int, int] = {}
        self._threshold, self._lowest = threshold, scoring.lowest_explained(threshold)
        self._names = stored_names(model.layout)

    @staticmethod
    def needs_of(model: FraudModel) -> tuple[str, int, dict[str, str]]:
        """One scorer serves all models that have the same needs."""
        days = int(model.features.reach_s // DAY_S)
        return history_name(model.layout), days, stored_names(model.layout)

    def empty_memory(self, generation: int) -> PaymentMemory:
        entities = list(self._names.values())
        added = pa.schema(dict.fromkeys(entities, pa.string()) | {"row": pa.int64()})
        return PaymentMemory(Held(pa.unify_schemas([STORED, added]), ["id", *entities]), generation)

    def name_of(self, item: Row) -> object:
        roles, cells = self.model.layout.roles, {plain_header(it): item[it] for it in item}
        return tuple(
            str(cells.get(plain_header(it or ""))) for it in (roles.time, *roles.entities[:1])
        )

    def examples(self) -> list[Row]:
        layout = self.model.layout
        blank: Row = dict.fromkeys([*layout.roles.columns, *layout.features])
        return [blank | {layout.roles.time: datetime.now(UTC)} if layout.roles.time else blank]

    def judge(self, memory: PaymentMemory, items: Sequence[Row], is_dry: bool) -> Judged:
        model, held = self.model, memory.held
        payments = self._read(model, items)
        new, added, ended = numbered(payments.table), held.take(NO_ROWS), dict[int, str]()
        history = conformed(new.schema, added)
        if has_history(model.layout):
            new, added, ended = self._reconciled(memory, new)
            history = self._related(held, new, ended)
        else:
            new = new.append_column(
                KEY, [keys_of(new, model.layout, np.arange(len(new))).view(int)]
            )
        rows = pa.concat_tables([conformed(new.schema, history), new])
        rows = rows.append_column("wanted", [np.arange(len(rows)) >= len(history)])
        featured = model.features.of(
            rows.append_column("file_label", rows["label"]).combine_chunks()
        )
        scores = scoring.judging(model, self.lists, self._lowest)(featured)
        cases, is_unlabelled = [], new["label"].to_numpy() == UNKNOWN
        if (
            not is_dry
            and (scores["fraud_probability"].to_numpy()[is_unlabelled] >= self._lowest).any()
        ):
            likely = scoring.likely_cases(payments, scores, is_unlabelled, self._lowest)
            ids = filing.case_ids(payments, likely, self.fleet, None)
            likely = likely.append_column("case_id", pa.array(ids, pa.string()))
            cases = filing.standing_cases(payments, likely, self._threshold)
        said = scores.select([*scoring.LISTING, "kind"]).to_pylist()
        replies = [reply | {"model": model.stored.id} for reply in said]
        by_key = {row[KEY]: row for row in added.drop_columns("row").to_pylist()}
        keys = new[KEY].to_pylist()
        return Judged(replies, list(map(by_key.get, keys)), added, cases, keys, self._ending(ended))

    def rule_cases(self, memory: PaymentMemory, added: pa.Table) -> list[FiledCase]:
        held, card = memory.held, added.column_names[len(STORED)]
        rows = held.having(card, added[card]) if self.active.counted_roles else NO_ROWS
        payments = pa.concat_tables(
            [held.take(np.setdiff1d(rows, held.having(KEY, added[KEY]))), added]
        )
        days, payments = days_of(payments["time"].to_numpy()), payments.drop_columns("row")
        is_same_day = np.isin(days, days[-len(added) :])
        readers = HeldReader.by_day(payments.filter(is_same_day), days[is_same_day])
        source = StoredPayments(self.fleet, self.fleet.name == SIMULATED)
        return self.active.cases_on(added, source, readers)

    def _read(self, model: FraudModel, items: Sequence[Row]) -> Payments:
        """As a file would be read whose cells are all text."""
        layout, names = model.layout, list(items[0])
        if any(item.keys() != items[0].keys() for item in items):
            tables = [self._read(model, [item]).table for item in items]
            return replace(self._read(model, items[:1]), table=pa.concat_tables(tables))
        cells = {
            name: pa.array([_text(item[name]) for item in items], pa.string()) for name in names
        }
        try:
            raw = RawTable.of("The payment", pa.table(cells or {"": [None]}))
            payments = read_payments(raw, layout, ParseOptions("."))
        except RetraceError as error:
            raise InputError(str(error)) from None
        if len(payments.unread):
            raise InputError(f"{payments.unread['cause'][0]}.")
        if layout.roles.time and np.isnan(payments.table["time"].to_numpy()).any():
            raise InputError(f"{layout.roles.time}: a live payment needs its time.")
        # Here a line's number would name many payments.
        header = {plain_header(it): it for it in names}.get(
            plain_header(layout.roles.id or "id"), ""
        )
        ids = [_text(it.get(header)) or f"{LIVE}-{digest(PAYMENTS, it).hex()[:16]}" for it in items]
        table = replaced(payments.table, id=pa.array([each.strip() for each in ids]))
        return replace(payments, table=table, simulated=self.fleet.name == SIMULATED)

    def _reconciled(
        self, memory: PaymentMemory, new: pa.Table
    ) -> tuple[pa.Table, pa.Table, dict[int, str]]:
        """The payments with their keys, the rows that they add, and why any case is over."""
        held, layout, twins = memory.held, self.model.layout, np.zeros(len(new), int)
        self.check_day(memory, int(new["time"].to_numpy().min() // DAY_S), layout.roles.time or "")
        ids = [it if layout.roles.id else None for it in new["id"].to_pylist()]
        while True:  # Equal payments with ids of their own are two payments.
            keys = lasting_keys(layout, new, twins)
            rows = held.having(KEY, pa.chunked_array([keys]))
            known = {it[KEY]: it for it in held.take(rows).to_pylist()} if len(rows) else {}
            stored = [known.get(key) for key in keys.tolist()]
            is_twin = [
                bool(it and own and it["id"] != own) for it, own in zip(stored, ids, strict=True)
            ]
            if not any(is_twin):
                break
            twins += is_twin
        is_stored = np.array([it is not None for it in stored])
        before = np.array([it["label"] if it else UNKNOWN for it in stored], np.int8)
        labels = np.where(new["label"].to_numpy() == UNKNOWN, before, new["label"].to_numpy())
        new = replaced(new, label=labels).append_column(KEY, [keys])
        added = conformed(held.schema, new.rename_columns(self._names))
        added = added.filter(~is_stored | (labels != before)) if known else added
        ended = dict.fromkeys(keys[is_stored & (labels != before)].tolist(), filing.LABEL_ARRIVED)
        ended |= dict.fromkeys(memory.corrected_by(added)[KEY].to_pylist(), filing.CORRECTED)
        return new, added, ended

    def _related(self, held: Held, new: pa.Table, ended: dict[int, str]) -> pa.Table:
        """The other payments of their entities, with reviewers' verdicts as labels."""
        theirs = [held.having(stored, new[ours]) for ours, stored in self._names.items()]
        versions = pa.chunked_array([np.append(new[KEY], np.array(list(ended), np.int64))])
        rows = np.setdiff1d(np.concatenate(theirs), held.having(KEY, versions))
        history = held.take(rows, [it for it in held.schema.names if it != "id"])
        if time.monotonic() - self._labels_read > VERDICTS_KEPT_S:
            self._labels_read = time.monotonic()
            with suppress(DamagedError):  # Scoring needs no verdicts.
                self._labels = labels_by_key(self.fleet, self._verdicts)
        if self._labels:
            labels = map(
                self._labels.get, *(history[it].to_numpy().tolist() for it in (KEY, "label"))
            )
            history = replaced(history, label=np.fromiter(labels, np.int8))
        return history.rename_columns({stored: ours for ours, stored in self._names.items()})

    def _ending(self, causes: dict[int, str]) -> pd.DataFrame | None:
        if not (causes and (ids := self.fleet.cases.ids_by_key(PAYMENT, causes))):
            return None
        ended = {"case_id": list(ids.values()), "cause": [causes[key] for key in ids]}
        return pd.DataFrame(ended).assign(detector=filing.DETECTOR)


def _text(cell: object) -> str | None:
    """A whole number is written as a file would have it, even if JSON gave it a decimal point."""
    if isinstance(cell, float):
        return None if np.isnan(cell) else repr(cell).removesuffix(".0")
    if isinstance(cell, datetime):
        return cell.isoformat()
    return None if cell is None else str(cell)
