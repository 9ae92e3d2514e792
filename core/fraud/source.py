"""Raw payments: read into this process, or left where they lie for Spark to read."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from core.engine.places import Place
from core.engine.reading import LINE, read_rows
from core.engine.session import Engine
from core.errors import RetraceError
from core.files import values
from core.files.raw import RawTable
from core.files.values import Spelling
from core.fraud.layout import Layout
from core.fraud.payments import InPlace, Payments, read_payments
from core.fraud.split import GOLDEN_RATIO

SAMPLE_ROWS = 300_000


@dataclass(frozen=True)
class Source:
    raw: RawTable
    """All rows, or an even sample of those that stay on Spark."""
    rest: InPlace | None = None

    @classmethod
    def at(cls, place: Place, engine: Engine, widen: Callable[[RawTable], RawTable]) -> "Source":
        """`widen` is done to each parcel, such as joining the customers."""
        name, frame = str(place), place.read(engine.spark)

        def widened(table: pa.Table) -> pa.Table:
            return widen(_as_raw(name, table)).table.append_column(LINE, table[LINE])

        with place.failing_to("read"):
            if not (count := frame.count()):
                raise RetraceError(f"{name} has no rows.")
            parcels, share = (
                read_rows(engine, frame, frame.columns).map(widened),
                SAMPLE_ROWS / count,
            )
            sample = parcels.map(
                lambda table: table.filter(table[LINE].to_numpy() * GOLDEN_RATIO % 1 < share)
            )
            return cls(_as_raw(name, sample.collect().sort_by(LINE)), InPlace(parcels, count))

    def payments(self, layout: Layout, spelling: Spelling) -> Payments:
        payments, name = read_payments(self.raw, layout, spelling), self.raw.name
        if not self.rest:
            return payments
        # One parcel's dates may not show their order, so the sample settles it for all.
        if (time := layout.roles.time) in self.raw.table.column_names:
            day_first = values.is_day_first(self.raw.table[time], spelling.day_first)
            spelling = replace(spelling, day_first=day_first)

        def read(table: pa.Table) -> pa.Table:
            rows = read_payments(_as_raw(name, table), layout, spelling).table
            return rows.append_column("row", table[LINE])

        return replace(payments, in_place=replace(self.rest, parcels=self.rest.parcels.map(read)))


def _as_raw(name: str, table: pa.Table) -> RawTable:
    return RawTable.of(name, table.drop_columns(LINE), lines=np.asarray(table[LINE]))
