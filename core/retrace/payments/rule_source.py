"""A fleet's stored payments, as rules see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from retrace.cases.rules import SCORE
from retrace.cases.standing import PAYMENT, FiledCase, FiledSignal, Snapshot
from retrace.payments.deliveries import STORED, stored_layout, timestamps
from retrace.payments.filing import payment_case, snapshots_of
from retrace.payments.keys import subjects
from retrace.settings.cases import PAYMENTS
from retrace.store.fleets import FleetFolder
from retrace.store.history import KEY, Reader


@dataclass(frozen=True)
class StoredPayments:
    fleet: FleetFolder
    simulated: bool
    about: str = PAYMENTS
    subject: str = PAYMENT

    def readers(self, days: range) -> list[Reader]:
        histories = self.fleet.histories(PAYMENTS)
        return [
            it for each in histories for it in each.readers(each.parts(days.start, days.stop - 1))
        ]

    def facts(self, reader: Reader, names: Sequence[str]) -> pa.Table:
        """The `card` is the first entity."""
        card = reader.names[len(STORED)]
        stored = [card if name == "card" else name for name in names]
        facts = reader.read(stored or ["label"])
        columns = {name: facts[column] for name, column in zip(names, stored, strict=True)}
        if "time" in columns:
            columns["time"] = timestamps(facts["time"].to_numpy())
        return pa.table({KEY: facts[KEY]} | columns)

    def snapshots(self, reader: Reader, keys: np.ndarray) -> list[Snapshot]:
        payments = reader.with_keys(keys).select(reader.names)
        layout, found = stored_layout(reader.names), payments[KEY].to_pylist()
        return snapshots_of(payments, layout, np.arange(len(payments)), found, found)

    def case_on(self, signal: FiledSignal) -> FiledCase:
        key = signal.snapshots[0][KEY]
        (own_id,) = subjects(np.array([key]).view(np.uint64), self.simulated)
        return payment_case(self._case_ids.get(key, own_id), signal, SCORE)

    @cached_property
    def _case_ids(self) -> dict[int, str]:
        return self.fleet.cases.ids_by_key(PAYMENT)
