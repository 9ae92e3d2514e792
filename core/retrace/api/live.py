"""Scores as things happen, and what another system needs to hold or release a payout."""

import threading
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import pandas as pd
from pydantic import BaseModel

from retrace.api.cases import listed
from retrace.api.context import prepare_fleet, warn_if_new
from retrace.api.workspace import Workspace
from retrace.cases.fleet_queue import FleetQueue
from retrace.errors import InputError, MissingError
from retrace.live.items import Payment, Trip, checked
from retrace.live.payments import PaymentScorer
from retrace.live.trips import TripScorer
from retrace.payments.scoring import USUAL_THRESHOLD, lowest_explained
from retrace.payments.stored import MODEL, FraudModel
from retrace.store.files import Watch
from retrace.store.fleets import FleetFolder
from retrace.store.journal import Row

Item = Mapping[str, Any]
MOST_ITEMS, MOST_VERDICTS = 100, 1_000
# What was scored live becomes a delivery after this long, or once so much is waiting.
DELIVER_AFTER_S, DELIVER_FROM_ROWS, COUNT_EVERY_S = 3_600.0, 50_000, 10.0


class Live:
    """One fleet's live scoring. It holds the history that it needs, and follows the workspace."""

    def __init__(
        self, workspace: Workspace, fleet: str, threshold: float = USUAL_THRESHOLD
    ) -> None:
        """A payment opens a case from the probability `threshold`."""
        lowest_explained(threshold)
        self._threshold = threshold
        self.workspace, self.name, self._lock = workspace, fleet, threading.Lock()
        self._payments: PaymentScorer | None = None
        self._runs = Watch()
        self._delivered = self._counted = time.monotonic()

    def score_trips(self, trips: Sequence[Item], dry_run: bool = False) -> list[dict[str, Any]]:
        """The scan's columns for each trip, and the `case_id` of any case that it opened."""
        return self.score_checked_trips(checked_items(Trip, trips), dry_run)

    def score_payments(
        self, payments: Sequence[Item], dry_run: bool = False
    ) -> list[dict[str, Any]]:
        """By the fleet's newest model: `id`, `fraud_probability`, `reasons` and any `case_id`."""
        return self.score_checked_payments(checked_items(Payment, payments), dry_run)

    def score_checked_trips(self, trips: Sequence[Row], dry_run: bool) -> list[Row]:
        """For the results of `checked_items`."""
        with self.workspace.typed_errors():
            return self._trips.score(trips, dry_run)

    def score_checked_payments(self, payments: Sequence[Row], dry_run: bool) -> list[Row]:
        with self.workspace.typed_errors():
            if not (scorer := self._payment_scorer()):
                raise MissingError(f"The fleet {self.name} has no model of payments. Train one.")
            return scorer.score(payments, dry_run)

    def case(self, case_id: str) -> dict[str, Any]:
        """A case's row, as `Workspace.cases` has it."""
        with self.workspace.typed_errors():
            if not self._folder.cases.among([case_id]):
                raise MissingError(f"The fleet {self.name} has no such case.")
            cases = FleetQueue(self._folder, self.workspace.store.verdicts, only=[case_id]).cases()
        return listed(cases.assign(fleet=self.name)).to_pylist()[0]

    def verdicts(self, cursor: int = 0, limit: int = MOST_VERDICTS) -> dict[str, Any]:
        """The `verdicts` after a cursor, the oldest first, and the `cursor` to ask with next.

        A verdict that was taken back comes again, as None. `has_more` says whether to ask at once.
        """
        with self.workspace.typed_errors():
            entries = self.workspace.store.verdicts.since(cursor, limit)
            own = entries[entries.subject.isin(self._folder.cases.among(entries.subject))]
        names = {"id": "cursor", "subject": "case_id", "label": "id"}
        own = own.rename(columns=names).drop(columns="probability").astype(object)
        return {
            "verdicts": own.where(pd.notna(own), None).to_dict("records"),
            "cursor": int(max(entries.id, default=cursor)),
            "has_more": len(entries) == limit,
        }

    def warn_if_new(self) -> None:
        warn_if_new(self.workspace.store, self.name)

    def prepare_trips(self) -> None:
        """Reads and indexes what has changed, so that the next trip does not wait for that."""
        with self.workspace.typed_errors():
            self._trips.keep_up()

    def prepare_payments(self) -> None:
        with self.workspace.typed_errors():
            if scorer := self._payment_scorer():
                scorer.keep_up()

    def deliver_if_due(self) -> None:
        """Adds what was scored to the history's files now and then, as any job does first."""
        if (now := time.monotonic()) - self._counted >= COUNT_EVERY_S:
            self._counted, waiting = now, sum(self._folder.journal.histories().values())
            if waiting >= DELIVER_FROM_ROWS or now - self._delivered >= DELIVER_AFTER_S:
                with self.workspace.job() as job:
                    prepare_fleet(job, self.name)
                self._delivered = now

    @property
    def is_ready(self) -> bool:
        """Whether a score would be given without first reading a history."""
        scorers = [vars(self).get("_trips"), *[self._payments] * bool(self._payments)]
        return self._runs.is_seen and all(it and it.is_ready for it in scorers)

    @property
    def newest_trip_s(self) -> float | None:
        """When the fleet's latest trip began, in seconds since 1970."""
        memory = (trips := vars(self).get("_trips")) and trips.memory
        return memory.newest_ms / 1000 if memory and memory.newest_ms else None

    @cached_property
    def _folder(self) -> FleetFolder:
        return self.workspace.store.fleets[self.name]

    @cached_property
    def _trips(self) -> TripScorer:
        return TripScorer(self._folder)

    def _payment_scorer(self) -> PaymentScorer | None:
        with self._lock:
            store = self.workspace.store
            if self._runs.has_changed(store.runs.folder.stat().st_mtime_ns):
                models = map(FraudModel, store.runs.newest_first(MODEL))
                model = next((it for it in models if it.fleet == self.name), None)
                scorer = self._payments
                if not model:
                    self._payments = None
                elif scorer and scorer.needs_of(model) == scorer.needs_of(scorer.model):
                    scorer.model = model
                else:
                    self._payments = PaymentScorer(
                        self._folder, store.verdicts, model, self._threshold
                    )
                self._runs.take_as_seen()
            return self._payments


def checked_items(kind: type[BaseModel], items: Sequence[Item]) -> list[dict[str, Any]]:
    if len(items) > MOST_ITEMS:
        raise InputError(f"A batch has at most {MOST_ITEMS} items. Give more as a file.")
    return [checked(kind, item, f"Item {at}, " * (len(items) > 1)) for at, item in enumerate(items)]
